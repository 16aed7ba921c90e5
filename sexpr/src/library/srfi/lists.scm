;;; SRFI-1, as far as the core lacks it.

(define (first items) "The first item." (car items))
(define (second items) "The second item." (cadr items))
(define (third items) "The third item." (caddr items))
(define (fourth items) "The fourth item." (cadddr items))
(define (fifth items) "The fifth item." (car (list-tail items 4)))
(define (sixth items) "The sixth item." (car (list-tail items 5)))
(define (seventh items) "The seventh item." (car (list-tail items 6)))
(define (eighth items) "The eighth item." (car (list-tail items 7)))
(define (ninth items) "The ninth item." (car (list-tail items 8)))
(define (tenth items) "The tenth item." (car (list-tail items 9)))
(define (last items) "The last item." (car (last-pair items)))
(define (car+cdr pair) "Both halves, as two values." (values (car pair) (cdr pair)))
(define (xcons a b) "As cons, with the arguments swapped." (cons b a))
(define (not-pair? x) "Whether x is not a pair." (not (pair? x)))
(define proper-list? list?)

(define (null-list? items)
  "Whether a list is empty."
  (cond ((pair? items) #f) ((null? items) #t) (else (%wrong-type "null-list?" "a list" items))))

(define (circular-list? x)
  "Whether following the cdrs never ends."
  (let race ((slow x) (fast x))
    (and (pair? fast) (pair? (cdr fast)) (or (eq? (cdr slow) (cddr fast)) (race (cdr slow) (cddr fast))))))

(define (dotted-list? x) "Whether the cdrs end in other than the empty list." (not (or (list? x) (circular-list? x))))
(define (length+ items) "The length, or #f of a circular list." (and (not (circular-list? items)) (length items)))
(define (circular-list . items) "A list that repeats for ever." (when (pair? items) (set-cdr! (last-pair items) items)) items)
(define (list-tabulate count make) "The results of the procedure on 0, 1 and so on." (map make (iota count)))

(define take list-head)
(define drop list-tail)
(define (take-right items count) "The last items." (list-tail items (length (list-tail items count))))
(define (drop-right items count) "All but the last items." (list-head items (length (list-tail items count))))
(define (split-at items count) "The first items and the rest, as two values." (values (list-head items count) (list-tail items count)))

(define (take-while keep? items)
  "The first items, for as long as they pass a test."
  (if (and (not (null? items)) (keep? (car items))) (cons (car items) (take-while keep? (cdr items))) '()))

(define (drop-while skip? items)
  "What follows the first items that pass a test."
  (if (and (not (null? items)) (skip? (car items))) (drop-while skip? (cdr items)) items))

(define (span keep? items)
  "The results of take-while and drop-while, as two values."
  (let ((front (take-while keep? items))) (values front (list-tail items (length front)))))

(define (break stop? items) "As span, with the opposite test." (span (lambda (x) (not (stop? x))) items))
(define (concatenate lists) "Joins a list of lists." (apply append lists))
(define (append-reverse items tail) "The items in the opposite order, in front of the tail." (reverse! items tail))
(define (zip . lists) "A list of the first items, one of the second, and so on." (apply map list lists))
(define (unzip1 lists) "The first item of each list." (map car lists))
(define (unzip2 lists) "The first and the second items, as two values." (values (map car lists) (map cadr lists)))
(define (unzip3 lists) "As unzip2, for three." (values (map car lists) (map cadr lists) (map caddr lists)))
(define (unzip4 lists) "As unzip2, for four." (apply values (map (lambda (pick) (map pick lists)) (list first second third fourth))))
(define (unzip5 lists) "As unzip2, for five." (apply values (map (lambda (pick) (map pick lists)) (list first second third fourth fifth))))

(define (append-map procedure . lists) "Joins the lists that the procedure gives." (concatenate (apply map procedure lists)))
(define (filter-map procedure . lists) "As map, without the results that are #f." (filter identity (apply map procedure lists)))
(define (count test . lists) "How many items pass a test." (length (apply filter-map test lists)))

(define (fold-right combine result items . more)
  "Folds (combine item result) from the right."
  (if (null? more)
      (fold combine result (reverse items))
      (fold-right (lambda (row result) (apply combine (append row (list result)))) result (apply zip items more))))

(define (reduce combine default items)
  "As fold, starting from the first item. An empty list gives the default."
  (if (null? items) default (fold combine (car items) (cdr items))))

(define (reduce-right combine default items) "As reduce, from the right." (reduce combine default (reverse items)))
(define (%tails items) (if (pair? items) (cons items (%tails (cdr items))) '()))
(define (pair-fold combine result . lists) "As fold, over the tails." (apply fold combine result (map %tails lists)))
(define (pair-fold-right combine result . lists) "As fold-right, over the tails." (apply fold-right combine result (map %tails lists)))
(define (pair-for-each procedure . lists) "As for-each, over the tails." (apply for-each procedure (map %tails lists)))

(define* (unfold stop? make next seed #:optional (tail (const '())))
  "Makes an item of each seed, until one passes the test."
  (let walk ((seed seed))
    (if (stop? seed) (tail seed) (cons (make seed) (walk (next seed))))))

(define* (unfold-right stop? make next seed #:optional (tail '()))
  "As unfold, building from the right."
  (let walk ((seed seed) (items tail))
    (if (stop? seed) items (let ((item (make seed))) (walk (next seed) (cons item items))))))

(define (remove drop? items) "The items that fail a test." (filter (lambda (x) (not (drop? x))) items))

(define (partition test items)
  "The items that pass a test and those that fail, as two values."
  (let walk ((rest items) (passed '()) (failed '()))
    (cond ((null? rest) (values (reverse passed) (reverse failed)))
          ((test (car rest)) (walk (cdr rest) (cons (car rest) passed) failed))
          (else (walk (cdr rest) passed (cons (car rest) failed))))))

(define (find-tail test items)
  "The tail that starts with the first item to pass a test, or #f."
  (let walk ((rest items))
    (cond ((null? rest) #f) ((test (car rest)) rest) (else (walk (cdr rest))))))

(define (find test items) "The first item that passes a test, or #f." (and=> (find-tail test items) car))

(define (any test items . more)
  "The first result of the test that is not #f."
  (if (null? more)
      (let walk ((rest items))
        (cond ((null? rest) #f) ((null? (cdr rest)) (test (car rest))) (else (or (test (car rest)) (walk (cdr rest))))))
      (any (lambda (row) (apply test row)) (apply zip items more))))

(define (every test items . more)
  "The last result of the test, unless one is #f."
  (if (null? more)
      (let walk ((rest items))
        (cond ((null? rest) #t) ((null? (cdr rest)) (test (car rest))) (else (and (test (car rest)) (walk (cdr rest))))))
      (every (lambda (row) (apply test row)) (apply zip items more))))

(define (list-index test items . more)
  "The index of the first item that passes a test, or #f."
  (if (null? more)
      (let walk ((rest items) (index 0))
        (cond ((null? rest) #f) ((test (car rest)) index) (else (walk (cdr rest) (+ index 1)))))
      (list-index (lambda (row) (apply test row)) (apply zip items more))))

(define* (member item items #:optional same?)
  "The tail that starts with the item, or #f."
  (if same? (find-tail (lambda (x) (same? item x)) items) ((@ (guile) member) item items)))

(define* (assoc key alist #:optional same?)
  "The first pair with the key, or #f."
  (if same? (find (lambda (entry) (same? key (car entry))) alist) ((@ (guile) assoc) key alist)))

(define* (delete item items #:optional (same? equal?)) "The list without the item." (remove (lambda (x) (same? item x)) items))
(define* (delete! item items #:optional (same? equal?)) "As delete, by changing the list." (%unlink! (lambda (x) (same? item x)) items #f))

(define* (delete-duplicates items #:optional (same? equal?))
  "The list with only the first of each item."
  (if (eq? same? equal?)
      (let ((seen (make-hash-table)))
        (filter (lambda (x) (and (not (hash-ref seen x)) (hash-set! seen x #t))) items))
      (reverse (fold (lambda (x kept) (if (any (lambda (y) (same? y x)) kept) kept (cons x kept))) '() items))))

(define alist-cons acons)
(define (alist-copy alist) "New entries with the same keys and values." (map (lambda (entry) (cons (car entry) (cdr entry))) alist))
(define* (alist-delete key alist #:optional (same? equal?)) "The entries with other keys." (remove (lambda (entry) (same? key (car entry))) alist))

(define (%each-two? test lists) (or (null? lists) (every test lists (cdr lists))))

(define (list= same? . lists)
  "Whether the lists have the same items in the same order."
  (%each-two? (lambda (a b) (and (= (length a) (length b)) (every same? a b) #t)) lists))

(define (lset<= same? . lists)
  "Whether each list's items are all in the next."
  (%each-two? (lambda (a b) (every (lambda (x) (->bool (member x b same?))) a)) lists))

(define (lset= same? . lists)
  "Whether the lists have the same items, in any order."
  (%each-two? (lambda (a b) (and (lset<= same? a b) (lset<= (lambda (x y) (same? y x)) b a))) lists))

(define (lset-adjoin same? items . new)
  "Adds, at the front, the items that are missing."
  (fold (lambda (x items) (if (any (lambda (y) (same? y x)) items) items (cons x items))) items new))

(define (lset-union same? . lists)
  "The items that are in any list."
  (reduce (lambda (next items) (if (null? items) next (apply lset-adjoin same? items next))) '() lists))

(define (lset-intersection same? items . others)
  "The items of the first list that are in all others."
  (filter (lambda (x) (every (lambda (other) (member x other same?)) others)) items))

(define (lset-difference same? items . others)
  "The items of the first list that are in no other."
  (remove (lambda (x) (any (lambda (other) (member x other same?)) others)) items))

(define (lset-diff+intersection same? items . others)
  "The items of the first list that are in no other, and the rest of them, as two values."
  (partition (lambda (x) (not (any (lambda (other) (member x other same?)) others))) items))

(define (lset-xor same? . lists)
  "The items that are in an odd number of the lists."
  (reduce (lambda (b a) (append-reverse (lset-difference same? b a) (lset-difference same? a b))) '() lists))

(define (split-at! items count)
  "As split-at, by cutting the list."
  (if (zero? count)
      (values '() items)
      (let* ((last (drop items (- count 1))) (rest (cdr last)))
        (set-cdr! last '())
        (values items rest))))

(define (take! items count)
  "As take, by cutting the list."
  (call-with-values (lambda () (split-at! items count)) (lambda (taken rest) taken)))

(define (drop-right! items count) "As drop-right, by cutting the list." (take! items (length (drop-right items count))))
(define (take-while! test items) "As take-while, by cutting the list." (take! items (length (take-while test items))))
(define (concatenate! lists) "As concatenate, by changing the lists." (apply append! lists))
(define (remove! test items) "As remove, by changing the list." (%unlink! test items #f))

(define (delete-duplicates! items . same?)
  "As delete-duplicates, by changing the list."
  (let ((kept (apply delete-duplicates items same?)))
    (when (pair? items) (set-cdr! items (cdr kept)))
    items))

;; SRFI-1 allows these to change their arguments, but does not require it.
(define span! span)
(define break! break)
(define append-reverse! append-reverse)
(define append-map! append-map)
(define map! map)
(define partition! partition)
(define alist-delete! alist-delete)
(define lset-union! lset-union)
(define lset-intersection! lset-intersection)
(define lset-difference! lset-difference)
(define lset-xor! lset-xor)
(define lset-diff+intersection! lset-diff+intersection)
