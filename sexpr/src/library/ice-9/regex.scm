;;; Regular expressions. A match is a vector: the text, then (start . end) for each group.

(define* (string-match pattern text #:optional (start 0)) "The first match of a pattern, or #f." (regexp-exec (make-regexp pattern) text start))
(define (regexp-match? x) "Whether x is a match." (and (vector? x) (> (vector-length x) 1) (string? (vector-ref x 0))))
(define (match:string found) "The text that was searched." (vector-ref found 0))
(define (match:count found) "The number of groups, the whole match included." (- (vector-length found) 1))
(define (%bound half found group) (let ((at (half (vector-ref found (+ group 1))))) (and (>= at 0) at)))
(define* (match:start found #:optional (group 0)) "Where a group starts, or #f." (%bound car found group))
(define* (match:end found #:optional (group 0)) "Where a group ends, or #f." (%bound cdr found group))
(define (match:prefix found) "The text before the match." (substring (match:string found) 0 (match:start found)))
(define (match:suffix found) "The text after the match." (substring (match:string found) (match:end found)))

(define* (match:substring found #:optional (group 0))
  "The text of a group, or #f."
  (and (match:start found group) (substring (match:string found) (match:start found group) (match:end found group))))

(define (regexp-quote text)
  "A pattern that matches just this text."
  (string-concatenate (map (lambda (c) (if (string-index "\\^$.*+?()[]{}|" c) (string #\\ c) (string c))) (string->list text))))

(define (fold-matches pattern text result combine)
  "Folds (combine match result) over all matches."
  (let walk ((matches (list-matches pattern text)) (result result))
    (if (null? matches) result (walk (cdr matches) (combine (car matches) result)))))

(define (list-matches pattern text) "All matches." (%regexp-matches (if (regexp? pattern) pattern (make-regexp pattern)) text))

(define (%substitute port text matches items)
  (if port
      (let walk ((matches matches) (start 0))
        (if (null? matches)
            (display (substring text start) port)
            (let ((found (car matches)))
              (for-each (lambda (item)
                          (cond ((eq? item 'pre) (display (substring text start (match:start found)) port))
                                ((eq? item 'post) (walk (cdr matches) (match:end found)))
                                ((integer? item) (display (or (match:substring found item) "") port))
                                ((procedure? item) (display (item found) port))
                                (else (display item port))))
                        items))))
      (call-with-output-string (lambda (port) (%substitute port text matches items)))))

(define (regexp-substitute port found . items)
  "Prints the items for a match: strings, group numbers, pre and post. With the port #f, gives a string."
  (%substitute port (match:string found) (list found) items))

(define (regexp-substitute/global port pattern text . items)
  "As regexp-substitute; post goes on to the next match."
  (%substitute port text (list-matches pattern text) items))
