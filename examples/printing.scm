; What the examples on real data share: their arguments, their complaints and their results.
(use-modules (opencog) (atomese matrix))

(define (fail status message . values)
  (format (current-error-port) "~?\n" message values)
  (exit status))

(define (arguments . names)
  (unless (= (length names) (length (cdr (command-line))))
    (fail 2 "usage: atomese ~A ~A" (basename (car (command-line))) (string-join names)))
  (apply values (cdr (command-line))))

(define (nine-digits x)
  (let ((scale (if (zero? x) 1 (expt 10.0 (- 8 (floor (log10 (abs x))))))))
    (/ (round (* x scale)) scale)))

(define (print-ranking vector)
  (for-each (lambda (row)
              (format #t "~A ~A\n" (if (cog-node? (car row)) (cog-name (car row)) (car row))
                      (nine-digits (cdr row))))
            (matrix->list vector)))
