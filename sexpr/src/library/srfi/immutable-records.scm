;;; Guile's additions to SRFI-9: records that are changed by copying.

;; A copy of the record, with this value in the field that the accessor reads.
(define (%with-field record read value)
  (let* ((type (record-type-descriptor record))
         (make (record-constructor type))
         (old (cdr (%record-items type record)))
         (indexes (iota (length old)))
         (changed (read (apply make indexes))))
    (apply make (map (lambda (item index) (if (eqv? index changed) value item)) old indexes))))

(define (%with-path record path value)
  (if (null? path) value (%with-field record (car path) (%with-path ((car path) record) (cdr path) value))))

(define-syntax-rule (set-field record (accessor ...) value)
  "(set-field record (accessor ...) value) gives a copy, with this value at the end of the path of fields."
  (%with-path record (list accessor ...) value))

(define-syntax set-fields
  (syntax-rules () "(set-fields record ((accessor ...) value) ...) as set-field, for several paths."
    ((_ record) record)
    ((_ record (path value) more ...) (set-fields (set-field record path value) more ...))))

(define-syntax %define-copier
  (syntax-rules ()
    ((_ accessor) (begin))
    ((_ accessor copier) (define (copier record value) (%with-path record (list accessor) value)))))

(define-syntax-rule (define-immutable-record-type type constructor predicate (field accessor . copier) ...)
  "(define-immutable-record-type type (make field ...) predicate (field reader [copier]) ...) as define-record-type; a copier gives a changed copy."
  (begin (define-record-type type constructor predicate (field accessor) ...)
         (%define-copier accessor . copier) ...))
