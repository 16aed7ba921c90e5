; Procedures of the reference's older releases.

(define (cog-chase-link link-type end-type atom)
  "The members of end-type in the atom's holders of link-type, but for the atom itself."
  (define wanted (cog-type->int end-type))
  (apply append
    (map (lambda (link)
           (filter (lambda (member) (and (= wanted (cog-type->int (cog-type member))) (not (equal? member atom))))
                   (cog-outgoing-set link)))
         (cog-incoming-by-type atom link-type))))

(define (cog-tv->alist truth)
  "A truth value's mean, confidence and count, by name."
  `((mean . ,(cog-tv-mean truth)) (confidence . ,(cog-tv-confidence truth)) (count . ,(cog-tv-count truth))))
