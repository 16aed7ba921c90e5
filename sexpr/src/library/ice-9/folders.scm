;;; Listing folders, and walking trees of them in the order of their names.

(define* (scandir folder #:optional (keep? (const #t)) (less? string<?))
  "The sorted names in a folder, with . and .., or #f if it cannot be read."
  (let ((names (false-if-exception (%list-folder folder))))
    (and names (sort (filter keep? (cons* "." ".." names)) less?))))

;; The result of (procedure path), or else the error's number.
(define (%or-errno procedure path) (catch 'system-error (lambda () (procedure path)) (lambda thrown (system-error-errno thrown))))
(define (%children folder) (map (lambda (name) (in-vicinity folder name)) (sort (%list-folder folder) string<?)))
(define (%folder? facts) (eq? (stat:type facts) 'directory))

;; A procedure that is true the first time it sees a file, so that links cannot lead a walk in circles.
(define (%first-visit)
  (let ((seen (make-hash-table)))
    (lambda (facts)
      (let ((key (cons (stat:dev facts) (stat:ino facts))))
        (and (not (hash-ref seen key)) (hash-set! seen key #t))))))

(define* (file-system-fold enter? leaf down up skip error result path #:optional (stat lstat))
  "Folds over a tree. The first five procedures get a path, its stat and the result; error also gets the errno before the result."
  (define first-visit? (%first-visit))
  (let walk ((path path) (result result))
    (let ((facts (%or-errno stat path)))
      (cond ((integer? facts) (error path #f facts result))
            ((not (%folder? facts)) (leaf path facts result))
            ((not (and (enter? path facts result) (first-visit? facts))) (skip path facts result))
            (else (let ((children (%or-errno %children path)))
                    (if (integer? children)
                        (error path facts children result)
                        (up path facts (%fold-list walk (down path facts result) children)))))))))

(define* (file-system-tree path #:optional (enter? (const #t)) (stat lstat))
  "A tree of (name stat child ...), or #f if the path cannot be read."
  ;; The result is a stack, with the entries so far of each open folder.
  (define (add entry stack) (cons (cons entry (car stack)) (cdr stack)))
  (define (leaf path facts stack) (add (list (basename path) facts) stack))
  (let ((stack (file-system-fold (lambda (path facts stack) (enter? path facts))
                                 leaf
                                 (lambda (path facts stack) (cons '() stack))
                                 (lambda (path facts stack) (add (cons* (basename path) facts (reverse (car stack))) (cdr stack)))
                                 leaf
                                 (lambda (path facts errno stack) (if facts (leaf path facts stack) stack))
                                 '(()) path stat)))
    (and (pair? (car stack)) (caar stack))))

(define (nftw path procedure . options)
  "Calls (procedure path stat kind base level) on each file of a tree, until a result is not #t. The options are depth and physical."
  (define (has? option) (memq option options))
  (when (or (has? 'chdir) (has? 'mount)) (error "the options chdir and mount of nftw are not supported"))
  (call/cc
   (lambda (stop)
     (define (visit path facts kind level)
       (let ((result (procedure path facts kind (- (string-length path) (string-length (basename path))) level)))
         (if (eq? result #t) level (stop result))))
     (file-system-fold (const #t)
                       (lambda (path facts level) (visit path facts (if (eq? (stat:type facts) 'symlink) 'symlink 'regular) level))
                       (lambda (path facts level) (+ 1 (if (has? 'depth) level (visit path facts 'directory level))))
                       (lambda (path facts level) (if (has? 'depth) (visit path facts 'directory-processed (- level 1)) (- level 1)))
                       (lambda (path facts level) level)
                       (lambda (path facts errno level) (visit path facts (if facts 'directory-not-readable 'invalid-stat) level))
                       0 path (if (has? 'physical) lstat stat))
     #t)))

(define (ftw path procedure . options)
  "Calls (procedure path stat kind) on each file of a tree, until a result is not #t."
  (nftw path (lambda (path facts kind base level) (procedure path facts kind))))
