;;; SRFI-19: instants, durations, and dates as text.

(define time-utc 'time-utc)
(define time-monotonic 'time-monotonic)
(define time-process 'time-process)
(define time-duration 'time-duration)
(define %type (make-record-type 'time '(type nanosecond second)))
(define make-time (record-constructor %type #f 'make-time)) ; (make-time type nanosecond second) makes a time or a duration.
(define time? (record-predicate %type 'time?)) ; (time? x) says whether x is a time or a duration.
(define time-type (record-accessor %type 'type 'time-type)) ; (time-type time) gives its clock, or time-duration.
(define time-nanosecond (record-accessor %type 'nanosecond 'time-nanosecond)) ; (time-nanosecond time) gives the nanoseconds past its second.
(define time-second (record-accessor %type 'second 'time-second)) ; (time-second time) gives its whole seconds.
(define (%total time) (+ (* (time-second time) 1000000000) (time-nanosecond time)))
(define (%from-total type total) (make-time type (remainder total 1000000000) (quotient total 1000000000)))

(define* (current-time #:optional (type time-utc))
  "The time now, on the clock time-utc, time-monotonic or time-process."
  (%from-total type (case type
                      ((time-utc) (let ((now (gettimeofday))) (* 1000 (+ (* (car now) 1000000) (cdr now)))))
                      ((time-monotonic) (get-internal-real-time))
                      ((time-process) (get-internal-run-time))
                      (else (error "there is no such clock:" type)))))

(define (time-difference a b) "The duration from b to a." (%from-total time-duration (- (%total a) (%total b))))
(define (add-duration time duration) "A later time." (%from-total (time-type time) (+ (%total time) (%total duration))))
(define (subtract-duration time duration) "An earlier time." (%from-total (time-type time) (- (%total time) (%total duration))))
(define (time=? a b) "Whether two times are the same." (= (%total a) (%total b)))
(define (time<? a b) "Whether a is earlier." (< (%total a) (%total b)))
(define (time>? a b) "Whether a is later." (> (%total a) (%total b)))
(define (time<=? a b) "Whether a is not later." (<= (%total a) (%total b)))
(define (time>=? a b) "Whether a is not earlier." (>= (%total a) (%total b)))

(define %date-type (make-record-type 'date '(calendar nanosecond)))
(define %calendar (record-accessor %date-type 'calendar 'date->string))
(define date? (record-predicate %date-type 'date?)) ; (date? x) says whether x is a date.
(define date-nanosecond (record-accessor %date-type 'nanosecond 'date-nanosecond)) ; (date-nanosecond date) gives the nanoseconds past its second.

(define* (time-utc->date time #:optional offset)
  "The date of a time: here, or so many seconds east of UTC."
  (let ((calendar (if offset (gmtime (+ (time-second time) offset)) (localtime (time-second time)))))
    (when offset (vector-set! calendar 9 (- offset)))
    ((record-constructor %date-type) calendar (time-nanosecond time))))

(define* (current-date #:optional offset) "The date now." (time-utc->date (current-time) offset))
(define (date-second date) "The second." (tm:sec (%calendar date)))
(define (date-minute date) "The minute." (tm:min (%calendar date)))
(define (date-hour date) "The hour." (tm:hour (%calendar date)))
(define (date-day date) "The day of the month." (tm:mday (%calendar date)))
(define (date-month date) "The month, from 1." (+ 1 (tm:mon (%calendar date))))
(define (date-year date) "The year." (+ 1900 (tm:year (%calendar date))))
(define (date-zone-offset date) "The zone, in seconds east of UTC." (- (tm:gmtoff (%calendar date))))

(define* (date->string date #:optional (template "~c"))
  "Formats a date. Directives start with a tilde, and are mostly those of strftime."
  (define zone (if (zero? (date-zone-offset date)) "Z" "%z"))
  (define (directive c)
    (case c
      ((#\~) "~") ((#\1) "%F") ((#\3) "%T") ((#\5) "%FT%T") ((#\z) zone)
      ((#\2) (string-append "%T" zone))
      ((#\4) (string-append "%FT%T" zone))
      ((#\c) (string-append "%a %b %d %T" zone " %Y"))
      ((#\N) (format #f "~9,'0D" (date-nanosecond date)))
      (else (string #\% c))))
  (let walk ((rest (string->list template)) (parts '()))
    (cond ((null? rest) (strftime (string-concatenate-reverse parts) (%calendar date)))
          ((and (eqv? (car rest) #\~) (pair? (cdr rest))) (walk (cddr rest) (cons (directive (cadr rest)) parts)))
          (else (walk (cdr rest) (cons (if (eqv? (car rest) #\%) "%%" (string (car rest))) parts))))))

(define (make-date nanosecond second minute hour day month year offset)
  "The date with these fields, so many seconds east of UTC."
  (let ((seconds (car (mktime (vector second minute hour day (- month 1) (- year 1900)) "UTC"))))
    (time-utc->date (make-time time-utc nanosecond (- seconds offset)) offset)))

(define (date->time-utc date) "The time of a date." (make-time time-utc (date-nanosecond date) (- (car (mktime (%calendar date) "UTC")) (date-zone-offset date))))
(define (date-week-day date) "The day of the week, from 0 for Sunday." (tm:wday (%calendar date)))
(define (date-year-day date) "The day of the year, from 1." (+ 1 (tm:yday (%calendar date))))
(define (copy-time time) "A new time with the same fields." (%from-total (time-type time) (%total time)))
(define set-time-type! (record-modifier %type 'type 'set-time-type!)) ; (set-time-type! time type) changes its clock.
(define set-time-second! (record-modifier %type 'second 'set-time-second!)) ; (set-time-second! time second) changes its whole seconds.
(define set-time-nanosecond! (record-modifier %type 'nanosecond 'set-time-nanosecond!)) ; (set-time-nanosecond! time nanosecond) changes its nanoseconds.
(define add-duration! add-duration)
(define subtract-duration! subtract-duration)
(define time-difference! time-difference)

(define %julian-day-of-1970 4881175/2)
(define %day 86400000000000)
(define (time-utc->julian-day time) "The days since the start of the Julian period, as a fraction." (+ (/ (%total time) %day) %julian-day-of-1970))
(define (julian-day->time-utc day) "The inverse of time-utc->julian-day." (%from-total time-utc (exact (round (* (- day %julian-day-of-1970) %day)))))
(define (date->julian-day date) "As time-utc->julian-day, for a date." (time-utc->julian-day (date->time-utc date)))
(define (julian-day->date day . offset) "The inverse of date->julian-day." (apply time-utc->date (julian-day->time-utc day) offset))
(define (current-julian-day) "The Julian day now." (time-utc->julian-day (current-time)))

(define (string->date text template)
  "Reads a date. Directives start with a tilde, and are mostly those of strptime. Without ~z, the zone is the local one."
  (let* ((zoned? (string-contains template "~z"))
         (plain (string-join (map (lambda (part) (string-replace-substring part "~" "%")) (string-split template #\%)) "%%"))
         (text (if (and zoned? (string-suffix? "Z" text)) (string-append (string-drop-right text 1) "+0000") text))
         (fields (car (strptime plain text))))
    (when (zero? (tm:mday fields)) (error "the template gives no whole date:" template))
    (make-date 0 (tm:sec fields) (tm:min fields) (tm:hour fields) (tm:mday fields) (+ (tm:mon fields) 1) (+ (tm:year fields) 1900)
               (- (tm:gmtoff (if zoned? fields (cdr (mktime fields))))))))
