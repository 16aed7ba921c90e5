;;; SRFI-34.

(define-syntax-rule (guard (name clause ...) form ...)
  "(guard (name (test result ...) ...) form ...) deals with what the forms raise."
  (%guard #t (lambda () form ...) (lambda (name) (%choose clause ...))))

(define-syntax %choose
  (syntax-rules (else =>)
    ((_) #f)
    ((_ (else result ...)) (lambda () result ...))
    ((_ (test) clause ...) (%choose (test => identity) clause ...))
    ((_ (test => receiver) clause ...) (let ((value test)) (if value (lambda () (receiver value)) (%choose clause ...))))
    ((_ (test result ...) clause ...) (if test (lambda () result ...) (%choose clause ...)))))
