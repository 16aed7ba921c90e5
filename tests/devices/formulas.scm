; What the tests of formulas share.
(use-modules (opencog) (opencog exec) (opencog sensory) (opencog opencl))

(define (stored name value)
  (cog-set-value! (Anchor "data") (Predicate name) value)
  (FloatValueOf (Anchor "data") (Predicate name)))
(define (ramp len period) (map (lambda (i) (modulo i period)) (iota len)))
(define (numbers formula) (cog-value->list (cog-execute! formula)))
(define (say . things) (display things) (newline))

; Prints the result of an expression, and how much each of the named counters rose meanwhile.
(define-syntax-rule (counting (name ...) expression)
  (let* ((before (opencl-counters)) (result expression))
    (say result (- (assq-ref (opencl-counters) 'name) (assq-ref before 'name)) ...)))

(define (failure thunk)
  (catch #t thunk (lambda (key who text) text)))
