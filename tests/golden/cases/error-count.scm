; A wrong number of arguments shows the right form.
(define* (pad text #:optional width) text)
(pad)
