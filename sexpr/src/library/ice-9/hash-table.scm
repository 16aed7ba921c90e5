;;; Tables from association lists. Of two entries with one key, the first counts.

(define (%fill add! alist)
  (let ((table (make-hash-table))) (for-each (lambda (entry) (add! table (car entry) (cdr entry))) alist) table))

(define (alist->hash-table alist) "A table for hash-ref." (%fill hash-create-handle! alist))
(define (alist->hashv-table alist) "A table for hashv-ref." (%fill hashv-create-handle! alist))
(define alist->hashq-table alist->hashv-table)
