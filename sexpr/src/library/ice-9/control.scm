;;; Escapes.

(define call/ec call/cc)
(define call-with-escape-continuation call/cc)
(define-syntax-rule (let/ec name form ...) "(let/ec name form ...) lets (name value) leave the forms." (call/cc (lambda (name) form ...)))
(define-syntax-rule (let-escape-continuation name form ...) (let/ec name form ...)) ; (let-escape-continuation name form ...) the same as let/ec.
