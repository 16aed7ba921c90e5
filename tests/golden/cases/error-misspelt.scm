; A misspelt name is shown in its place, with a suggestion.
(define (area radius)
  (* 3.14 raduis radius))
(display "before\n")
(area 2)
