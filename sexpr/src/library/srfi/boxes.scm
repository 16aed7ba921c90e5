;;; SRFI-111.

(define %type (make-record-type 'box '(value)))
(define box (record-constructor %type #f 'box)) ; (box value) makes a box.
(define box? (record-predicate %type 'box?)) ; (box? x) says whether x is a box.
(define unbox (record-accessor %type 'value 'unbox)) ; (unbox box) gives the value in it.
(define set-box! (record-modifier %type 'value 'set-box!)) ; (set-box! box value) changes the value in it.
