;;; Types of exception. An exception has parts, each a list of a type and the values of its fields.

;; A type is an uninterned symbol, so that an uncaught exception prints briefly. This table has its parent and fields.
(define %exception-types (make-hash-table))
(define (exception-type? x) "Whether x is a type of exception." (->bool (hashq-ref %exception-types x)))
(define (%type-facts type) (or (hashq-ref %exception-types type) (%wrong-type #f "a type of exception" type)))
(define (%type-parent type) (car (%type-facts type)))
(define (%type-fields type) (cdr (%type-facts type)))

(define (make-exception-type name parent fields)
  "Makes a type of exception, with its parent's fields and then these."
  (let ((type (make-symbol (symbol->string name))))
    (hashq-set! %exception-types type (cons parent (append (if parent (%type-fields parent) '()) fields)))
    type))

(define &exception (make-exception-type '&exception #f '()))
(define &error (make-exception-type '&error &exception '()))
(define &programming-error (make-exception-type '&programming-error &error '()))
(define &non-continuable (make-exception-type '&non-continuable &programming-error '()))
(define &quit-exception (make-exception-type '&quit-exception &exception '(code)))
(define %&external-error (make-exception-type '&external-error &error '()))
(define %&assertion-failure (make-exception-type '&assertion-failure &programming-error '()))
(define %&implementation-restriction (make-exception-type '&implementation-restriction &programming-error '()))
(define %&lexical (make-exception-type '&lexical &programming-error '()))
(define %&syntax (make-exception-type '&syntax &programming-error '(form subform)))
(define %&undefined-variable (make-exception-type '&undefined-variable &programming-error '()))
(define %&message (make-exception-type '&message &exception '(message)))
(define %&irritants (make-exception-type '&irritants &exception '(irritants)))
(define %&origin (make-exception-type '&origin &exception '(origin)))

;; An exception that is not a throw.
(define %made-type (make-record-type '&exception '(parts)))
(define %made? (record-predicate %made-type))
(define %from-parts (record-constructor %made-type))
(define (exception? x) "Whether x is a throw or an exception object." (or (%thrown? x) (%made? x)))
(define (make-exception . exceptions) "Joins exceptions into one." (%from-parts (apply append (map %exception-parts exceptions))))
(define (simple-exceptions exception) "An exception for each of its parts." (map (lambda (part) (%from-parts (list part))) (%exception-parts exception)))

(define (%exception-parts x)
  (cond ((%made? x) ((record-accessor %made-type 'parts) x))
        ((%thrown? x) (%thrown-parts (exception-kind x) (exception-args x)))
        (else '())))

(define (%thrown-parts key arguments)
  (cons (case key
          ((quit) (list &quit-exception (if (pair? arguments) (car arguments) 0)))
          ((wrong-type-arg wrong-number-of-args out-of-range keyword-argument-error regular-expression-syntax) (list %&assertion-failure))
          ((numerical-overflow) (list %&implementation-restriction))
          ((system-error) (list %&external-error))
          ((read-error) (list %&lexical))
          ((syntax-error) (list %&syntax #f #f))
          ((unbound-variable) (list %&undefined-variable))
          ((non-continuable) (list &non-continuable))
          (else (list &error)))
        (cond ((eq? key 'quit) '())
              ((and (= (length arguments) 4) (string? (cadr arguments)))
               `((,%&origin ,(car arguments)) (,%&message ,(cadr arguments)) (,%&irritants ,(or (caddr arguments) '()))))
              (else `((,%&irritants ,arguments))))))

;; The first part of x whose type is this one or descends from it, or #f.
(define (%exception-part type x)
  (define (within? other) (and other (or (eq? other type) (within? (%type-parent other)))))
  (or-map (lambda (part) (and (within? (car part)) part)) (%exception-parts x)))

(define (exception-predicate type) "The procedure that tests for a type of exception." (lambda (x) (->bool (%exception-part type x))))
