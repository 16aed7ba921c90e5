;;; SRFI-11.

(define-syntax let*-values
  (syntax-rules () "(let*-values (((name ...) form) ...) body ...) binds several values in turn."
    ((_ () body ...) (let () body ...))
    ((_ ((parameters form) more ...) body ...)
     (call-with-values (lambda () form) (lambda parameters (let*-values (more ...) body ...))))))

(define-syntax let-values
  (syntax-rules () "(let-values (((name ...) form) ...) body ...) binds several values."
    ((_ (binding) body ...) (let*-values (binding) body ...))
    ((_ bindings body ...) (%let-values bindings () body ...))))

;; Each form is closed over before any name is bound.
(define-syntax %let-values
  (syntax-rules ()
    ((_ () bindings body ...) (let*-values bindings body ...))
    ((_ ((parameters form) more ...) (binding ...) body ...)
     (let ((thunk (lambda () form))) (%let-values (more ...) (binding ... (parameters (thunk))) body ...)))))
