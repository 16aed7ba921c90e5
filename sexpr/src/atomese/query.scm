; The obsolete module (opencog query).

(define (%obsolete name replacement procedure atom)
  (format (current-error-port) "~A is obsolete: use ~A\n" name replacement)
  (procedure atom))

(define (cog-bind atom)
  "Obsolete: use cog-execute!."
  (%obsolete "cog-bind" "cog-execute!" cog-execute! atom))

(define (cog-satisfying-set atom)
  "Obsolete: use cog-execute!."
  (%obsolete "cog-satisfying-set" "cog-execute!" cog-execute! atom))

(define (cog-recognize atom)
  "Obsolete: use cog-execute! on a Dual."
  (%obsolete "cog-recognize" "cog-execute!" cog-execute! (if (eq? (cog-type atom) 'DualLink) atom (Dual atom))))

(define (cog-satisfy atom)
  "Obsolete: use cog-evaluate!."
  (%obsolete "cog-satisfy" "cog-evaluate!" cog-evaluate! atom))
