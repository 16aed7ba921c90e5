;;; Locales. Their names are kept, but text is always UTF-8 and numbers are always written as in C.

(define LC_CTYPE 0)
(define LC_NUMERIC 1)
(define LC_TIME 2)
(define LC_COLLATE 3)
(define LC_MONETARY 4)
(define LC_MESSAGES 5)
(define LC_ALL 6)
(define LC_PAPER 7)
(define LC_NAME 8)
(define LC_ADDRESS 9)
(define LC_TELEPHONE 10)
(define LC_MEASUREMENT 11)
(define LC_IDENTIFICATION 12)

;; For each category but LC_ALL: its number, its name, and the name of its locale.
(define %locales
  (map (lambda (name) (list (module-ref the-root-module name) name "C.UTF-8"))
       '(LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT
         LC_IDENTIFICATION)))

(define (%locale-named name)
  (cond ((string-null? name) "C.UTF-8")
        ((member name '("C" "POSIX")) "C")
        ((or (string-suffix-ci? ".UTF-8" name) (string-suffix-ci? ".utf8" name)) name)
        (else (scm-error 'system-error "setlocale" "the locale ~S is not supported: use C, or one in UTF-8" (list name) (list EINVAL)))))

(define* (setlocale category #:optional name)
  "Sets or gives the name of the locale of a category such as LC_NUMERIC. Text stays UTF-8, and numbers keep their point."
  (define (label entry) (format #f "~A=" (cadr entry)))
  (define (part-for entry)
    (or (or-map (lambda (part) (and (string-prefix? (label entry) part) (substring part (string-length (label entry))))) (string-split name #\;))
        name))
  (let ((entries (if (eqv? category LC_ALL)
                     %locales
                     (list (or (assv category %locales) (%wrong-type "setlocale" "a category such as LC_ALL" category))))))
    (when name
      (for-each (lambda (entry locale) (list-set! entry 2 locale)) entries (map (compose %locale-named part-for) entries)))
    (if (apply equal? (map caddr entries))
        (caddar entries)
        (string-join (map (lambda (entry) (string-append (label entry) (caddr entry))) entries) ";"))))

(define (gettext text . options) "The text itself: there are no translations." text)
(define (ngettext one many count . options) "The first text if the count is 1, and else the second." (if (= count 1) one many))
