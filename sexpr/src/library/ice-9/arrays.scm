;;; Copying an array.

(define (array-copy array)
  "A new array with the same type, shape and items."
  (let ((copy (apply make-typed-array (array-type array) *unspecified* (array-shape array))))
    (array-copy! array copy)
    copy))
