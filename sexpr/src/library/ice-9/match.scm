;;; The forms of (ice-9 match). The compiler deals with the patterns.

(define-syntax-rule (match value clause ...)
  "(match value (pattern form ...) ...) runs the first clause whose pattern fits."
  (%match value clause ...))

(define-syntax-rule (match-lambda clause ...) (lambda (value) (%match value clause ...)))
(define-syntax-rule (match-lambda* clause ...) (lambda arguments (%match arguments clause ...)))

(define-syntax match-let
  (syntax-rules ()
    ((_ ((pattern value) ...) form ...) (%match (list value ...) ((pattern ...) form ...)))
    ((_ name ((pattern value) ...) form ...)
     (letrec ((name (match-lambda* ((pattern ...) form ...)))) (name value ...)))))

(define-syntax match-let*
  (syntax-rules ()
    ((_ () form ...) (let () form ...))
    ((_ ((pattern value) more ...) form ...) (%match value (pattern (match-let* (more ...) form ...))))))
