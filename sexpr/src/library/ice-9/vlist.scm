;;; VLists (Bagwell): lists that never change, with quick indexing, and hash tables built on them.
;;;
;;; A vlist is the first `used` items of a block, the last first, and then the block's `base`. Adding to the
;;; longest vlist of a block fills that block. Adding to any other starts a new one.

(define %vlist-type (make-record-type 'vlist '(block used) (lambda (vlist port) (format port "#<vlist ~S>" (vlist->list vlist)))))
(define %vlist (record-constructor %vlist-type))
(define %block (record-accessor %vlist-type 'block 'vlist-head))
(define %used (record-accessor %vlist-type 'used 'vlist-head))
(define vlist? (record-predicate %vlist-type 'vlist?)) ; (vlist? x) says whether x is a vlist.
(define vlist-null (%vlist #f 0))

;; `filled` is an atomic box, by which one thread claims the next place. `index` is #f, or in a vhash a table
;; from each hash to the places of its keys, the last first.
(define %block-type (make-record-type 'block '(items base filled index)))
(define %items (record-accessor %block-type 'items))
(define %base (record-accessor %block-type 'base))
(define %filled (record-accessor %block-type 'filled))
(define %index (record-accessor %block-type 'index))
(define %new-block (record-constructor %block-type))

(define (%push item vlist indexed?)
  (let* ((block (%block vlist))
         (used (%used vlist))
         (longest? (and block (= used ((@ (ice-9 atomic) atomic-box-compare-and-swap!) (%filled block) used (+ used 1))))))
    (cond ((and longest? (< used (vector-length (%items block))) (or (not indexed?) (%index block)))
           (vector-set! (%items block) used item)
           (%vlist block (+ used 1)))
          ;; Only the longest doubles its room, so that a side branch costs little.
          (else (let ((items (make-vector (if longest? (* 2 used) 2) item)))
                  (%vlist (%new-block items vlist ((@ (ice-9 atomic) make-atomic-box) 1) (and indexed? (make-hash-table))) 1))))))

(define (vlist-null? vlist) "Whether it has no items." (not (%block vlist)))
(define (vlist-cons item vlist) "A vlist with one more item at the front." (%push item vlist #f))
(define (vlist-head vlist) "The first item." (vlist-ref vlist 0))
(define (vlist-tail vlist) "All but the first item." (if (vlist-null? vlist) vlist (vlist-drop vlist 1)))
(define (vlist-length vlist) "The number of items." (if (vlist-null? vlist) 0 (+ (%used vlist) (vlist-length (%base (%block vlist))))))
(define (%too-short) (scm-error 'out-of-range #f "the vlist has too few items" '() #f))

(define (vlist-drop vlist count)
  "What follows the first items."
  (cond ((zero? count) vlist)
        ((or (negative? count) (vlist-null? vlist)) (%too-short))
        ((< count (%used vlist)) (%vlist (%block vlist) (- (%used vlist) count)))
        (else (vlist-drop (%base (%block vlist)) (- count (%used vlist))))))

(define (vlist-ref vlist index)
  "The item at an index, from 0."
  (let ((rest (vlist-drop vlist index)))
    (if (vlist-null? rest) (%too-short) (vector-ref (%items (%block rest)) (- (%used rest) 1)))))

(define (vlist->list vlist)
  "A list of the items."
  (if (vlist-null? vlist) '() (reverse! (vector->list (%items (%block vlist)) 0 (%used vlist)) (vlist->list (%base (%block vlist))))))

(define (list->vlist items) "A vlist of the items." (%fold-list vlist-cons vlist-null (reverse items)))
(define (vlist-fold combine result vlist) "Folds (combine item result) from the left." (%fold-list combine result (vlist->list vlist)))
(define (vlist-fold-right combine result vlist) "As vlist-fold, from the right." (%fold-list combine result (reverse (vlist->list vlist))))
(define (vlist-reverse vlist) "The items in the opposite order." (vlist-fold vlist-cons vlist-null vlist))
(define (vlist-map procedure vlist) "A vlist of the procedure's results." (list->vlist (map procedure (vlist->list vlist))))
(define (vlist-for-each procedure vlist) "Calls the procedure on each item." (for-each procedure (vlist->list vlist)))
(define (vlist-filter test vlist) "The items that pass a test." (list->vlist (filter test (vlist->list vlist))))
(define* (vlist-delete item vlist #:optional (same? equal?)) "The vlist without the item." (vlist-filter (lambda (x) (not (same? item x))) vlist))
(define (vlist-take vlist count) "The first items." (list->vlist (list-head (vlist->list vlist) count)))
(define (vlist-append . vlists) "Joins vlists." (list->vlist (apply append (map vlist->list vlists))))

(define* (vlist-unfold stop? make next seed #:optional (tail (const vlist-null)))
  "Makes an item of each seed, until one passes the test."
  (if (stop? seed) (tail seed) (vlist-cons (make seed) (vlist-unfold stop? make next (next seed) tail))))

(define* (vlist-unfold-right stop? make next seed #:optional (tail vlist-null))
  "As vlist-unfold, building from the right."
  (if (stop? seed) tail (vlist-unfold-right stop? make next (next seed) (vlist-cons (make seed) tail))))

(define (%code hash key) (hash key 1000000007))
(define (vhash? x) "Whether x is a vlist whose front was made by vhash-cons." (and (vlist? x) (%block x) (%index (%block x)) #t))

(define* (vhash-cons key value vhash #:optional (hash hash))
  "A vhash with one more entry, which hides older ones with this key."
  (let* ((longer (%push (cons key value) vhash #t))
         (places (hashv-create-handle! (%index (%block longer)) (%code hash key) '())))
    (set-cdr! places (cons (- (%used longer) 1) (cdr places)))
    longer))

;; The first result of (visit entry) that is not #f, on the entries with this key from the newest on.
(define (%search visit key vhash same? hash)
  (let ((code (%code hash key)))
    (let walk ((vhash vhash))
      (and (vhash? vhash)
           (let ((block (%block vhash)))
             (or (or-map (lambda (place)
                           (and (< place (%used vhash))
                                (let ((entry (vector-ref (%items block) place))) (and (same? key (car entry)) (visit entry)))))
                         (hashv-ref (%index block) code '()))
                 (walk (%base block))))))))

(define* (vhash-assoc key vhash #:optional (same? equal?) (hash hash)) "The newest (key . value) pair, or #f." (%search identity key vhash same? hash))
(define (vhash-fold combine result vhash) "Folds (combine key value result), from the newest entry." (vlist-fold (lambda (entry result) (combine (car entry) (cdr entry) result)) result vhash))
(define (vhash-fold-right combine result vhash) "As vhash-fold, from the oldest entry." (vhash-fold combine result (vlist-reverse vhash)))

(define* (vhash-fold* combine result key vhash #:optional (same? equal?) (hash hash))
  "Folds (combine value result) over the entries with a key, from the newest."
  (%search (lambda (entry) (set! result (combine (cdr entry) result)) #f) key vhash same? hash)
  result)

(define* (alist->vhash alist #:optional (hash hash))
  "A vhash of the entries."
  (%fold-list (lambda (entry vhash) (vhash-cons (car entry) (cdr entry) vhash hash)) vlist-null (reverse alist)))

(define* (vhash-delete key vhash #:optional (same? equal?) (hash hash))
  "The vhash without any entry for a key."
  (if (vhash-assoc key vhash same? hash)
      (alist->vhash (filter (lambda (entry) (not (same? key (car entry)))) (vlist->list vhash)) hash)
      vhash))

(define (vhash-consv key value vhash) "As vhash-cons, by eqv?." (vhash-cons key value vhash hashv))
(define (vhash-assv key vhash) "As vhash-assoc, by eqv?." (vhash-assoc key vhash eqv? hashv))
(define (vhash-delv key vhash) "As vhash-delete, by eqv?." (vhash-delete key vhash eqv? hashv))
(define (vhash-foldv* combine result key vhash) "As vhash-fold*, by eqv?." (vhash-fold* combine result key vhash eqv? hashv))
(define vhash-consq vhash-consv)
(define vhash-assq vhash-assv)
(define vhash-delq vhash-delv)
(define vhash-foldq* vhash-foldv*)
