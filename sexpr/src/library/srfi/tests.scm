;;; SRFI-64. A runner is a table of its counts, its open groups and its callbacks.

(define test-runner-current (make-parameter #f)) ; (test-runner-current [runner]) gives or sets the runner that counts the tests.
(define (test-runner-get) "The current runner." (or (test-runner-current) (error "no test group is open: call test-begin first")))
(define (test-runner-null) "A runner that prints nothing." (make-hash-table))

(define (test-runner-simple)
  "A runner that prints failures and a summary, and writes a log."
  (let ((runner (test-runner-null)))
    (test-runner-on-group-begin! runner test-on-group-begin-simple)
    (test-runner-on-test-end! runner test-on-test-end-simple)
    (test-runner-on-final! runner test-on-final-simple)
    runner))

(define test-runner-factory (make-parameter test-runner-simple)) ; (test-runner-factory [make]) gives or sets the procedure that makes a runner.
(define (test-runner-create) "A runner from the current factory." ((test-runner-factory)))
(define-syntax-rule (test-with-runner runner form ...) (parameterize ((test-runner-current runner)) form ...)) ; (test-with-runner runner form ...) runs the forms under this runner.

(define (test-runner-pass-count runner) "The number of expected passes." (hashq-ref runner 'pass 0))
(define (test-runner-fail-count runner) "The number of unexpected failures." (hashq-ref runner 'fail 0))
(define (test-runner-xpass-count runner) "The number of unexpected successes." (hashq-ref runner 'xpass 0))
(define (test-runner-xfail-count runner) "The number of expected failures." (hashq-ref runner 'xfail 0))
(define (test-runner-skip-count runner) "The number of skipped tests." (hashq-ref runner 'skip 0))
(define (test-runner-group-stack runner) "The names of the open groups, the innermost first." (map car (hashq-ref runner 'groups '())))
(define (test-runner-group-path runner) "The names of the open groups, the outermost first." (reverse (test-runner-group-stack runner)))
(define (test-runner-test-name runner) "The name of the latest test." (test-result-ref runner 'test-name ""))
(define (test-runner-aux-value runner) "What test-runner-aux-value! stored." (hashq-ref runner 'aux))
(define (test-runner-aux-value! runner value) "Stores any value in the runner." (hashq-set! runner 'aux value))
(define (test-runner-on-test-begin! runner callback) "Sets (callback runner) for the start of a test." (hashq-set! runner 'on-test-begin callback))
(define (test-runner-on-test-end! runner callback) "Sets (callback runner) for the end of a test." (hashq-set! runner 'on-test-end callback))
(define (test-runner-on-group-begin! runner callback) "Sets (callback runner name count) for the start of a group." (hashq-set! runner 'on-group-begin callback))
(define (test-runner-on-group-end! runner callback) "Sets (callback runner) for the end of a group." (hashq-set! runner 'on-group-end callback))
(define (test-runner-on-final! runner callback) "Sets (callback runner) for the end of the outermost group." (hashq-set! runner 'on-final callback))
(define (test-result-alist runner) "The facts of the latest test." (hashq-ref runner 'result '()))
(define* (test-result-ref runner key #:optional default) "One fact of the latest test." (cond ((assq key (test-result-alist runner)) => cdr) (else default)))
(define (test-result-set! runner key value) "Notes a fact of the latest test." (hashq-set! runner 'result (acons key value (test-result-alist runner))))
(define* (test-result-kind #:optional (runner (test-runner-get))) "pass, fail, xpass, xfail or skip." (test-result-ref runner 'result-kind))
(define* (test-passed? #:optional (runner (test-runner-get))) "Whether the latest test passed." (->bool (memq (test-result-kind runner) '(pass xpass))))
(define (%notify runner event . arguments) (apply (hashq-ref runner event noop) runner arguments))

(define (test-on-group-begin-simple runner name count)
  "Announces an outermost group, and opens its log."
  (when (null? (test-runner-group-stack runner))
    (format #t "%%%% Starting test ~A  (Writing full log to \"~A.log\")~%" name name)
    (hashq-set! runner 'log (false-if-exception (open-output-file (format #f "~A.log" name))))))

(define (test-on-test-end-simple runner)
  "Prints an unexpected result, and logs every one."
  (let* ((kind (test-result-kind runner))
         (name (test-result-ref runner 'test-name))
         (line (format #f "~@[~A: ~]~:@(~A~)~@[ ~A~]~%" (test-result-ref runner 'place) kind name))
         (log (hashq-ref runner 'log)))
    (when (memq kind '(fail xpass)) (display line))
    (when log
      (display line log)
      (unless (eq? kind 'pass)
        (for-each (lambda (fact) (format log "  ~A: ~S~%" (car fact) (cdr fact))) (reverse (test-result-alist runner)))))))

(define (test-on-final-simple runner)
  "Prints the counts, and closes the log."
  (for-each (lambda (kind label)
              (and=> (hashq-ref runner kind) (lambda (count) (format #t "# of ~20A ~A~%" label count))))
            '(pass xfail xpass fail skip)
            '("expected passes" "expected failures" "unexpected successes" "unexpected failures" "skipped tests"))
  (and=> (hashq-remove! runner 'log) (lambda (entry) (and=> (cdr entry) close-port))))

(define* (test-begin name #:optional count)
  "Opens a group of tests."
  (when (or (not (test-runner-current)) (hashq-ref (test-runner-current) 'is-spent))
    (test-runner-current (test-runner-create))
    (hashq-set! (test-runner-current) 'is-implicit #t))
  (let ((runner (test-runner-current)))
    (%notify runner 'on-group-begin name count)
    (hashq-set! runner 'groups (cons (list name (hashq-ref runner 'skips '()) (hashq-ref runner 'known-failures '()))
                                     (hashq-ref runner 'groups '())))
    *unspecified*))

(define (%running)
  (let ((runner (test-runner-get)))
    (when (null? (test-runner-group-stack runner)) (error "no test group is open: call test-begin first"))
    runner))

(define* (test-end #:optional name)
  "Closes the innermost group. The outermost prints the counts."
  (let* ((runner (%running)) (groups (hashq-ref runner 'groups)))
    (when (and name (not (equal? name (caar groups))))
      (scm-error 'misc-error "test-end" "the open group is ~S, not ~S" (list (caar groups) name) #f))
    (%notify runner 'on-group-end)
    (for-each (lambda (key value) (hashq-set! runner key value)) '(groups skips known-failures) (cons (cdr groups) (cdar groups)))
    (when (null? (cdr groups))
      (hashq-set! runner 'is-spent (hashq-ref runner 'is-implicit))
      (%notify runner 'on-final))
    *unspecified*))

(define (%group name thunk)
  (let ((runner (test-runner-current)))
    (when runner (hashq-set! runner 'result `((test-name . ,name))))
    (cond ((and runner (%selects? runner 'skips)) (%count! runner 'skip))
          (else (test-begin name) (thunk) (test-end name)))))

(define-syntax-rule (test-group name form ...) "(test-group name form ...) runs the forms in a group." (%group name (lambda () form ... #t)))
(define-syntax-rule (test-group-with-cleanup name form ... cleanup) (test-group name (dynamic-wind noop (lambda () form ... #t) (lambda () cleanup)))) ; (test-group-with-cleanup name form ... cleanup) as test-group, and runs the last form however it is left.

(define (test-match-name name) "Selects tests by name." (lambda (runner) (equal? name (test-runner-test-name runner))))
(define* (test-match-nth n #:optional (count 1)) "Selects the nth test from now." (let ((seen 0)) (lambda (runner) (set! seen (+ seen 1)) (<= n seen (+ n count -1)))))
(define (%selector x) (cond ((procedure? x) x) ((integer? x) (test-match-nth 1 x)) (else (test-match-name x))))
(define (%ask selectors runner) (map (lambda (selects?) (selects? runner)) selectors))
(define (test-match-all . all) "Selects what all select." (let ((all (map %selector all))) (lambda (runner) (and-map identity (%ask all runner)))))
(define (test-match-any . all) "Selects what any selects." (let ((all (map %selector all))) (lambda (runner) (or-map identity (%ask all runner)))))
(define (%selects? runner key) (or-map identity (%ask (hashq-ref runner key '()) runner)))
(define (%select! key all) (hashq-set! (test-runner-get) key (cons (apply test-match-all all) (hashq-ref (test-runner-get) key '()))) *unspecified*)
(define (test-skip . which) "Skips so many tests, or those with a name." (%select! 'skips which))
(define (test-expect-fail . which) "Expects so many tests, or those with a name, to fail." (%select! 'known-failures which))

(define %counting (make-mutex))

(define (%count! runner kind)
  (lock-mutex %counting)
  (hashq-set! runner kind (+ 1 (hashq-ref runner kind 0)))
  (unlock-mutex %counting))

;; `passes?` gets a procedure with which to note facts.
(define (%test place name passes?)
  (let ((runner (%running)))
    (define (note key value) (test-result-set! runner key value) value)
    (hashq-set! runner 'result `((place . ,place) ,@(if name `((test-name . ,name)) '())))
    (%notify runner 'on-test-begin)
    (let* ((skips? (%selects? runner 'skips))
           (should-fail? (%selects? runner 'known-failures))
           (kind (cond (skips? 'skip)
                       ((catch #t (lambda () (passes? note)) (lambda error (note 'actual-error error) #f))
                        (if should-fail? 'xpass 'pass))
                       (else (if should-fail? 'xfail 'fail)))))
      (note 'result-kind kind)
      (%count! runner kind)
      (%notify runner 'on-test-end)
      *unspecified*)))

(define-syntax test-assert
  (syntax-rules () "(test-assert [name] form) passes unless the form gives #f or throws."
    ((_ form) (test-assert #f form))
    ((_ name form) (%test (%location) name (lambda (note) (note 'actual-value form))))))

(define-syntax %test-with
  (syntax-rules ()
    ((_ same? expected form) (%test-with same? #f expected form))
    ((_ same? name expected form)
     (%test (%location) name (lambda (note) (same? (note 'expected-value expected) (note 'actual-value form)))))))

(define-syntax-rule (test-equal part ...) "(test-equal [name] expected form) passes if they are equal?." (%test-with equal? part ...))
(define-syntax-rule (test-eqv part ...) "(test-eqv [name] expected form) passes if they are eqv?." (%test-with eqv? part ...))
(define-syntax-rule (test-eq part ...) "(test-eq [name] expected form) passes if they are eq?." (%test-with eq? part ...))

(define-syntax-rule (test-approximate part ... margin)
  "(test-approximate [name] expected form margin) passes if they differ by no more than the margin."
  (%test-with (lambda (expected actual) (let ((room margin)) (<= (- expected room) actual (+ expected room)))) part ...))

(define-syntax test-error
  (syntax-rules () "(test-error [[name] #t] form) passes if the form throws."
    ((_ form) (test-error #f #t form))
    ((_ type form) (test-error (let ((name type)) (and (string? name) name)) #t form))
    ((_ name type form)
     (%test (%location) name (lambda (note) (catch #t (lambda () (note 'actual-value form) #f) (lambda error (note 'actual-error error))))))))
