;;; The derived forms of the core.

(define-syntax define-syntax-rule ; (define-syntax-rule (name pattern ...) template) defines a macro of one rule.
  (syntax-rules ()
    ((_ (name . pattern) template) (define-syntax name (syntax-rules () ((_ . pattern) template))))
    ((_ (name . pattern) help template) (define-syntax name (syntax-rules () help ((_ . pattern) template))))))

(define-syntax when
  (syntax-rules () "(when test form ...) runs the forms if the test holds."
    ((_ test form more ...) (if test (let () form more ...)))))

(define-syntax unless
  (syntax-rules () "(unless test form ...) runs the forms if the test gives #f."
    ((_ test form more ...) (if test (if #f #f) (let () form more ...)))))

(define-syntax case
  (syntax-rules () "(case key ((datum ...) form ...) ... (else form ...)) chooses by eqv?."
    ((_ key clause ...) (let ((value key)) (%case value clause ...)))))

(define-syntax %case
  (syntax-rules (else =>)
    ((_ value) (if #f #f))
    ((_ value (else => receiver)) (receiver value))
    ((_ value (else form ...)) (begin form ...))
    ((_ value ((datum ...) => receiver) clause ...)
     (if (or (eqv? value 'datum) ...) (receiver value) (%case value clause ...)))
    ((_ value ((datum ...) form ...) clause ...)
     (if (or (eqv? value 'datum) ...) (begin form ...) (%case value clause ...)))))

(define-syntax do
  (syntax-rules () "(do ((name first step) ...) (test result ...) form ...) loops until the test holds."
    ((_ ((name first step ...) ...) (test result ...) form ...)
     (let loop ((name first) ...)
       (if test (begin result ...) (begin form ... (loop (%step name step ...) ...)))))))

(define-syntax %step (syntax-rules () ((_ name) name) ((_ name step) step)))

(define-syntax while
  (syntax-rules () "(while test form ...) loops; (break) and (continue) work inside it."
    ((_ test form ...)
     (%if-mentioned break (test form ...)
       (call/cc (lambda (escape)
                  (%with-name break (lambda results (if (null? results) (escape #t) (apply escape results)))
                              (test form ...) (%while test form ...))))
       (%while test form ...)))))

(define-syntax-rule (%while test form ...)
  (let loop ()
    (if test
        (begin (%if-mentioned continue (form ...)
                 (call/cc (lambda (escape) (%with-name continue escape (form ...) form ...)))
                 (let () form ... #t))
               (loop))
        #f)))

(define-syntax case-lambda
  (syntax-rules () "(case-lambda (parameters form ...) ...) runs the first clause that fits the call."
    ((_ (parameters form ...) ...) (%case-lambda (lambda parameters form ...) ...))))

(define-syntax-rule (case-lambda* (parameters form ...) ...) (%case-lambda (lambda* parameters form ...) ...)) ; (case-lambda* (parameters form ...) ...) as case-lambda with #:optional and #:key parameters.

(define-syntax-rule (parameterize ((parameter value) ...) form more ...)
  "(parameterize ((parameter value) ...) form ...) sets parameters while the forms run."
  (%parameterize (list parameter ...) (list value ...) (lambda () form more ...)))

(define-syntax-rule (with-fluids ((fluid value) ...) form more ...) (parameterize ((fluid value) ...) form more ...)) ; (with-fluids ((fluid value) ...) form ...) sets fluids while the forms run.

(define-syntax define-values
  (syntax-rules () "(define-values (name ...) form) binds each value of the form."
    ((_ () form) (call-with-values (lambda () form) (lambda () (if #f #f))))
    ((_ (name ... final) form)
     (begin (define name) ...
            (define final (%assign-values form (name ...) () () (last) last))))
    ((_ (name ... . rest) form)
     (begin (define name) ...
            (define rest (%assign-values form (name ...) () () last last))))))

(define-syntax %assign-values
  (syntax-rules ()
    ((_ form () (name ...) (value ...) tail last)
     (call-with-values (lambda () form) (lambda (value ... . tail) (set! name value) ... last)))
    ((_ form (next later ...) (name ...) (value ...) tail last)
     (%assign-values form (later ...) (name ... next) (value ... fresh) tail last))))

(define-syntax-rule (delay form) "(delay form) makes a promise for force." (%promise #f (lambda () form)))

(define-syntax-rule (false-if-exception form)
  "(false-if-exception form) gives #f if the form throws."
  (catch #t (lambda () form) (lambda arguments #f)))

(define-syntax-rule (use-modules specification ...)
  "(use-modules (name ...) ...) imports modules."
  (%use-modules '(specification ...)))

(define-syntax-rule (define-module name option ...)
  "(define-module (name ...) #:use-module (name ...) #:export (name ...)) starts a module."
  (%define-module 'name '(option ...)))

(define-syntax-rule (export name ...) "(export name ...) offers names to importers." (module-export! (current-module) '(name ...)))
(define-syntax-rule (re-export name ...) (export name ...)) ; (re-export name ...) offers imported names to importers.
(define-syntax-rule (export-syntax name ...) (export name ...)) ; (export-syntax name ...) the same as export.

(define-syntax define-public
  (syntax-rules () "As define, and exports the name."
    ((_ ((name . outer) . inner) form ...) (define-public (name . outer) (lambda inner form ...)))
    ((_ (name . parameters) form ...) (begin (define (name . parameters) form ...) (export name)))
    ((_ name value) (begin (define name value) (export name)))))

(define-syntax-rule (define*-public (name . parameters) form ...) ; (define*-public (name parameter ...) form ...) as define*, and exports the name.
  (begin (define* (name . parameters) form ...) (export name)))

(define-syntax-rule (define-inlinable head form ...) (define head form ...)) ; (define-inlinable (name parameter ...) form ...) the same as define.
(define-syntax-rule (define-once name value) (define name (if (defined? 'name) name value))) ; (define-once name value) binds the name, unless it is bound.
(define-syntax-rule (defmacro name parameters form ...) (define-macro (name . parameters) form ...)) ; (defmacro name parameters form ...) as define-macro in another form.
(define-syntax-rule (eval-when situations form ...) (begin form ...)) ; (eval-when situations form ...) runs the forms, in any situation.
(define-syntax-rule (include file) "(include file) runs a file at the top level, as load does." (load file))
(define-syntax-rule (include-from-path name) (load-from-path name)) ; (include-from-path name) the same as load-from-path.

(define %cond-expand-features '(atomese guile guile-2 guile-2.2 guile-3 guile-3.0 r5rs srfi-4 srfi-6 srfi-13 srfi-14 srfi-23 srfi-39))

(define (cond-expand-provide module features)
  "Adds features for cond-expand, in every module."
  (set! %cond-expand-features (append features %cond-expand-features)))

(define-macro (cond-expand . clauses) ; (cond-expand (feature form ...) ...) takes the first clause whose feature, such as atomese or guile, is here.
  (define (holds? test)
    (if (pair? test)
        (case (car test)
          ((and) (and-map holds? (cdr test)))
          ((or) (or-map holds? (cdr test)))
          ((not) (not (holds? (cadr test))))
          (else #f))
        (or (eq? test 'else) (memq test %cond-expand-features))))
  (let ((chosen (filter (lambda (clause) (holds? (car clause))) clauses)))
    (if (null? chosen) (error "no clause of cond-expand applies") (cons 'begin (cdar chosen)))))

(define-syntax-rule (with-syntax ((pattern value) ...) form more ...)
  "(with-syntax ((pattern value) ...) form ...) binds pattern variables for the forms' templates."
  (syntax-case (list value ...) () ((pattern ...) (let () form more ...))))

(define-syntax identifier-syntax
  (syntax-rules (set!) "(identifier-syntax template) makes a transformer for a name that stands alone. Its long form has the clauses (name template) and ((set! name value) template)."
    ((_ template)
     (lambda (form) (syntax-case form () ((_ . operands) #'(template . operands)) (_ #'template))))
    ((_ (name template) ((set! target value) assignment))
     (make-variable-transformer
      (lambda (form)
        (syntax-case form (set!)
          ((set! target value) #'assignment)
          ((name . operands) #'(template . operands))
          (name #'template)))))))

(define (syntax-source syntax) "Always #f: syntax does not carry its place." #f)
(define-syntax-rule (export! name ...) (export name ...)) ; (export! name ...) the same as export.
(define-syntax-rule (re-export-syntax name ...) (export name ...)) ; (re-export-syntax name ...) the same as re-export.
(define-syntax-rule (defmacro-public name parameters form ...) (begin (defmacro name parameters form ...) (export name))) ; (defmacro-public name parameters form ...) as defmacro, and exports the name.
(define-syntax-rule (start-stack tag form) form) ; (start-stack tag form) runs the form.
