;;; The algorithms of (atomese matrix). Each executes the link of its name.

(define (%atoms atoms)
  (if (symbol? atoms) (TypeNode atoms) atoms))

(define (%choice name)
  (StringValue (if (symbol? name) (symbol->string name) name)))

(define (%sparse who type source weight position default)
  (when (and (not weight) (or position default))
    (error "#:position and #:default need a #:weight"))
  (%run who type source weight (or position (and default 0)) default))

(define* (gather key #:optional atoms default)
  "The values under a key as a matrix, with a row for each of the atoms, or for each atom that has the key.
Atoms are a list, a type's name, a pattern, a table's first column or a matrix's rows. The default is a number or a row."
  (when (and default (not atoms)) (error "a default needs atoms to be given"))
  (%run 'gather 'GatherLink key (%atoms atoms) default))

(define* (scatter! key matrix #:optional atoms)
  "Stores each row on its atom, or on these atoms; or each entry of a sparse matrix on its link. Returns the matrix."
  (%run 'scatter! 'ScatterLink key matrix (%atoms atoms)))

(define* (sparse-matrix pattern #:key weight position default)
  "A matrix with an entry for each pair that a pattern's first two variables have: 1, or the link's #:weight.
A table gives an entry for each row, and its third column is the weight."
  (%sparse 'sparse-matrix 'SparseMatrixLink pattern weight position default))

(define* (incidence-matrix links #:key weight position default)
  "A sparse matrix with a row for each link, and a column for each of their members."
  (%sparse 'incidence-matrix 'IncidenceMatrixLink (%atoms links) weight position default))

(define (matrix-formula formula . values)
  "Computes what a procedure makes of a Variable for each value: (matrix-formula (lambda (x) (Sqrt x)) m)."
  (let ((variables (map (lambda (at) (VariableNode (format #f "$matrix-~A" at))) (iota (length values)))))
    (%run 'matrix-formula 'ExecutionOutputLink
          (%link 'LambdaLink (apply %link 'VariableList variables) (apply formula variables))
          (apply %link 'ListLink values))))

(define (select-rows matrix atoms)
  "The rows of these atoms, in their order."
  (%run 'select-rows 'SelectRowsLink matrix (%atoms atoms)))

(define (narrow matrix format)
  "The same dense rows, rounded to f16, bf16 or i8. They stay that small on their atoms, on a device and on disk."
  (%run 'narrow 'NarrowLink matrix (%choice format)))

(define (matrix-transpose matrix)
  "Rows for columns."
  (%run 'matrix-transpose 'TransposeLink matrix))

(define* (matrix-product a b #:key precision)
  "The product of a sparse or dense matrix with a vector or a dense matrix, or of two sparse matrices.
With the #:precision tf32, bf16 or f16, dense operands are rounded to that, and a GPU's matrix units multiply them."
  (%run 'matrix-product 'MatrixProductLink a b (and precision (%choice precision))))

(define (sparse-sum matrix . others)
  "The sum of sparse matrices, with an entry wherever any has one."
  (if (null? others)
      matrix
      (apply sparse-sum (%run 'sparse-sum 'SparseSumLink matrix (car others)) (cdr others))))

(define (softmax matrix)
  "The softmax of a vector, or of each row."
  (%run 'softmax 'SoftmaxLink matrix))

(define (top vector k)
  "The k greatest numbers of a vector, with their atoms."
  (%run 'top 'TopLink vector k))

(define* (nearest matrix query k #:key metric among index)
  "The k rows nearest to an atom's own, to a vector, or to each of many. #:metric is cosine (the default), dot or
euclidean; #:among takes the atoms to search. With the name of an #:index, the search is approximate, by its metric."
  (%run 'nearest 'NearestLink matrix (%atoms query) k
        (if index (%index-name index metric) (%choice (or metric 'cosine))) (%atoms among)))

(define* (create-index! name key #:key (recall 0.95) (metric 'cosine))
  "Builds an index of the vectors under a key, for nearest's #:index. Its searches find the share #:recall of the exact
results. It is saved with the space, follows changes, and replaces any other of its name."
  (%create-index! name key recall metric))

(define (mutual-information counts)
  "The pointwise mutual information of each entry of a sparse matrix, in bits."
  (%run 'mutual-information 'MutualInformationLink counts))

(define* (pass-messages matrix features #:optional (combine 'sum))
  "What each node receives of the features along edges or hyperedges, as a sum, mean, max or min."
  (%run 'pass-messages 'PassMessagesLink matrix features (%choice combine)))
