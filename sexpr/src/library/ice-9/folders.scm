;;; Listing a folder.

(define* (scandir folder #:optional (keep? (const #t)) (less? string<?))
  "The sorted names in a folder, with . and .., or #f if it cannot be read."
  (let ((names (false-if-exception (%list-folder folder))))
    (and names (sort (filter keep? (cons* "." ".." names)) less?))))
