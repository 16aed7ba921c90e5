; Count adjacent word pairs in WordNet's definitions. Argument: the folder that make-wordnet.py wrote.
(load "timing.scm")
(use-modules (ice-9 rdelim))

(define count-key (Predicate "count"))
(define next-to (Predicate "next-to"))

(define (count-pairs words)
  (when (and (pair? words) (pair? (cdr words)))
    (cog-inc-value! (Edge next-to (List (Item (car words)) (Item (cadr words)))) count-key 1 0)
    (count-pairs (cdr words))))

(define (count-lines port)
  (let ((line (read-line port)))
    (unless (eof-object? line)
      (count-pairs (string-split (cadr (string-split line #\tab)) #\space))
      (count-lines port))))

(timed "count-pairs"
  (lambda ()
    (call-with-input-file (data-file "glosses.tsv") count-lines)
    (cog-value-ref (cog-value (Edge next-to (List (Item "of") (Item "the"))) count-key) 0)))
