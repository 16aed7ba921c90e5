; The script's side of the device benchmark. Each procedure does its work `times` times.
(use-modules (opencog) (opencog exec) (opencog sensory) (opencog opencl))

(define device (opencl-open "@kernels/vector.cl" #:device device-name))

(define size #f)
(define a #f)
(define b #f)
(define out #f)

(define (ramp start step)
  (opencl-result (opencl-call device "ramp" (opencl-output size) start step size)))

(define (prepare length)
  (set! size length)
  (set! a (ramp 0 1))
  (set! b (ramp 1 0.5))
  (set! out (ramp 0 0))
  (cog-set-value! (Anchor "data") (Predicate "total") (ramp 0 0))
  (opencl-wait))

(define-syntax repeat
  (syntax-rules ()
    ((_ times body ...) (do ((done 0 (+ done 1))) ((= done times)) body ...))))

(define (in-a-row times)
  (repeat times (opencl-call device "add" out a b size))
  (opencl-wait out))

; No two of these calls are alike.
(define (all-different times)
  (do ((done 0 (+ done 1))) ((= done times)) (opencl-call device "add" out a b (+ size done)))
  (opencl-wait out))

(define (with-a-wait times)
  (repeat times (opencl-wait (opencl-call device "add" out a b size))))

(define (with-a-read times)
  (repeat times (opencl-call device "add" out a b size) (cog-value-ref out 0)))

(cog-set-value! (Anchor "data") (Predicate "step") (FloatValue (iota 256)))
(define total (ValueOf (Anchor "data") (Predicate "total")))
(define step (ValueOf (Anchor "data") (Predicate "step")))
(define submit
  (SetValue device (Predicate "*-write-*") (Section (Item "add") (ConnectorSeq total total step))))
(define collect (ValueOf device (Predicate "*-read-*")))

(define (write-and-read times)
  (repeat times (cog-execute! submit) (cog-execute! collect)))
