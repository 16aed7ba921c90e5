;;; SRFI-69, on the core's tables. Keys are always compared with equal?.

(define (%check-comparison options)
  (unless (or (null? options) (memq (car options) (list equal? eqv? eq? string=?)))
    (error "a table cannot compare its keys with" (car options))))

(define (make-hash-table . options) "Makes an empty table." (%check-comparison options) ((@ (guile) make-hash-table)))
(define (hash-table-set! table key value) "Stores a value under a key." (hash-set! table key value) *unspecified*)
(define (hash-table-delete! table key) "Removes a key." (hash-remove! table key) *unspecified*)
(define (hash-table-exists? table key) "Whether the table has a key." (->bool (hash-get-handle table key)))
(define (hash-table-ref/default table key default) "The value under a key, or the default." (hash-ref table key default))
(define (hash-table-size table) "The number of entries." (%hash-size table))
(define (hash-table-keys table) "The keys." (map car (%hash-entries table)))
(define (hash-table-values table) "The values." (map cdr (%hash-entries table)))
(define (hash-table->alist table) "The entries." (hash-map->list cons table))
(define (hash-table-walk table procedure) "Calls (procedure key value) on each entry." (hash-for-each procedure table))
(define (hash-table-fold table combine result) "Folds (combine key value result)." (hash-fold combine result table))
(define (hash-table-copy table) "A new table with the same entries." (alist->hash-table (hash-table->alist table)))

(define* (hash-table-ref table key #:optional missing)
  "The value under a key, or else the thunk's result."
  (cond ((hash-get-handle table key) => cdr) (missing (missing)) (else (error "the table has no key" key))))

(define* (hash-table-update! table key change #:optional missing)
  "Changes the value under a key, which starts as the thunk's result."
  (hash-table-set! table key (change (hash-table-ref table key missing))))

(define (hash-table-update!/default table key change default)
  "Changes the value under a key, which starts as the default."
  (hash-table-set! table key (change (hash-ref table key default))))

(define (alist->hash-table alist . options)
  "A table of the entries. Of two with one key, the first counts."
  (let ((table (apply make-hash-table options)))
    (for-each (lambda (entry) (hash-create-handle! table (car entry) (cdr entry))) alist)
    table))
