; Load and query WordNet. Argument: the folder that make-wordnet.py wrote.
(load "timing.scm")

(define (concept name) (TypedVariable (Variable name) (Type 'Concept)))
(define (related relation from to) (Edge (Predicate relation) (List (Variable from) (Variable to))))
(define (answers query) (length (cog-value->list (cog-execute! query))))

(timed "load" (lambda () (load-file (data-file "wordnet.scm")) (count-all)))

(timed "two-hops"
  (lambda ()
    (answers (Meet (VariableList (concept "$a") (concept "$b") (concept "$c"))
                   (Present (related "hypernym" "$a" "$b") (related "hypernym" "$b" "$c"))))))

(timed "triangles"
  (lambda ()
    (answers (Meet (VariableList (concept "$a") (concept "$b") (concept "$c"))
                   (Present (related "hypernym" "$a" "$c") (related "hypernym" "$b" "$c")
                            (related "antonym" "$a" "$b"))))))

(timed "squares"
  (lambda ()
    (answers (Meet (VariableList (concept "$a") (concept "$b") (concept "$c") (concept "$d"))
                   (Present (related "hypernym" "$a" "$b") (related "derived-with" "$b" "$c")
                            (related "hypernym" "$d" "$c") (related "derived-with" "$a" "$d"))))))

(define words (cog-get-atoms 'Item))
(timed "one-query-per-word"
  (lambda ()
    (fold + 0 (map (lambda (word)
                     (answers (Meet (VariableList (concept "$sense") (concept "$kind"))
                                    (Present (Member word (Variable "$sense"))
                                             (related "hypernym" "$sense" "$kind")))))
                   words))))
