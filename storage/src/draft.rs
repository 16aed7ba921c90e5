//! Replaces a file with a finished draft, and keeps a second writer away from it.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

/// The first bytes of every redb file.
pub const DATABASE_MAGIC: [u8; 9] = *b"redb\x1a\n\xa9\r\n";
/// As many links as Linux follows in one name.
const MAX_LINKS: usize = 40;

/// The first bytes of a regular file that has so many. A pipe is left unread.
pub fn start_of<const N: usize>(path: &Path) -> Option<[u8; N]> {
    let (mut file, mut start) = (path.is_file().then(|| File::open(path))?.ok()?, [0; N]);
    file.read_exact(&mut start).ok().map(|()| start)
}

/// A slip in a file's name must not cost a database.
pub fn refuse_database(path: &Path) -> io::Result<()> {
    match start_of(path) == Some(DATABASE_MAGIC) {
        true => Err(io::Error::other("it is a database, and is not overwritten")),
        false => Ok(()),
    }
}

/// Pipes and devices, and the names of open descriptors, whose files have other output.
pub fn is_written_in_place(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    (path.exists() && !path.is_file()) || descriptors.iter().any(|name| path.starts_with(name))
}

/// Where a name leads, even if no file is there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_path_buf();
    for _ in 0..MAX_LINKS {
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
    // A folder may let its files be written, and itself not be read.
    File::open(path.parent().unwrap_or(&path)).map_or(Ok(()), |folder| folder.sync_all())
}

/// An open file that no other writer has.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Fails with `WouldBlock` if someone else has the file, and as writing would if it is protected.
    pub fn for_writing(path: &Path) -> io::Result<Self> {
        Self::take(
            path,
            File::options().read(true).write(true).open(path)?,
            File::try_lock,
        )
    }

    /// Other readers may have it too.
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
        // Its last holder may have put a draft in its place.
        let is_still_named = file.metadata()?.ino() == path.metadata()?.ino();
        if is_still_named {
            Ok(Self(file))
        } else {
            Err(in_use())
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    /// Closing is not enough: a program that another thread is starting has a copy of the descriptor.
    fn drop(&mut self) {
        let _ends_with_the_file = self.0.unlock();
    }
}

/// A file without a name, which has the mode and owner of the one that it is to replace.
pub struct Draft(AtomicWriteFile);

impl Draft {
    /// The caller has the lock of the file, if there is one.
    pub fn of(path: &Path) -> io::Result<Self> {
        let draft = AtomicWriteFile::options()
            .read(true)
            .open(follow_links(path)?)?;
        if let Ok(old) = path.metadata() {
            // Only root can give a file away, but a member can keep its group.
            let _not_a_member = fchown(draft.as_file(), None, Some(old.gid()));
        }
        Ok(Self(draft))
    }

    pub fn file(&mut self) -> &mut File {
        self.0.as_file_mut()
    }

    /// Puts it in the file's place, durably, and passes the lock on to it.
    pub fn finish(self) -> io::Result<Lock> {
        let lock = Lock(self.0.as_file().try_clone()?);
        let _nobody_else_knows_it = lock.0.try_lock();
        self.0.commit().map(|()| lock)
    }
}

/// Has `fill` write a draft, which then takes the file's place. A crash leaves the old file or the new.
pub fn replace<E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&mut File) -> Result<(), E>,
) -> Result<(), E> {
    refuse_database(path)?;
    let _old = path.exists().then(|| Lock::for_writing(path)).transpose()?;
    let mut draft = Draft::of(path)?;
    fill(draft.file())?;
    draft.finish()?;
    Ok(())
}
