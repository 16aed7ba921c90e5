;;; Arrays and bit vectors, beyond what is native.

(define (make-array item . bounds) "An array that repeats an item. Each bound is a length or (lowest highest)." (apply make-typed-array #t item bounds))
(define (list->array dimensions lists) "An array of nested lists. The dimensions are the rank, or a list of lowest indexes or of bounds." (list->typed-array #t dimensions lists))
(define (typed-array? x type) "Whether x is an array of this type." (and (array? x) (eq? (array-type x) type)))
(define (array-equal? . arrays) "Whether all have the same type, shape and items." (for-each array-rank arrays) (apply equal? arrays))
(define array-copy-in-order! array-copy!)
(define array-map-in-order! array-map!)

(define (array-dimensions array)
  "As array-shape, with just the length of a dimension that starts at 0."
  (map (lambda (bounds) (if (zero? (car bounds)) (+ (cadr bounds) 1) bounds)) (array-shape array)))

(define (array-length array)
  "The length of the first dimension."
  (when (zero? (array-rank array)) (%wrong-type "array-length" "an array with a dimension" array))
  (let ((bounds (car (array-shape array)))) (- (cadr bounds) (car bounds) -1)))

(define (array-cell-ref array . indexes)
  "The item at the indexes; or with too few, as array-slice."
  (apply (if (= (length indexes) (array-rank array)) array-ref array-slice) array indexes))

(define (array-cell-set! array value . indexes)
  "Changes the item at the indexes; or with too few, copies an array into that slice. Gives the array."
  (if (= (length indexes) (array-rank array))
      (apply array-set! array value indexes)
      (array-copy! value (apply array-slice array indexes)))
  array)

(define (array-slice-for-each rank procedure array . more)
  "Calls the procedure on the arrays' slices, for all indexes of so many first dimensions."
  (let ((frame (list-head (array-shape array) rank)))
    (for-each (lambda (other) (unless (equal? frame (list-head (array-shape other) rank)) (error "array shape mismatch:" frame (array-shape other)))) more)
    (array-index-map! (apply make-typed-array 'b #f frame)
                      (lambda indexes (apply procedure (map (lambda (one) (apply array-slice one indexes)) (cons array more)))))))

(define array-slice-for-each-in-order array-slice-for-each)

(define (bitvector? x) "Whether x is a vector of bits." (and (typed-array? x 'b) (eq? x (shared-array-root x))))
(define (%bits x) (if (bitvector? x) x (%wrong-type #f "a bitvector" x)))
(define* (make-bitvector length #:optional set?) "A vector of bits that are all clear, or all set." (make-typed-array 'b set? length))
(define (list->bitvector booleans) "A vector of the bits." (list->typed-array 'b 1 booleans))
(define (bitvector . booleans) "Makes a vector of bits." (list->bitvector booleans))
(define (bitvector->list bits) "A list of #t and #f." (array->list (%bits bits)))
(define (bitvector-length bits) "The number of bits." (array-length (%bits bits)))
(define (bitvector-bit-set? bits index) "Whether a bit is set." (array-ref (%bits bits) index))
(define (bitvector-bit-clear? bits index) "Whether a bit is clear." (not (bitvector-bit-set? bits index)))
(define bitvector-ref bitvector-bit-set?)
(define (bitvector-set! bits index set?) "Sets or clears a bit." (array-set! (%bits bits) set? index))
(define (bitvector-set-bit! bits index) "Sets a bit." (bitvector-set! bits index #t))
(define (bitvector-clear-bit! bits index) "Clears a bit." (bitvector-set! bits index #f))
(define (bitvector-fill! bits set?) "Sets or clears every bit." (array-fill! (%bits bits) set?))
(define (bitvector-set-all-bits! bits) "Sets every bit." (bitvector-fill! bits #t))
(define (bitvector-clear-all-bits! bits) "Clears every bit." (bitvector-fill! bits #f))
(define (bitvector-flip-all-bits! bits) "Inverts every bit." (array-map! (%bits bits) not bits))
(define (bitvector-count bits) "How many bits are set." (length (delq #f (bitvector->list bits))))

(define* (bitvector-position bits set? #:optional (start 0))
  "The index of the first bit from start on that is set, or else clear; or #f."
  (let ((end (bitvector-length bits)))
    (let walk ((index start))
      (cond ((>= index end) #f) ((eq? (array-ref bits index) (->bool set?)) index) (else (walk (+ index 1)))))))
