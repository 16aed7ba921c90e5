; PageRank with kernels of your own:   atomese examples/page-rank-by-hand.scm FILE RELATION
;
; Loads an Atomese file, ranks the nodes of (Edge (Predicate RELATION) (List from to)), stores
; each rank on its atom under (Predicate "page-rank"), and prints the top five.
(use-modules (opencog) (opencog opencl) (opencog persist-file) (srfi srfi-1))

(define rounds 50)
(define damping 0.85)

(define (fail status message)
  (format (current-error-port) "~A\n" message)
  (exit status))

(unless (= (length (command-line)) 3) (fail 2 "usage: atomese page-rank-by-hand.scm FILE RELATION"))
(define file (second (command-line)))
(define relation (third (command-line)))

;; The graph: each node gets a number, and each edge becomes a pair of numbers.

(load-file file)

(define numbers (make-hash-table))
(define node-count 0)
(define newest-first '())

(define (number-of node)
  (or (hash-ref numbers node)
      (begin
        (hash-set! numbers node node-count)
        (set! newest-first (cons node newest-first))
        (set! node-count (+ node-count 1))
        (- node-count 1))))

(define (edge-of link)
  (and (= (cog-arity link) 2)
       (eq? (cog-type (cog-outgoing-atom link 1)) 'ListLink)
       (let ((ends (cog-outgoing-set (cog-outgoing-atom link 1))))
         (and (= (length ends) 2)
              (cons (number-of (first ends)) (number-of (second ends)))))))

(define edges (filter-map edge-of (cog-incoming-by-type (Predicate relation) 'EdgeLink)))
(when (null? edges) (fail 1 (format #f "~A has no edges of the relation ~S" file relation)))
(define nodes (reverse newest-first))

;; Compressed rows: the edges into node i come from sources[starts[i]] up to sources[starts[i + 1]].

(define (add! vector index amount) (vector-set! vector index (+ (vector-ref vector index) amount)))

(define out-degree (make-vector node-count 0))
(define starts (make-vector (+ node-count 1) 0))
(define sources (make-vector (length edges) 0))

(for-each (lambda (edge) (add! out-degree (car edge) 1) (add! starts (cdr edge) 1)) edges)
(do ((node 1 (+ node 1))) ((> node node-count))
  (add! starts node (vector-ref starts (- node 1))))
; Each entry of starts is now the end of its row. Filling the row from there leaves the start.
(for-each (lambda (edge)
            (add! starts (cdr edge) -1)
            (vector-set! sources (vector-ref starts (cdr edge)) (car edge)))
          edges)

;; One round is three jobs, made once and run again and again. The vectors stay on the device.

(define device (opencl-open "@kernels/page-rank.cl"))
(define group 64)
(define (groups-for count) (quotient (+ count group -1) group))
(define parts (min 1024 (groups-for node-count)))

(define rank (opencl-make-vector 'f64 node-count (/ 1.0 node-count)))
(define share (opencl-make-vector 'f64 node-count))
(define stranded-parts (opencl-make-vector 'f64 parts))
(define stranded (opencl-make-vector 'f64 1))

(define one-round
  (list (opencl-job device "share_rank" share stranded-parts rank (opencl-vector 'u32 out-degree)
                    (opencl-local group) node-count
                    #:items (* parts group) #:group group)
        (opencl-job device "sum_parts" stranded stranded-parts (opencl-local group) parts
                    #:items group #:group group)
        (opencl-job device "gather_rank" rank share stranded
                    (opencl-vector 'u32 starts) (opencl-vector 'u32 sources) damping node-count
                    #:items (* (groups-for node-count) group) #:group group)))

(define (run-and-count title times)
  (let ((before (opencl-counters device)))
    (define (since name) (- (assq-ref (opencl-counters device) name) (assq-ref before name)))
    (do ((done 0 (+ done 1))) ((= done times)) (for-each opencl-run one-round))
    (format (current-error-port) "~A: ~A launches, ~A uploads, ~A downloads\n"
            title (since 'launches) (since 'uploads) (since 'downloads))))

(format (current-error-port) "~A nodes and ~A edges on ~A\n"
        node-count (length edges) (assq-ref (opencl-device device) 'name))
(run-and-count "round 1" 1)
(run-and-count (format #f "rounds 2 to ~A" rounds) (- rounds 1))

;; The results: one download, a value on each atom, and the best five.

(define key (Predicate "page-rank"))
(define ranked (map cons nodes (cog-value->list rank)))
(for-each (lambda (entry) (cog-set-value! (car entry) key (FloatValue (cdr entry)))) ranked)

(define (label node) (if (cog-node? node) (cog-name node) (format #f "~A" node)))

(define (better? a b)
  (or (> (cdr a) (cdr b))
      (and (= (cdr a) (cdr b)) (string<? (label (car a)) (label (car b))))))

(define (keep-five entry best)
  (cond ((< (length best) 5) (sort (cons entry best) better?))
        ((better? entry (last best)) (keep-five entry (take best 4)))
        (else best)))

(define (nine-digits x)
  (let ((scale (expt 10.0 (- 8 (floor (log10 x))))))
    (/ (round (* x scale)) scale)))

(for-each (lambda (entry) (format #t "~A ~A\n" (label (car entry)) (nine-digits (cdr entry))))
          (fold keep-five '() ranked))
