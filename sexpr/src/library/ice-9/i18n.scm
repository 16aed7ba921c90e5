;;; Text and numbers by the rules of a locale. Only those of C are known, so any other is an error.

(define %type (make-record-type 'locale '(name)))
(define locale? (record-predicate %type 'locale?)) ; (locale? x) says whether x is a locale.
(define %global-locale ((record-constructor %type) #f))

(define (%check-name name)
  (unless (or (string=? name "C") (string-prefix? "C." name))
    (scm-error 'system-error #f "the rules of the locale ~S are not supported: only those of C are" (list name) (list EINVAL))))

(define* (make-locale categories name #:optional base)
  "A locale with the rules of C, POSIX or C.UTF-8."
  (%check-name (%locale-named name))
  ((record-constructor %type) name))

;; `locale` is a list of the optional argument.
(define (%check category locale)
  (unless (and (pair? locale) ((record-accessor %type 'name 'make-locale) (car locale)))
    (%check-name (setlocale category))))

(define (string-locale<? a b . locale) "As string<?." (%check LC_COLLATE locale) (string<? a b))
(define (string-locale>? a b . locale) "As string>?." (%check LC_COLLATE locale) (string>? a b))
(define (string-locale-ci<? a b . locale) "As string-ci<?." (%check LC_COLLATE locale) (string-ci<? a b))
(define (string-locale-ci>? a b . locale) "As string-ci>?." (%check LC_COLLATE locale) (string-ci>? a b))
(define (string-locale-ci=? a b . locale) "As string-ci=?." (%check LC_COLLATE locale) (string-ci=? a b))
(define (char-locale<? a b . locale) "As char<?." (%check LC_COLLATE locale) (char<? a b))
(define (char-locale>? a b . locale) "As char>?." (%check LC_COLLATE locale) (char>? a b))
(define (char-locale-ci<? a b . locale) "As char-ci<?." (%check LC_COLLATE locale) (char-ci<? a b))
(define (char-locale-ci>? a b . locale) "As char-ci>?." (%check LC_COLLATE locale) (char-ci>? a b))
(define (char-locale-ci=? a b . locale) "As char-ci=?." (%check LC_COLLATE locale) (char-ci=? a b))
(define (string-locale-upcase x . locale) "As string-upcase." (%check LC_CTYPE locale) (string-upcase x))
(define (string-locale-downcase x . locale) "As string-downcase." (%check LC_CTYPE locale) (string-downcase x))
(define (string-locale-titlecase x . locale) "As string-titlecase." (%check LC_CTYPE locale) (string-titlecase x))
(define (char-locale-upcase x . locale) "As char-upcase." (%check LC_CTYPE locale) (char-upcase x))
(define (char-locale-downcase x . locale) "As char-downcase." (%check LC_CTYPE locale) (char-downcase x))
(define (locale-encoding . locale) "Always UTF-8." "UTF-8")
(define (locale-decimal-point . locale) "The mark before a fraction." (%check LC_NUMERIC locale) ".")
(define (locale-thousands-separator . locale) "The mark between groups of digits." (%check LC_NUMERIC locale) "")
(define (locale-digit-grouping . locale) "The sizes of groups of digits." (%check LC_NUMERIC locale) '())
(define (locale-am-string . locale) "The word for the morning." (%check LC_TIME locale) "AM")
(define (locale-pm-string . locale) "The word for the afternoon." (%check LC_TIME locale) "PM")
(define (locale-date-format . locale) "The template of a date for strftime." (%check LC_TIME locale) "%m/%d/%y")
(define (locale-time-format . locale) "The template of a time for strftime." (%check LC_TIME locale) "%H:%M:%S")
(define (locale-date+time-format . locale) "The template of both for strftime." (%check LC_TIME locale) "%a %b %e %H:%M:%S %Y")

(define (locale-day day . locale)
  "The name of a day, from 1 for Sunday."
  (%check LC_TIME locale)
  (vector-ref #("Sunday" "Monday" "Tuesday" "Wednesday" "Thursday" "Friday" "Saturday") (- day 1)))

(define (locale-month month . locale)
  "The name of a month, from 1."
  (%check LC_TIME locale)
  (vector-ref #("January" "February" "March" "April" "May" "June" "July" "August" "September" "October" "November" "December") (- month 1)))

(define (locale-day-short day . locale) "The first three letters of locale-day." (string-take (apply locale-day day locale) 3))
(define (locale-month-short month . locale) "The first three letters of locale-month." (string-take (apply locale-month month locale) 3))

(define* (number->locale-string number #:optional (places #t) . locale)
  "The number as text, with so many places or else with all."
  (%check LC_NUMERIC locale)
  (format #f "~,vH" (and (integer? places) places) number))

;; The number that the longest matching start of the text spells, or #f, and the length of that start.
(define (%leading-number pattern text convert)
  (let* ((found (regexp-exec (make-regexp (string-append "^[[:space:]]*[-+]?" pattern) regexp/icase) text))
         (end (if found (cdr (vector-ref found 1)) 0)))
    (values (and found (convert (string-trim (substring text 0 end)))) end)))

(define* (locale-string->integer text #:optional (radix 10) . locale)
  "The integer that the text starts with, or #f, and the number of characters read."
  (%check LC_NUMERIC locale)
  (%leading-number (format #f "[~A]+" (string-take "0123456789abcdefghijklmnopqrstuvwxyz" radix)) text (lambda (digits) (string->number digits radix))))

(define (locale-string->inexact text . locale)
  "The float that the text starts with, or #f, and the number of characters read."
  (%check LC_NUMERIC locale)
  (%leading-number "([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?" text (compose inexact string->number)))
