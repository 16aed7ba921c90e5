; Corners of the pattern language. Each check has a space of its own.
(use-modules (opencog) (srfi srfi-1))
(load "support/check.scm")

(define-values (a b c d) (apply values (map Concept '("a" "b" "c" "d"))))
(define-values (x y z) (apply values (map Variable '("$x" "$y" "$z"))))
(define-values (g h key) (values (Glob "$g") (Glob "$h") (Predicate "key")))
(define (concept variable) (TypedVariable variable (Type 'Concept)))
(define (concepts . variables) (VariableList (map concept variables)))
(define (nest times wrap core) (if (zero? times) core (nest (- times 1) wrap (wrap core))))
(define (found query) (cog-execute! (CollectionOf query)))
(define-syntax-rule (given (fact ...) expression expected)
  (let ((outer (cog-set-atomspace! (AtomSpace))))
    fact ...
    (check expression expected)
    (cog-set-atomspace! outer)))
(define run cog-execute!)

; Filter executes a part that does not fit, and Member can guard it.
(given ((cog-set-value! a key (List b c)))
  (run (Filter (Lambda (concepts x y) (Tag a (List x y))) (Set (Tag a (ValueOf a key))))) (Set (List b c)))
(given ((cog-set-value! a key (LinkValue b c)))
  (run (Filter (Lambda (concepts x y) (Tag a (LinkSignature (Type 'LinkValue) x y))) (Set (Tag a (ValueOf a key))))) (Set (List b c)))
(given ()
  (run (Filter (Rule (concepts x y) (And (Present (Tag x y)) (Member x (Set a b))) y) (List (Tag a b) (Tag c d)))) (List b))

; Put maps a function over a Set, and composes with Lambdas in a List.
(given () (run (Put (Plus (Number 1)) (Set (Number 2) (Number 3)))) (Set (Number 3) (Number 4)))
(given () (run (Put (Lambda (VariableList x y) (Tag x y)) (List (Lambda z (List z)) a))) (Lambda z (Tag (List z) a)))
(given ()
  (run (Put (Lambda (VariableList x y) (Tag x y)) (List (Lambda (concept z) (List z)) (Lambda z (Ordered z)))))
  (Lambda (VariableList (concept x) y) (Tag (List x) (Ordered y))))

; Dual fills Variables and Globs, and nothing else.
(given ((List x (Number 3)) (List (Type 'Concept) y)) (run (Dual (List a (Plus (Number 1) (Number 2))))) (Set))
(given ((nest 70 List x)) (run (Dual (nest 70 List a))) 'error)

; Scopes in patterns.
(given ((Lambda (concept z) (List z a)))
  (found (Query (VariableList x y) (Quote (Lambda (Unquote x) (Unquote y))) (Tag x y))) (Set (Tag (concept z) (List z a))))
(given ((Tag (Lambda (List z a)) b) (Tag (Lambda z (List z c)) b) (Tag (Lambda (concept z) (List z d)) b))
  (found (Meet (concept x) (Tag (Lambda y (List y x)) b))) (Set a c))

; Declarations.
(given ((Define (DefinedType "nest") (TypeChoice (Type 'Concept) (Signature (List (DefinedType "nest")))))
        (Tag (List (List a)) b) (Tag (List (List key)) b))
  (found (Meet (TypedVariable x (DefinedType "nest")) (Tag x b))) (Set (List (List a))))
(given () (Meet (VariableList x x) (Tag x b)) 'error)
(given () (run (Meet (TypedVariable g (Interval (Number 3))) (List g))) 'error)
(define (run-of length) (TypeIntersection (Type 'Concept) (Interval (Number length) (Number length))))
(given ((Ordered a) (Ordered a b) (Ordered a b c))
  (found (Query (TypedVariable g (TypeChoice (run-of 1) (run-of 3))) (Ordered g) (List g))) (Set (List a) (List a b c)))

; Always, when its clause mentions every variable.
(given ((Tag b key) (Tag d key) (Member a b) (Member c b) (Member a d) (Ordered a b) (Ordered a d))
  (found (Query (concepts x y) (And (Tag y key) (Member x y) (Always (Ordered x y))) y)) (Set d))

; What has nothing to call is data.
(given ((ExecutionOutput (Schema "f") (List a))) (found (Meet (concept x) (ExecutionOutput (Schema "f") (List x)))) (Set a))
(given ((Put (List z) a)) (found (Meet (concept x) (Put (List z) x))) (Set a))

; Each rewrite has a container of its own, and a Number takes a truth value.
(given ((Tag a b) (Tag c b))
  (let ((query (Query (concept x) (Tag x b) (List x) d)))
    (run query)
    (map (lambda (rewrite) (length (cog-value->list (cog-value query rewrite)))) (list (List x) d)))
  '(2 1))
(given () (cog-mean (Number 3 (stv 0.25 0.5))) 0.25)

; Large and endless things.
(given ((Tag a b)) (run (Meet (concept x) (nest 20000 And (Tag x b)))) 'error)
(given ((Ordered (map (lambda (it) (Concept (number->string it))) (iota 20000))))
  (cog-arity (found (Query (concepts g h) (Ordered g (Concept "25") h) a))) 1)
(given () (run (Drain a)) 'error)

(format #t "~A checks\n" checks)
