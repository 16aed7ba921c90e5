;;; Optional and keyword arguments, taken from a list.

(define-syntax-rule (let-optional* arguments (binding ...) form ...)
  "(let-optional* arguments ((name default) ...) form ...) binds the first items of a list. The list's name is bound to the rest."
  (%with-rest arguments (#:optional binding ...) form ...))

(define-syntax let-keywords*
  (syntax-rules () "(let-keywords* arguments allow-others? ((name default) ...) form ...) binds the keyword arguments in a list."
    ((_ arguments #f (binding ...) form ...) (apply (lambda* (#:key binding ...) form ...) arguments))
    ((_ arguments #t (binding ...) form ...) (apply (lambda* (#:key binding ... #:allow-other-keys #:rest others) form ...) arguments))))

(define-syntax let-optional let-optional*)
(define-syntax let-keywords let-keywords*)

(define-syntax %with-rest
  (lambda (use)
    (syntax-case use ()
      ((_ arguments (parameter ...) form ...)
       #`(apply (lambda* (parameter ... #:rest #,(if (identifier? #'arguments) #'arguments #'rest)) form ...) arguments)))))


(define-syntax-rule (defmacro* name parameters form ...) (define-macro name (lambda* parameters form ...))) ; (defmacro* name parameters form ...) as defmacro, with #:optional and #:key parameters.
(define-syntax-rule (defmacro*-public name parameters form ...) (begin (defmacro* name parameters form ...) (export name))) ; (defmacro*-public name parameters form ...) as defmacro*, and exports the name.
