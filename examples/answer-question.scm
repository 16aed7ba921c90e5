; Answers a question over WordNet:
;
;   examples/embed-glosses.py data "a large pet that barks"
;   atomese examples/answer-question.scm data answer.dot
;
; Searches the definitions by meaning, widens the hits along the edges between concepts, and ranks what
; it finds by personalised PageRank. It prints the best concepts, and draws them into the DOT file PICTURE.
(use-modules (opencog) (opencog interchange) (atomese query) (atomese matrix))
(load "printing.scm")

(define-values (folder picture) (arguments "FOLDER" "PICTURE"))
(define (file name) (string-append folder "/" name))
(import-file (file "triples.tsv") #:as 'triples #:no-header #t)
(define concepts (concepts-in (file "glosses.tsv")))
(scatter! (Predicate "embedding") (read-npy (file "glosses.npy")) concepts)

(define hits (nearest (gather (Predicate "embedding")) (read-npy (file "question.npy")) 8))

; The edges that touch a hit. A walk along them restarts at the hits, and more often at the better ones.
(define around
  (select (?a ?b)
    (row ,hits ?a _) (or (_ ?a ?b) (_ ?b ?a)) (value ?b "embedding" _)
    #:distinct #t))
(define restart (matrix-formula (lambda (score) (Exp (Times score (Number 10)))) hits))
(define best (top (page-rank around #:undirected #t #:restart restart) 12))
(display (select (?concept (as ?percent (/ (floor (* 1000 ?rank)) 10))) (row ,best ?concept ?rank)
           #:order-by (desc ?rank)))

; Only the edges among the best go into the picture, through a space of their own.
(define edges (select (?edge) (row ,best ?a _) (row ,best ?b _) (as ?edge (_ ?a ?b))))
(cog-set-atomspace! (AtomSpace))
(for-each (lambda (row) (cog-new-atom (car row))) (table->list edges))
(export-neighbourhood picture (map cog-new-atom (matrix-rows best)))
