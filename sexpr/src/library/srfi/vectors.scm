;;; The commonest of SRFI-43, whose procedures get the index first.

(define (%rows vectors) (let ((lists (map vector->list vectors))) (apply %map list (iota (length (car lists))) lists)))
(define (vector-map procedure . vectors) "A vector of (procedure index item)." (list->vector (map (lambda (row) (apply procedure row)) (%rows vectors))))
(define (vector-for-each procedure . vectors) "Calls (procedure index item)." (for-each (lambda (row) (apply procedure row)) (%rows vectors)))
(define (vector-count test . vectors) "How often (test index item) holds." (length (filter (lambda (row) (apply test row)) (%rows vectors))))
(define (vector-index test . vectors) "The first index at which (test item) holds, or #f." (or-map (lambda (row) (and (apply test (cdr row)) (car row))) (%rows vectors)))
(define (vector-any test . vectors) "The first result of (test item) that is not #f." (or-map (lambda (row) (apply test (cdr row))) (%rows vectors)))
(define (vector-every test . vectors) "The last result of (test item), unless one is #f." (and-map (lambda (row) (apply test (cdr row))) (%rows vectors)))
(define (vector-empty? vector) "Whether it has no items." (zero? (vector-length vector)))
(define (vector-concatenate vectors) "Joins a list of vectors." (apply vector-append vectors))
(define (vector-reverse! vector) "Reverses the items in place." (vector-copy! vector 0 (list->vector (reverse (vector->list vector)))))

(define (vector-fold combine result . vectors)
  "Folds (combine index result item) from the left."
  (for-each (lambda (row) (set! result (apply combine (car row) result (cdr row)))) (%rows vectors))
  result)

(define (vector-swap! vector i j)
  "Exchanges two items."
  (let ((item (vector-ref vector i))) (vector-set! vector i (vector-ref vector j)) (vector-set! vector j item)))
