;;; The logger. Every message is written before its call returns.

(define %levels '("NONE" "ERROR" "WARN" "INFO" "DEBUG" "FINE"))
(define %level "INFO")
(define %filename "opencog.log")
(define %component "")
(define %to-stdout? #f)
(define %stamped? #t)
(define %port #f)
(define %lock (make-mutex))

(define (%enabled? level) (->bool (member %level (member level %levels))))

(define (%stamp)
  (let ((now (gettimeofday)))
    (format #f "[~A:~3,'0D] " (strftime "%Y-%m-%d %H:%M:%S" (gmtime (car now))) (quotient (cdr now) 1000))))

(define (%locked thunk) ((@ (ice-9 threads) with-mutex-of) %lock thunk))

(define (%log level template arguments)
  (when (%enabled? level)
    (let ((line (format #f "~@[~A~][~A] ~@[[~A] ~]~?~%" (and %stamped? (%stamp)) level
                        (and (not (string-null? %component)) %component) template arguments)))
      (%locked (lambda ()
                 (unless %port (set! %port (open-file %filename "a")))
                 (display line %port)
                 (force-output %port)))
      (when %to-stdout? (display line)))))

(define (cog-logger-error template . arguments) "Logs a formatted message." (%log "ERROR" template arguments))
(define (cog-logger-warn template . arguments) "Logs a formatted message." (%log "WARN" template arguments))
(define (cog-logger-info template . arguments) "Logs a formatted message." (%log "INFO" template arguments))
(define (cog-logger-debug template . arguments) "Logs a formatted message." (%log "DEBUG" template arguments))
(define (cog-logger-fine template . arguments) "Logs a formatted message." (%log "FINE" template arguments))
(define (cog-logger-error-enabled?) "Whether such messages are logged." (%enabled? "ERROR"))
(define (cog-logger-warn-enabled?) "Whether such messages are logged." (%enabled? "WARN"))
(define (cog-logger-info-enabled?) "Whether such messages are logged." (%enabled? "INFO"))
(define (cog-logger-debug-enabled?) "Whether such messages are logged." (%enabled? "DEBUG"))
(define (cog-logger-fine-enabled?) "Whether such messages are logged." (%enabled? "FINE"))
(define (cog-logger-get-level) "The finest level that is logged." %level)
(define (cog-logger-get-filename) "The file that messages go to." %filename)
(define (cog-logger-get-component) "The name that each message carries." %component)

(define (cog-logger-set-level! level)
  "Sets none, error, warn, info, debug or fine, and gives the old level."
  (let ((old %level) (new (member (string-upcase level) %levels)))
    (unless new (scm-error 'misc-error "cog-logger-set-level!" "the level ~S is not one of ~A" (list level %levels) #f))
    (set! %level (car new))
    old))

(define (cog-logger-set-filename! file)
  "Sets the file that messages go to, and gives the old name."
  (%locked (lambda ()
             (let ((old %filename))
               (set! %filename (string-copy file))
               (and=> %port close-port)
               (set! %port #f)
               old))))

(define (cog-logger-set-component! name)
  "Sets the name that each message carries, and gives the old one."
  (let ((old %component)) (set! %component (string-copy name)) old))

(define (cog-logger-set-stdout! on?) "Whether messages are also printed." (set! %to-stdout? on?) on?)
(define (cog-logger-set-timestamp! on?) "Whether messages carry the time." (set! %stamped? on?) on?)
(define (cog-logger-set-sync! on?) "Gives its argument: messages are always written at once." on?)
(define (cog-logger-flush) "Writes out the messages that were printed." (force-output))
