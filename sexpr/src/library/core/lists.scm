;;; Procedures that walk lists, vectors and tables, and sorting.

(define (%wrong-type who expected got)
  (scm-error 'wrong-type-arg who "Wrong type argument (expecting ~A): ~S" (list expected got) (list got)))

(define (%check-lengths who lists)
  (let ((count (length (car lists))))
    (let check ((rest (cdr lists)))
      (when (pair? rest)
        (unless (= count (length (car rest))) (%wrong-type who "lists of one length" (car rest)))
        (check (cdr rest))))))

(define (%all-pairs? lists) (or (null? lists) (and (pair? (car lists)) (%all-pairs? (cdr lists)))))

;; The twins of the native map, for-each and fold. They stop with the shortest list.
(define (%map-one procedure items)
  (if (null? items) '() (cons (procedure (car items)) (%map-one procedure (cdr items)))))

(define (%for-each-one procedure items)
  (unless (null? items)
    (procedure (car items))
    (%for-each-one procedure (cdr items))))

(define (%map procedure . lists)
  (if (= (length lists) 2)
      (let walk ((a (car lists)) (b (cadr lists)))
        (if (or (null? a) (null? b)) '() (cons (procedure (car a) (car b)) (walk (cdr a) (cdr b)))))
      (let walk ((lists lists))
        (if (%all-pairs? lists) (cons (apply procedure (map car lists)) (walk (map cdr lists))) '()))))

(define (%for-each procedure . lists)
  (let walk ((lists lists))
    (when (%all-pairs? lists)
      (apply procedure (map car lists))
      (walk (map cdr lists)))))

(define (%fold combine result . lists)
  (let walk ((result result) (lists lists))
    (if (%all-pairs? lists)
        (walk (apply combine (append (map car lists) (list result))) (map cdr lists))
        result)))

(define (%map-evenly procedure . lists) (%check-lengths "map" lists) (apply %map procedure lists))
(define (%for-each-evenly procedure . lists) (%check-lengths "for-each" lists) (apply %for-each procedure lists))

(define map-in-order map)

(define (and-map test items)
  "The last result of the test, unless one is #f."
  (let walk ((result #t) (rest items))
    (if (and result (pair? rest)) (walk (test (car rest)) (cdr rest)) result)))

(define (or-map test items)
  "The first result of the test that is not #f."
  (and (pair? items) (or (test (car items)) (or-map test (cdr items)))))

;; Unlinks the items that match, or only the first, and gives the new head.
(define (%unlink! matches? items only-first?)
  (let ((head (cons #f items)))
    (let walk ((before head))
      (when (pair? (cdr before))
        (cond ((matches? (cadr before))
               (set-cdr! before (cddr before))
               (unless only-first? (walk before)))
              (else (walk (cdr before))))))
    (cdr head)))

(define (filter! test items) "As filter, by changing the list." (%unlink! (lambda (x) (not (test x))) items #f))
(define (delete! item items) "As delete, by changing the list." (%unlink! (lambda (x) (equal? item x)) items #f))
(define (delv! item items) "As delv, by changing the list." (%unlink! (lambda (x) (eqv? item x)) items #f))
(define delq! delv!)
(define (delete1! item items) "As delete!, for the first match." (%unlink! (lambda (x) (equal? item x)) items #t))
(define (delv1! item items) "As delv!, for the first match." (%unlink! (lambda (x) (eqv? item x)) items #t))
(define delq1! delv1!)
(define list-cdr-ref list-tail)
(define (list-cdr-set! items index tail) "Changes what follows the item at an index." (set-cdr! (list-tail items index) tail) tail)

(define (%sloppy same? key alist) (or-map (lambda (entry) (and (pair? entry) (same? key (car entry)) entry)) alist))
(define (sloppy-assoc key alist) "As assoc, and skips items that are not pairs." (%sloppy equal? key alist))
(define (sloppy-assv key alist) "As assv, and skips items that are not pairs." (%sloppy eqv? key alist))
(define sloppy-assq sloppy-assv)

(define (acons key value alist) "Adds an entry at the front." (cons (cons key value) alist))

(define (%put! entry alist key value)
  (cond (entry (set-cdr! entry value) alist)
        (else (acons key value alist))))

(define (assoc-set! alist key value) "Changes or adds an entry, and gives the list." (%put! (assoc key alist) alist key value))
(define (assv-set! alist key value) "As assoc-set!, by eqv?." (%put! (assv key alist) alist key value))
(define assq-set! assv-set!)
(define (assoc-remove! alist key) "Removes an entry, and gives the list." (%unlink! (lambda (x) (equal? key (car x))) alist #t))
(define (assv-remove! alist key) "As assoc-remove!, by eqv?." (%unlink! (lambda (x) (eqv? key (car x))) alist #t))
(define assq-remove! assv-remove!)

(define (copy-tree tree)
  "New pairs and vectors at every depth."
  (cond ((pair? tree) (cons (copy-tree (car tree)) (copy-tree (cdr tree))))
        ((vector? tree) (list->vector (copy-tree (vector->list tree))))
        (else tree)))

(define (merge a b less?)
  "Joins two sorted lists into one."
  (cond ((null? a) b)
        ((null? b) a)
        ((less? (car b) (car a)) (cons (car b) (merge a (cdr b) less?)))
        (else (cons (car a) (merge (cdr a) b less?)))))

(define merge! merge)

(define (sort! items less?)
  "Sorts a list or vector in place, and gives it."
  (if (array? items)
      (array-copy! (sort items less?) items)
      (do ((rest items (cdr rest)) (sorted (sort items less?) (cdr sorted))) ((null? rest))
        (set-car! rest (car sorted))))
  items)

(define stable-sort sort)
(define stable-sort! sort!)
(define sort-list sort)
(define sort-list! sort!)

(define (sorted? items less?)
  "Whether a list or vector is in order."
  (let walk ((rest (if (array? items) (array->list items) items)))
    (or (null? rest) (null? (cdr rest)) (and (not (less? (cadr rest) (car rest))) (walk (cdr rest))))))

(define (vector-copy! to at from . bounds)
  "Copies items into a vector, starting at an index."
  (let ((items (apply vector-copy from bounds)))
    (do ((i (- (vector-length items) 1) (- i 1))) ((< i 0))
      (vector-set! to (+ at i) (vector-ref items i)))))

(define (vector-move-left! from start end to at) "Copies the items from start up to end into a vector." (vector-copy! to at from start end))
(define vector-move-right! vector-move-left!)
(define (restricted-vector-sort! vector less? start end) "Sorts the items from start up to end in place." (vector-copy! vector start (sort (vector-copy vector start end) less?)))
(define (vector-append . vectors) "Joins vectors." (list->vector (apply append (map vector->list vectors))))

(define (vector-map procedure . vectors)
  "A vector of the procedure's results on each item."
  (list->vector (apply map procedure (map vector->list vectors))))

(define (vector-for-each procedure . vectors)
  "Calls the procedure on each item."
  (apply for-each procedure (map vector->list vectors)))

(define (hash-fold combine result table)
  "Folds (combine key value result) over a table."
  (let walk ((entries (%hash-entries table)) (result result))
    (if (null? entries) result (walk (cdr entries) (combine (caar entries) (cdar entries) result)))))

(define (hash-for-each procedure table)
  "Calls (procedure key value) on each entry."
  (for-each (lambda (entry) (procedure (car entry) (cdr entry))) (%hash-entries table)))

(define (hash-for-each-handle procedure table)
  "Calls the procedure on each (key . value) pair."
  (for-each procedure (%hash-entries table)))

(define (hash-map->list procedure table)
  "The results of (procedure key value) on each entry."
  (map (lambda (entry) (procedure (car entry) (cdr entry))) (%hash-entries table)))

(define (hash-count test table)
  "The number of entries for which (test key value) holds."
  (hash-fold (lambda (key value count) (if (test key value) (+ count 1) count)) 0 table))

(define make-weak-key-hash-table make-hash-table)
(define make-doubly-weak-hash-table make-hash-table)
(define make-weak-value-hash-table make-hash-table)

(define (%by-identity? assoc) (memq assoc (list assq assv)))

(define* (hashx-ref hash assoc table key #:optional default)
  "As hash-ref; or if assoc is assq or assv, as hashv-ref. Neither procedure is called."
  ((if (%by-identity? assoc) hashv-ref hash-ref) table key default))

(define (hashx-set! hash assoc table key value) "Sets what hashx-ref gives." ((if (%by-identity? assoc) hashv-set! hash-set!) table key value))
(define (hashx-remove! hash assoc table key) "Removes what hashx-set! stored." ((if (%by-identity? assoc) hashv-remove! hash-remove!) table key))
(define (hashx-get-handle hash assoc table key) "The pair behind hashx-ref, or #f." ((if (%by-identity? assoc) hashv-get-handle hash-get-handle) table key))
(define (hashx-create-handle! hash assoc table key value) "The pair behind hashx-ref, which is made if there is none." ((if (%by-identity? assoc) hashv-create-handle! hash-create-handle!) table key value))
