; Link prediction:   atomese examples/link-prediction.scm FOLDER MODEL EPOCHS [PRECISION]
;
; FOLDER has train.tsv.gz, valid.tsv.gz and test.tsv.gz, each of heads, relations and tails. MODEL is complex,
; distmult, transe or rotate. PRECISION is tf32, bf16 or f16, for a GPU's matrix units. Learns embeddings of the
; training facts on their atoms, and prints the filtered MRR of the test facts.
(use-modules (opencog) (opencog interchange) (atomese query) (atomese learn))
(load "printing.scm")

(define-values (folder model epochs precision) (arguments "FOLDER" "MODEL" "EPOCHS" '("PRECISION" "full")))

(define (facts-in part space)
  (let ((home (cog-set-atomspace! space)))
    (import-file (format #f "~A/~A.tsv.gz" folder part) #:as 'triples #:no-header #t)
    (let ((facts (select (?relation ?head ?tail) (?relation ?head ?tail))))
      (cog-set-atomspace! home)
      facts)))

; The graph that is learnt from has only the training facts.
(define spaces (list (cog-atomspace) (AtomSpace) (AtomSpace)))
(define-values (train valid test) (apply values (map facts-in '("train" "valid" "test") spaces)))

(embed-facts! train #:model (string->symbol model) #:epochs (string->number epochs)
              #:precision (string->symbol precision) #:also (list valid test) #:on-epoch (epoch-printer 1))

(define ranks (rank-facts test (list train valid)))
(format #t "hits@10 ~,4F\nmrr ~,4F\n" (assq-ref ranks 'hits@10) (assq-ref ranks 'mrr))
