;;; Ports, files, loading and time.

(define the-eof-object (eof-object))
(define (open-input-file file . options) "Opens a file to read." (open-file file "r"))
(define (open-output-file file . options) "Opens a file to write, and empties it." (open-file file "w"))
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
(define (port-encoding port) "Always UTF-8." "UTF-8")

(define (set-port-encoding! port encoding)
  "Accepts UTF-8, which every port uses."
  (unless (member (string-upcase encoding) '("UTF-8" "UTF8")) (error "ports are always UTF-8, not" encoding)))

(define (call-with-port port procedure)
  "Calls the procedure on the port, and then closes it."
  (call-with-values (lambda () (procedure port)) (lambda results (close-port port) (apply values results))))

(define (call-with-input-file file procedure . options) "Calls the procedure on a port that reads the file." (call-with-port (open-input-file file) procedure))
(define (call-with-output-file file procedure . options) "Calls the procedure on a port that writes the file." (call-with-port (open-output-file file) procedure))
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
(define (with-input-from-file file thunk . options) "Calls the thunk, which reads the file." (call-with-input-file file (lambda (port) (with-input-from-port port thunk))))
(define (with-output-to-file file thunk . options) "Calls the thunk, which prints to the file." (call-with-output-file file (lambda (port) (with-output-to-port port thunk))))

(define* (object->string x #:optional (print write))
  "The text that write gives."
  (call-with-output-string (lambda (port) (print x port))))

(define %load-path (filter (negate string-null?) (string-split (or (getenv "GUILE_LOAD_PATH") "") #\:)))

(define (add-to-load-path folder)
  "Puts a folder at the front of %load-path."
  (set! %load-path (cons (string-copy folder) (delete folder %load-path))))

(define (%loader origin) (lambda (file) (%load-beside origin file)))
(define primitive-load-path load-from-path)
(define resolve-interface resolve-module)
(define (module-defined? module name) "Whether the name has a meaning in the module." (defined? name module))
(define (load-extension library function) "Fails: C libraries cannot be loaded." (error "cannot load the C library" library))

(define program-arguments command-line)
(define (unsetenv name) "Removes an environment variable." (setenv name #f))
(define (system command) "Runs a shell command, and gives its status for status:exit-val." (system* "sh" "-c" command))
(define (status:exit-val status) "The exit code in a status, or #f." (and (zero? (logand status 255)) (ash status -8)))
(define file-name-separator-string "/")
(define (absolute-file-name? path) "Whether the path starts at the root." (string-prefix? "/" path))
(define (in-vicinity folder file) "The path of a file in a folder." (string-append folder (if (string-suffix? "/" folder) "" "/") file))
(define* (stat path #:optional (must-exist? #t)) "Facts for stat:type, stat:size and stat:mtime." (and (or must-exist? (file-exists? path)) (%stat path)))
(define (stat:type facts) "The symbol regular, directory or unknown." (vector-ref facts 0))
(define (stat:size facts) "The size in bytes." (vector-ref facts 1))
(define (stat:mtime facts) "When it last changed, in seconds since 1970." (vector-ref facts 2))
(define ENOENT 2)
(define EACCES 13)
(define EEXIST 17)
(define (system-error-errno thrown) "The number in the key and arguments of a system-error, or #f." (and (eq? (car thrown) 'system-error) (car (list-ref thrown 4))))
(define (gc) "Does nothing: memory is freed as soon as it is unused." *unspecified*)
(define LC_ALL 6)
(define (setlocale category . locale) "Does nothing: text is always UTF-8." "C.UTF-8")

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

(define %directory-type (make-record-type 'directory '(names)))
(define %unread-names (record-accessor %directory-type 'names 'readdir))
(define (opendir folder) "Opens a folder for readdir." ((record-constructor %directory-type) (cons* "." ".." (%list-folder folder))))
(define (closedir directory) "Closes what opendir gave." ((record-modifier %directory-type 'names) directory '()))

(define (readdir directory)
  "The next name in a folder, or the end-of-file object."
  (let ((names (%unread-names directory)))
    (cond ((null? names) the-eof-object)
          (else ((record-modifier %directory-type 'names) directory (cdr names)) (car names)))))
