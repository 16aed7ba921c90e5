;;; Pipes to and from shell commands.

(define (open-pipe command mode) "As open-pipe*, for a shell command." (open-pipe* mode "sh" "-c" command))
(define (open-input-pipe command) "A port that reads a shell command's output." (open-pipe command OPEN_READ))
(define (open-output-pipe command) "A port that writes a shell command's input." (open-pipe command OPEN_WRITE))
