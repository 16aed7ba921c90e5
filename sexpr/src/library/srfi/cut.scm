;;; SRFI-26.

(define-syntax-rule (cut part ...) "(cut procedure argument ...) makes a procedure of each <>." (%cut #f () () () part ...))
(define-syntax-rule (cute part ...) "As cut, and evaluates the other parts at once." (%cut #t () () () part ...))

(define-syntax %cut
  (syntax-rules (<> <...>)
    ((_ eager? bindings parameters (part ...)) (let bindings (lambda parameters ((begin part) ...))))
    ((_ eager? bindings (parameter ...) (part ...) <...>) (let bindings (lambda (parameter ... . rest) (apply part ... rest))))
    ((_ eager? bindings (parameter ...) (part ...) <> . more) (%cut eager? bindings (parameter ... x) (part ... x) . more))
    ((_ #t (binding ...) parameters (part ...) next . more) (%cut #t (binding ... (x next)) parameters (part ... x) . more))
    ((_ #f bindings parameters (part ...) next . more) (%cut #f bindings parameters (part ... next) . more))))
