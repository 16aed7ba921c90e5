;;; The graph algorithms of (atomese matrix). Each executes the link of its name.

;; The graph that the keywords #:nodes and #:undirected ask for. `entries` is #f for a directed one, and
;; else says whether they are lengths or strengths.
(define (%graph matrix nodes entries)
  (let* ((whole (if nodes (%link 'WithNodesLink matrix (%atoms nodes)) matrix))
         (both-ways (lambda (combine) (%link 'UndirectedLink whole (%choice combine)))))
    (case entries
      ((lengths) (both-ways 'min))
      ;; A negative weight stays, so that the algorithm refuses it.
      ((strengths) (let ((least (both-ways 'min)))
                     (%link 'WhereLink (%link 'BoolLessThanLink least 0) least (both-ways 'max))))
      (else whole))))

(define (undirected graph combine)
  "The graph with each edge both ways. Two opposite edges give their sum, mean, max or min."
  (%run 'undirected 'UndirectedLink graph (%choice combine)))

(define (with-nodes graph atoms)
  "The graph with these atoms among its nodes, even if they have no edges."
  (%run 'with-nodes 'WithNodesLink graph (%atoms atoms)))

(define* (page-rank matrix #:key (rounds +inf.0) (damping 0.85) (tolerance 0) restart undirected nodes)
  "The rank of each node of a sparse matrix, after 50 rounds or as many as #:tolerance needs.
#:restart takes atoms, or a vector of their weights."
  (%run 'page-rank 'PageRankLink (%graph matrix nodes (and undirected 'strengths)) rounds damping tolerance (%atoms restart)))

(define* (distances matrix sources #:key undirected nodes)
  "The fewest edges from an atom, or from any of several, to each node."
  (%run 'distances 'DistancesLink (%graph matrix nodes (and undirected 'lengths)) (%atoms sources)))

(define* (weighted-distances graph sources #:key undirected nodes)
  "The length of the shortest path from an atom, or from any of several, to each node. The entries are lengths."
  (%run 'weighted-distances 'WeightedDistancesLink (%graph graph nodes (and undirected 'lengths)) (%atoms sources)))

(define* (shortest-paths graph sources targets #:key undirected)
  "For each target, the list of the nodes on a shortest path from the nearest source. It is empty if none leads there."
  (map cog-value->list
       (cog-value->list (%run 'shortest-paths 'ShortestPathsLink (%graph graph #f (and undirected 'lengths))
                              (%atoms sources) (%atoms targets)))))

(define* (components matrix #:key nodes)
  "The number of each node's connected component."
  (%run 'components 'ComponentsLink (%graph matrix nodes #f)))

(define* (strong-components graph #:key nodes)
  "The number of each node's strongly connected component."
  (%run 'strong-components 'StrongComponentsLink (%graph graph nodes #f)))

(define* (core-numbers graph #:key (undirected #t) nodes)
  "The greatest k for which each node is in the k-core. Directions are ignored."
  (%run 'core-numbers 'CoreNumbersLink (%without-directions graph nodes undirected)))

(define* (triangles graph #:key (undirected #t) nodes)
  "The triangles that each node is in. Directions are ignored."
  (%run 'triangles 'TrianglesLink (%without-directions graph nodes undirected)))

(define* (clustering graph #:key (undirected #t) nodes)
  "The share of the pairs of each node's neighbours that have an edge. Directions are ignored."
  (%run 'clustering 'ClusteringLink (%without-directions graph nodes undirected)))

(define* (communities graph #:key (resolution 1) (rounds 2) (seed 1) (undirected #t) nodes)
  "The number of each node's community, by the Leiden algorithm. A greater #:resolution gives smaller ones.
Directions are ignored."
  (%run 'communities 'CommunitiesLink (%without-directions graph nodes undirected) resolution rounds seed))

(define (%without-directions graph nodes undirected)
  (unless undirected (error "this algorithm always ignores directions, so #:undirected cannot be #f"))
  (%graph graph nodes #f))

(define* (modularity graph communities #:key (resolution 1))
  "The modularity of the groups of nodes that have equal numbers in a vector, as a number. Directions are ignored."
  (cog-value-ref (%run 'modularity 'ModularityLink graph communities resolution) 0))

(define* (betweenness graph #:key (sample +inf.0) (seed 1) undirected nodes)
  "How many shortest paths pass each node. The entries are lengths. With a #:sample, it is estimated from so many sources."
  (let ((sums (%link 'BetweennessLink (%graph graph nodes (and undirected 'lengths)) sample seed)))
    (%run 'betweenness 'TimesLink sums (if undirected 0.5 1))))

(define* (random-walks graph steps #:key from (repeats 1) (p 1) (q 1) (seed 1) undirected nodes)
  "A table with a row of nodes for each walk: #:repeats from each node, or from each atom of #:from. #:p and #:q are
the parameters of node2vec."
  (%run 'random-walks 'RandomWalksLink (%graph graph nodes (and undirected 'strengths)) steps repeats p q seed (%atoms from)))
