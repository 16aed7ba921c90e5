; A device vector takes Scheme's complex numbers as well as pairs.
(use-modules (opencog) (opencog opencl))
(display (opencl-vector 'complex-f64 (list (sqrt -4) '(3 . 4))))
