; A module whose macros refer to names that it does not export.
(define-module (support macros-module) #:export (scaled define-counter public-total))
(define factor 10)
(define public-total 5)
(define (wrap-in-scale form) #`(* factor #,form))
(define-syntax scaled (lambda (use) (syntax-case use () ((_ form) (wrap-in-scale #'form)))))
(define-syntax-rule (define-counter name)
  (begin (define (name) (bump!)) (define tally 0) (define (bump!) (set! tally (+ tally 1)) tally)))
(cond-expand-provide (current-module) '(scaling))
