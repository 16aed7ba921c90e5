; An error inside a built-in procedure is shown at the call.
(use-modules (srfi srfi-1))
(define (newest rows)
  (last rows))
(newest (list))
