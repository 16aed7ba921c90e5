; Heat spreads over a plate: a tiled 2-D stencil with local memory.
(use-modules (opencog) (opencog opencl) (ice-9 format))

(define device
  (opencl-open (string-append (dirname (current-filename)) "/stencil.cl") #:options "-D TILE=16"))

(define (centre plate) (opencl-slice (opencl-row plate 50) 75 76))

(define (diffuse plate next steps)
  (cond ((zero? steps) plate)
        (else
         (opencl-call device "diffuse" next plate (opencl-dimensions plate) (opencl-local (* 18 18)) 0.1
                      #:items '(160 112) #:group '(16 16))
         (diffuse next plate (- steps 1)))))

(define start (opencl-make-vector 'f32 '(100 150)))
(opencl-vector-assign! (centre start) '(1000))

(define plate (diffuse start (opencl-make-vector 'f32 '(100 150)) 100))
(format #t "After 100 steps the centre has ~,3f of ~,1f.~%"
        (cog-value-ref (centre plate) 0) (apply + (opencl-vector->list plate)))
