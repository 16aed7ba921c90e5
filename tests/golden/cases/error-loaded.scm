; An error in a loaded file names that file.
(load "support/show.scm")
(load "support/faulty.scm")
