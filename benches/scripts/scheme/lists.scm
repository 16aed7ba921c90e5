; Lists that the script's own procedures build and walk.
(define (build n) (let loop ((i n) (items '())) (if (= i 0) items (loop (- i 1) (cons i items)))))
(define (squares items) (if (null? items) '() (cons (* (car items) (car items)) (squares (cdr items)))))
(define (sum items) (let loop ((rest items) (total 0)) (if (null? rest) total (loop (cdr rest) (+ total (car rest))))))
(display (do ((round 0 (+ round 1)) (total 0 (+ total (sum (squares (build 1000)))))) ((= round 2000) total)))
