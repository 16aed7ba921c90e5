;;; SRFI-2.

(define-syntax and-let*
  (syntax-rules () "(and-let* ((name value) (test) ...) body ...) stops with #f at the first that is #f."
    ((_ ()) #t)
    ((_ () body ...) (let () body ...))
    ((_ ((name value))) value)
    ((_ ((test))) test)
    ((_ (name)) name)
    ((_ ((name value) more ...) body ...) (let ((name value)) (and name (and-let* (more ...) body ...))))
    ((_ ((test) more ...) body ...) (and test (and-let* (more ...) body ...)))
    ((_ (name more ...) body ...) (and name (and-let* (more ...) body ...)))))
