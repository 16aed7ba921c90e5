; Facts stay facts when an older rule concludes them, and when they carry values.
(use-modules (opencog) (opencog exec))
(define x (Variable "$x"))
(Inheritance (Concept "a") (Concept "t"))
(define (rule conclusion) (cog-set-tv! conclusion (stv 0.5 0.25)))
(for-each
  (lambda (conclusion)
    (let ((results (cog-execute! (Bind (TypedVariable x (Type 'Concept)) (Inheritance x (Concept "t"))
                                       (ExecutionOutput (GroundedSchema "scm: rule") (List conclusion))))))
      (format #t "~A ~A ~A\n" (cog-type results) (cog-type (gar results)) (cog-mean (gar results)))))
  (list (Member x (Concept "s")) (Evaluation (Predicate "p") x) (Not x)))

(define fact (Evaluation (Predicate "p") (List (Concept "a"))))
(define seen (Predicate "seen"))
(cog-execute! (SetValue fact seen (Number 3)))
(display (cog-value->list (cog-execute! (FloatValueOf fact seen))))
(newline)
