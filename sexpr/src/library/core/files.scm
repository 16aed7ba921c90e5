;;; Files and folders.

(define* (open-input-file file #:key encoding binary guess-encoding) "Opens a file to read." (open-file file "r" #:encoding encoding))
(define* (open-output-file file #:key encoding binary) "Opens a file to write, and empties it." (open-file file "w" #:encoding encoding))
(define (call-with-input-file file procedure . options) "Calls the procedure on a port that reads the file." (call-with-port (apply open-input-file file options) procedure))
(define (call-with-output-file file procedure . options) "Calls the procedure on a port that writes the file." (call-with-port (apply open-output-file file options) procedure))
(define (with-input-from-file file thunk . options) "Calls the thunk, which reads the file." (apply call-with-input-file file (lambda (port) (with-input-from-port port thunk)) options))
(define (with-output-to-file file thunk . options) "Calls the thunk, which prints to the file." (apply call-with-output-file file (lambda (port) (with-output-to-port port thunk)) options))
(define (with-error-to-file file thunk . options) "Calls the thunk, which prints its errors to the file." (apply call-with-output-file file (lambda (port) (with-error-to-port port thunk)) options))
(define (file-port? x) "Whether x is a port on a file." (and (port? x) (string? (port-filename x))))
(define *null-device* "/dev/null")
(define (%make-void-port mode) (open-file *null-device* mode))

(define (mkstemp! template . mode)
  "As mkstemp, and changes the template into the file's path."
  (let ((port (mkstemp template))) (string-copy! template 0 (port-filename port)) port))

(define SEEK_SET 0)
(define SEEK_CUR 1)
(define SEEK_END 2)
(define (ftell port) "The port's offset in bytes." (seek port 0 SEEK_CUR))
(define file-position ftell)
(define* (file-set-position port offset #:optional (whence SEEK_SET)) "As seek." (seek port offset whence))

(define file-name-separator-string "/")
(define (file-name-separator? character) "Whether it is a slash." (char=? character #\/))
(define (absolute-file-name? path) "Whether the path starts at the root." (string-prefix? "/" path))
(define (in-vicinity folder file) "The path of a file in a folder." (string-append folder (if (string-suffix? "/" folder) "" "/") file))
(define* (parse-path text #:optional (tail '())) "The folders of a list such as PATH." (append (if (and text (not (string-null? text))) (string-split text #\:) '()) tail))

(define* (search-path folders name #:optional (extensions '("")))
  "The path of the first file with this name and one of the extensions in the folders, or #f."
  (define (file path) (and (file-exists? path) (not (file-is-directory? path)) path))
  (if (absolute-file-name? name)
      (file name)
      (or-map (lambda (folder)
                (or-map (lambda (extension) (file (in-vicinity folder (string-append name extension))))
                        (if (or (null? extensions) (string-index (basename name) #\.)) '("") extensions)))
              folders)))

(define F_OK 0)
(define X_OK 1)
(define W_OK 2)
(define R_OK 4)

(define* (stat file #:optional (must-exist? #t))
  "Facts about a path or a file's port, for stat:type, stat:size and the like."
  (let ((path (if (file-port? file) (port-filename file) file)))
    (and (or must-exist? (file-exists? path)) (%stat path))))

(define (stat:dev facts) "The device that holds it." (vector-ref facts 0))
(define (stat:ino facts) "Its number on the device." (vector-ref facts 1))
(define (stat:mode facts) "Its type and permissions, as bits." (vector-ref facts 2))
(define (stat:nlink facts) "How many names it has." (vector-ref facts 3))
(define (stat:uid facts) "Its owner's number." (vector-ref facts 4))
(define (stat:gid facts) "Its group's number." (vector-ref facts 5))
(define (stat:rdev facts) "The device that it stands for." (vector-ref facts 6))
(define (stat:size facts) "The size in bytes." (vector-ref facts 7))
(define (stat:atime facts) "When it was last read, in seconds since 1970." (vector-ref facts 8))
(define (stat:mtime facts) "When it last changed, in seconds since 1970." (vector-ref facts 9))
(define (stat:ctime facts) "When these facts last changed, in seconds since 1970." (vector-ref facts 10))
(define (stat:blksize facts) "The best size of a read." (vector-ref facts 11))
(define (stat:blocks facts) "The blocks of 512 bytes that it takes." (vector-ref facts 12))
(define (stat:type facts) "A symbol such as regular, directory or symlink." (vector-ref facts 13))
(define (stat:perms facts) "Its permissions, such as #o644." (vector-ref facts 14))
(define (stat:atimensec facts) "The nanoseconds of stat:atime." (vector-ref facts 15))
(define (stat:mtimensec facts) "The nanoseconds of stat:mtime." (vector-ref facts 16))
(define (stat:ctimensec facts) "The nanoseconds of stat:ctime." (vector-ref facts 17))

(define (system-error-errno thrown) "The number in the key and arguments of a system-error, or #f." (and (eq? (car thrown) 'system-error) (car (list-ref thrown 4))))

;; These numbers are the same on Linux and macOS.
(define EPERM 1)
(define ENOENT 2)
(define EINTR 4)
(define EIO 5)
(define EBADF 9)
(define ENOMEM 12)
(define EACCES 13)
(define EBUSY 16)
(define EEXIST 17)
(define EXDEV 18)
(define ENOTDIR 20)
(define EISDIR 21)
(define EINVAL 22)
(define EMFILE 24)
(define ENOSPC 28)
(define ESPIPE 29)
(define EROFS 30)
(define EPIPE 32)

;; `unread` is #f once the folder is closed.
(define %directory-type (make-record-type 'directory '(path unread)))
(define %set-unread! (record-modifier %directory-type 'unread 'closedir))
(define directory-stream? (record-predicate %directory-type 'directory-stream?)) ; (directory-stream? x) says whether x comes from opendir.
(define (%folder-names folder) (cons* "." ".." (%list-folder folder)))
(define (%unread directory) (or ((record-accessor %directory-type 'unread 'readdir) directory) (error "the folder is closed")))
(define (opendir folder) "Opens a folder for readdir." ((record-constructor %directory-type) (canonicalize-path folder) (%folder-names folder)))
(define (closedir directory) "Closes what opendir gave." (%set-unread! directory #f))

(define (rewinddir directory)
  "Makes readdir start again."
  (%unread directory)
  (%set-unread! directory (%folder-names ((record-accessor %directory-type 'path) directory))))

(define (readdir directory)
  "The next name in a folder, or the end-of-file object."
  (let ((names (%unread directory)))
    (cond ((null? names) the-eof-object)
          (else (%set-unread! directory (cdr names)) (car names)))))
