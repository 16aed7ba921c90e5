;;; Strings and symbols, beyond what is native.

(define string-append/shared string-append)
(define string-concatenate/shared string-concatenate)
(define substring/shared substring)
(define substring/copy substring)
(define string-titlecase string-capitalize)
(define string-foldcase string-downcase)
(define string-index-right string-rindex)
(define (string-take text count) "The first characters." (substring text 0 count))
(define (string-drop text count) "All but the first characters." (substring text count))
(define (string-take-right text count) "The last characters." (substring text (- (string-length text) count)))
(define (string-drop-right text count) "All but the last characters." (substring text 0 (- (string-length text) count)))
(define (string-contains-ci text part . bounds) "As string-contains, ignoring case." (apply string-contains (string-downcase text) (string-downcase part) bounds))
(define (reverse-list->string characters) "A string of the characters, the last first." (list->string (reverse characters)))
(define (string-tabulate make length) "A string of the procedure's results on 0, 1 and so on." (list->string (map make (iota length))))
(define (string-map procedure text . bounds) "A string of the procedure's results on each character." (list->string (map procedure (apply string->list text bounds))))
(define (string-for-each procedure text . bounds) "Calls the procedure on each character." (for-each procedure (apply string->list text bounds)))
(define (symbol-append . symbols) "Joins symbols." (string->symbol (string-concatenate (map symbol->string symbols))))
(define (symbol<? a b) "Whether the names increase." (string<? (symbol->string a) (symbol->string b)))
(define (list->symbol characters) "The symbol that the characters spell." (string->symbol (list->string characters)))
(define (symbol-prefix-proc prefix) "A procedure that puts a prefix on a symbol." (lambda (name) (symbol-append prefix name)))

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

(define regexp/extended 1)
(define regexp/icase 2)
(define regexp/newline 4)

(define* (string-concatenate-reverse strings #:optional (final "") (end (string-length final)))
  "Joins a list of strings, the last first, and then the start of a final one."
  (string-concatenate (reverse (cons (substring final 0 end) strings))))

(define string-concatenate-reverse/shared string-concatenate-reverse)
(define substring/read-only substring)
(define (substring-fill! text start end character) "Sets the characters from start up to end." (string-fill! text character start end))
(define (substring-move! from start end to at) "Copies the characters from start up to end into a string." (string-copy! to at from start end))
(define (symbol . characters) "The symbol that the characters spell." (list->symbol characters))
(define (string-ci->symbol text) "The symbol with this name." (string->symbol text))
(define (symbol-interned? name) "Whether string->symbol can give this symbol." (eq? name (string->symbol (symbol->string name))))
(define (symbol-hash name) "A number that depends on the symbol's name." (string-hash (symbol->string name)))
(define* (string-hash text #:optional (size most-positive-fixnum) . bounds) "A number below size that agrees with string=?." (hash (apply string-copy text bounds) size))
(define (string-hash-ci text . options) "As string-hash, ignoring case." (apply string-hash (string-downcase text) options))
(define (char-is-both? character) "Whether it is a capital or a small letter." (or (char-upper-case? character) (char-lower-case? character)))

(define* (string-for-each-index procedure text #:optional (start 0) (end (string-length text)))
  "Calls the procedure on each index."
  (for-each procedure (iota (- end start) start)))

(define (%fold-list combine result items) (if (null? items) result (%fold-list combine (combine (car items) result) (cdr items))))
(define (string-fold combine result text . bounds) "Folds (combine character result) from the left." (%fold-list combine result (apply string->list text bounds)))
(define (string-fold-right combine result text . bounds) "As string-fold, from the right." (%fold-list combine result (reverse (apply string->list text bounds))))

(define* (string-unfold stop? make next seed #:optional (base "") (final (const "")))
  "Makes a character of each seed, until one passes the test."
  (let walk ((seed seed) (made '()))
    (if (stop? seed)
        (string-append base (reverse-list->string made) (final seed))
        (let ((character (make seed))) (walk (next seed) (cons character made))))))

(define* (string-unfold-right stop? make next seed #:optional (base "") (final (const "")))
  "As string-unfold, building from the right."
  (string-reverse (string-unfold stop? make next seed (string-reverse base) (compose string-reverse final))))

(define* (string-replace text insert #:optional (start 0) (end (string-length text)) . bounds)
  "The text with the characters from start up to end replaced."
  (string-append (substring text 0 start) (apply string-copy insert bounds) (substring text end)))

(define* (xsubstring text from #:optional to . bounds)
  "The characters between two indexes, as if the text repeated without end."
  (let* ((cycle (apply string-copy text bounds)) (size (string-length cycle)))
    (string-tabulate (lambda (i) (string-ref cycle (modulo (+ from i) size))) (if to (- to from) size))))

(define (string-xcopy! to at text from . options) "Copies what xsubstring gives into a string." (string-copy! to at (apply xsubstring text from options)))

;; Calls the procedure on the parts of two strings that the optional start1, end1, start2 and end2 give.
(define* (%on-parts procedure a b #:optional (start1 0) (end1 (string-length a)) (start2 0) (end2 (string-length b)))
  (procedure (substring a start1 end1) (substring b start2 end2)))

(define (%shared-length a b)
  (let ((limit (min (string-length a) (string-length b))))
    (do ((i 0 (+ i 1))) ((or (= i limit) (not (eqv? (string-ref a i) (string-ref b i)))) i))))

(define (%ignoring-case procedure a b rest) (apply procedure (string-downcase a) (string-downcase b) rest))
(define (string-prefix-length a b . bounds) "How many first characters two strings share." (apply %on-parts %shared-length a b bounds))
(define (string-suffix-length a b . bounds) "How many last characters two strings share." (apply %on-parts (lambda (a b) (%shared-length (string-reverse a) (string-reverse b))) a b bounds))
(define (string-prefix-length-ci a b . bounds) "As string-prefix-length, ignoring case." (%ignoring-case string-prefix-length a b bounds))
(define (string-suffix-length-ci a b . bounds) "As string-suffix-length, ignoring case." (%ignoring-case string-suffix-length a b bounds))
(define (string-prefix-ci? a b . bounds) "As string-prefix?, ignoring case." (%ignoring-case string-prefix? a b bounds))
(define (string-suffix-ci? a b . bounds) "As string-suffix?, ignoring case." (%ignoring-case string-suffix? a b bounds))

(define (string-compare a b if-less if-equal if-greater . bounds)
  "Calls one of three procedures on the index in a at which the strings first differ."
  ((apply %on-parts (lambda (a b) (cond ((string<? a b) if-less) ((string=? a b) if-equal) (else if-greater))) a b bounds)
   (+ (if (pair? bounds) (car bounds) 0) (apply string-prefix-length a b bounds))))

(define (string-compare-ci a b . rest) "As string-compare, ignoring case." (%ignoring-case string-compare a b rest))
(define (string= a b . bounds) "As string=?, for two strings or for parts of them." (if (null? bounds) (string=? a b) (apply %on-parts string=? a b bounds)))
(define (string< a b . bounds) "As string<?, for two strings or for parts of them." (if (null? bounds) (string<? a b) (apply %on-parts string<? a b bounds)))
(define (string> a b . bounds) "As string>?, for two strings or for parts of them." (if (null? bounds) (string>? a b) (apply %on-parts string>? a b bounds)))
(define (string<= a b . bounds) "As string<=?, for two strings or for parts of them." (if (null? bounds) (string<=? a b) (apply %on-parts string<=? a b bounds)))
(define (string>= a b . bounds) "As string>=?, for two strings or for parts of them." (if (null? bounds) (string>=? a b) (apply %on-parts string>=? a b bounds)))
(define (string<> a b . bounds) "Whether two strings differ." (not (apply string= a b bounds)))
(define (string-ci= a b . bounds) "As string=, ignoring case." (%ignoring-case string= a b bounds))
(define (string-ci< a b . bounds) "As string<, ignoring case." (%ignoring-case string< a b bounds))
(define (string-ci> a b . bounds) "As string>, ignoring case." (%ignoring-case string> a b bounds))
(define (string-ci<= a b . bounds) "As string<=, ignoring case." (%ignoring-case string<= a b bounds))
(define (string-ci>= a b . bounds) "As string>=, ignoring case." (%ignoring-case string>= a b bounds))
(define (string-ci<> a b . bounds) "As string<>, ignoring case." (%ignoring-case string<> a b bounds))

(define* (%change! change text #:optional (start 0) (end (string-length text))) (string-copy! text start (change (substring text start end))) text)
(define (string-map! procedure text . bounds) "As string-map, in place." (apply %change! (lambda (part) (string-map procedure part)) text bounds) *unspecified*)
(define (string-upcase! text . bounds) "As string-upcase, in place." (apply %change! string-upcase text bounds))
(define (string-downcase! text . bounds) "As string-downcase, in place." (apply %change! string-downcase text bounds))
(define (string-titlecase! text . bounds) "As string-titlecase, in place." (apply %change! string-titlecase text bounds))
(define (string-capitalize! text . bounds) "As string-capitalize, in place." (apply %change! string-capitalize text bounds))
(define (string-reverse! text . bounds) "As string-reverse, in place." (apply %change! string-reverse text bounds))
