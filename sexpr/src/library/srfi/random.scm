;;; SRFI-27: sources of random numbers.

(define %type (make-record-type 'random-source '(state)))
(define %state (record-accessor %type 'state 'random-source-state-ref))
(define %set-state! (record-modifier %type 'state 'random-source-state-set!))
(define random-source? (record-predicate %type 'random-source?)) ; (random-source? x) says whether x is a source.
(define (make-random-source) "A new source. All start alike." ((record-constructor %type) (seed->random-state 0)))
(define default-random-source (make-random-source))
(define (random-source-state-ref source) "A copy of its state." (copy-random-state (%state source)))
(define (random-source-state-set! source state) "Goes back to such a state." (%set-state! source (copy-random-state state)))
(define (random-source-randomize! source) "Gives it a state that differs on each run." (%set-state! source (random-state-from-platform)))
(define (random-source-pseudo-randomize! source i j) "Gives it the state that two integers determine." (%set-state! source (seed->random-state (list i j))))
(define (random-source-make-integers source) "A procedure like random-integer for this source." (lambda (limit) (random limit (%state source))))
(define (random-source-make-reals source . unit) "A procedure like random-real for this source." (lambda () (/ (+ (random (ash 1 52) (%state source)) 0.5) (ash 1 52))))
(define (random-integer limit) "A random integer from 0 up to the limit." (random limit (%state default-random-source)))
(define (random-real) "A random float between 0 and 1." ((random-source-make-reals default-random-source)))
