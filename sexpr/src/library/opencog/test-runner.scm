;;; A runner whose counts carry on from group to group, and which exits after a failure.

(define (%exit-if-failed runner)
  (let ((failures (+ (test-runner-fail-count runner) (test-runner-xpass-count runner))))
    (when (> failures 0)
      (display "%%%% Exiting test suite with failures!\n")
      (exit (min failures 255)))))

(define (opencog-test-runner)
  "Makes an outermost test-end exit if any test has failed."
  (let ((runner (test-runner-simple)))
    (test-runner-on-final! runner (lambda (runner) (test-on-final-simple runner) (%exit-if-failed runner)))
    (test-runner-current runner)
    *unspecified*))

(define (opencog-test-end)
  "Exits, with the number of failures as the status."
  (let ((runner (test-runner-current)))
    (when runner
      (when (and (pair? (test-runner-group-stack runner))
                 (> (+ (test-runner-fail-count runner) (test-runner-xpass-count runner)) 0))
        (test-on-final-simple runner))
      (%exit-if-failed runner)))
  (display "%%%% Exiting test suite; all tests passed!\n")
  (exit 0))
