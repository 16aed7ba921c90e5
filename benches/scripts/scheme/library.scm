; Lists under map, filter, fold and sort, which Guile has compiled ahead of time.
(use-modules (srfi srfi-1))
(define (work seed)
  (let* ((items (map (lambda (i) (modulo (* i seed) 1009)) (iota 1000)))
         (odd (filter (lambda (x) (odd? x)) items)))
    (fold (lambda (x total) (+ x total)) 0 (append (reverse items) (sort odd (lambda (a b) (< a b)))))))
(display (apply + (map work (iota 600))))
