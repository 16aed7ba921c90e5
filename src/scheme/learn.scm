;;; The parts of (atomese learn) that models are made of. Wherever they take a formula, it is an atom or a form.

(define (formula form)
  "The link that a form such as `(Times ,x (Plus ,y 1)) spells, in no space. Numbers, strings, lists and matrices
may be members. A form that is used twice is computed once."
  (let ((made (make-hash-table)))
    (let build ((form form))
      (cond ((string? form) (StringValue form))
            ((not (and (pair? form) (symbol? (car form)))) form)
            ((hashq-ref made form))
            (else (let ((link (apply %link (car form) (map build (cdr form)))))
                    (hashq-set! made form link)
                    link))))))

(define (%compute who form)
  (let ((link (formula form)))
    (if (cog-link? link) (apply %run who (cog-type link) (cog-outgoing-set link)) link)))

(define (compute form)
  "Executes the formula that a form spells, and adds no link to the space."
  (%compute 'compute form))

(define (gradient loss parameter . more)
  "The gradient of one number with respect to a part of its formula. With several parts, a list of them."
  (let ((result (%compute 'gradient `(Gradient ,loss ,parameter ,@more))))
    (if (null? more) result (cog-value->list result))))

(define (%check-parameters parameters)
  (unless (and (pair? parameters) (not (symbol? (car parameters))))
    (error "the parameters must be a list of links or forms, and not" parameters)))

(define (%check-count name number least)
  (unless (and (exact-integer? number) (>= number least))
    (error (format #f "#:~A must be a whole number from ~A, and not" name least) number)))

(define* (train! loss parameters #:key (optimizer 'adam) (rate 0.01) (decay 0) (steps 0) seed)
  "Lowers a loss by steps of sgd, adagrad or adam, and returns its mean. The parameters are a list of the Gather and
FloatValueOf links that it reads, and their values change. By default it takes one pass over the loss's batches."
  (%check-parameters parameters)
  (cog-value-ref
    (%compute 'train! `(Train ,loss (List ,@parameters) ,(%choice optimizer) ,rate ,decay ,steps ,seed))
    0))

(define* (initialize! key atoms width scale #:key (seed 1))
  "Gives each of a list of atoms that has no value under the key so many random numbers, from -scale to scale."
  (let ((new (filter (lambda (atom) (not (cog-value atom key))) (map cog-new-atom atoms))))
    (unless (null? new)
      ;; Other keys, and atoms that come later, get other numbers.
      (let* ((hash (fold (lambda (char hash) (modulo (+ (* 131 hash) (char->integer char)) 1000003))
                         0 (string->list (format #f "~A~A" key (car new)))))
             (own-seed (+ seed (/ hash 1000003.0)))
             (uniform `(RandomVector ,(TypeNode 'Float32Value) ,(* (length new) width) ,own-seed)))
        (%compute 'initialize!
                  `(Scatter ,key (Reshape (-1 ,width) (Times ,scale (Minus (Times 2 ,uniform) 1))) ,new))))))

(define* (fit! loss parameters #:key (epochs 10) (optimizer 'adam) (rate 0.01) (decay 0) (seed 1)
               validate (patience 3) on-epoch)
  "Trains for so many passes, and returns a list of (epoch loss score) for each. on-epoch is called with each too.
validate gives the score, where higher is better. Training then stops after #:patience epochs without a better one,
and the parameters get their best values back."
  (define (snapshot) (map compute parameters))
  (define (restore! parameter value)
    (let ((members (cog-outgoing-set (formula parameter))))
      (compute (if (eq? (cog-type (formula parameter)) 'GatherLink)
                   `(Scatter ,(car members) ,value)
                   `(SetValue ,(car members) ,(cadr members) ,value)))))
  (%check-parameters parameters)
  (%check-count 'epochs epochs 0)
  (%check-count 'patience patience 1)
  (let next ((epoch 1) (history '()) (best-epoch 0) (best-score -inf.0) (best #f))
    (if (or (> epoch epochs) (and best (> epoch (+ best-epoch patience))))
        (begin
          (when (and best (< (+ best-epoch 1) epoch)) (for-each restore! parameters best))
          (show-progress "training" epochs epochs)
          (reverse history))
        (let* ((mean (train! loss parameters #:optimizer optimizer #:rate rate #:decay decay
                             #:seed (+ seed (/ epoch (+ epoch 1.0)))))
               (score (and validate (validate)))
               (history (cons (list epoch mean score) history)))
          (show-progress (format #f "epoch ~A, loss ~,4F~@[, score ~,4F~]" epoch mean score) epoch (+ epochs 1))
          (when on-epoch (on-epoch epoch mean score))
          (if (and score (> score best-score))
              (next (+ epoch 1) history epoch score (snapshot))
              (next (+ epoch 1) history best-epoch best-score best))))))
