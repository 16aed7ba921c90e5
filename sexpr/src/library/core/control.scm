;;; Combinators, promises, fluids and exception handlers.

(define *unspecified* (if #f #f))
(define (identity x) "Its argument." x)
(define (const . results) "A procedure that always gives these values." (lambda arguments (apply values results)))
(define (negate test) "The opposite of a predicate." (lambda arguments (not (apply test arguments))))
(define (noop . arguments) "Its first argument, or #f." (and (pair? arguments) (car arguments)))
(define (and=> value procedure) "Calls the procedure on the value, unless that is #f." (and value (procedure value)))
(define (->bool x) "#t for anything but #f." (not (not x)))
(define (thunk? x) "Whether x is a procedure that needs no arguments." (and (procedure? x) (zero? (car (procedure-minimum-arity x)))))
(define (self-evaluating? x) "Whether x, as a form, gives itself." (not (or (symbol? x) (pair? x) (null? x))))

(define (compose last . earlier)
  "Chains procedures, from the right."
  (if (null? earlier)
      last
      (let ((first (apply compose earlier)))
        (lambda arguments (call-with-values (lambda () (apply first arguments)) last)))))

(define %promise-type (make-record-type 'promise '(done? content)))
(define %promise (record-constructor %promise-type))
(define promise? (record-predicate %promise-type 'promise?)) ; (promise? x) says whether x is a promise.
(define %promise-done? (record-accessor %promise-type 'done? 'force))
(define %promise-content (record-accessor %promise-type 'content 'force))
(define (make-promise thunk) "A promise of the thunk's value." (%promise #f thunk))

(define (force promise)
  "The value of a promise, which is computed once."
  (unless (%promise-done? promise)
    (let ((value ((%promise-content promise))))
      (unless (%promise-done? promise)
        ((record-modifier %promise-type 'content) promise value)
        ((record-modifier %promise-type 'done?) promise #t))))
  (%promise-content promise))

(define* (make-fluid #:optional default) "Makes a variable for with-fluids." (make-parameter default))
(define fluid? parameter?)
(define (fluid-ref fluid) "The fluid's value." (fluid))
(define (fluid-set! fluid value) "Changes the fluid's value." (fluid value) *unspecified*)
(define (with-fluids* fluids values thunk) "Calls the thunk with each fluid set to its value." (%parameterize fluids values thunk))
(define (with-fluid* fluid value thunk) "Calls the thunk with the fluid set." (%parameterize (list fluid) (list value) thunk))
(define (fluid->parameter fluid) "The fluid, which is a parameter already." fluid)
(define (parameter-fluid parameter) "The parameter, which is a fluid already." parameter)

(define* (raise-exception object #:key continuable?)
  "Raises any object."
  (if continuable? (raise-continuable object) (raise object)))

(define* (with-exception-handler handler thunk #:key unwind? (unwind-for-type #t))
  "Calls the handler on what the thunk raises: at the raise, or with #:unwind? after leaving the thunk."
  (if unwind?
      (%guard (if (and (symbol? unwind-for-type) (not (exception-type? unwind-for-type))) unwind-for-type #t) thunk
              (lambda (object)
                (and (or (not (exception-type? unwind-for-type)) (%exception-part unwind-for-type object))
                     (lambda () (handler object)))))
      (%with-handler handler thunk)))

(define (print-exception port frame key arguments)
  "Prints the message of a throw."
  (format port "~A~%" (%describe-exception (make-exception-from-throw key arguments))))

(define (display-error frame port procedure template arguments data)
  "Prints the message of an error, given its four arguments."
  (print-exception port frame 'misc-error (list procedure template arguments data)))

(define (pk . items)
  "Writes its arguments as a comment, and gives the last."
  (format #t "~%;;; ~S~%" items)
  (car (last-pair items)))

(define (warn . items)
  "Prints a warning on the error port, and gives the last argument."
  (format (current-error-port) ";;; WARNING ~A~%" items)
  (car (last-pair items)))

;; For `match`: tries all but the last items of a list. `try` gives a list of `width` values, or #f.
;; The result is those last items, followed by a list for each of the values.
(define (%match-each items least kept width try)
  (let ((count (- (%pair-count items) kept)))
    (and (>= count least)
         (let walk ((rest items) (count count) (columns (make-list width '())))
           (if (= count 0)
               (cons rest (map reverse columns))
               (let ((row (try (car rest))))
                 (and row (walk (cdr rest) (- count 1) (%map cons row columns)))))))))

(define %object-properties (make-hash-table))
(define (object-property object key) "What set-object-property! stored, or #f." (assq-ref (hashq-ref %object-properties object '()) key))
(define (set-object-property! object key value) "Stores a fact about any object." (hashq-set! %object-properties object (acons key value (hashq-ref %object-properties object '()))) value)
(define (object-properties object) "The alist that set-object-property! has built." (hashq-ref %object-properties object '()))
(define set-procedure-property! set-object-property!)

(define (procedure-property procedure key)
  "What set-procedure-property! stored, or else the name or the documentation."
  (or (object-property procedure key)
      (case key ((name) (procedure-name procedure)) ((documentation) (procedure-documentation procedure)) (else #f))))

;; The tag and the way out of each prompt that is in force, the innermost first.
(define %prompts (make-parameter '()))
(define* (make-prompt-tag #:optional (stem "prompt")) "A new tag for call-with-prompt." (list stem))

(define (call-with-prompt tag thunk handler)
  "Calls the thunk; or after abort-to-prompt, the handler. The continuation that it gets cannot be resumed."
  (define (resume . results) (error "a continuation cannot be resumed"))
  ((call/cc (lambda (leave)
              (define (abort . results) (leave (lambda () (apply handler resume results))))
              (let ((results (parameterize ((%prompts (acons tag abort (%prompts)))) (call-with-values thunk list))))
                (lambda () (apply values results)))))))

(define (abort-to-prompt tag . results)
  "Leaves for the handler of the innermost prompt with this tag."
  (apply (or (assq-ref (%prompts) tag) (error "there is no prompt with the tag" tag)) results))

(define peek pk)
(define %default-prompt-tag (make-prompt-tag))
(define (default-prompt-tag) "The tag for a prompt that needs none of its own." %default-prompt-tag)

(define %setters (make-hash-table))
(define (procedure-with-setter? x) "Whether x is a procedure that has a setter." (and (procedure? x) (->bool (%setter-of x))))
(define (setter procedure) "The procedure that (set! (procedure argument ...) value) calls." (or (%setter-of procedure) (%wrong-type "setter" "a procedure with a setter" procedure)))

(define (%setter-of procedure)
  (or (hashq-ref %setters procedure)
      (assq-ref `((,car . ,set-car!) (,cdr . ,set-cdr!) (,vector-ref . ,vector-set!) (,string-ref . ,string-set!)) procedure)))

(define (make-procedure-with-setter get set)
  "A procedure like get, whose setter is set."
  (let ((procedure (lambda arguments (apply get arguments))))
    (hashq-set! %setters procedure set)
    procedure))

(define (make-object-property)
  "A procedure that gives what (set! (procedure object) value) stored, or #f."
  (let ((table (make-hash-table)))
    (make-procedure-with-setter (lambda (object) (hashq-ref table object)) (lambda (object value) (hashq-set! table object value)))))

(define %hook-type (make-record-type 'hook '(procedures)))
(define %set-hook! (record-modifier %hook-type 'procedures 'reset-hook!))
(define hook? (record-predicate %hook-type 'hook?)) ; (hook? x) says whether x is a hook.
(define hook->list (record-accessor %hook-type 'procedures 'hook->list)) ; (hook->list hook) gives its procedures.
(define* (make-hook #:optional arity) "Makes a list of procedures for run-hook." ((record-constructor %hook-type) '()))
(define (hook-empty? hook) "Whether it has no procedures." (null? (hook->list hook)))
(define (reset-hook! hook) "Removes all procedures." (%set-hook! hook '()))
(define (remove-hook! hook procedure) "Removes a procedure." (%set-hook! hook (delq procedure (hook->list hook))))
(define (run-hook hook . arguments) "Calls each procedure on the arguments." (for-each (lambda (procedure) (apply procedure arguments)) (hook->list hook)))

(define* (add-hook! hook procedure #:optional last?)
  "Adds a procedure, to run first or else last."
  (let ((others (delq procedure (hook->list hook))))
    (%set-hook! hook (if last? (append others (list procedure)) (cons procedure others)))))
