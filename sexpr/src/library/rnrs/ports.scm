;;; The commonest of R6RS's ports. The rest is in (ice-9 binary-ports) and (ice-9 textual-ports).

(define (open-file-input-port file) "Opens a file to read bytes." (open-input-file file #:encoding "ISO-8859-1"))
(define (port-eof? port) "Whether nothing is left to read." (eof-object? (lookahead-u8 port)))
(define port-position ftell)
(define (set-port-position! port offset) "Moves to an offset in bytes." (seek port offset SEEK_SET) *unspecified*)
(define (get-datum port) "Reads a datum." (read port))
(define (put-datum port datum) "Writes a datum." (write datum port))
(define open-string-input-port open-input-string)
(define call-with-string-output-port call-with-output-string)
(define call-with-bytevector-output-port call-with-output-bytevector)
