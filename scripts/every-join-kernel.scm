; Launches each kernel of kernels/relation, at sizes that end inside a group, for check-kernels.
(use-modules (opencog) (atomese query))

(define (node at) (Concept (number->string at)))
(define (edge name . members) (Edge (Predicate name) (List (map node members))))

; One list is longer than a chunk, and the rows are more than a group.
(do ((at 0 (+ at 1))) ((= at 300))
  (edge "r" (if (< at 40) 0 (modulo (* at at) 37)) (modulo (* 7 at) 41))
  (edge "three" (modulo at 5) (modulo at 7) (modulo at 41)))

(select ((count)) (r ?a ?b) (r ?b ?c) (r ?c ?a))
(select ((count)) (r ?a ?b) (r ?b ?c) (r ?c ?d) (optional (r ?e ?a)))
(select ((count)) (r ?a ?b) (r ?b ?c) (!= ?a ?c))
(select (?a ?c) (three ?a ?b ?c) (r ?b ?d) (not (r ?a ?c)))
(select (?a ?c (count)) (r ?a ?b) (r ?b ?c) (not (r ?a ?c)) #:order-by (desc (count)) #:limit 3)
(select (?a ?c) (r ?a ?b) (optional (r ?b ?c) (r ?c ?a)))

; These rows are enough to be sorted on the device.
(do ((at 0 (+ at 1))) ((= at 1100))
  (edge "many" (modulo at 53) (modulo at 59)))
(select ((count)) (many ?a ?b) (r ?a ?b))

; Recursive rules on bit sets: with words handed on, with plain rows, and with a rule that joins nothing.
(define-rule (reach ?a ?b) (r ?a ?b) (three "0" "0" ?a))
(define-rule (reach ?a ?c) (reach ?a ?b) (reach ?b ?c))
(define-rule (twin ?a ?b) (r ?a ?b) (three "1" "1" ?a))
(define-rule (twin ?b ?a) (twin ?a ?b))
(select (?a ?b) (reach ?a ?b) (twin ?c ?d) #:limit 1)
