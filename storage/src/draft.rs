//! Replaces a file atomically, and keeps a second writer away from it. The new contents go to a
//! *draft*: a temporary file that is synced and then renamed over the old one. A writer holds an
//! advisory lock (`flock`), which passes to the draft when that takes the file's place.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::limits::MAX_SYMLINKS;

/// The first bytes of every redb file.
pub const DATABASE_MAGIC: [u8; 9] = *b"redb\x1a\n\xa9\r\n";

/// The first `N` bytes of a regular file, if it has so many. A pipe is left unread.
pub fn start_of<const N: usize>(path: &Path) -> Option<[u8; N]> {
    if !path.is_file() {
        return None;
    }
    let mut start = [0; N];
    File::open(path).ok()?.read_exact(&mut start).ok()?;
    Some(start)
}

/// Fails if the file is a database, so that a mistyped name cannot overwrite one.
pub fn refuse_database(path: &Path) -> io::Result<()> {
    if start_of(path) == Some(DATABASE_MAGIC) {
        return Err(io::Error::other("it is a database, and is not overwritten"));
    }
    Ok(())
}

/// Whether a path must be written directly, and not replaced. That is so for pipes and devices, and
/// for names such as `/dev/stdout`, whose file may have other output.
pub fn is_written_in_place(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    (path.exists() && !path.is_file()) || descriptors.iter().any(|name| path.starts_with(name))
}

/// The path that a name's symbolic links lead to, even if no file is there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_path_buf();
    for _ in 0..MAX_SYMLINKS {
        let Ok(target) = path.read_link() else {
            return Ok(path);
        };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links lead in a circle"))
}

/// Makes a file's name as durable as its contents.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    let path = path.canonicalize()?;
    match File::open(path.parent().unwrap_or(&path)) {
        Ok(folder) => folder.sync_all(),
        // A folder may let its files be written, and not be readable itself.
        Err(_) => Ok(()),
    }
}

/// An open file with an advisory lock on it.
#[derive(Debug)]
pub struct Lock {
    file: File,
}

impl Lock {
    /// Locks a file for one writer. Fails with `WouldBlock` if someone else has it.
    pub fn for_writing(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        Self::take(path, file, File::try_lock)
    }

    /// Locks a file against writers. Other readers may have it too.
    #[cfg(feature = "redb")]
    pub fn for_reading(path: &Path) -> io::Result<Self> {
        Self::take(path, File::open(path)?, File::try_lock_shared)
    }

    fn take(
        path: &Path,
        file: File,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> io::Result<Self> {
        let in_use = || {
            io::Error::new(
                ErrorKind::WouldBlock,
                "another program or storage node is writing it",
            )
        };
        match lock(&file) {
            Err(TryLockError::WouldBlock) => return Err(in_use()),
            Err(TryLockError::Error(cause)) if cause.kind() != ErrorKind::Unsupported => {
                return Err(cause);
            }
            _ => {}
        }
        // The last writer may have replaced the file between our opening and our locking it.
        let is_still_named = file.metadata()?.ino() == path.metadata()?.ino();
        if is_still_named {
            Ok(Self { file })
        } else {
            Err(in_use())
        }
    }

    #[cfg(feature = "redb")]
    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for Lock {
    /// Closing would not release the lock while a child process that another thread is starting has
    /// a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// A file without a name, which has the mode and owner of the one that it is to replace.
pub struct Draft {
    file: AtomicWriteFile,
}

impl Draft {
    /// Starts a draft for `path`. If that file exists, the caller must have its lock.
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = AtomicWriteFile::options()
            .read(true)
            .open(follow_links(path)?)?;
        if let Ok(old) = path.metadata() {
            // Only root can give a file away, but a member can keep its group.
            let _ = fchown(file.as_file(), None, Some(old.gid()));
        }
        Ok(Self { file })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Puts the draft in the file's place, durably, and returns the lock of the new file.
    pub fn finish(mut self) -> io::Result<Lock> {
        let file = self.file().try_clone()?;
        // Nobody else knows the draft, so this fails only where there are no locks.
        let _ = file.try_lock();
        let lock = Lock { file };
        self.file.commit()?;
        Ok(lock)
    }
}

/// Has `fill` write a draft, which then takes the file's place. A crash leaves the old file or the
/// new.
pub fn replace_file<E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&mut File) -> Result<(), E>,
) -> Result<(), E> {
    refuse_database(path)?;
    let _lock = if path.exists() {
        Some(Lock::for_writing(path)?)
    } else {
        None
    };
    let mut draft = Draft::of(path)?;
    fill(draft.file())?;
    draft.finish()?;
    Ok(())
}
