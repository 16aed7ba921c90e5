; A complex 3-D array, scaled by a kernel that reads its extents from the dimension buffer.
(use-modules (opencog) (opencog opencl))

(define device (opencl-open (string-append (dirname (current-filename)) "/complex-volume.cl")))

; A complex number is a pair of its parts.
(define volume (opencl-make-vector 'complex-f32 '(2 3 4) '(1 . 1)))
(opencl-call device "scale" volume (opencl-dimensions volume) '(0 . 1) #:items '(4 4 4))

(format #t "The last row is ~a.~%" (opencl-vector->list (opencl-row (opencl-row volume 1) 2)))
