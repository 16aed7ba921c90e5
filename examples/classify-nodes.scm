; Classifying nodes:   atomese examples/classify-nodes.scm FOLDER [MODEL] [SEED]
;
; FOLDER has gzipped files of pairs: edges.tsv.gz, features.tsv.gz of nodes and their words, and train.tsv.gz,
; valid.tsv.gz and test.tsv.gz of nodes and their classes. MODEL is gcn or sage. Prints the accuracy on the test nodes.
(use-modules (opencog) (opencog interchange) (atomese query) (atomese matrix) (atomese learn))
(load "printing.scm")

(define-values (folder model seed) (arguments "FOLDER" '("MODEL" "gcn") '("SEED" "1")))

(for-each (lambda (name)
            (import-file (format #f "~A/~A.tsv.gz" folder name) #:as 'edges #:relation name #:no-header #t))
          '("edges" "features" "train" "valid" "test"))
(define (pairs relation) (select (?a ?b) (,relation ?a ?b)))

; A citation counts both ways, and each node's words sum to 1.
(define citations (select (?a ?b) (or (edges ?a ?b) (edges ?b ?a))))
(define words (sparse-matrix (pairs "features")))
(define shares (compute `(Divide ,words (ByRow ,words (AlongAxis 1 (Accumulate ,words))))))

(define probabilities
  (classify-nodes citations shares (pairs "train") #:validation (pairs "valid")
                  #:model (string->symbol model) #:seed (string->number seed) #:on-epoch (epoch-printer 20)))
(format #t "accuracy ~,4F\n" (accuracy probabilities (pairs "test")))
