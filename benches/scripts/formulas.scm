; The formulas that the benchmark times, as a script runs them.
(use-modules (opencog) (opencog exec))

(define (place name) (FloatValueOf (Anchor "data") (Predicate name)))
(define (store! name formula)
  (cog-await (cog-execute! (SetValue (Anchor "data") (Predicate name) formula))))
(define a (place "a"))
(define b (place "b"))
(define c (place "c"))

(define (fill-inputs! type len)
  (for-each (lambda (name seed) (store! name (RandomVector (Type type) (Number len) (Number seed))))
            '("a" "b" "c") '(1 2 3)))

(define formula (Accumulate (Divide (Times (Plus (Times a b) c) (Minus a c)) (Plus b (Number 1)))))
(define add (Plus a b))
(define dot (Accumulate (Times a b)))

(define (awaited formula times)
  (do ((round 0 (+ round 1))) ((= round times))
    (cog-await (cog-execute! formula))))

(define (read formula times)
  (do ((round 0 (+ round 1))) ((= round times))
    (cog-value-ref (cog-execute! formula) 0)))

(define step (SetValue (Anchor "data") (Predicate "a") add))
(define (chain times)
  (do ((round 0 (+ round 1))) ((= round times))
    (do ((link 0 (+ link 1))) ((= link 1000))
      (cog-execute! step))
    (cog-value-ref (cog-execute! a) 0)))
