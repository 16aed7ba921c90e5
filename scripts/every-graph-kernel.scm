; Launches each kernel of kernels/graph, for check-kernels.
(use-modules (opencog) (atomese query) (atomese matrix))

(define (node at) (Concept (number->string at)))
(define (link! relation from to) (Edge (Predicate relation) (List (node from) (node to))))
(define (finish matrix) (matrix->list matrix))

; One node's edges are several pieces.
(do ((at 0 (+ at 1))) ((= at 150))
  (link! "small" 0 at)
  (link! "small" at (remainder (* at at) 37)))
(define plain (sparse-matrix (select (?from ?to) (small ?from ?to))))
(define weighted (sparse-sum plain (matrix-transpose plain)))

(finish (core-numbers plain))
(finish (strong-components plain))
(finish (triangles plain))
(shortest-paths weighted (node 3) (node 5))
(finish (betweenness plain #:sample 3))
(finish (betweenness weighted #:sample 3))
(random-walks weighted 3 #:q 0.01)
(finish (matrix-product plain plain))

; A smaller graph would stay on the CPU.
(do ((at 0 (+ at 1))) ((= at 2200))
  (link! "large" (quotient at 22) (+ 100 (remainder at 22))))
(finish (communities (sparse-matrix (select (?from ?to) (large ?from ?to))) #:rounds 1))

(define key (Predicate "embedding"))
(define (points count) (cog-execute! (Reshape (Number count 3) (RandomVector (Type 'Float32Value) (Number (* 3 count)) (Number 1)))))
(scatter! key (points 60) (map node (iota 60)))
(create-index! "points" key #:metric 'euclidean)
