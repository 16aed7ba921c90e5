; The types of (opencog bioscience), each under its direct parent.
(use-modules (opencog) (opencog bioscience))
(load "support/check.scm")

(define (children parent . names)
  (for-each (lambda (name)
              (let ((type (cog-type (cog-new-node name "x"))))
                (check (and (memq type (cog-get-subtypes parent)) name) name)))
            names))
(children 'Concept 'Gene 'Molecule 'Ontology 'Pathway 'Species 'Entrez)
(children 'Ontology 'CellularComponent 'MolecularFunction 'BiologicalProcess 'Uberon 'Cell 'ChebiOntology)
(children 'Pathway 'Reactome 'Smp 'PharmGkb)
(children 'Molecule 'Rna 'Chebi 'Uniprot 'Pubchem 'Drugbank)
(children 'Rna 'Refseq 'Enst)
(children 'Species 'NcbiTaxonomy 'Homosapiens)
(children 'Homosapiens 'Patient)

; A script's own declaration passes if it is true of the type, and a data file's always.
(check (cog-declare-type! 'PatientNode 'ConceptNode) 'PatientNode)
(check (cog-declare-type! 'PatientNode 'PredicateNode) 'error)
(use-modules (opencog persist-file))
(call-with-output-file "own.scm"
  (lambda (port) (display "(cog-declare-type! 'PatientNode 'ItemNode) (PatientNode \"stored\")" port)))
(load-file "own.scm")
(check (cog-name (cog-node 'Patient "stored")) "stored")
(format #t "~A checks\n" checks)
