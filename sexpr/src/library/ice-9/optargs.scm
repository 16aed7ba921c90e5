;;; Optional and keyword arguments, taken from a list.

(define-syntax-rule (let-optional* arguments (binding ...) form ...)
  "(let-optional* arguments ((name default) ...) form ...) binds the first items of a list. The list's name is bound to the rest."
  (%with-rest arguments (#:optional binding ...) form ...))

(define-syntax-rule (let-optional arguments (binding ...) form ...)
  "(let-optional arguments ((name default) ...) form ...) as let-optional*, but no default sees the other names."
  (%in-parallel (let-optional* arguments) (binding ...) () form ...))

(define-syntax let-keywords*
  (syntax-rules () "(let-keywords* arguments allow-others? ((name default) ...) form ...) binds the keyword arguments in a list."
    ((_ arguments #f (binding ...) form ...) (apply (lambda* (#:key binding ...) form ...) arguments))
    ((_ arguments #t (binding ...) form ...) (apply (lambda* (#:key binding ... #:allow-other-keys #:rest others) form ...) arguments))))

(define-syntax-rule (let-keywords arguments others? (binding ...) form ...)
  "(let-keywords arguments allow-others? ((name default) ...) form ...) as let-keywords*, but no default sees the other names."
  (%in-parallel (let-keywords* arguments others?) (binding ...) () form ...))

(define-syntax %with-rest
  (lambda (use)
    (syntax-case use ()
      ((_ arguments (parameter ...) form ...)
       #`(apply (lambda* (parameter ... #:rest #,(if (identifier? #'arguments) #'arguments #'rest)) form ...) arguments)))))

;; Closes over each default before any name is bound.
(define-syntax %in-parallel
  (syntax-rules ()
    ((_ (head ...) () bindings form ...) (head ... bindings form ...))
    ((_ head ((name default) more ...) (binding ...) form ...)
     (let ((thunk (lambda () default))) (%in-parallel head (more ...) (binding ... (name (thunk))) form ...)))
    ((_ head (name more ...) (binding ...) form ...) (%in-parallel head (more ...) (binding ... name) form ...))))

(define-syntax-rule (defmacro* name parameters form ...) (define-macro name (lambda* parameters form ...))) ; (defmacro* name parameters form ...) as defmacro, with #:optional and #:key parameters.
(define-syntax-rule (defmacro*-public name parameters form ...) (begin (defmacro* name parameters form ...) (export name))) ; (defmacro*-public name parameters form ...) as defmacro*, and exports the name.
