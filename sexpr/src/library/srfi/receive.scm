;;; SRFI-8.

(define-syntax-rule (receive parameters form body ...)
  "(receive (name ...) form body ...) binds the values of the form."
  (call-with-values (lambda () form) (lambda parameters body ...)))
