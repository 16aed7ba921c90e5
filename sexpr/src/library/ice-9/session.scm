;;; For use at the prompt.

(define (apropos pattern)
  "Prints the names that a regular expression matches."
  (let ((wanted (make-regexp pattern)))
    (for-each (lambda (name) (when (regexp-exec wanted name) (format #t "~A~%" name))) (%visible-names))))

(define (activate-readline) "Does nothing: the REPL always edits lines." *unspecified*)
