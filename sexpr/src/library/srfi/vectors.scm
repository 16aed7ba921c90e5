;;; SRFI-43, whose procedures get the index first.

(define (%rows vectors) (let ((lists (map vector->list vectors))) (apply %map list (iota (length (car lists))) lists)))
(define (vector-map procedure . vectors) "A vector of (procedure index item)." (list->vector (map (lambda (row) (apply procedure row)) (%rows vectors))))
(define (vector-for-each procedure . vectors) "Calls (procedure index item)." (for-each (lambda (row) (apply procedure row)) (%rows vectors)))
(define (vector-count test . vectors) "How often (test index item) holds." (length (filter (lambda (row) (apply test row)) (%rows vectors))))
(define (vector-index test . vectors) "The first index at which (test item) holds, or #f." (or-map (lambda (row) (and (apply test (cdr row)) (car row))) (%rows vectors)))
(define (vector-any test . vectors) "The first result of (test item) that is not #f." (or-map (lambda (row) (apply test (cdr row))) (%rows vectors)))
(define (vector-every test . vectors) "The last result of (test item), unless one is #f." (and-map (lambda (row) (apply test (cdr row))) (%rows vectors)))
(define (vector-empty? vector) "Whether it has no items." (zero? (vector-length vector)))
(define (vector-concatenate vectors) "Joins a list of vectors." (apply vector-append vectors))

(define (vector-fold combine result . vectors)
  "Folds (combine index result item) from the left."
  (for-each (lambda (row) (set! result (apply combine (car row) result (cdr row)))) (%rows vectors))
  result)

(define (vector-swap! vector i j)
  "Exchanges two items."
  (let ((item (vector-ref vector i))) (vector-set! vector i (vector-ref vector j)) (vector-set! vector j item)))

(define (vector-fold-right combine result . vectors)
  "As vector-fold, from the right."
  (%fold-list (lambda (row result) (apply combine (car row) result (cdr row))) result (reverse (%rows vectors))))

(define (vector-map! procedure vector . more) "As vector-map, into the first vector." (vector-copy! vector 0 (apply vector-map procedure vector more)))
(define (vector-index-right test . vectors) "The last index at which (test item) holds, or #f." (or-map (lambda (row) (and (apply test (cdr row)) (car row))) (reverse (%rows vectors))))
(define (vector-skip test . vectors) "The first index at which (test item) fails, or #f." (apply vector-index (negate test) vectors))
(define (vector-skip-right test . vectors) "The last index at which (test item) fails, or #f." (apply vector-index-right (negate test) vectors))
(define (reverse-vector->list vector . bounds) "A list of the items, the last first." (reverse (apply vector->list vector bounds)))
(define (reverse-list->vector items . bounds) "A vector of the items, the last first." (apply vector-reverse-copy (list->vector items) bounds))
(define (vector-reverse-copy vector . bounds) "A new vector of the items, the last first." (list->vector (apply reverse-vector->list vector bounds)))
(define (vector-reverse-copy! to at from . bounds) "As vector-copy!, the last item first." (vector-copy! to at (apply vector-reverse-copy from bounds)))
(define* (vector-reverse! vector #:optional (start 0) (end (vector-length vector))) "Reverses the items in place." (vector-reverse-copy! vector start vector start end))
(define (list->vector items . bounds) "A vector of the items." (apply (@ (guile) vector-copy) ((@ (guile) list->vector) items) bounds))

(define* (vector-copy vector #:optional (start 0) (end (vector-length vector)) (fill *unspecified*))
  "A new vector of the items from start up to end, with the fill past the old end."
  (let ((copy (make-vector (- end start) fill)))
    (vector-copy! copy 0 vector start (min end (vector-length vector)))
    copy))

(define (vector= same? . vectors)
  "Whether the vectors have the same items in the same order."
  (apply (@ (srfi srfi-1) list=) same? (map vector->list vectors)))

(define (%unfold make indexes seeds)
  (let ((vector (make-vector (length indexes))))
    (%fold-list (lambda (index seeds)
                  (call-with-values (lambda () (apply make index seeds)) (lambda (item . next) (vector-set! vector index item) next)))
                seeds indexes)
    vector))

(define (vector-unfold make length . seeds) "A vector from (make index seed ...), which gives an item and the next seeds." (%unfold make (iota length) seeds))
(define (vector-unfold-right make length . seeds) "As vector-unfold, from the last index." (%unfold make (reverse (iota length)) seeds))

(define* (vector-binary-search vector value compare #:optional (start 0) (end (vector-length vector)))
  "The index in a sorted vector at which (compare item value) is zero, or #f."
  (and (< start end)
       (let* ((middle (quotient (+ start end) 2)) (order (compare (vector-ref vector middle) value)))
         (cond ((zero? order) middle)
               ((positive? order) (vector-binary-search vector value compare start middle))
               (else (vector-binary-search vector value compare (+ middle 1) end))))))
