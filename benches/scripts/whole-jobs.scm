; From a file to an answer, which is a number. Arguments: the job's name, and the file.
(use-modules (opencog) (opencog exec) (opencog interchange) (atomese matrix))

(define-values (a b c) (values (Variable "a") (Variable "b") (Variable "c")))
(define (edge relation from to) (Edge (Predicate relation) (List from to)))
(define (number-of node) (substring (cog-name node) 1))

(define (ranks file)
  (import-file file #:relation "cites")
  (let ((ranks (scatter! (Predicate "rank") (page-rank (sparse-matrix (edge "cites" a b))))))
    (number-of (caar (matrix->list (top ranks 1))))))

(define (neighbours file)
  (import-file file #:key "vector")
  (let ((queries (map (lambda (row) (Concept (format #f "n~a" row))) (iota 1024))))
    (number-of (cadar (matrix->list (nearest (gather (Predicate "vector")) queries 10))))))

(define (searches file)
  (import-file file #:key "vector")
  (let ((nearest-to (lambda (row) (nearest (gather (Predicate "vector")) (Concept (format #f "n~a" row)) 10))))
    (for-each nearest-to (iota 300 1))
    (number-of (caar (matrix->list (nearest-to 0))))))

(define (triangles file)
  (import-file file)
  (let ((triangle (And (edge "hypernym" a c) (edge "hypernym" b c) (edge "antonym" a b))))
    (inexact->exact (cog-value-ref (cog-execute! (SizeOf (Meet (VariableList a b c) triangle))) 0))))

(define jobs `(("ranks" . ,ranks) ("neighbours" . ,neighbours) ("searches" . ,searches) ("triangles" . ,triangles)))
(display ((assoc-ref jobs (cadr (command-line))) (caddr (command-line))))
