; Trains a logistic regression by gradient descent. Scheme only builds the atoms: the data, the
; loop and the arithmetic are Atomese, and nothing but the printed numbers leaves the device.
;
;   atomese --device gpu examples/logistic-regression.scm
;
; logistic-regression.py does the same in NumPy.
(use-modules (opencog) (opencog exec) (ice-9 format))

(define samples (Number 100000))
(define rounds (Number 200))
(define rate (Number 2))
(define features '(0 1 2))

(define model (Anchor "model"))
(define (key . parts) (Predicate (format #f "~{~a~}" parts)))
(define (stored . parts) (FloatValueOf model (apply key parts)))
(define (x feature) (stored "x" feature))
(define (weight feature) (stored "weight" feature))
(define (in-turn . steps) (PureExec (cog-atomspace) steps))

(define (uniform seed) (RandomVector samples (Number seed)))
(define (score bias weights) (Plus bias (map Times weights (map x features))))

; Features in [-1, 1), and labels drawn from a model that the training has to find again.
(Define (DefinedProcedure "make data")
  (in-turn
    (map (lambda (feature)
           (in-turn (SetValue model (key "x" feature) (Minus (Times (Number 2) (uniform feature)) (Number 1)))
                    (SetValue model (key "weight" feature) (Fill (Number 1) (Number 0)))))
         features)
    (SetValue model (key "round") (Fill (Number 1) (Number 0)))
    (SetValue model (key "bias") (Fill (Number 1) (Number 0)))
    (SetValue model (key "label")
      (Impulse (BoolLessThan (uniform 99) (Sigmoid (score (Number 0.5) (map Number '(2 -3 1)))))))))

(define z (score (stored "bias") (map weight features)))
(define loss (Mean (Minus (Minus (LogSigmoid (Minus z))) (Times (stored "label") z))))

(define parameters (cons (stored "bias") (map weight features)))

(define (descend parameter position)
  (SetValue (cog-outgoing-set parameter)
            (Minus parameter (Times rate (ElementOf (Number position) (ValueOf model (key "gradients")))))))

(Define (DefinedProcedure "train")
  (Cond (LessThan (stored "round") rounds)
        (in-turn
          (IncrementValue model (key "round") (Number 1))
          (SetValue model (key "gradients") (Gradient loss parameters))
          (map descend parameters (iota (length parameters)))
          (DefinedProcedure "train"))
        (Item "trained")))

(define (number formula) (cog-value-ref (cog-execute! formula) 0))
(cog-execute! (DefinedProcedure "make data"))
(cog-execute! (DefinedProcedure "train"))
(format #t "loss ~,12f~%bias ~,6f~%weights~{ ~,6f~}~%"
        (number loss) (number (stored "bias")) (map number (map weight features)))
