; PageRank:   atomese examples/page-rank.scm FILE RELATION
;
; Loads an Atomese file, ranks the nodes of (Edge (Predicate RELATION) (List from to)), stores
; each rank on its atom under (Predicate "page-rank"), and prints the top five.
(use-modules (opencog) (opencog persist-file) (atomese matrix))
(load "printing.scm")

(define-values (file relation) (arguments "FILE" "RELATION"))
(load-file file)

(define edges (sparse-matrix (Edge (Predicate relation) (List (Variable "from") (Variable "to")))))
(when (equal? (matrix-shape edges) '(0 0))
  (fail 1 "~A has no edges of the relation ~S" file relation))

(define ranks (scatter! (Predicate "page-rank") (page-rank edges #:rounds 50 #:damping 0.85)))
(print-ranking (top ranks 5))
