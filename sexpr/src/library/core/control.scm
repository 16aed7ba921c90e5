;;; Combinators, promises, fluids and exception handlers.

(define *unspecified* (if #f #f))
(define (identity x) "Its argument." x)
(define (const . results) "A procedure that always gives these values." (lambda arguments (apply values results)))
(define (negate test) "The opposite of a predicate." (lambda arguments (not (apply test arguments))))
(define (noop . arguments) "Its first argument, or #f." (and (pair? arguments) (car arguments)))
(define (and=> value procedure) "Calls the procedure on the value, unless that is #f." (and value (procedure value)))
(define (->bool x) "#t for anything but #f." (not (not x)))
(define (thunk? x) "Whether x is a procedure." (procedure? x))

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

(define* (raise-exception object #:key continuable?)
  "Raises any object."
  (if continuable? (raise-continuable object) (raise object)))

(define* (with-exception-handler handler thunk #:key unwind? (unwind-for-type #t))
  "Calls the handler on what the thunk raises: at the raise, or with #:unwind? after leaving the thunk."
  (if unwind?
      (%guard (if (symbol? unwind-for-type) unwind-for-type #t) thunk
              (lambda (object)
                (and (or (not (procedure? unwind-for-type)) (unwind-for-type object))
                     (lambda () (handler object)))))
      (%with-handler handler thunk)))

;; An exception that is not a throw is a record with a list of (property . value).
(define %exception-type (make-record-type '&exception '(properties)))
(define %made-exception? (record-predicate %exception-type))
(define (exception? x) "Whether x is a throw or an exception object." (or (%thrown? x) (%made-exception? x)))

(define (print-exception port frame key arguments)
  "Prints the message of a throw."
  (format port "~A~%" (%describe-exception (make-exception-from-throw key arguments))))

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
