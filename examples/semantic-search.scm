; Search by meaning, among the kinds of one concept:
;
;   examples/embed-glosses.py data "a large pet that barks"
;   atomese examples/semantic-search.scm data animal.n.00015388
;
; Puts the embedding of each WordNet definition on its concept, and prints the five kinds of
; CONCEPT, at any depth, whose definitions are nearest to the embedded question.
(use-modules (opencog) (opencog persist-file) (atomese matrix))
(load "printing.scm")

(define-values (folder concept) (arguments "FOLDER" "CONCEPT"))
(define (file name) (string-append folder "/" name))
(load-file (file "wordnet.scm"))

(define concepts (concepts-in (file "glosses.tsv")))
(define embedding (Predicate "embedding"))
(scatter! embedding (read-npy (file "glosses.npy")) concepts)

(define is-a (sparse-matrix (Edge (Predicate "hypernym") (List (Variable "kind") (Variable "of")))))
(define depths (matrix->list (distances (matrix-transpose is-a) (Concept concept))))
(define kinds (map car (filter (lambda (row) (< 0 (cdr row) +inf.0)) depths)))

(print-ranking (nearest (gather embedding) (read-npy (file "question.npy")) 5 #:among kinds))
