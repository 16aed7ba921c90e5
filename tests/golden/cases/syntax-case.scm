; Macros that compute. Guile 3.0.8 prints the same.
(load "support/show.scm")
(load "support/macros-module.scm")
(use-modules (support macros-module) (srfi srfi-1))
(define (run form) (eval form (current-module)))

; Hygiene, in both directions.
(define-syntax swap! (lambda (use) (syntax-case use () ((_ a b) (and (identifier? #'a) (identifier? #'b)) #'(let ((tmp a)) (set! a b) (set! b tmp))))))
(define-syntax either (lambda (use) (syntax-case use () ((_) #'#f) ((_ a) #'a) ((_ a b ...) #'(let ((t a)) (if t t (either b ...)))))))
(define-syntax two-templates (lambda (use) (syntax-case use () ((_ form) (let ((name #'x)) #`(let ((#,name 1)) (list x form)))))))
(show (let ((tmp 1) (other 2)) (swap! tmp other) (list tmp other)) (run '(swap! 1 2))
      (let ((t 5)) (either #f t)) (let ((if list)) (either #f 3)) (let ((x 9)) (two-templates x))
      (let ((factor 2)) (scaled factor))
      (let ((x 'outer)) (let-syntax ((m (lambda (use) #'x))) (let ((x 'inner)) (m)))))

; What a macro defines at the top level replaces nothing of the script's.
(define tally 'mine)
(define-counter next!)
(show (next!) (next!) tally (defined? 'bump!) (cond-expand (scaling 'provided) (else 'absent)))

; Breaking hygiene on purpose.
(define-syntax aif (lambda (use) (syntax-case use () ((head test yes no) (with-syntax ((it (datum->syntax #'head 'it))) #'(let ((it test)) (if it yes no)))))))
(define-syntax awhen (lambda (use) (syntax-case use () ((_ test form) #`(let ((#,(datum->syntax use 'it) test)) (and test form))))))
(define-syntax-rule (first-or-none items) (aif (and (pair? items) (car items)) (list it) 'none))
(define-syntax define-getters
  (lambda (use)
    (define (join . names) (apply symbol-append (map syntax->datum names)))
    (syntax-case use ()
      ((_ type field ...)
       (with-syntax (((getter ...) (map (lambda (name) (datum->syntax name (join #'type #'- name))) #'(field ...)))
                     ((index ...) (iota (length #'(field ...)))))
         #'(begin (define (getter record) (vector-ref record index)) ...))))))
(define-getters point x y)
(show (aif (assq 'b '((b . 2))) (cdr it) 0) (awhen 4 (* it it)) (let ((it '(7))) (first-or-none it)) (point-y #(3 4))
      (let () (define-getters inner a b) (inner-a #(5 6))))

; Temporaries, quasisyntax and repetition.
(define-syntax set-all! (lambda (use) (syntax-case use () ((_ (name value) ...) (with-syntax (((t ...) (generate-temporaries #'(name ...)))) #'(let ((t value) ...) (set! name t) ...))))))
(define-syntax backwards (lambda (use) (syntax-case use () ((_ item ...) #`(list #,(length #'(item ...)) #,@(reverse #'(item ...)) 'end)))))
(define-syntax pairs (lambda (use) (syntax-case use () ((_ (key value ...) ...) #''((value ... key) ... (value ... ...) ((key key ...) ...))))))
(define-syntax define-lister (lambda (use) (syntax-case use () ((_ name) #'(define-syntax name (lambda (inner) (syntax-case inner () ((_ item (... ...)) #'(list 'name item (... ...))))))))))
(define-lister tagged)
(show (let ((a 1) (b 2) (c 3)) (set-all! (a b) (b c) (c a)) (list a b c)) (backwards 1 2 3) (pairs (a 1 2) (b) (c 3)) (tagged 1 2)
      (syntax->datum #`#(a #,(+ 1 2) #,@(list 4 5))) (syntax->datum #`(a . #,(+ 1 2))) (syntax->datum #`(a #`(b #,(c #,(+ 1 2)))))
      (syntax-case #'(1 2 3 . 4) () ((a ... b . c) (syntax->datum #'(c b a ...))))
      (syntax-case #'#(1 (2 3)) () (#(a (b ...)) (syntax->datum #'(b ... a))))
      (with-ellipsis ::: (syntax-case #'(1 2) () ((a :::) (syntax->datum #'((a ...) :::)))))
      '(#'a #`(b #,c #,@d)))

; Literals and identifiers.
(define-syntax kind (lambda (use) (syntax-case use (else) ((_ else) #''literal) ((_ x) (identifier? #'x) #''name) ((_ x) (string? (syntax->datum #'x)) #''text) (_ #''other))))
(define-syntax compare (lambda (use) (syntax-case use () ((_ a b) #`(list #,(bound-identifier=? #'a #'b) #,(free-identifier=? #'a #'b))))))
(define-syntax-rule (compare-with-car name) (compare name car))
(show (list (kind else) (let ((else 1)) (kind else)) (kind "a") (kind 1) (kind)) (compare a a) (compare a b)
      (compare-with-car car) (let ((car 1)) (compare-with-car car)) (symbol? #'a) (identifier? #'(a))
      (let ((names (generate-temporaries '(1 2)))) (list (every identifier? names) (apply bound-identifier=? names))))

; Names that stand alone, and syntax parameters.
(define cell (list 1))
(define-syntax head (identifier-syntax (name (car cell)) ((set! name value) (set-car! cell value))))
(define-syntax maker (identifier-syntax list))
(define-syntax-parameter return (lambda (use) (syntax-violation 'return "outside a routine" use)))
(define-syntax-rule (routine form ...) (call/cc (lambda (leave) (syntax-parameterize ((return (syntax-rules () ((_ value) (leave value))))) form ...))))
(define-syntax-rule (give-up) (return 'gave-up))
(define-syntax computed (let ((rules (lambda (use) #'42))) rules))
(show (begin (set! head (+ head 1)) (list head cell)) (maker 1 2) (map maker '(1)) (routine (+ 1 (routine (return 1))) (give-up) 3) (run '(return 1)) (computed))

; Mistakes.
(show (run '(syntax-case 1 () ((a) 1))) (run '(syntax-case 1 () (a a))) (run '(syntax-case 1 () ((a a) 1))) (run '(syntax-case '(1) () ((a ...) #'a)))
      (run '(syntax-case 1 () (a #'(a ...)))) (run '(set! maker 1)) (run '(let ((x 1)) (let-syntax ((m (lambda (use) x))) (m)))))

; Assignment to a call.
(define colour (make-object-property))
(show (let ((key (list 1))) (set! (colour key) 'red) (list (colour key) (colour (list 1))))
      (let ((get (make-procedure-with-setter vector-ref vector-set!)) (v (vector 1 2))) (set! (get v 1) 5) v))
