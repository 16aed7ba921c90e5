; Launches each kernel of gradients and training, on sizes that end inside a work-group. See check-kernels.
(use-modules (opencog) (atomese learn))

(define (numbers . shape)
  (compute `(Reshape ,shape (RandomVector ,(Type 'Float32Value) ,(apply * shape) 1))))
(define (finish value) (cog-value->list value))

(finish (compute `(MatrixProduct (Transpose ,(numbers 260 3)) ,(numbers 260 4))))
(finish (compute `(MatrixProduct ,(numbers 4 6) (Transpose ,(numbers 5 6)) "bf16")))
(finish (compute `(MatrixProduct ,(numbers 4 6) ,(numbers 6 2) "f16")))

(for-each
  (lambda (optimizer width pairing is-dense)
    (let* ((key (Predicate (symbol->string optimizer)))
           (table `(Gather ,key))
           (rows `(RowsAt ,table (Batch 3 (Range 7))))
           (scores `(PairScores (Concat 1 (Slice 1 2 ,width ,rows) (Slice 1 0 2 ,rows)) ,table ,pairing (Sample (3 9) 7))))
      (initialize! key (map (lambda (number) (Concept (number->string number))) (iota 7)) width 1)
      (train! (if is-dense `(Mean (CrossEntropy ,scores (Sample 3 9))) `(Mean (Dropout ,rows 0.5)))
              (list table) #:optimizer optimizer)
      (finish (compute `(PairScores ,table ,table ,pairing)))))
  '(sgd adagrad adam adam)
  '(6 8 8 8)
  '("dot" "manhattan" "moduli" "squares")
  '(#t #t #t #f))
