; Launches each kernel of kernels/matrix, at sizes that end inside a group, for check-kernels.
(use-modules (opencog) (atomese matrix))

(define (node at) (Concept (number->string at)))
(define (numbers type . shape)
  (cog-execute! (Reshape (Number shape) (RandomVector (Type type) (Number (apply * shape)) (Number 1)))))
(define (finish matrix) (matrix->list matrix))

; One row is longer than a tile.
(do ((at 0 (+ at 1))) ((= at 1900))
  (Inheritance (node (if (< at 1850) 0 (- 1900 at))) (node at)))
(define graph (sparse-matrix (Inheritance (Variable "from") (Variable "to"))))

(finish (page-rank graph #:rounds 1))
(finish (page-rank graph #:tolerance 2 #:restart (list (node 3) (node 5))))
(finish (distances graph (node 3)))
(finish (components graph))
(finish (nearest graph (list (node 0) (node 3)) 3))
(finish (pass-messages graph (numbers 'Float32Value 1900 4) 'max))
(finish (matrix-product graph (numbers 'FloatValue 1900 3)))

(finish (matrix-product (numbers 'Float32Value 9 20) (numbers 'Float32Value 20 12)))
(finish (matrix-product (numbers 'FloatValue 3 5) (matrix-transpose (numbers 'FloatValue 35 5))))

(define key (Predicate "embedding"))
(scatter! key (numbers 'Float32Value 260 20) (map node (iota 260)))
(cog-set-value! (node 7) key (apply Float32Value (iota 20)))
(finish (nearest (gather key (map node (iota 260))) (node 7) 3))
(finish (nearest (numbers 'FloatValue 30 3) (numbers 'FloatValue 5 3) 40 #:metric 'euclidean))
(for-each (lambda (format width)
            (define rows (narrow (numbers 'Float32Value 33 width) format))
            (finish (nearest rows (numbers 'Float32Value 2 width) 3))
            (finish (nearest rows (numbers 'Float32Value 5 width) 3))
            (finish (softmax rows)))
          '(f16 bf16 i8) '(4 3 5))
(finish (top (numbers 'Float32Value 1100) 300))
(finish (top (numbers 'Float32Value 2050) 1025))
