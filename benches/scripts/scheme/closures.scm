; Closures that are made, called and share a variable.
(define (counter) (let ((count 0)) (lambda (step) (set! count (+ count step)) count)))
(define (twice f) (lambda (x) (f (f x))))
(define total 0)
(do ((i 0 (+ i 1))) ((= i 1000000))
  (set! total (+ total ((twice (counter)) i))))
(display total)
