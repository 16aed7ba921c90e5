;;; Values that another thread computes.

(define (make-future thunk) "Starts to compute a value on another thread." (%spawn thunk #f))
(define-syntax-rule (future form) "(future form) starts the form on another thread." (make-future (lambda () form)))
(define (touch future) "Waits for the value." (join-thread future))
(define future? thread?)
