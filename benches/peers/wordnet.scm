; The same two steps in compiled Guile, with lists in a hash table for atoms. It keeps no incoming
; sets and no types, so it does less than any AtomSpace.
(use-modules (ice-9 rdelim))

(define (timed name thunk)
  (let* ((start (get-internal-real-time)) (answer (thunk)))
    (format #t "~A ~A ~A\n" name (/ (- (get-internal-real-time) start 0.0) internal-time-units-per-second) answer)))

(define (data-file name) (string-append (cadr (command-line)) "/" name))

(define (interner)
  (let ((table (make-hash-table)) (count 0))
    (lambda key
      (cond ((null? key) count)
            ((hash-ref table key))
            (else (set! count (+ count 1)) (hash-set! table key count) count)))))

(define (each-item port read take)
  (let ((item (read port)))
    (unless (eof-object? item) (take item) (each-item port read take))))

(timed "load"
  (lambda ()
    (define intern (interner))
    (define (add form) (apply intern (car form) (if (string? (cadr form)) (cdr form) (map add (cdr form)))))
    (call-with-input-file (data-file "wordnet.scm") (lambda (port) (each-item port read add)))
    (intern)))

(timed "count-pairs"
  (lambda ()
    (define intern (interner))
    (define counts (make-hash-table))
    (define (edge left right) (intern 'Edge (intern 'List (intern 'Item left) (intern 'Item right))))
    (define (count-pairs words)
      (when (and (pair? words) (pair? (cdr words)))
        (let ((key (edge (car words) (cadr words)))) (hashv-set! counts key (+ 1.0 (hashv-ref counts key 0))))
        (count-pairs (cdr words))))
    (call-with-input-file (data-file "glosses.tsv")
      (lambda (port)
        (each-item port read-line (lambda (line) (count-pairs (string-split (cadr (string-split line #\tab)) #\space))))))
    (hashv-ref counts (edge "of" "the"))))
