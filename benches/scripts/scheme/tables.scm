; Strings as keys of a hash table, and a vector.
(define counts (make-hash-table))
(define lengths (make-vector 16 0))
(do ((i 0 (+ i 1))) ((= i 1000000))
  (let ((key (string-append "key-" (number->string (modulo (* i i) 10007)))))
    (hash-set! counts key (+ 1 (hash-ref counts key 0)))
    (vector-set! lengths (string-length key) (+ 1 (vector-ref lengths (string-length key))))))
(display (list (hash-count (const #t) counts) lengths))
