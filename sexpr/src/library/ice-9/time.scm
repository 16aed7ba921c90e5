;;; Timing an expression.

(define (%time thunk)
  (define (seconds start end) (/ (- end start) 1.0 internal-time-units-per-second))
  (let* ((real (get-internal-real-time)) (run (get-internal-run-time)) (results (call-with-values thunk list)))
    (format #t "~,2F s real time, ~,2F s run time~%" (seconds real (get-internal-real-time)) (seconds run (get-internal-run-time)))
    (apply values results)))

(define-syntax-rule (time form) "(time form) prints how long the form took, and gives its values." (%time (lambda () form)))
