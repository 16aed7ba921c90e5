; What is absent says so, and bad syntax or data gets a clear error.
(use-modules (opencog) (srfi srfi-19) (ice-9 i18n))
(define (refuse . texts)
  (for-each (lambda (text)
              (catch #t (lambda () (format #t "~S~%" (eval-string text)))
                (lambda (key . arguments) (format #t "~A: " key) (print-exception (current-output-port) #f key arguments))))
            texts))

(refuse "(socket PF_INET 2 3)" "(define-library (a b) (begin ()))" "#nil" "time-tai" "(use-modules (oop goops))"
        "(use-modules ((ice-9 threads) #:select (cancel-thread)))" "(defined? 'socket)"
        "(define (later) (import 1)) (define (import x) x) (later)" "(DatalogAst \"owns(a, b).\")"
        "(open-input-file \"absent\" #:encoding \"KOI8-R\")" "(setlocale LC_COLLATE \"sv_SE.UTF-8\") (string-locale<? \"a\" \"b\")")

(refuse "(define-syntax m 5)" "(define-syntax m (lambda (use) use)) (m)" "(define-syntax m (lambda (use) #'m)) m"
        "(syntax->datum (let ((pair (list 1))) (set-car! pair pair) pair))" "#`(#,@5)" "(syntax-case 1 () (a a))"
        "(define-syntax m (lambda (use) (syntax-violation 'm \"needs a name\" use 1))) (m 1)")

(refuse "(make-array 0 100000 100000)" "#2:0:99999999999()" "#u8(256)" "#2((1 2) (3))" "(transpose-array #2((1)) 1 9999999999999)"
        "(let ((array (make-array 0 1 1))) (array-set! array array 0 0) (equal? array (transpose-array array 1 0)))"
        "(FloatValue (sqrt -1))" "(format #f \"~@R\" 0)" "(format #f \"~G\" 'a)" "(format #f \"~1R\" 3)")
