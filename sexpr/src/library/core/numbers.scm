;;; Kinds of division, bit tests and random numbers.

(define (%check-divisor who d)
  (when (zero? d) (scm-error 'numerical-overflow who "Numerical overflow: division by zero" '() #f)))

(define (%divide who round n d)
  (%check-divisor who d)
  (let ((q (round (/ n d)))) (values q (- n (* q d)))))

(define (%second . results) (cadr results))
(define (floor/ n d) "The quotient, rounded down, and the remainder." (%divide "floor/" floor n d))
(define (ceiling/ n d) "The quotient, rounded up, and the remainder." (%divide "ceiling/" ceiling n d))
(define (truncate/ n d) "The quotient, rounded toward zero, and the remainder." (%divide "truncate/" truncate n d))
(define (round/ n d) "The nearest quotient, and the remainder." (%divide "round/" round n d))
(define (euclidean/ n d) "The quotient and a remainder that is not negative." (%divide "euclidean/" (if (negative? d) ceiling floor) n d))
(define (floor-quotient n d) "The quotient, rounded down." (values (floor/ n d)))
(define (ceiling-quotient n d) "The quotient, rounded up." (values (ceiling/ n d)))
(define (truncate-quotient n d) "The quotient, rounded toward zero." (values (truncate/ n d)))
(define (round-quotient n d) "The nearest quotient." (values (round/ n d)))
(define (euclidean-quotient n d) "The quotient of euclidean/." (values (euclidean/ n d)))
(define (floor-remainder n d) "The remainder of floor/." (call-with-values (lambda () (floor/ n d)) %second))
(define (truncate-remainder n d) "The remainder of truncate/." (call-with-values (lambda () (truncate/ n d)) %second))
(define (euclidean-remainder n d) "The remainder of euclidean/." (call-with-values (lambda () (euclidean/ n d)) %second))
(define (ceiling-remainder n d) "The remainder of ceiling/." (call-with-values (lambda () (ceiling/ n d)) %second))
(define (round-remainder n d) "The remainder of round/." (call-with-values (lambda () (round/ n d)) %second))
(define (centered-quotient n d) "The quotient of centered/." (values (centered/ n d)))
(define (centered-remainder n d) "The remainder of centered/." (call-with-values (lambda () (centered/ n d)) %second))

(define (centered/ n d)
  "The quotient and a remainder from -d/2 up to d/2."
  (%divide "centered/" (lambda (q) (if (negative? d) (ceiling (- q 1/2)) (floor (+ q 1/2)))) n d))

(define (rationalize x tolerance)
  "The simplest fraction that is this close to x."
  (define (simplest low high)
    (let ((whole (floor low)))
      (cond ((= whole low) whole)
            ((< whole (floor high)) (+ whole 1))
            (else (+ whole (/ (simplest (/ (- high whole)) (/ (- low whole)))))))))
  (cond ((not (finite? tolerance)) (if (and (finite? x) (inf? tolerance)) 0.0 +nan.0))
        ((not (finite? x)) x)
        ((or (inexact? x) (inexact? tolerance)) (inexact (rationalize (exact x) (exact tolerance))))
        ((<= (abs x) (abs tolerance)) 0)
        ((negative? x) (- (rationalize (- x) tolerance)))
        (else (simplest (- x (abs tolerance)) (+ x (abs tolerance))))))

(define (magnitude z) "The distance from zero." (if (real? z) (abs z) (%magnitude z)))
(define (round-ash n count) "As ash, rounding to the nearest." (if (negative? count) (round-quotient n (ash 1 (- count))) (ash n count)))
(define (square x) "The number times itself." (* x x))
(define integer-expt expt)
(define (logtest a b) "Whether two integers share a bit." (not (zero? (logand a b))))
(define (logbit? index n) "Whether a bit is set." (odd? (ash n (- index))))
(define (bit-extract n start end) "The bits from start up to end." (logand (ash n (- start)) (- (ash 1 (- end start)) 1)))
(define most-positive-fixnum 2305843009213693951)
(define most-negative-fixnum -2305843009213693952)

(define *random-state* (seed->random-state 0))
(define* (random limit #:optional (state *random-state*)) "A random number from 0 up to the limit, exact if that is." (%random limit state))
(define* (random:uniform #:optional (state *random-state*)) "A random float from 0 up to 1." (%random 1.0 state))
(define* (random:exp #:optional (state *random-state*)) "A sample of the exponential distribution." (- (log (- 1.0 (%random 1.0 state)))))
(define* (copy-random-state #:optional (state *random-state*)) "A source that gives the same numbers." (%copy-random-state state))

(define* (random:normal #:optional (state *random-state*))
  "A sample of the standard normal distribution."
  (* (sqrt (* 2 (random:exp state))) (cos (%random 6.283185307179586 state))))

(define* (random:normal-vector! vector #:optional (state *random-state*))
  "Fills a vector with samples of the standard normal distribution."
  (array-map! vector (lambda () (random:normal state))))

(define (inf) "Infinity." +inf.0)
(define (nan) "The float that is not a number." +nan.0)
