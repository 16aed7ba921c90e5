;;; SRFI-60: integers as bits.

(define bitwise-and logand)
(define bitwise-ior logior)
(define bitwise-xor logxor)
(define bitwise-not lognot)
(define any-bits-set? logtest)
(define bit-count logcount)
(define bit-set? logbit?)
(define bit-field bit-extract)
(define arithmetic-shift ash)
(define (bitwise-if mask a b) "The bits of a where the mask is set, and of b elsewhere." (logior (logand mask a) (logand (lognot mask) b)))
(define bitwise-merge bitwise-if)
(define (first-set-bit n) "The index of the lowest set bit, or -1." (- (integer-length (abs (logand n (- n)))) 1))
(define log2-binary-factors first-set-bit)
(define (copy-bit-field to from start end) "The first integer, with the low bits of the second from start up to end." (bitwise-if (ash (- (ash 1 (- end start)) 1) start) (ash from start) to))
(define (copy-bit index n set?) "The integer with one bit set or cleared." (copy-bit-field n (if set? 1 0) index (+ index 1)))
(define* (integer->list n #:optional (count (integer-length n))) "The low bits as booleans, the highest first." (map (lambda (index) (logbit? index n)) (reverse (iota count))))
(define (list->integer booleans) "The inverse of integer->list." (%fold-list (lambda (set? n) (+ n n (if set? 1 0))) 0 booleans))
(define (booleans->integer . booleans) "As list->integer." (list->integer booleans))

(define (reverse-bit-field n start end)
  "The integer with its bits from start up to end in the opposite order."
  (copy-bit-field n (list->integer (reverse (integer->list (ash n (- start)) (- end start)))) start end))

(define (rotate-bit-field n count start end)
  "The integer with its bits from start up to end rotated to the left."
  (let* ((width (- end start)) (count (modulo count (max width 1))) (field (bit-field n start end)))
    (copy-bit-field n (logior (ash field count) (ash field (- count width))) start end)))
