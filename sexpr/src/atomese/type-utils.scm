; Comparing descriptions of types.

(define (%is? atom . types) (memq (cog-type atom) types))

(define (%unwrap description)
  (cond ((%is? description 'SignatureLink) (%unwrap (gar description)))
        ((%is? description 'DefinedTypeNode)
         (let ((definitions (filter (lambda (link) (equal? (gar link) description)) (cog-incoming-by-type description 'DefineLink))))
           (if (null? definitions) (error "this type has no definition:" (cog-name description)) (gdr (car definitions)))))
        (else description)))

(define (%accepts? left right depth)
  (define (inner left right) (%accepts? left right (+ depth 1)))
  (when (> depth 1000) (error "the definitions of these types are circular"))
  (cond ((equal? left right) #t)
        ((%is? left 'SignatureLink 'DefinedTypeNode) (inner (%unwrap left) right))
        ((%is? right 'SignatureLink 'DefinedTypeNode) (inner left (%unwrap right)))
        ((%is? right 'TypeChoice) (and-map (lambda (choice) (inner left choice)) (cog-outgoing-set right)))
        ((%is? left 'TypeChoice) (or-map (lambda (choice) (inner choice right)) (cog-outgoing-set left)))
        ((%is? right 'TypeNode) (and (%is? left 'TypeInhNode) (cog-subtype? (cog-name left) (cog-name right))))
        ((cog-subtype? 'TypeNode (cog-type left)) (cog-value-is-type? left right))
        (else (and (cog-link? left)
                   (eq? (cog-type left) (cog-type right))
                   (= (length (cog-outgoing-set left)) (length (cog-outgoing-set right)))
                   (and-map identity (map inner (cog-outgoing-set left) (cog-outgoing-set right)))))))

(define (cog-type-match? left right)
  "Whether the left type takes all that the right type or atom can be. Of an Arrow, the left's input and the right's output count."
  (let ((left (%unwrap left)) (right (%unwrap right)))
    (%accepts? (if (%is? left 'ArrowLink) (gar left) left) (if (%is? right 'ArrowLink) (gdr right) right) 0)))
