; Link prediction:   atomese examples/link-prediction.scm FOLDER MODEL EPOCHS [PRECISION]
;
; FOLDER has train.tsv.gz, valid.tsv.gz and test.tsv.gz, each of heads, relations and tails. MODEL is complex,
; distmult, transe or rotate. PRECISION is tf32, bf16 or f16, for a GPU's matrix units. Learns embeddings of the
; training facts on their atoms, and prints the filtered MRR of the test facts.
(use-modules (opencog) (opencog interchange) (atomese query) (atomese learn))
(load "printing.scm")

(define-values (folder model epochs precision) (arguments "FOLDER" "MODEL" "EPOCHS" '("PRECISION" "full")))

(define (facts-in part)
  (import-file (format #f "~A/~A.tsv.gz" folder part) #:as 'triples #:no-header #t)
  (select (?relation ?head ?tail) (?relation ?head ?tail)))

; The graph that is learnt from has only the training facts.
(define (held-out part)
  (let* ((home (cog-set-atomspace! (AtomSpace)))
         (facts (facts-in part))
         (space (cog-set-atomspace! home)))
    (set! held-out-spaces (cons space held-out-spaces))
    facts))
(define held-out-spaces '())

(define train (facts-in "train"))
(define valid (held-out "valid"))
(define test (held-out "test"))

(define last-time (get-internal-real-time))
(define (report epoch loss score)
  (let ((now (get-internal-real-time)))
    (format #t "epoch ~A loss ~,4F seconds ~,3F\n" epoch loss (/ (- now last-time) internal-time-units-per-second))
    (set! last-time now)))

(embed-facts! train #:model (string->symbol model) #:epochs (string->number epochs)
              #:precision (string->symbol precision) #:also (list valid test) #:on-epoch report)

(define ranks (rank-facts test (list train valid)))
(format #t "hits@10 ~,4F\nmrr ~,4F\n" (assq-ref ranks 'hits@10) (assq-ref ranks 'mrr))
