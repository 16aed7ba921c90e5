;;; SRFI-9.

(define-syntax define-record-type
  (syntax-rules () "(define-record-type type (make field ...) predicate (field reader [writer]) ...) defines a type of record."
    ((_ type constructor predicate (field . procedures) ...)
     (begin (define type (make-record-type 'type '(field ...)))
            (%define-constructor type constructor)
            (%if-name predicate (define predicate (record-predicate type 'predicate)))
            (%define-field type field . procedures) ...))))

(define-syntax %if-name (syntax-rules () ((_ #f definition) (begin)) ((_ name definition) definition)))

(define-syntax %define-constructor
  (syntax-rules ()
    ((_ type (name field ...)) (define name (record-constructor type '(field ...) 'name)))
    ((_ type name) (%if-name name (define name (record-constructor type #f 'name))))))

(define-syntax %define-field
  (syntax-rules ()
    ((_ type field) (begin))
    ((_ type field reader) (define reader (record-accessor type 'field 'reader)))
    ((_ type field reader writer)
     (begin (%define-field type field reader) (define writer (record-modifier type 'field 'writer))))))
