;;; Printing lists over several lines.

(define* (pretty-print x #:optional (to (current-output-port)) #:key (port to) (width 79) display? #:allow-other-keys)
  "Writes x and a newline. A list that is too wide gets a line for each item."
  (let show ((x x) (column 0))
    (let ((text (object->string x (if display? display write))))
      (if (or (<= (string-length text) (min 50 (- width column))) (not (list? x)) (null? x))
          (display text port)
          (let* ((head (and (symbol? (car x)) (pair? (cdr x)) (format #f "(~S " (car x))))
                 (items (if head (cdr x) x))
                 (inner (+ column (if head (string-length head) 1)))
                 (later (if (memq (car x) '(define lambda let let* letrec when unless case)) (+ column 2) inner)))
            (display (or head "(") port)
            (show (car items) inner)
            (for-each (lambda (item) (format port "~%~v_" later) (show item later)) (cdr items))
            (display ")" port)))))
  (newline port))

(define* (truncated-print x #:optional (to (current-output-port)) #:key (port to) (width 79) display?)
  "Writes x on one line, cut short with an ellipsis if it is too wide."
  (let* ((text (object->string x (if display? display write)))
         (ending (if (or (pair? x) (vector? x)) "…)" "…")))
    (display (if (<= (string-length text) width)
                 text
                 (string-append (string-take text (max 0 (- width (string-length ending)))) ending))
             port)))
