;;; Bytevectors, beyond what is native.

(define-syntax endianness
  (syntax-rules (big little) "(endianness name) gives the symbol big or little."
    ((_ big) 'big)
    ((_ little) 'little)))

(define (%->integers get bytes order size)
  (unless (and (positive? size) (zero? (remainder (bytevector-length bytes) size)))
    (%wrong-type #f "a size that divides the length" size))
  (map (lambda (offset) (get bytes offset order size)) (iota (quotient (bytevector-length bytes) size) 0 size)))

(define (%integers-> put! integers order size)
  (let ((bytes (make-bytevector (* size (length integers)))))
    (for-each (lambda (integer offset) (put! bytes offset integer order size)) integers (iota (length integers) 0 size))
    bytes))

(define (bytevector->uint-list bytes endianness size) "The unsigned integers of so many bytes each." (%->integers bytevector-uint-ref bytes endianness size))
(define (bytevector->sint-list bytes endianness size) "The signed integers of so many bytes each." (%->integers bytevector-sint-ref bytes endianness size))
(define (uint-list->bytevector integers endianness size) "The inverse of bytevector->uint-list." (%integers-> bytevector-uint-set! integers endianness size))
(define (sint-list->bytevector integers endianness size) "The inverse of bytevector->sint-list." (%integers-> bytevector-sint-set! integers endianness size))
(define (uniform-array->bytevector array) "A copy of the bytes of a numeric array's items." (bytevector-copy (shared-array-root ((@ (ice-9 arrays) array-copy) array))))

(define (%encoding family order)
  (string-append family (case order ((big) "BE") ((little) "LE") (else (%wrong-type #f "big or little" order)))))

(define* (string->utf16 text #:optional (endianness 'big)) "The text's bytes in UTF-16." ((@ (ice-9 iconv) string->bytevector) text (%encoding "UTF-16" endianness)))
(define* (string->utf32 text #:optional (endianness 'big)) "The text's bytes in UTF-32." ((@ (ice-9 iconv) string->bytevector) text (%encoding "UTF-32" endianness)))
(define* (utf16->string bytes #:optional (endianness 'big)) "The text that the bytes spell in UTF-16." ((@ (ice-9 iconv) bytevector->string) bytes (%encoding "UTF-16" endianness)))
(define* (utf32->string bytes #:optional (endianness 'big)) "The text that the bytes spell in UTF-32." ((@ (ice-9 iconv) bytevector->string) bytes (%encoding "UTF-32" endianness)))
