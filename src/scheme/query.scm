;;; The syntax of (atomese query).

(define-syntax select
  (syntax-rules ()
    "Asks a question, and returns a table. It takes a list of outputs, clauses, and the options #:order-by, #:limit,
#:offset and #:distinct. A comma marks a parameter, as in (select (?b) (knows ,who ?b))."
    ;; The quoted form says where the parameters are, and the quasiquoted one has their values.
    ((_ outputs clause ...) (%select '(select outputs clause ...) `(select outputs clause ...)))))

(define-syntax remote-select
  (syntax-rules ()
    "As select, but the server of an open storage node runs it, and sends back only the table."
    ((_ server outputs clause ...) (%select '(select outputs clause ...) `(select outputs clause ...) server))))

(define-syntax define-rule
  (syntax-rules ()
    "Adds a rule to the current space, and returns its atom. It takes a head and the clauses from which that follows,
as in (define-rule (ancestor ?x ?y) (isa ?x ?y))."
    ((_ head clause ...) (%define-rule '(define-rule head clause ...) `(define-rule head clause ...)))))

(define-syntax why
  (syntax-rules ()
    "A shortest proof of a fact, as in (why (ancestor \"oak\" \"plant\")), or #f if it does not hold. `display` shows it."
    ((_ clause ...) (%why '(why clause ...) `(why clause ...)))))
