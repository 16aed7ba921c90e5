; Words that keep the same company:   atomese examples/similar-words.scm GLOSSES WORD
;
; Counts the pairs of adjacent words in the second column of a tab-separated file, stores each
; pair's mutual information on its edge, and prints the five words whose rows of positive mutual
; information have the greatest cosine with WORD's.
(use-modules (opencog) (atomese matrix) (ice-9 rdelim) (srfi srfi-1))
(load "printing.scm")

(define-values (glosses word) (arguments "GLOSSES" "WORD"))
(define follows (Predicate "is followed by"))
(define seen (Predicate "count"))
(define (letter? c) (and (char<=? #\a c) (char<=? c #\z)))

(define (count-pairs! text)
  (let ((words (map Word (string-tokenize (string-downcase text) letter?))))
    (unless (null? words)
      (for-each (lambda (left right) (cog-inc-value! (Edge follows (List left right)) seen 1 0))
                (drop-right words 1) (cdr words)))))

(define (count-line! line)
  (let ((columns (string-split line #\tab)))
    (when (pair? (cdr columns)) (count-pairs! (cadr columns)))))

(call-with-input-file glosses
  (lambda (port)
    (do ((line (read-line port) (read-line port))) ((eof-object? line))
      (for-each count-line! (string-split line #\return)))))

(define counts (sparse-matrix (Edge follows (List (Variable "left") (Variable "right"))) #:weight seen))
(unless (member (Word word) (matrix-rows counts))
  (fail 1 "no word follows ~S in the second column of ~A, whose columns must be separated by tabs" word glosses))

(define information (scatter! (Predicate "mutual information") (mutual-information counts)))
(define positive (matrix-formula (lambda (x) (Max x (Number 0))) information))
(print-ranking (nearest positive (Word word) 5))
