;;; A classifier of nodes with two layers. This file uses only what the manual shows, so it can be copied and changed.

(define (%singles matrix) (compute `(Convert ,(TypeNode 'Float32Value) ,matrix)))

(define (%label-column numbered column) `(Reshape -1 (Slice 1 ,column ,(+ column 1) ,numbered)))

(define (%class-accuracy scores numbered)
  (let ((chosen `(AlongAxis 1 (ArgMax (RowsAt ,scores ,(%label-column numbered 0))))))
    (cog-value-ref (compute `(Mean (Where (BoolEqual ,chosen ,(%label-column numbered 1)) 1 0))) 0)))

(define (accuracy probabilities labels)
  "The share of a table's rows, each a node and its class, for which that class has the highest probability."
  (%class-accuracy probabilities (number-rows labels probabilities (matrix-columns probabilities))))

(define* (classify-nodes edges features labels #:key (model 'gcn) (width 64) (dropout 0.5) (epochs 200) (rate 0.01)
                         (decay 5e-4) (seed 1) validation (patience 50) (owner (Anchor "classifier")) on-epoch)
  "Trains a gcn or a sage on a table of nodes and their classes, and returns each node's probability of each class.
edges is a table or a sparse matrix, along which features pass. features is a matrix with a row for each node, or a
table of nodes and their features. With a #:validation table it stops early. The weights go onto the #:owner."
  (unless (memq model '(gcn sage))
    (error "the model must be gcn or sage, and not" model))
  (when (any (lambda (rows) (if (table? rows) (zero? (table-length rows)) (null? rows))) (list labels validation))
    (error "the labels, and any validation, must have a row"))
  (let* ((edges (if (table? edges) (sparse-matrix edges) edges))
         (features (if (table? features) (sparse-matrix features) features))
         (featured (or (matrix-rows features) (error "the rows of the features must have atoms")))
         ;; In a sparse matrix, the other nodes get empty rows.
         (nodes (distinct-atoms (list (map list (append featured (matrix-rows edges) (matrix-columns edges)))) 0))
         (features (%singles `(SelectRows ,features ,nodes)))
         (classes (distinct-atoms (if validation (list labels validation) (list labels)) 1))
         (known (number-rows labels features classes))
         (incoming (%singles `(SelectRows (Transpose ,edges) (RowsOf ,features))))
         (degrees `(AlongAxis 1 (Accumulate ,incoming)))
         (shares (compute (if (eq? model 'gcn) `(Pow (Plus ,degrees 1) -0.5) `(Divide 1 (Max ,degrees 1)))))
         (parameters '()))

    ;; Glorot's uniform start.
    (define (weights! name height width scale)
      (let ((key (Predicate name)))
        (for-each (lambda (suffix) (cog-set-value! owner (Predicate (string-append name suffix)) #f))
                  '("" " adam means" " adam squares" " adam steps"))
        (initialize! key (list owner) (* height width) (* scale (sqrt (/ 6.0 (+ height width)))) #:seed seed)
        (set! parameters (cons `(FloatValueOf ,owner ,key) parameters))
        `(Reshape (,height ,width) ,(car parameters))))

    ;; A procedure from each node's input to its output. GraphSAGE has separate weights for a node and its neighbours.
    (define (layer! name inputs outputs)
      (let ((weights (weights! (string-append name " weights") inputs (if (eq? model 'sage) (* 2 outputs) outputs) 1))
            (bias (weights! (string-append name " bias") 1 outputs 0)))
        (lambda (rows)
          (let ((sent `(MatrixProduct ,rows ,weights)))
            (if (eq? model 'sage)
                `(Plus ,bias (Slice 1 0 ,outputs ,sent)
                       (Times ,shares (MatrixProduct ,incoming (Slice 1 ,outputs ,(* 2 outputs) ,sent))))
                (let ((scaled `(Times ,shares ,sent)))
                  `(Plus ,bias (Times ,shares (Plus ,scaled (MatrixProduct ,incoming ,scaled))))))))))

    (let* ((hidden (layer! "hidden" (cadr (matrix-shape features)) width))
           (output (layer! "output" width (length classes)))
           (logits (lambda (rate) (output `(Dropout (Relu ,(hidden `(Dropout ,features ,rate))) ,rate))))
           (checked (and validation (number-rows validation features classes))))
      (fit! `(Mean (CrossEntropy (RowsAt ,(logits dropout) ,(%label-column known 0)) ,(%label-column known 1))) parameters
            #:rate rate #:decay decay #:epochs epochs #:seed seed #:patience patience #:on-epoch on-epoch
            #:validate (and validation (lambda () (%class-accuracy (logits 0) checked))))
      (compute `(WithAtoms (Softmax ,(logits 0)) ,nodes ,classes)))))
