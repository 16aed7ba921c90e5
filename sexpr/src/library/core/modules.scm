;;; Looking into modules, beyond what is native.

(define* (resolve-module name #:optional (load? #t) version #:key (ensure #t))
  "The module with a name such as (srfi srfi-1). If there is none, an empty one; or with #:ensure #f, #f."
  (%resolve-module name load? ensure))

(define the-root-module (resolve-module '(guile)))
(define the-scm-module (resolve-interface '(guile)))
(define (make-module . options) "As make-fresh-user-module." (make-fresh-user-module))
(define (beautify-user-module! module) "Does nothing: every module sees the core." *unspecified*)
(define (define! name value) "Binds a name in the current module." (module-define! (current-module) name value))
(define (module-bound? module name) "Whether the name has a value in the module." (and=> (module-variable module name) variable-bound?))
(define module-defined? module-bound?)
(define (module-locally-bound? module name) "Whether the module itself gives the name a value." (and=> (module-local-variable module name) variable-bound?))
(define module-re-export! module-export!)
(define module-replace! module-export!)
(define (module-export-all! module) "Exports all that the module has defined." (module-export! module (%module-names module)))
(define (module-use-interfaces! module interfaces) "Imports each interface." (for-each (lambda (interface) (module-use! module interface)) interfaces))
(define (module-map procedure module) "The results of (procedure name variable) on each of its own names." (map (lambda (name) (procedure name (module-variable module name))) (%module-names module)))
(define (module-for-each procedure module) "Calls (procedure name variable) on each of its own names." (module-map procedure module) *unspecified*)

(define (module-set! module name value)
  "Changes a variable that the module sees."
  (variable-set! (or (module-variable module name) (error "the module has no variable named" name)) value))

(define (module-ensure-local-variable! module name)
  "The module's own variable for a name, which is made if there is none."
  (unless (module-local-variable module name) (module-add! module name (make-undefined-variable)))
  (module-local-variable module name))

(define (save-module-excursion thunk)
  "Calls the thunk, and then restores the current module."
  (let ((module (current-module)))
    (dynamic-wind noop thunk (lambda () (set-current-module module)))))

(define (reload-module module)
  "Runs a module's file again."
  (load-from-path (string-join (map symbol->string (module-name module)) "/"))
  module)

(define *features* '(array-for-each current-time defmacro delay inexact posix random record regex sort srfi-4 srfi-6 srfi-13 srfi-14 system threads values))
(define (provided? feature) "Whether a feature is among *features*." (->bool (memq feature *features*)))
(define (provide feature) "Adds a feature to *features*." (unless (provided? feature) (set! *features* (cons feature *features*))))
