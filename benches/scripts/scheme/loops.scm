; Nested loops over integers and floats.
(define (work n)
  (do ((i 0 (+ i 1))
       (total 0.0 (+ total (let inner ((j 0) (sum 0))
                             (if (= j n) (/ sum 2.0) (inner (+ j 1) (+ sum (modulo (* i j) 7))))))))
      ((= i n) total)))
(display (work 2000))
