; (check EXPRESSION EXPECTED) prints only if the result is wrong. A failure counts as the symbol error.
(define checks 0)
(define-syntax-rule (check expression expected)
  (let ((got (catch #t (lambda () expression) (lambda _ 'error))))
    (set! checks (+ checks 1))
    (unless (equal? got expected) (format #t "~S gives ~A\n" 'expression got))))
