;;; Starting threads, and parallel loops.

(define* (call-with-new-thread thunk #:optional handler)
  "Starts a thread. An error in it goes to the handler, or is reported and makes the result #f."
  (%spawn (if handler (lambda () (catch #t thunk handler)) thunk) #t))

(define-syntax-rule (begin-thread form ...) (call-with-new-thread (lambda () form ...))) ; (begin-thread form ...) runs the forms on a new thread.
(define-syntax-rule (make-thread procedure argument ...) (begin-thread (procedure argument ...))) ; (make-thread procedure argument ...) makes the call on a new thread.
(define total-processor-count current-processor-count)
(define (make-recursive-mutex) "Makes a lock that its holder may take again." (make-mutex 'recursive))
(define (try-mutex mutex) "Takes the lock if it is free, and says whether it was." (lock-mutex mutex 0))

(define-syntax-rule (with-mutex mutex form ...)
  "(with-mutex mutex form ...) holds the lock while the forms run."
  (let ((lock mutex))
    (dynamic-wind (lambda () (lock-mutex lock)) (lambda () form ...) (lambda () (unlock-mutex lock)))))

(define-macro (monitor . forms) `((@ (ice-9 threads) with-mutex-of) ',(make-mutex) (lambda () ,@forms))) ; (monitor form ...) lets one thread at a time run the forms.
(define (with-mutex-of mutex thunk) "Holds the lock while the thunk runs." (with-mutex mutex (thunk)))

(define (n-par-map count procedure items . more)
  "As map, on so many threads. An error is raised once all have ended."
  (let* ((rows (list->vector (if (null? more) items (apply map list items more))))
         (size (vector-length rows))
         (results (make-vector size))
         (count (min size (max count 1)))
         (work (lambda (first)
                 (do ((i first (+ i count))) ((>= i size))
                   (let ((row (vector-ref rows i)))
                     (vector-set! results i (if (null? more) (procedure row) (apply procedure row)))))))
         (threads (map (lambda (first) (%spawn (lambda () (work first)) #f)) (iota count))))
    (for-each (lambda (thread) (false-if-exception (join-thread thread))) threads)
    (for-each join-thread threads)
    (vector->list results)))

(define (n-par-for-each count procedure . lists) "As for-each, on so many threads." (apply n-par-map count procedure lists) *unspecified*)
(define (par-map procedure . lists) "As map, on all processors." (apply n-par-map (current-processor-count) procedure lists))
(define (par-for-each procedure . lists) "As for-each, on all processors." (apply n-par-for-each (current-processor-count) procedure lists))
(define (%run-all . thunks) (apply values (n-par-map (length thunks) (lambda (thunk) (thunk)) thunks)))
(define-syntax-rule (parallel form ...) "(parallel form ...) gives the value of each, from its own thread." (%run-all (lambda () form) ...))
(define-syntax-rule (letpar ((name value) ...) form ...) (call-with-values (lambda () (parallel value ...)) (lambda (name ...) form ...))) ; (letpar ((name value) ...) form ...) as let, with a thread for each value.

(define (n-for-each-par-map count consume procedure . lists)
  "As n-par-map, and then calls consume on each result in order."
  (for-each consume (apply n-par-map count procedure lists)))
