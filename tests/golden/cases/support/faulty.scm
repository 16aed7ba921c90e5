; Loaded by error-loaded.scm.
(let ((name "é")) (when))
