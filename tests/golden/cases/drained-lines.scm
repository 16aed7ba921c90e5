; Drain takes every line of a file, through each kind of stream, and then stops.
(use-modules (opencog) (opencog exec) (opencog sensory))
(call-with-output-file "lines.txt" (lambda (port) (display "a\nb\nc\n" port)))
(define file (TextFile (string-append "file://" (getcwd) "/lines.txt")))
(define-values (x key) (values (Variable "$x") (Predicate "lines")))
(define count 0)
(define (see line) (set! count (+ count 1)) line)

(define (drain make-stream message)
  (set! count 0)
  (cog-set-value! file (Predicate "*-open-*") (Type 'StringValue))
  (cog-set-value! key key (make-stream (ValueOf file (Predicate message))))
  (cog-execute! (Drain (Filter (Rule x x (ExecutionOutput (GroundedSchema "scm: see") x)) (ValueOf key key))))
  (format #t "~A lines\n" count))

(drain FlatStream "*-stream-*")
(drain FutureStream "*-read-*")
