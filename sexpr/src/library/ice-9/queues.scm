;;; Queues: a pair of the list of items and its last pair.

(define (make-q) "Makes an empty queue." (cons '() #f))
(define (q? x) "Whether x is a queue." (and (pair? x) (list? (car x)) (eq? (cdr x) (and (pair? (car x)) (last-pair (car x))))))
(define (q-empty? queue) "Whether it has no items." (null? (car queue)))
(define (q-length queue) "The number of items." (length (car queue)))
(define (q-front queue) "The first item." (if (q-empty? queue) (throw 'q-empty queue) (caar queue)))
(define (q-rear queue) "The last item." (if (q-empty? queue) (throw 'q-empty queue) (cadr queue)))

(define (enq! queue item)
  "Adds an item at the end."
  (let ((pair (list item)))
    (if (q-empty? queue) (set-car! queue pair) (set-cdr! (cdr queue) pair))
    (set-cdr! queue pair)
    queue))

(define (q-push! queue item)
  "Adds an item at the front."
  (set-car! queue (cons item (car queue)))
  (unless (cdr queue) (set-cdr! queue (car queue)))
  queue)

(define (deq! queue)
  "Removes the first item, and gives it."
  (let ((item (q-front queue)))
    (set-car! queue (cdar queue))
    (when (q-empty? queue) (set-cdr! queue #f))
    item))

(define q-pop! deq!)
(define (q-empty-check queue) "Throws q-empty if it has no items." (when (q-empty? queue) (throw 'q-empty queue)))
(define (sync-q! queue) "Repairs a queue whose list was changed." (set-cdr! queue (and (pair? (car queue)) (last-pair (car queue)))) queue)
(define (q-remove! queue item) "Removes every item that is eq? to this one." (set-car! queue (delq! item (car queue))) (sync-q! queue))
