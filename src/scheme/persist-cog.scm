; A server as the default storage node.

(define (cog-storage-open url) "Opens the CogStorageNode with this URL, as cog-open does." (cog-open ((@ (opencog) CogStorageNode) url)))
(define (cog-storage-close) "Closes the node that was opened last." (cog-close))
