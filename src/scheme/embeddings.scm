;;; Embeddings of facts. This file uses only what the manual shows, so it can be copied and changed.
;;;
;;; A fact is a row of a relation and k members. It gives k *examples*, each of which asks for one member:
;;; a row of a *role*, the other members, and the answer. The role is k times the relation's number, plus
;;; the answer's place. A relation has a vector for each role, and each other member in that.

(define (%halves rows width)
  (list `(Slice 1 0 ,(/ width 2) ,rows) `(Slice 1 ,(/ width 2) ,width ,rows)))

(define (%complex-times left right)
  (let ((a (car left)) (b (cadr left)) (c (car right)) (d (cadr right)))
    `(Concat 1 (Minus (Times ,a ,c) (Times ,b ,d)) (Plus (Times ,a ,d) (Times ,b ,c)))))

(define (%by-distance? model) (memq model '(transe rotate)))

;; How far from 0 the first numbers of a model by distance are.
(define (%spread margin width) (/ (+ margin 2.0) width))

;; What one member and its vector of a role say of the answer.
(define (%compose model member role width)
  (case model
    ((complex) (%complex-times (%halves member width) (%halves role width)))
    ((distmult) `(Times ,member ,role))
    ((transe) `(Plus ,member ,role))
    ((rotate) (let ((angles `(Times ,(/ width 4.0) ,(car (%halves role width)))))
                (%complex-times (%halves member width) `((Cosine ,angles) (Sine ,angles)))))))

;; A row for each example, which is near its answer. `members` and `roles` are rows of embeddings.
(define (%queries model members roles width)
  (define (of-member member place)
    (%compose model member `(Slice 1 ,(* place width) ,(* (+ place 1) width) ,roles) width))
  (define (combine part so-far)
    (case model
      ((complex) `(Plus ,part ,so-far ,(%compose model part so-far width)))
      ((distmult) `(Plus ,part ,so-far (Times ,part ,so-far)))
      (else `(Plus ,part ,so-far))))
  (reduce combine #f (map of-member members (iota (length members)))))

(define (%pairing model) (if (eq? model 'rotate) "moduli" "manhattan"))

(define (%scores model queries entities precision)
  (if (%by-distance? model)
      `(Minus (PairScores ,queries ,entities ,(%pairing model)))
      `(MatrixProduct ,queries (Transpose ,entities) ,(symbol->string precision))))

(define (%key-beside key suffix) (Predicate (string-append (cog-name key) suffix)))
(define (%relation-key key) (%key-beside key " of relation"))
;; It marks the members of facts. Other atoms may have vectors under the key too, and those stay as they are.
(define (%entity-key key) (%key-beside key " is of entity"))
(define (%model-key) (Predicate "embedding model"))

(define (%entities key) (gather key (gather (%entity-key key))))
(define (%height matrix) (car (matrix-shape matrix)))

(define (%column matrix column) `(Reshape -1 (Slice 1 ,column ,(+ column 1) ,matrix)))

;; The examples of some tables of facts with k members. `number` is number-rows or number-known-rows.
(define (%examples number tables key k)
  (define (numbered table)
    (unless (or (%empty? table) (= (%member-count table) k))
      (error "all facts must have as many members as the embedded ones:" k))
    `(Reshape (-1 ,(+ k 1)) ,(number table (gather (%relation-key key)) (gather (%entity-key key)))))
  (let* ((facts (compute `(Concat 0 ,@(map numbered tables))))
         (column (lambda (place) `(Slice 1 ,place ,(+ place 1) ,facts))))
    (compute
      `(Concat 0 ,@(map (lambda (answer)
                          `(Concat 1 (Plus (Times ,k ,(column 0)) ,(- answer 1))
                                   ,@(map column (delete answer (iota k 1)))
                                   ,(column answer)))
                        (iota k 1))))))

(define (%empty? facts) (if (table? facts) (zero? (table-length facts)) (null? facts)))

;; A list of tables, from that or from one table.
(define (%tables given)
  (if (or (table? given) (and (pair? given) (pair? (car given)) (cog-atom? (caar given)))) (list given) given))

(define (%member-count facts)
  (let ((count (- (if (table? facts) (length (table-columns facts)) (if (pair? facts) (length (car facts)) 0)) 1)))
    (when (or (< count 2) (%empty? facts))
      (error "facts must be one row or more, each of a relation and two members or more"))
    count))

(define (%trained-model key)
  (let ((name (cog-value key (%model-key))))
    (unless name (error "no facts have been embedded under the key" (cog-name key)))
    (string->symbol (cog-value-ref name 0))))

(define (%check-roles key k width)
  (unless (= (cadr (matrix-shape (gather (%relation-key key)))) (* k (- k 1) width))
    (error "the embeddings under the key are of facts with another number of members than" k)))

;; The scores of all entities, for each of some rows of a role and the other members.
(define (%answer-scores key questions k)
  (let* ((width (cadr (matrix-shape (%entities key))))
         (entities `(Reshape (-1 ,width) ,(%entities key)))
         (model (%trained-model key))
         (roles `(Reshape (-1 ,(* (- k 1) width)) ,(gather (%relation-key key))))
         (members (map (lambda (place) `(RowsAt ,entities ,(%column questions place))) (iota (- k 1) 1))))
    (%check-roles key k width)
    (%scores model (%queries model members `(RowsAt ,roles ,(%column questions 0)) width) entities 'full)))

;; Calls `work` with slices of a matrix whose scores fit in memory, and lists the results.
(define (%map-chunks work matrix key)
  (let ((height (%height matrix))
        (size (max 1 (quotient (expt 2 25) (%height (%entities key))))))
    (map (lambda (start) (work (compute `(Slice 0 ,start ,(min height (+ start size)) ,matrix))))
         (iota (quotient (+ height size -1) size) 0 size))))

(define (%ranks key examples known k)
  (let ((entity-count (%height (%entities key))))
    (define (of-chunk chunk)
      (let* ((scores (compute (%answer-scores key chunk k)))
             (starts `(Times ,entity-count (Range ,(%height chunk))))
             (own `(Reshape (-1 1) (ElementOf (Plus ,starts ,(%column chunk k)) ,scores)))
             (others `(Exclude ,scores (Slice 1 0 ,k ,chunk) ,known)))
        (cog-value->list
          (compute `(Plus 1 (AlongAxis 1 (Accumulate (Where (BoolLessThan ,others ,own) 0 1))))))))
    (concatenate (%map-chunks of-chunk examples key))))

(define (%mean-over score ranks) (/ (fold + 0.0 (map score ranks)) (length ranks)))

(define* (rank-facts facts known #:key (key (Predicate "embedding")))
  "Asks the embeddings for each member of each fact, and ranks it among the entities. known is a list of tables, whose
other answers do not count against it. Returns an association list of mrr, hits@1, hits@3 and hits@10."
  (%trained-model key)
  (let* ((k (%member-count facts))
         (known (%examples number-known-rows (cons facts (%tables known)) key k))
         (ranks (%ranks key (%examples number-rows (list facts) key k) known k))
         (hits (lambda (most) (%mean-over (lambda (rank) (if (<= rank most) 1 0)) ranks))))
    `((mrr . ,(%mean-over / ranks)) (hits@1 . ,(hits 1)) (hits@3 . ,(hits 3)) (hits@10 . ,(hits 10)))))

;; One score that is not finite makes its whole row NaN, which would give no answers.
(define (%checked-logs key logs)
  (when (nan? (cog-value-ref (compute `(Accumulate ,(%column logs 0))) 0))
    (let ((is-bad (lambda (atom) (not (every finite? (cog-value->list (cog-value atom key)))))))
      (error "the scores are not finite. Check the vector of" (or (find is-bad (matrix-rows (%entities key))) "each relation"))))
  logs)

(define* (predict-links questions known count #:key (key (Predicate "embedding")))
  "The likeliest facts that answer some questions, and are in none of a list of known tables. A question is a list of a
relation and members, with #f for the one that is wanted. In a table of questions that is the last, and has no column.
Returns a list of (probability relation member ...), from the likeliest."
  (%trained-model key)
  (let* ((questions (if (table? questions) (map (lambda (row) (append row '(#f))) (table->list questions)) questions))
         (k (%member-count questions))
         (entities (list->vector (matrix-rows (%entities key))))
         (relations (list->vector (matrix-rows (gather (%relation-key key)))))
         (known (and (pair? (%tables known)) (%examples number-known-rows (%tables known) key k))))
    (define (likeliest place chunk)
      (let* ((asked `(Concat 1 (Plus (Times ,k (Slice 1 0 1 ,chunk)) ,(- place 1)) (Slice 1 1 ,k ,chunk)))
             (logs (%checked-logs key (compute `(LogSoftmax ,(%answer-scores key asked k)))))
             (best (compute `(Top (Reshape -1 ,(if known `(Exclude ,logs ,asked ,known) logs)) ,count))))
        (define (fact-of entry)
          (let* ((position (inexact->exact (cog-value-ref (car entry) 0)))
                 (row (quotient position (vector-length entities)))
                 (numbers (map inexact->exact (cog-value->list (compute `(Slice 0 ,row ,(+ row 1) ,chunk)))))
                 (members (map (lambda (number) (vector-ref entities number)) (cdr numbers))))
            `(,(exp (cdr entry)) ,(vector-ref relations (car numbers)) ,@(take members (- place 1))
              ,(vector-ref entities (remainder position (vector-length entities))) ,@(drop members (- place 1)))))
        (map fact-of (filter (lambda (entry) (finite? (cdr entry))) (matrix->list best)))))
    (define (for-place place)
      (let ((own (filter-map (lambda (row) (and (not (list-ref row place)) (delete #f row))) questions)))
        (if (null? own)
            '()
            (concatenate (%map-chunks (lambda (chunk) (likeliest place chunk))
                                      (number-rows own (gather (%relation-key key)) (%entities key))
                                      key)))))
    (unless (every (lambda (row) (and (car row) (= (length row) (+ k 1)) (= (length (delete #f row)) k))) questions)
      (error "each question needs a relation, as many members as the first, and #f for just one of those"))
    (let ((all (sort (append-map for-place (iota k 1)) (lambda (a b) (> (car a) (car b))))))
      (take all (min count (length all))))))

;; Cross-entropy over all entities. The penalty is on the cubes of the moduli (N3).
(define (%softmax-loss model queries answers entities rows width penalty precision)
  (define (cubes rows)
    (if (eq? model 'complex)
        (let ((parts (%halves `(Reshape (-1 ,width) ,rows) width)))
          `(Pow (Plus (Times ,(car parts) ,(car parts)) (Times ,(cadr parts) ,(cadr parts))) 1.5))
        `(Pow (Abs ,rows) 3)))
  `(Plus (Mean (CrossEntropy ,(%scores model queries entities precision) ,answers))
         (Times ,penalty (Plus ,@(map (lambda (own) `(Accumulate ,(cubes own))) rows)))))

;; The answer should be within the margin, and random entities outside it. Those that seem likely weigh most.
(define (%margin-loss model queries answers entities size entity-count negatives margin)
  (let* ((candidates `(Concat 1 (Reshape (-1 1) ,answers) (Sample (,size ,negatives) ,entity-count)))
         (distances `(PairScores ,queries ,entities ,(%pairing model) ,candidates))
         (right `(Minus ,margin (Slice 1 0 1 ,distances)))
         (wrong `(Slice 1 1 ,(+ negatives 1) ,distances))
         (weights `(Softmax (Minus (StopGradient ,wrong)))))
    `(Divide (Plus (Accumulate (LogSigmoid ,right)) (Accumulate (Times ,weights (LogSigmoid (Minus ,wrong ,margin)))))
             ,(* -2 size))))

(define* (forget-embeddings! #:key (key (Predicate "embedding")))
  "Removes all that embed-facts! has stored under a key and beside it, so that its next call starts afresh."
  (define (remove! atoms key)
    (for-each (lambda (own) (for-each (lambda (atom) (cog-set-value! atom own #f)) atoms))
              (list key (%key-beside key " adagrad squares"))))
  (let ((entities (matrix-rows (gather (%entity-key key)))))
    (remove! entities key)
    (for-each (lambda (atom) (cog-set-value! atom (%entity-key key) #f)) entities))
  (remove! (matrix-rows (gather (%relation-key key))) (%relation-key key))
  (cog-set-value! key (%model-key) #f))

(define* (embed-facts! facts #:key (key (Predicate "embedding"))
                       (model (if (cog-value key (%model-key)) (%trained-model key) 'complex))
                       (width (if (cog-value key (%model-key)) (cadr (matrix-shape (%entities key))) 512))
                       (epochs 10) (batch 1024)
                       (rate (if (%by-distance? model) 0.02 0.1)) (penalty 0.05) (negatives 256) (margin 9)
                       (precision 'full) (seed 1) validation (patience 3) (also '()) on-epoch)
  "Learns embeddings of a table of facts, each a relation and its members, by complex, distmult, transe or rotate.
They go onto the atoms, and training goes on from any that are there. With a #:validation table it stops early, by
that one's MRR. #:also lists tables whose atoms get embeddings too. Returns what fit! does."
  (unless (memq model '(complex distmult transe rotate))
    (error "the model must be complex, distmult, transe or rotate, and not" model))
  (unless (and (exact-integer? width) (positive? width) (or (even? width) (memq model '(distmult transe))))
    (error "the width must be a whole number from 1, and even for complex numbers, and not" width))
  (unless (memq precision '(full tf32 bf16 f16))
    (error "the precision must be full, tf32, bf16 or f16, and not" precision))
  (for-each (lambda (name number)
              (unless (and (real? number) (<= 0 number) (finite? number))
                (error (format #f "#:~A must be a number from 0 up, and not" name) number)))
            '(rate penalty margin) (list rate penalty margin))
  (for-each (lambda (name count least)
              (unless (and (exact-integer? count) (>= count least))
                (error (format #f "#:~A must be a whole number from ~A, and not" name least) count)))
            '(epochs batch negatives patience) (list epochs batch negatives patience) '(0 1 1 1))
  (let* ((k (%member-count facts))
         (tables (append (list facts) (if validation (list validation) '()) (%tables also)))
         (atoms (map cog-new-atom (distinct-atoms tables 1)))
         (scale (if (%by-distance? model) (%spread margin width) 1e-3)))
    (when validation (%member-count validation))
    (when (cog-value key (%model-key))
      (unless (eq? model (%trained-model key))
        (error (format #f "the key has embeddings by ~A. forget-embeddings! removes them" (%trained-model key))))
      (%check-roles key k (cadr (matrix-shape (%entities key)))))
    (let ((known (filter (lambda (atom) (cog-value atom key)) (append (matrix-rows (%entities key)) atoms))))
      (unless (or (null? known) (= (cadr (matrix-shape (gather key known))) width))
        (error "the entities have vectors of another width. Give it as #:width:" (cadr (matrix-shape (gather key known))))))
    (initialize! key atoms width scale #:seed seed)
    (initialize! (%entity-key key) atoms 1 0)
    (initialize! (%relation-key key) (distinct-atoms tables 0 1) (* k (- k 1) width) scale #:seed seed)
    (cog-set-value! key (%model-key) (StringValue (symbol->string model)))

    (let* ((examples (%examples number-rows (list facts) key k))
           ;; The examples hold positions. With lists of atoms, a row that goes is an error, and moves no other.
           (vectors `(Gather ,key ,(matrix-rows (gather (%entity-key key)))))
           (size (min batch (%height examples)))
           (next (lambda (column) `(Batch ,size ,(compute (%column examples column)))))
           (entities `(Reshape (-1 ,width) ,vectors))
           (relations `(Gather ,(%relation-key key) ,(matrix-rows (gather (%relation-key key)))))
           (roles `(RowsAt (Reshape (-1 ,(* (- k 1) width)) ,relations) ,(next 0)))
           (members (map (lambda (place) `(RowsAt ,entities ,(next place))) (iota (- k 1) 1)))
           (answers (next k))
           (queries (%queries model members roles width))
           (loss (if (%by-distance? model)
                     (%margin-loss model queries answers entities size (%height (%entities key)) negatives margin)
                     (%softmax-loss model queries answers entities
                                    `(,roles ,@members (RowsAt ,entities ,answers))
                                    width (/ penalty size) precision)))
           (tests (and validation (%examples number-rows (list validation) key k)))
           (known (and validation (%examples number-rows tables key k))))
      (fit! loss (list vectors relations) #:optimizer 'adagrad #:rate rate #:epochs epochs #:seed seed
            #:validate (and validation (lambda () (%mean-over / (%ranks key tests known k))))
            #:patience patience #:on-epoch on-epoch))))
