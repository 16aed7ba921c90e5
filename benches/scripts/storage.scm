; The steps of the storage suites. Arguments: the folder that make-wordnet.py wrote, and a scratch folder.
(load "timing.scm")
(use-modules (opencog cogserver))

(define (scratch name) (string-append (caddr (command-line)) "/" name))
(define-syntax-rule (step name work ...) (timed name (lambda () work ... (cog-count-atoms 'Edge))))

(define (store-everywhere)
  (step "load" (load-file (data-file "wordnet.scm")))
  (let* ((full (cog-set-atomspace! (AtomSpace)))
         (database (RedbStorage (scratch "db")))
         (server (CogStorage (format #f "cog://127.0.0.1:~a" (start-cogserver #:port 0))))
         (edges (begin (cog-set-atomspace! full) (list-head (cog-get-atoms 'Edge) 1000))))
    (step "store" (cog-open database) (store-atomspace) (cog-close))
    (step "dump" (save-file (scratch "dump.scm")))
    (step "serve" (cog-open server) (store-atomspace) (barrier))
    (step "fetches" (for-each fetch-atom edges))))

(define (load-back)
  (step "load" (cog-open (RedbStorage (scratch "db"))) (load-atomspace)))

(define (fetch-around node)
  (timed "fetch"
    (lambda () (cog-open (RedbStorage (scratch "db"))) (fetch-incoming-set node) (cog-incoming-size node))))

(define (store-in-cluster url)
  (load-file (data-file "wordnet.scm"))
  (cog-open (ValkeyStorage url))
  (step "store" (store-atomspace) (barrier)))

(define (work-in-cluster url)
  (cog-open (ValkeyStorage url))
  (step "load" (load-atomspace))
  (let ((edges (cog-get-atoms 'Edge)) (key (Predicate "hypernym")))
    (step "around" (for-each (lambda (edge) (fetch-incoming-set (gadr edge))) (list-head edges 1000)))
    (step "increments" (for-each (lambda (edge) (update-value edge key (FloatValue 1))) edges) (barrier))))
