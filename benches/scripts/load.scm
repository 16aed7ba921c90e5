; Load WordNet. Argument: the folder that make-wordnet.py wrote.
(load "timing.scm")

(timed "load" (lambda () (load-file (data-file "wordnet.scm")) (count-all)))
