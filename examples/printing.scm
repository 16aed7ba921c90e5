; What the examples on real data share: their arguments, their complaints and their results.
(use-modules (opencog) (atomese matrix) (ice-9 rdelim))

(define (fail status message . values)
  (format (current-error-port) "~?\n" message values)
  (exit status))

; One that may be left out is a list of its name and its default.
(define (arguments . names)
  (let ((given (cdr (command-line)))
        (usage (lambda (name) (if (pair? name) (format #f "[~A]" (car name)) name))))
    (unless (<= (length (filter string? names)) (length given) (length names))
      (fail 2 "usage: atomese ~A ~A" (basename (car (command-line))) (string-join (map usage names))))
    (apply values (append given (map cadr (list-tail names (length given)))))))

; The concepts that the first column of a TSV file names, in its order.
(define (concepts-in file)
  (call-with-input-file file
    (lambda (port)
      (do ((line (read-line port) (read-line port))
           (concepts '() (cons (Concept (car (string-split line #\tab))) concepts)))
          ((eof-object? line) (reverse concepts))))))

(define (nine-digits x)
  (let ((scale (if (zero? x) 1 (expt 10.0 (- 8 (floor (log10 (abs x))))))))
    (/ (round (* x scale)) scale)))

(define (print-ranking vector)
  (for-each (lambda (row)
              (format #t "~A ~A\n" (if (cog-node? (car row)) (cog-name (car row)) (car row))
                      (nine-digits (cdr row))))
            (matrix->list vector)))

; A procedure for #:on-epoch, which prints every so many epochs with the mean time of those.
(define (epoch-printer every)
  (let ((last-time (get-internal-real-time)))
    (lambda (epoch loss score)
      (when (zero? (remainder epoch every))
        (let ((now (get-internal-real-time)))
          (format #t "epoch ~A loss ~,4F seconds ~,6F\n"
                  epoch loss (/ (- now last-time) every internal-time-units-per-second))
          (set! last-time now))))))
