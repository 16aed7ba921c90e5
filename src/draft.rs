//! Tells the files that a finished draft may replace from those that must be written themselves.

use std::path::Path;

/// Pipes and devices; the names of open descriptors, whose files have other output; and links
/// that lead nowhere yet, which renaming would replace rather than follow.
pub fn is_written_in_place(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    (path.exists() && !path.is_file())
        || descriptors.iter().any(|name| path.starts_with(name))
        || (path.is_symlink() && path.canonicalize().is_err())
}
