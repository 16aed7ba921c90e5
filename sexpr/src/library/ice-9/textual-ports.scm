;;; Reading and writing text, with the port first.

(define (get-string-all port) "All the text that is left." ((@ (ice-9 rdelim) read-string) port))
(define (get-line port) "Reads a line." ((@ (ice-9 rdelim) read-line) port))
(define (get-char port) "Reads a character." (read-char port))
(define (lookahead-char port) "The next character, which stays unread." (peek-char port))
(define (unget-char port character) "Puts a character back." (unread-char character port))
(define (unget-string port text) "Puts text back." (unread-string text port))
(define (put-char port character) "Prints a character." (write-char character port))

(define (get-string-n port count)
  "Reads up to so many characters."
  (if (and (> count 0) (eof-object? (peek-char port))) the-eof-object ((@ (ice-9 rdelim) %read-characters) port count)))

(define (get-string-n! port text start count)
  "Reads up to so many characters into a string, and gives their number."
  (let ((read (get-string-n port count)))
    (cond ((eof-object? read) read) (else (string-copy! text start read) (string-length read)))))

(define* (put-string port text #:optional (start 0) (count (- (string-length text) start)))
  "Prints a string, or so many of its characters."
  (display (substring text start (+ start count)) port))
