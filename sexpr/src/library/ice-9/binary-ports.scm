;;; Reading and writing bytes, beyond what is native.

(define (open-bytevector-output-port)
  "Two values: a port, and a thunk that takes the bytes written to it so far."
  (let ((port (open-output-string)))
    (set-port-encoding! port "ISO-8859-1")
    (values port (lambda () (%take-written port)))))

(define (call-with-input-bytevector bytes procedure) "Calls the procedure on a port that reads the bytes." (procedure (open-bytevector-input-port bytes)))

(define (call-with-output-bytevector procedure)
  "The bytes that the procedure writes to the port that it is given."
  (call-with-values open-bytevector-output-port (lambda (port take) (procedure port) (take))))

(define (get-bytevector-n! port bytes start count)
  "Reads up to so many bytes into a bytevector, and gives their number."
  ((@ (rnrs bytevectors) bytevector-copy!) bytes start bytes start count) ; Checks the range before anything is read.
  (let ((read (get-bytevector-n port count)))
    (cond ((eof-object? read) read)
          (else ((@ (rnrs bytevectors) bytevector-copy!) read 0 bytes start (u8vector-length read))
                (u8vector-length read)))))
