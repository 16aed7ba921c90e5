//! Tells the files that a finished draft may replace from those that it must not.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The first bytes of a regular file that has so many. A pipe is left unread.
pub fn start_of<const N: usize>(path: &Path) -> Option<[u8; N]> {
    let (mut file, mut start) = (path.is_file().then(|| File::open(path))?.ok()?, [0; N]);
    file.read_exact(&mut start).ok().map(|()| start)
}

/// A slip in a file's name must not cost a database.
pub fn refuse_database(path: &Path) -> io::Result<()> {
    const REDB: [u8; 9] = *b"redb\x1a\n\xa9\r\n";
    match start_of(path) == Some(REDB) {
        true => Err(io::Error::other("it is a database, and is not overwritten")),
        false => Ok(()),
    }
}

/// Pipes and devices; the names of open descriptors, whose files have other output; and links
/// that lead nowhere yet, which renaming would replace rather than follow.
pub fn is_written_in_place(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    (path.exists() && !path.is_file())
        || descriptors.iter().any(|name| path.starts_with(name))
        || (path.is_symlink() && path.canonicalize().is_err())
}
