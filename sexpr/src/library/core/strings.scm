;;; Strings and character sets, beyond what is native.

(define string-append/shared string-append)
(define string-concatenate/shared string-concatenate)
(define substring/shared substring)
(define substring/copy substring)
(define string-titlecase string-capitalize)
(define string-foldcase string-downcase)
(define string-index-right string-rindex)
(define string= string=?)
(define (string-take text count) "The first characters." (substring text 0 count))
(define (string-drop text count) "All but the first characters." (substring text count))
(define (string-take-right text count) "The last characters." (substring text (- (string-length text) count)))
(define (string-drop-right text count) "All but the last characters." (substring text 0 (- (string-length text) count)))
(define (string-contains-ci text part . bounds) "As string-contains, ignoring case." (apply string-contains (string-downcase text) (string-downcase part) bounds))
(define (string-prefix-ci? prefix text) "As string-prefix?, ignoring case." (string-prefix? (string-downcase prefix) (string-downcase text)))
(define (string-suffix-ci? suffix text) "As string-suffix?, ignoring case." (string-suffix? (string-downcase suffix) (string-downcase text)))
(define (string-concatenate-reverse strings) "Joins a list of strings, the last first." (string-concatenate (reverse strings)))
(define (reverse-list->string characters) "A string of the characters, the last first." (list->string (reverse characters)))
(define (string-tabulate make length) "A string of the procedure's results on 0, 1 and so on." (list->string (map make (iota length))))
(define (string-map procedure text . bounds) "A string of the procedure's results on each character." (list->string (map procedure (apply string->list text bounds))))
(define (string-for-each procedure text . bounds) "Calls the procedure on each character." (for-each procedure (apply string->list text bounds)))
(define (string-for-each-index procedure text) "Calls the procedure on each index." (for-each procedure (iota (string-length text))))
(define (symbol-append . symbols) "Joins symbols." (string->symbol (string-concatenate (map symbol->string symbols))))
(define (symbol<? a b) "Whether the names increase." (string<? (symbol->string a) (symbol->string b)))
(define (list->symbol characters) "The symbol that the characters spell." (string->symbol (list->string characters)))
(define (symbol-prefix-proc prefix) "A procedure that puts a prefix on a symbol." (lambda (name) (symbol-append prefix name)))

(define (string-fold combine result text)
  "Folds (combine character result) from the left."
  (string-for-each (lambda (c) (set! result (combine c result))) text)
  result)

(define (string-fold-right combine result text) "As string-fold, from the right." (string-fold combine result (string-reverse text)))

(define* (string-replace text insert #:optional (start 0) (end (string-length text)))
  "The text with the characters from start up to end replaced."
  (string-append (substring text 0 start) insert (substring text end)))

(define (string-prefix-length a b)
  "How many first characters two strings share."
  (let ((limit (min (string-length a) (string-length b))))
    (do ((i 0 (+ i 1))) ((or (= i limit) (not (eqv? (string-ref a i) (string-ref b i)))) i))))

(define (string-suffix-length a b) "How many last characters two strings share." (string-prefix-length (string-reverse a) (string-reverse b)))

(define* (string-fill! text character #:optional (start 0) (end (string-length text)))
  "Sets every character."
  (do ((i start (+ i 1))) ((>= i end)) (string-set! text i character)))

(define (string-copy! to at from . bounds)
  "Copies characters into a string, starting at an index."
  (string-fold (lambda (c i) (string-set! to i c) (+ i 1)) at (apply string-copy from bounds))
  *unspecified*)

(define (%as-predicate pattern)
  (cond ((char? pattern) (lambda (c) (eqv? c pattern)))
        ((char-set? pattern) (lambda (c) (char-set-contains? pattern c)))
        (else pattern)))

(define (string-any pattern text . bounds) "The first result of the test that is not #f." (or-map (%as-predicate pattern) (apply string->list text bounds)))
(define (string-every pattern text . bounds) "The last result of the test, unless one is #f." (and-map (%as-predicate pattern) (apply string->list text bounds)))
(define (string-skip-right text pattern . bounds) "The index of the last character that does not match, or #f." (apply string-rindex text (negate (%as-predicate pattern)) bounds))

(define (list->char-set characters) "The set of these characters." (%char-set (lambda (c) (->bool (memv c characters)))))
(define (char-set . characters) "The set of these characters." (list->char-set characters))
(define (string->char-set text) "The set of the string's characters." (list->char-set (string->list text)))
(define (ucs-range->char-set start end) "The characters with code points from start up to end." (%char-set (lambda (c) (< (- start 1) (char->integer c) end))))
(define (char-set-complement set) "All other characters." (%char-set (lambda (c) (not (char-set-contains? set c)))))
(define (char-set-union . sets) "The characters in any set." (%char-set (lambda (c) (or-map (lambda (set) (char-set-contains? set c)) sets))))
(define (char-set-intersection . sets) "The characters in every set." (%char-set (lambda (c) (and-map (lambda (set) (char-set-contains? set c)) sets))))
(define (char-set-difference set . others) "The characters of the first set that are in no other." (char-set-intersection set (char-set-complement (apply char-set-union others))))
(define (char-set-adjoin set . characters) "The set with more characters." (char-set-union set (list->char-set characters)))
(define char-set:letter (%char-set char-alphabetic?))
(define char-set:digit (%char-set char-numeric?))
(define char-set:letter+digit (char-set-union char-set:letter char-set:digit))
(define char-set:whitespace (%char-set char-whitespace?))
(define char-set:blank (char-set #\space #\tab))
(define char-set:lower-case (%char-set char-lower-case?))
(define char-set:upper-case (%char-set char-upper-case?))
(define char-set:punctuation (string->char-set "!\"#%&'()*,-./:;?@[\\]_{}¡§«¶·»¿‐‑‒–—―‘’‚‛“”„‟†‡•…、。"))
(define char-set:symbol (string->char-set "$+<=>^`|~¢£¤¥¦¨©¬®¯°±´¸×÷€"))
(define char-set:hex-digit (string->char-set "0123456789abcdefABCDEF"))
(define char-set:ascii (ucs-range->char-set 0 128))
(define char-set:iso-control (char-set-union (ucs-range->char-set 0 32) (ucs-range->char-set 127 160)))
(define char-set:graphic (char-set-complement (char-set-union char-set:whitespace char-set:iso-control)))
(define char-set:printing (char-set-union char-set:graphic char-set:whitespace))
(define char-set:empty (char-set))
(define char-set:full (char-set-complement char-set:empty))

(define regexp/extended 1)
(define regexp/icase 2)
(define regexp/newline 4)
