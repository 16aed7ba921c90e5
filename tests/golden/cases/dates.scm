; SRFI-19 and strftime.
(load "support/show.scm")
(use-modules (srfi srfi-19))
(define then (make-time time-utc 5000 1000000000))
(show (date->string (time-utc->date then 0) "~Y-~m-~d ~H:~M:~S.~N ~a ~b 100%") (date->string (time-utc->date then 3600) "~4") (date->string (time-utc->date then 0))
      (time-second (add-duration then (make-time time-duration 999999999 1))) (time<? then (current-time))
      (strftime "%c|%j|%y|%Z|%%c|%e|%A" (gmtime 86400)))
