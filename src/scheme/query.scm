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
