; Utilities that scripts for the reference use. Nothing is printed but the count, unless one is wrong.
(load "support/check.scm")
(use-modules (opencog) (opencog exec) (opencog persist-file) (opencog randgen) (opencog type-utils))
(define jar (Concept "jar"))
(define key (Predicate "level"))

(check (cog-free-variables (List (Variable "b") (Lambda (Variable "c") (Variable "c")) (Quote (Variable "d")) (Variable "a"))) (list (Variable "b") (Variable "a")))
(check (map cog-closed? (list jar (List (Variable "a")) (Lambda (Variable "a") (Variable "a")))) '(#t #f #t))
(check (equal? (uniquely-named-variable) (uniquely-named-variable)) #f)
(check (cog-value (cog-set-value-ref! (cog-set-value-ref! jar key 4 2) key 1 0) key) (FloatValue 1 0 4))
(check (cog-value (cog-set-value-ref! jar jar "x" 1) jar) (StringValue "" "x"))
(check (cog-tv (cog-merge-hi-conf-tv! (cog-merge-hi-conf-tv! jar (stv 0.5 0.75)) (stv 1 0.25))) (stv 0.5 0.75))
(check (cog-tv (List (av 1 0 0) jar (stv 0.25 1))) (stv 0.25 1))
(check (list (cog-equal? jar "jar") (cog-equal? #f jar) (cog-equal? jar jar)) '(#f #f #t))

(Define (DefinedType "word") (TypeChoice (Type 'Concept) (Type 'Predicate)))
(check (map (lambda (right) (cog-type-match? (Arrow (DefinedType "word") (Type 'List)) right))
            (list jar (Number 1) (Type 'Predicate) (Type 'List) (Arrow (Type 'List) (Type 'Concept)) (TypeChoice (Type 'Concept) (Type 'Number))))
       '(#t #f #t #f #t #f))
(check (map (lambda (right) (cog-type-match? (Signature (List jar (Type 'Predicate))) right)) (list (List jar key) (List key key) (List jar))) '(#t #f #f))

(define (draws seed) (cog-randgen-set-seed! seed) (list (cog-randgen-randint 1000000) (cog-randgen-randfloat) (cog-execute! (RandomNumber (Number 0) (Number 1)))))
(check (list (equal? (draws 1) (draws 1)) (equal? (draws 1) (draws 2))) '(#t #f))

(define first-space (cog-push-atomspace))
(check (list (equal? cog-initial-as first-space) (equal? (cog-as jar) first-space) (equal? (cog-atomspace) first-space)) '(#t #t #f))
(cog-pop-atomspace)

(define file (let ((port (mkstemp "/tmp/atomese-older-XXXXXX"))) (display "(List (av 1 0 0) (Concept \"old\" (av 0 0 0) (stv 0.5 1)))" port) (close-port port) (port-filename port)))
(load-file file)
(delete-file file)
(check (map cog-mean (cog-outgoing-set (cog-link 'List (Concept "old")))) '(0.5))

(cog-atomspace-clear)
(check (cog-atom jar) #f)
(check (let ((again (Concept "jar"))) (equal? (cog-atom jar) again)) #t)
(display checks)
(newline)
