//! The folder of a `rocks://` URL. Scripts for OpenCog's RocksDB node expect a folder there, so the
//! database is one file inside it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{Access, OpenError};

const FILE_NAME: &str = "atoms.redb";

/// Fails if a path is the folder of a RocksDB database. Each of those has a file `CURRENT`.
pub(super) fn refuse_rocksdb(path: &Path) -> Result<(), OpenError> {
    if path.join("CURRENT").is_file() {
        return Err(OpenError::RocksDb { path: path.into() });
    }
    Ok(())
}

/// The database's file in a folder, which is made if it is missing. A file stands for itself.
pub fn file_in_folder(folder: &Path, access: Access) -> Result<PathBuf, OpenError> {
    if folder.is_file() {
        return Ok(folder.into());
    }
    refuse_rocksdb(folder)?;
    if access == Access::Write {
        create(folder).map_err(|cause| OpenError::of_io(folder, cause))?;
    }
    Ok(folder.join(FILE_NAME))
}

fn create(folder: &Path) -> io::Result<()> {
    match fs::create_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(cause) => Err(cause),
        // A power cut must not take the folder, with the commits in it.
        Ok(()) if cfg!(unix) => File::open(folder.join(".."))?.sync_all(),
        Ok(()) => Ok(()),
    }
}
