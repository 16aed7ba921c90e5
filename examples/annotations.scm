; Gene annotations:   atomese examples/annotations.scm EDGES TERMS GENES GENE TERM
;
; A gene that is annotated with a term of the Gene Ontology also belongs to all that the term is a kind
; or a part of. Prints the parts of TERM with the most genes, and why GENE belongs to it.
(use-modules (opencog) (opencog interchange) (atomese query))
(load "printing.scm")

(define-values (edges terms genes gene term) (arguments "EDGES" "TERMS" "GENES" "GENE" "TERM"))
(import-file edges)
(import-file terms #:as 'table)
(import-file genes #:as 'edges #:header #t #:relation "annotated")

(define-rule (under ?child ?parent) (or (isa ?child ?parent) ("part of" ?child ?parent)))
(define-rule (belongs ?gene ?term) (annotated ?gene ?term))
(define-rule (belongs ?gene ?parent) (belongs ?gene ?child) (under ?child ?parent))

(define (count-of table) (caar (table->list table)))
(format #t "~:D annotations give ~:D facts.\n"
        (count-of (select ((count)) (annotated ?gene ?term)))
        (count-of (select ((count)) (belongs ?gene ?term))))

(display (select (?name (as ?genes (count)))
           (path under ?part ,term 0)
           (value ?part "term" ?name)
           (belongs ?gene ?part)
           #:order-by (desc ?genes)
           #:limit 5))
(display (or (why (belongs ,gene ,term)) "The gene does not belong to the term."))
(newline)
