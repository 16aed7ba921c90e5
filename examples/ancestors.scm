; WordNet's ancestors:   atomese examples/ancestors.scm TRIPLES WORD PICTURE
;
; Lists all that a word is a kind of, from the nearest on. Then it proves the farthest, and draws that
; proof into the DOT file PICTURE.
(use-modules (opencog) (opencog interchange) (atomese query))
(load "printing.scm")

(define-values (triples word picture) (arguments "TRIPLES" "WORD" "PICTURE"))
(import-file triples)

(define-rule (ancestor ?word ?kind) (hypernym ?word ?kind))
(define-rule (ancestor ?word ?kind) (ancestor ?word ?via) (hypernym ?via ?kind))

; The nearer an ancestor is, the more ancestors it has itself.
(define ancestors
  (select (?kind (as ?above-it (count ?above)))
    (ancestor ,word ?kind)
    (optional (ancestor ?kind ?above))
    #:order-by (desc ?above-it)))
(when (zero? (table-length ancestors))
  (fail 1 "~A has no hypernym of ~S" triples word))
(display ancestors)

(define farthest (caar (reverse (table->list ancestors))))
(define proof (why (ancestor ,word ,farthest)))
(display proof)
(newline)
(with-output-to-file picture (lambda () (display (proof->dot proof))))
