; Forms before a syntax error take effect.
(display "before\n")
(define (f x)
  (+ x 1)
(display "never")
