; Next to nothing.
(use-modules (srfi srfi-1))
(format #t "~A" (fold + 0 (map 1+ '(1 2))))
