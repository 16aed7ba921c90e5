; Writes the value of each form, or the key that it throws.
(define-syntax-rule (show form ...)
  (begin (begin (write (catch #t (lambda () form) (lambda (key . rest) (list (quote threw) key)))) (newline)) ...))
