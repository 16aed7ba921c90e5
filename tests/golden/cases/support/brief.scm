; Prints atoms and values on one line, in an order that does not depend on the store.
; A node is its name, a LinkValue is [a b], and a UnisetValue is {a b}.
(use-modules (opencog) (opencog exec))

(define (brief it)
  (define (joined items) (string-join (map brief items)))
  (define (sorted items) (string-join (sort (map brief items) string<?)))
  (define type (cog-type it))
  (cond ((list? it) (format #f "(~A)" (joined it)))
        ((not type) (format #f "~A" it))
        ((cog-node? it) (cog-name it))
        ((cog-link? it)
         (let ((members (cog-outgoing-set it)) (head (car (string-tokenize (object->string it) char-set:letter))))
           (format #f "(~A~:[ ~;~]~A)" head (null? members) (if (cog-subtype? 'UnorderedSig type) (sorted members) (joined members)))))
        ((memq type '(UnisetValue GroupValue)) (format #f "{~A}" (sorted (cog-value->list it))))
        ((cog-subtype? 'LinkValue type) (format #f "[~A]" (joined (cog-value->list it))))
        (else (string-trim-right (object->string it)))))

; A failure prints the word error, and its message as a diagnostic.
(define-syntax-rule (show form)
  (format #t "~A\n"
          (catch #t (lambda () (brief form))
                 (lambda (key . arguments) (print-exception (current-error-port) #f key arguments) "error"))))

(define-syntax-rule (run atom) (show (cog-execute! atom)))
(define (in-order items) (sort (map brief items) string<?))

(define-values (x y z) (apply values (map Variable '("$x" "$y" "$z"))))
(define (typed type . variables) (VariableList (map (lambda (it) (TypedVariable it (Type type))) variables)))
(define (concepts . variables) (apply typed 'Concept variables))
(define (edge relation . names)
  (Edge (Predicate relation) (List (map (lambda (it) (if (string? it) (Concept it) it)) names))))
(define (set-numbers! atom key . numbers) (cog-set-value! atom key (FloatValue numbers)))
