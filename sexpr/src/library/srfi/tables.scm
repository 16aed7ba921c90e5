;;; SRFI-69. Each table has a table of the core inside it.

(define %type (make-record-type 'hash-table '(entries same? hash canonical) (lambda (table port) (format port "#<hash-table ~A>" (hash-table-size table)))))
(define hash-table? (record-predicate %type 'hash-table?)) ; (hash-table? x) says whether x is a table of this module.
(define %entries (record-accessor %type 'entries 'hash-table-ref))
(define hash-table-equivalence-function (record-accessor %type 'same? 'hash-table-equivalence-function)) ; (hash-table-equivalence-function table) gives the procedure that compares its keys.
(define hash-table-hash-function (record-accessor %type 'hash 'hash-table-hash-function)) ; (hash-table-hash-function table) gives the procedure that hashes its keys.
;; #f if the core can compare the keys. Otherwise a table from each hash to the keys that have it.
(define %canonical (record-accessor %type 'canonical 'hash-table-ref))

(define* (hash key #:optional (size most-positive-fixnum)) "A number below size that agrees with equal?." ((@ (guile) hash) key size))
(define* (hash-by-identity key #:optional (size most-positive-fixnum)) "A number below size that agrees with eq?." (hashq key size))
(define string-ci-hash string-hash-ci)
(define (%by-content? same?) (or (eq? same? equal?) (eq? same? string=?)))
(define (%by-identity? same?) (or (eq? same? eq?) (eq? same? eqv?)))
(define (%default-hash same?) (cond ((%by-identity? same?) hash-by-identity) ((eq? same? string-ci=?) string-ci-hash) (else hash)))

(define* (make-hash-table #:optional (same? equal?) (hash (%default-hash same?)) #:key weak . size)
  "Makes an empty table, whose keys are compared and hashed so."
  (unless (and (procedure? same?) (procedure? hash)) (%wrong-type "make-hash-table" "procedures" (list same? hash)))
  (let ((new (@ (guile) make-hash-table)))
    ((record-constructor %type) (new) same? hash (and (not (%by-content? same?)) (not (%by-identity? same?)) (new)))))

;; The pair of a key's hash and the table's keys that have it.
(define (%bucket table key make?)
  (let ((code ((hash-table-hash-function table) key 1000000007)))
    (if make? (hashv-create-handle! (%canonical table) code '()) (or (hashv-get-handle (%canonical table) code) (list code)))))

;; The (key . value) pair, or #f.
(define (%find table key)
  (let ((same? (hash-table-equivalence-function table)))
    (cond ((%by-content? same?) (hash-get-handle (%entries table) key))
          ((not (%canonical table)) (hashv-get-handle (%entries table) key))
          (else (or-map (lambda (known) (and (same? key known) (hashv-get-handle (%entries table) known))) (cdr (%bucket table key #f)))))))

(define (hash-table-set! table key value)
  "Stores a value under a key."
  (cond ((%by-content? (hash-table-equivalence-function table)) (hash-set! (%entries table) key value))
        ((%find table key) => (lambda (entry) (set-cdr! entry value)))
        (else (when (%canonical table) (let ((bucket (%bucket table key #t))) (set-cdr! bucket (cons key (cdr bucket)))))
              (hashv-set! (%entries table) key value)))
  *unspecified*)

(define (hash-table-delete! table key)
  "Removes a key."
  (let ((entry (%find table key)))
    (when entry
      (when (%canonical table)
        (let ((bucket (%bucket table key #f)))
          (set-cdr! bucket (delv (car entry) (cdr bucket)))
          (when (null? (cdr bucket)) (hashv-remove! (%canonical table) (car bucket)))))
      ((if (%by-content? (hash-table-equivalence-function table)) hash-remove! hashv-remove!) (%entries table) (car entry))
      *unspecified*)))

(define (hash-table-exists? table key) "Whether the table has a key." (->bool (%find table key)))
(define (hash-table-ref/default table key default) "The value under a key, or the default." (cond ((%find table key) => cdr) (else default)))
(define (hash-table-size table) "The number of entries." (%hash-size (%entries table)))
(define (hash-table-keys table) "The keys." (map car (%hash-entries (%entries table))))
(define (hash-table-values table) "The values." (map cdr (%hash-entries (%entries table))))
(define (hash-table->alist table) "The entries." (hash-map->list cons (%entries table)))
(define (hash-table-walk table procedure) "Calls (procedure key value) on each entry." (hash-for-each procedure (%entries table)))
(define (hash-table-fold table combine result) "Folds (combine key value result)." (hash-fold combine result (%entries table)))
(define (hash-table-merge! table other) "Stores the other table's entries, and gives the table." (hash-table-walk other (lambda (key value) (hash-table-set! table key value))) table)

(define (hash-table-copy table)
  "A new table with the same entries."
  (hash-table-merge! (make-hash-table (hash-table-equivalence-function table) (hash-table-hash-function table)) table))

(define* (hash-table-ref table key #:optional missing)
  "The value under a key, or else the thunk's result."
  (cond ((%find table key) => cdr) (missing (missing)) (else (error "the table has no key" key))))

(define* (hash-table-update! table key change #:optional missing)
  "Changes the value under a key, which starts as the thunk's result."
  (hash-table-set! table key (change (hash-table-ref table key missing))))

(define (hash-table-update!/default table key change default)
  "Changes the value under a key, which starts as the default."
  (hash-table-set! table key (change (hash-table-ref/default table key default))))

(define (alist->hash-table alist . options)
  "A table of the entries. Of two with one key, the first counts."
  (let ((table (apply make-hash-table options)))
    (for-each (lambda (entry) (unless (%find table (car entry)) (hash-table-set! table (car entry) (cdr entry)))) alist)
    table))
