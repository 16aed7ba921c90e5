;;; Lazy lists. A stream is a promise of the empty list, or of a pair of an item and a stream.

(define (make-stream next state)
  "A stream from (next state), which gives a pair of an item and the next state, or anything else at the end."
  (delay (let ((step (next state))) (if (pair? step) (cons (car step) (make-stream next (cdr step))) '()))))

(define (stream-null? stream) "Whether it has no items." (null? (force stream)))
(define (stream-car stream) "The first item." (car (force stream)))
(define (stream-cdr stream) "All but the first item." (cdr (force stream)))
(define (list->stream items) "A stream of the items." (make-stream identity items))
(define (vector->stream vector) "A stream of the items." (list->stream (vector->list vector)))
(define (port->stream port read) "A stream of what (read port) gives, up to the end." (make-stream (lambda (port) (let ((item (read port))) (and (not (eof-object? item)) (cons item port)))) port))
(define (stream->reversed-list stream) "A list of the items, the last first." (stream-fold cons '() stream))
(define (stream->list stream) "A list of the items." (reverse (stream->reversed-list stream)))
(define (stream->vector stream) "A vector of the items." (list->vector (stream->list stream)))
(define (stream->list&length stream) "A list of the items and their number." (let ((items (stream->list stream))) (values items (length items))))
(define (stream->reversed-list&length stream) "As stream->list&length, the last item first." (let ((items (stream->reversed-list stream))) (values items (length items))))

(define (stream-fold combine result stream . more)
  "Folds (combine item result) from the left."
  (let walk ((result result) (streams (cons stream more)))
    (if (or-map stream-null? streams)
        result
        (walk (apply combine (append (map stream-car streams) (list result))) (map stream-cdr streams)))))

(define (stream-for-each procedure stream . more)
  "Calls the procedure on each item."
  (do ((streams (cons stream more) (map stream-cdr streams))) ((or-map stream-null? streams))
    (apply procedure (map stream-car streams))))

(define (stream-map procedure . streams)
  "A stream of the procedure's results."
  (make-stream (lambda (streams) (and (not (or-map stream-null? streams)) (cons (apply procedure (map stream-car streams)) (map stream-cdr streams))))
               streams))
