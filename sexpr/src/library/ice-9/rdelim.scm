;;; Reading into a string that exists already.

(define* (read-string! text #:optional (port (current-input-port)) (start 0) (end (string-length text)))
  "Fills the string from the port, and gives the number of characters read."
  (let ((read (%read-characters port (- end start))))
    (string-copy! text start read)
    (string-length read)))

(define* (read-delimited! delimiters text #:optional (port (current-input-port)) (ending 'trim) (start 0) (end (string-length text)))
  "As read-delimited, into the string. Gives the number of characters stored."
  (define (result count delimiter) (if (eq? ending 'split) (cons count delimiter) count))
  (let walk ((at start))
    (let ((next (and (< at end) (read-char port))))
      (cond ((not next) (result (- at start) #f))
            ((eof-object? next) (result (if (= at start) next (- at start)) next))
            ((not (string-index delimiters next)) (string-set! text at next) (walk (+ at 1)))
            ((eq? ending 'concat) (string-set! text at next) (- at start -1))
            (else (when (eq? ending 'peek) (unread-char next port)) (result (- at start) next))))))
