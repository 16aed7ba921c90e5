; Prints what check.py compares: lines of a result's name, an atom's name and a number.
(use-modules (opencog) (opencog persist-file) (atomese matrix) (ice-9 rdelim))

(define (file name) (string-append (cadr (command-line)) "/" name))
(define (print name vector)
  (for-each (lambda (row) (format #t "~A\t~A\t~A\n" name (cog-name (car row)) (cdr row)))
            (matrix->list vector)))

(load-file (file "wordnet.scm"))
(define concepts
  (call-with-input-file (file "glosses.tsv")
    (lambda (port)
      (do ((line (read-line port) (read-line port))
           (concepts '() (cons (Concept (car (string-split line #\tab))) concepts)))
          ((eof-object? line) (reverse concepts))))))
(define embeddings (scatter! (Predicate "embedding") (read-npy (file "glosses.npy")) concepts))
(define question (read-npy (file "question.npy")))
(define graph (sparse-matrix (Edge (Predicate "hypernym") (List (Variable "kind") (Variable "of")))))

(print 'distances (distances (matrix-transpose graph) (Concept "entity.n.00001740")))
(print 'components (components graph))
(print 'search (nearest embeddings question 100))
(for-each (lambda (combine) (print combine (matrix-product (pass-messages graph embeddings combine) question)))
          '(mean max))
