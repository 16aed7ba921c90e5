; Procedures of the reference's older releases.

(define (cog-chase-link link-type end-type atom)
  "The other members of end-type in the links of link-type that contain the atom."
  (define wanted (cog-type->int end-type))
  (apply append
    (map (lambda (link)
           (filter (lambda (member) (and (= wanted (cog-type->int (cog-type member))) (not (equal? member atom))))
                   (cog-outgoing-set link)))
         (cog-incoming-by-type atom link-type))))

(define (cog-tv->alist truth)
  "A truth value's mean, confidence and count, by name."
  `((mean . ,(cog-tv-mean truth)) (confidence . ,(cog-tv-confidence truth)) (count . ,(cog-tv-count truth))))

(define (cog-get-link link-type end-type atom)
  "The links of link-type that contain the atom and another member of end-type."
  (define wanted (cog-type->int end-type))
  (define (end? member) (and (= wanted (cog-type->int (cog-type member))) (not (equal? member atom))))
  (filter (lambda (link) (or-map end? (cog-outgoing-set link))) (cog-incoming-by-type atom link-type)))

(define (cog-get-partner link atom)
  "The member of a link of two that is not this atom."
  (if (equal? (gar link) atom) (gdr link) (gar link)))

(define (cog-get-pred atom predicate-type)
  "The Evaluations whose predicate has this type, and whose List holds the atom."
  (apply append (map (lambda (arguments) (cog-get-link 'EvaluationLink predicate-type arguments))
                     (cog-incoming-by-type atom 'ListLink))))

(define (cog-get-all-nodes atom)
  "The nodes in an atom at any depth, from left to right, with repeats."
  (if (cog-link? atom) (apply append (map cog-get-all-nodes (cog-outgoing-set atom))) (list atom)))

(define (cog-filter type atoms)
  "The atoms that have exactly this type."
  (filter (lambda (atom) (= (cog-type->int (cog-type atom)) (cog-type->int type))) atoms))

(define (cog-outgoing-by-type link type) "The members that have exactly this type." (cog-filter type (cog-outgoing-set link)))
(define (cog-number node) "The first number of a NumberNode." (cog-value-ref node 0))
(define (cog-node-type? type) "Whether this is a type of node." (cog-subtype? 'Node type))
(define (cog-link-type? type) "Whether this is a type of link." (cog-subtype? 'Link type))
(define (cog-stv-strength atom) "The same as cog-mean." (cog-mean atom))
(define (cog-stv-confidence atom) "The same as cog-confidence." (cog-confidence atom))
(define (bool->tv holds?) "Gives (stv 1 1) or (stv 0 1)." (stv (if holds? 1 0) 1))
(define (tv->bool truth) "Whether a truth value's mean is above 0.5." (> (cog-tv-mean truth) 0.5))

(define (cog-set-values! atom pairs)
  "Stores each pair of a key and a value. Returns the atom that took them."
  (if (null? pairs) atom (cog-set-values! (cog-set-value! atom (caar pairs) (cdar pairs)) (cdr pairs))))

(define (cog-extract atom) "As cog-extract!, but says whether the atom is gone." (cog-extract! atom) (%gone? atom))
(define (cog-extract-recursive atom) "As cog-extract-recursive!, but says whether the atom is gone." (cog-extract-recursive! atom) (%gone? atom))
(define (%gone? atom) (not (and (cog-atom? atom) (cog-atom atom))))
(define (clear) "Removes all of the current space's own atoms." (cog-atomspace-clear))
(define (prt-atom-list port atoms) "Prints those of the atoms that no link holds." (for-each (lambda (atom) (when (null? (cog-incoming-set atom)) (display atom port))) atoms))

(define (export-atoms atoms path)
  "Appends those of the atoms that no link holds to a file, without their values."
  (call-with-port (open-file path "a") (lambda (port) (prt-atom-list port atoms))))

(define (export-all-atoms path) "Appends the space's atoms to a file, without their values." (export-atoms (cog-get-all-roots) path))

(define cog-new-av av)
(define cog-as cog-atomspace)

(define (cog-merge-hi-conf-tv! atom truth)
  "Sets the atom's truth value, if this one has more confidence. Returns the atom."
  (if (> (cog-tv-confidence truth) (cog-confidence atom)) (cog-set-tv! atom truth) atom))

(define (cog-set-value-ref! atom key item index)
  "Changes one item of the value under a key, which grows with zeros, empty strings or #f. Returns the atom that took it."
  (let* ((old (cog-value atom key))
         (type (cond (old (cog-type old)) ((number? item) 'FloatValue) ((string? item) 'StringValue) ((boolean? item) 'BoolValue) (else 'LinkValue)))
         (blank (cond ((number? item) 0) ((string? item) "") ((boolean? item) #f) (else (VoidValue))))
         (items (if old (cog-value->list old) '()))
         (padded (append items (make-list (max 0 (- (+ index 1) (length items))) blank))))
    (cog-set-value! atom key (cog-new-value type (append (list-head padded index) (list item) (list-tail padded (+ index 1)))))))

(define %name-source (random-state-from-platform))

(define (random-string length)
  "So many random letters and digits."
  (let ((alphabet "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"))
    (string-tabulate (lambda (index) (string-ref alphabet (random (string-length alphabet) %name-source))) length)))

(define (random-node-name type length prefix)
  "The prefix and so many random letters, as a name that no node of this type has."
  (unless (positive? length) (error "a random name needs a length above zero, but got" length))
  (let ((name (string-append prefix (random-string length))))
    (if (cog-node type name) (random-node-name type (+ length 1) prefix) name)))

(define (random-node type length prefix) "A new node with such a name." (cog-new-node type (random-node-name type length prefix)))
(define (choose-var-name) "A name that no variable has." (random-node-name 'VariableNode 36 "$"))
(define (uniquely-named-variable) "A new variable with a random name." (Variable (choose-var-name)))
