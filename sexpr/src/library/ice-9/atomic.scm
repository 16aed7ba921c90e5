;;; Boxes that threads change atomically.

(define %type (make-record-type 'atomic-box '(lock cell)))
(define %make (record-constructor %type))
(define %lock (record-accessor %type 'lock 'atomic-box-swap!))
(define %cell (record-accessor %type 'cell 'atomic-box-ref))
(define atomic-box? (record-predicate %type 'atomic-box?)) ; (atomic-box? x) says whether x is an atomic box.
(define (make-atomic-box value) "Makes a box." (%make (make-mutex) (vector value)))
(define (atomic-box-ref box) "The value in the box." (vector-ref (%cell box) 0))

(define (%exchange! box should? new)
  ((@ (ice-9 threads) with-mutex-of) (%lock box)
   (lambda () (let ((old (atomic-box-ref box))) (when (should? old) (vector-set! (%cell box) 0 new)) old))))

(define (atomic-box-swap! box new) "Stores a value, and gives the old one." (%exchange! box (const #t) new))
(define (atomic-box-set! box new) "Stores a value." (atomic-box-swap! box new) *unspecified*)

(define (atomic-box-compare-and-swap! box expected new)
  "Stores a value if the old one is eq? to the expected, and gives the old one."
  (%exchange! box (lambda (old) (eq? old expected)) new))
