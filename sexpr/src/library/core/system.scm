;;; Ports, loading, the process and time.

(define the-eof-object (eof-object))
(define close close-port)
(define close-input-port close-port)
(define close-output-port close-port)
(define current-warning-port current-error-port) ; (current-warning-port) the port for errors.
(define flush-output-port force-output)
(define (set-current-input-port port) "Sets the port to read from, and gives the old one." (current-input-port port))
(define (set-current-output-port port) "Sets the port to print to, and gives the old one." (current-output-port port))
(define (set-current-error-port port) "Sets the port for errors, and gives the old one." (current-error-port port))
(define* (write-string text #:optional (port (current-output-port))) "Prints a string." (display text port))
(define* (unread-char character #:optional (port (current-input-port))) "Puts a character back." (unread-string (string character) port))

(define (call-with-port port procedure)
  "Calls the procedure on the port, and then closes it."
  (call-with-values (lambda () (procedure port)) (lambda results (close-port port) (apply values results))))

(define (call-with-input-string text procedure) "Calls the procedure on a port that reads the text." (procedure (open-input-string text)))

(define (call-with-output-string procedure)
  "What the procedure writes to the port that it is given."
  (let ((port (open-output-string))) (procedure port) (get-output-string port)))

(define (with-input-from-port port thunk) "Calls the thunk with this current input port." (parameterize ((current-input-port port)) (thunk)))
(define (with-output-to-port port thunk) "Calls the thunk with this current output port." (parameterize ((current-output-port port)) (thunk)))
(define (with-error-to-port port thunk) "Calls the thunk with this current error port." (parameterize ((current-error-port port)) (thunk)))
(define (with-input-from-string text thunk) "Calls the thunk, which reads the text." (with-input-from-port (open-input-string text) thunk))
(define (with-output-to-string thunk) "What the thunk prints." (call-with-output-string (lambda (port) (with-output-to-port port thunk))))
(define (with-error-to-string thunk) "What the thunk prints as errors." (call-with-output-string (lambda (port) (with-error-to-port port thunk))))

(define* (object->string x #:optional (print write))
  "The text that write gives."
  (call-with-output-string (lambda (port) (print x port))))

(define %load-path (filter (negate string-null?) (string-split (or (getenv "GUILE_LOAD_PATH") "") #\:)))

(define (add-to-load-path folder)
  "Puts a folder at the front of %load-path."
  (set! %load-path (cons (string-copy folder) (delete folder %load-path))))

(define (%loader origin) (lambda (file) (%load-beside origin file)))
(define primitive-load-path load-from-path)
(define (load-extension library function) "Fails: C libraries cannot be loaded." (error "cannot load the C library" library))

(define program-arguments command-line)
(define (unsetenv name) "Removes an environment variable." (setenv name #f))
(define (system command) "Runs a shell command, and gives its status for status:exit-val." (system* "sh" "-c" command))
(define (status:exit-val status) "The exit code in a status, or #f." (and (zero? (logand status 255)) (ash status -8)))
(define (gc) "Does nothing: memory is freed as soon as it is unused." *unspecified*)

(define internal-time-units-per-second 1000000000)
(define (tm:sec time) "The second." (vector-ref time 0))
(define (tm:min time) "The minute." (vector-ref time 1))
(define (tm:hour time) "The hour." (vector-ref time 2))
(define (tm:mday time) "The day of the month, from 1." (vector-ref time 3))
(define (tm:mon time) "The month, from 0." (vector-ref time 4))
(define (tm:year time) "The year, less 1900." (vector-ref time 5))
(define (tm:wday time) "The day of the week, from 0 for Sunday." (vector-ref time 6))
(define (tm:yday time) "The day of the year, from 0." (vector-ref time 7))
(define (tm:isdst time) "1 in summer time, or else 0." (vector-ref time 8))
(define (tm:gmtoff time) "The zone, in seconds west of UTC." (vector-ref time 9))
(define (tm:zone time) "The name of the zone." (vector-ref time 10))

(define (version) "The release of Guile whose dialect this is." "3.0.8")
(define (effective-version) "The same, without its last part." "3.0")
(define (debug-enable . options) "Does nothing: errors always show their place." *unspecified*)

(define (debug-disable . options) "Does nothing." *unspecified*)
(define (major-version) "The first part of the version." "3")
(define (minor-version) "The second part of the version." "0")
(define (micro-version) "The third part of the version." "8")
(define (issue-deprecation-warning . texts) "Does nothing." *unspecified*)
(define EXIT_SUCCESS 0)
(define EXIT_FAILURE 1)
(define OPEN_READ "r")
(define OPEN_WRITE "w")
(define OPEN_BOTH "r+")
(define (status:term-sig status) "The signal that ended a program, or #f." (and (not (status:exit-val status)) (logand status 127)))
(define (gethostname) "The name of this machine." (utsname:nodename (uname)))
(define (utsname:sysname facts) "The system's name." (vector-ref facts 0))
(define (utsname:nodename facts) "The machine's name." (vector-ref facts 1))
(define (utsname:release facts) "The system's release." (vector-ref facts 2))
(define (utsname:version facts) "The system's version." (vector-ref facts 3))
(define (utsname:machine facts) "The kind of processor." (vector-ref facts 4))

(define (putenv setting)
  "Sets a variable from NAME=value, or removes the variable NAME."
  (let ((at (string-index setting #\=)))
    (if at (setenv (substring setting 0 at) (substring setting (+ at 1))) (unsetenv setting))))

(define (gc-enable) "Does nothing." *unspecified*)
(define (gc-disable) "Does nothing." *unspecified*)
(define (gc-run-time) "Always 0: there is no collector to time." 0)

(define (gc-stats)
  "The alist that Guile's collector gives. The sizes are this process's resident bytes, where Linux tells them, and the rest is 0."
  (let* ((status (or (false-if-exception (call-with-input-file "/proc/self/status" (@ (ice-9 rdelim) read-string))) ""))
         (found ((@ (ice-9 regex) string-match) "VmRSS:[^0-9]*([0-9]+)" status))
         (bytes (if found (* 1024 (string->number ((@ (ice-9 regex) match:substring) found 1))) 0)))
    `((gc-time-taken . 0) (heap-size . ,bytes) (heap-free-size . 0) (heap-total-allocated . ,bytes)
      (heap-allocated-since-gc . 0) (protected-objects . 0) (gc-times . 0))))

(define (times) "Clocks for tms:clock and tms:utime. The others are 0." (vector (get-internal-real-time) (get-internal-run-time) 0 0 0))
(define (tms:clock clocks) "The steady clock." (vector-ref clocks 0))
(define (tms:utime clocks) "The processor time used, that in the kernel included." (vector-ref clocks 1))
(define (tms:stime clocks) "Always 0." (vector-ref clocks 2))
(define (tms:cutime clocks) "Always 0." (vector-ref clocks 3))
(define (tms:cstime clocks) "Always 0." (vector-ref clocks 4))
(define (set-tm:sec time value) "Changes what tm:sec gives." (vector-set! time 0 value))
(define (set-tm:min time value) "Changes what tm:min gives." (vector-set! time 1 value))
(define (set-tm:hour time value) "Changes what tm:hour gives." (vector-set! time 2 value))
(define (set-tm:mday time value) "Changes what tm:mday gives." (vector-set! time 3 value))
(define (set-tm:mon time value) "Changes what tm:mon gives." (vector-set! time 4 value))
(define (set-tm:year time value) "Changes what tm:year gives." (vector-set! time 5 value))
(define (set-tm:wday time value) "Changes what tm:wday gives." (vector-set! time 6 value))
(define (set-tm:yday time value) "Changes what tm:yday gives." (vector-set! time 7 value))
(define (set-tm:isdst time value) "Changes what tm:isdst gives." (vector-set! time 8 value))
(define (set-tm:gmtoff time value) "Changes what tm:gmtoff gives." (vector-set! time 9 value))
(define (set-tm:zone time value) "Changes what tm:zone gives." (vector-set! time 10 value))
