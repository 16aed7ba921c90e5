; Lists, sets and caches of atoms.

(define (make-aset-predicate atoms)
  "A procedure that tells whether an atom is among these."
  (let ((members (make-hash-table)))
    (for-each (lambda (atom) (hash-set! members atom #t)) atoms)
    (lambda (atom) (hash-ref members atom #f))))

(define (make-atom-set)
  "A procedure that adds an atom to a set, and tells whether it was there. Given #f, it lists the set."
  (let ((members (make-hash-table)))
    (lambda (atom)
      (cond ((not atom) (hash-map->list (lambda (member present) member) members))
            ((hash-ref members atom #f))
            (else (hash-set! members atom #t) #f)))))

(define (make-once-predicate)
  "A procedure that is false the first time it sees an atom, and true afterwards."
  (make-atom-set))

(define (make-afunc-cache procedure)
  "A procedure like this one, which runs it only once for each atom."
  (let ((results (make-hash-table)))
    (lambda (atom)
      (car (or (hash-ref results atom #f)
               (let ((result (list (procedure atom))))
                 (hash-set! results atom result)
                 result))))))

(define (remove-duplicate-atoms atoms)
  "The first copy of each atom."
  (filter (negate (make-once-predicate)) atoms))

(define (delete-dup-atoms atoms)
  "The first copy of each atom."
  (remove-duplicate-atoms atoms))

(define (keep-duplicate-atoms atoms)
  "All but the first copy of each atom."
  (filter (make-once-predicate) atoms))

(define (atoms-subtract atoms others)
  "The atoms that are not among the others, in order."
  (filter (negate (make-aset-predicate others)) atoms))

(define (atoms-intersect atoms others)
  "The atoms that are among the others, in order."
  (filter (make-aset-predicate others) atoms))

(define (extract-hypergraph atom)
  "Removes an atom, and those of its members that nothing else holds, at any depth."
  (let ((members (if (cog-link? atom) (cog-outgoing-set atom) '())))
    (cog-extract! atom)
    (unless (cog-atom? atom)
      (for-each extract-hypergraph members))))

(define (cog-prt-atomspace . space)
  "Displays the atoms that no link holds."
  (for-each display (apply cog-get-all-roots space)))

(define cog-initial-as (%first-space)) ; The space in which the script started.
