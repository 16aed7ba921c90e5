;;; SRFI-31.

(define-syntax rec
  (syntax-rules () "(rec name value) gives a value that can refer to itself; (rec (name parameter ...) form ...) a procedure."
    ((_ (name . parameters) form ...) (letrec ((name (lambda parameters form ...))) name))
    ((_ name value) (letrec ((name value)) name))))
