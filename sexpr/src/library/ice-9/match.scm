;;; The forms of (ice-9 match). The compiler deals with the patterns.

(define-syntax-rule (match value clause ...)
  "(match value (pattern form ...) ...) runs the first clause whose pattern fits."
  (%match value clause ...))

(define-syntax-rule (match-lambda clause ...) (lambda (value) (%match value clause ...))) ; (match-lambda clause ...) makes a procedure that matches its one argument.
(define-syntax-rule (match-lambda* clause ...) (lambda arguments (%match arguments clause ...))) ; (match-lambda* clause ...) makes a procedure that matches the list of its arguments.

(define-syntax match-let ; (match-let ((pattern value) ...) form ...) as let with patterns.
  (syntax-rules ()
    ((_ ((pattern value) ...) form ...) (%match (list value ...) ((pattern ...) form ...)))
    ((_ name ((pattern value) ...) form ...)
     (letrec ((name (match-lambda* ((pattern ...) form ...)))) (name value ...)))))

(define-syntax match-let* ; (match-let* ((pattern value) ...) form ...) as let* with patterns.
  (syntax-rules ()
    ((_ () form ...) (let () form ...))
    ((_ ((pattern value) more ...) form ...) (%match value (pattern (match-let* (more ...) form ...))))))
