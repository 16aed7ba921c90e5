//! A database's file: creating it, opening and checking it, committing, and going on after a failure.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atomspace::{Error, Result};
use redb::backends::InMemoryBackend;
use redb::{Builder, Database, ReadableDatabase, TableDefinition, WriteTransaction};

use super::blocks::{Transaction, failed};
use super::disk::{Disk, Guarded, read_header};
use super::header::{self, Header};
use super::{Access, OpenError};
use crate::draft::{DATABASE_MAGIC, Draft, Lock};

/// The version of the layout of tables, records and values.
pub const FORMAT: u64 = 1;
const ABOUT: TableDefinition<'_, &str, u64> = TableDefinition::new("atomese");
const CACHE: usize = 128 << 20;
/// A file is compacted on closing if its free pages take more than this many bytes, and this part of it.
const SPARE_BYTES: u64 = 1 << 20;
const SPARE_PART: u64 = 16;

pub struct Handle {
    path: PathBuf,
    /// Absent after a failure, until the file has been opened again.
    database: Option<Database>,
    /// Absent while there is no file, and the database is an empty one in memory.
    file: Option<OpenFile>,
}

struct OpenFile {
    disk: Disk,
    guarded: Guarded,
    /// As of the last commit that succeeded.
    header: Header,
}

impl Handle {
    pub fn open(path: &Path, access: Access) -> Result<Self, OpenError> {
        let refusal = |cause| OpenError::of_io(path, cause);
        let is_absent = match path.metadata() {
            Ok(about) if !about.is_file() => return Err(OpenError::Foreign { path: path.into() }),
            Ok(about) => about.len() == 0,
            Err(cause) if cause.kind() == ErrorKind::NotFound => true,
            Err(cause) => return Err(refusal(cause)),
        };
        let lock = match (access, is_absent) {
            (Access::Read | Access::WriteExisting, true) => {
                return Err(OpenError::Missing { path: path.into() });
            }
            (Access::WriteLazily, true) => return Self::unmade(path).map_err(refusal),
            (Access::Write, true) => create(path),
            (Access::Read, false) => Lock::for_reading(path),
            (_, false) => Lock::for_writing(path),
        };
        Self::open_on(Arc::new(lock.map_err(refusal)?), path)
    }

    fn unmade(path: &Path) -> io::Result<Self> {
        // A folder that takes no file is better found now than after the work.
        Draft::of(path)?;
        let database = Builder::new()
            .create_with_backend(InMemoryBackend::new())
            .map_err(io::Error::other)?;
        // A script may change its folder later.
        Ok(Self {
            path: std::path::absolute(path)?,
            database: Some(database),
            file: None,
        })
    }

    pub fn open_on(disk: Disk, path: &Path) -> Result<Self, OpenError> {
        let mut magic = [0; DATABASE_MAGIC.len()];
        match disk.read(0, &mut magic) {
            Ok(()) if magic == DATABASE_MAGIC => {}
            Err(cause) if cause.kind() != ErrorKind::UnexpectedEof => {
                return Err(OpenError::of_io(path, cause));
            }
            _ => return Err(OpenError::Foreign { path: path.into() }),
        }
        let open = || {
            let found = read_header(&disk)?;
            let (mut database, mut guarded) = open_with(&disk, found)?;
            // A later commit beside an acknowledged one was cut off, or else the flag that names the primary is damaged.
            if found.is_acknowledged() && found.has_later_commit() {
                (database, guarded) = open_with(&disk, found.unacknowledged())?;
            }
            let header = read_header(&(Arc::new(guarded.clone()) as Disk))?;
            let format = match database.begin_read()?.open_table(ABOUT) {
                Ok(about) => about.get("format")?.map(|format| format.value()),
                Err(redb::TableError::Storage(cause)) => return Err(cause.into()),
                Err(_) => None,
            };
            Ok((
                database,
                OpenFile {
                    disk: disk.clone(),
                    guarded,
                    header,
                },
                format,
            ))
        };
        match open().map_err(|cause| OpenError::of_redb(path, cause))? {
            (database, file, Some(FORMAT)) => Ok(Self {
                path: path.into(),
                database: Some(database),
                file: Some(file),
            }),
            (.., Some(format)) => Err(OpenError::NewerFormat {
                path: path.into(),
                format,
            }),
            (.., None) => Err(OpenError::Foreign { path: path.into() }),
        }
    }

    fn database(&mut self) -> Result<&Database> {
        if let (None, Some(file)) = (&self.database, &mut self.file) {
            let (database, guarded) = open_with(&file.disk, file.header).map_err(failed)?;
            file.guarded = guarded;
            self.database = Some(database);
        }
        Ok(self
            .database
            .as_ref()
            .expect("only a database with a file is dropped"))
    }

    pub fn begin_reading(&mut self) -> Result<Transaction> {
        self.database()?
            .begin_read()
            .map(Transaction::Read)
            .map_err(failed)
    }

    pub fn begin_writing(&mut self) -> Result<Transaction> {
        if self.file.is_none() {
            let disk = Arc::new(create(&self.path).map_err(Error::foreign)?);
            *self = Self::open_on(disk, &self.path)?;
        }
        self.database()?;
        self.file
            .iter()
            .try_for_each(|file| file.guarded.release())
            .map_err(Error::foreign)?;
        self.database()?
            .begin_write()
            .map(Transaction::Write)
            .map_err(failed)
    }

    pub fn commit(&mut self, writing: WriteTransaction) -> Result<()> {
        writing.commit().map_err(failed)?;
        let file = self.file.as_mut().expect("writing makes the file");
        file.header = read_header(&file.disk)
            .map_err(Error::foreign)?
            .acknowledged();
        // This needs no sync of its own: without it the commit is as durable, and only trusted less.
        let _only_a_hint = file.disk.write(
            header::FLAGS as u64,
            &file.header.0[header::FLAGS..=header::FLAGS],
        );
        Ok(())
    }

    /// Goes back to the last commit. redb takes no more work after an I/O error, so it is opened again when next needed.
    pub fn start_over(&mut self) {
        let Some(file) = self.file.as_ref().filter(|file| file.guarded.is_released()) else {
            return;
        };
        file.guarded.hold(file.header);
        self.database = None;
        // The commit that failed may have got as far as the header.
        let _the_next_write_tries_again = file
            .disk
            .write(0, &file.header.0)
            .and_then(|()| file.disk.sync_data());
    }

    /// Gives free pages back to the file system, if this opening has written and they are many.
    pub fn compact(&mut self) -> Result<(), redb::Error> {
        let (Some(database), Some(file)) = (&mut self.database, &self.file) else {
            return Ok(());
        };
        // Counting pages reads them all, which must be in proportion to the work before it.
        let length = file.disk.len()?;
        if !file.guarded.is_released()
            || length < SPARE_BYTES
            || file.guarded.traffic() < length / SPARE_PART
        {
            return Ok(());
        }
        let figures = database.begin_write()?.stats()?;
        let used = figures.allocated_pages() * figures.page_size() as u64;
        if length.saturating_sub(used) > SPARE_BYTES.max(used / SPARE_PART) {
            database.compact()?;
        }
        Ok(())
    }
}

/// Opens the database as if it had this header.
fn open_with(disk: &Disk, header: Header) -> Result<(Database, Guarded), redb::Error> {
    let guarded = Guarded::new(disk.clone(), header);
    let database = Builder::new()
        .set_cache_size(CACHE)
        .create_with_backend(guarded.clone())?;
    Ok((database, guarded))
}

/// A crash leaves no file, an empty one or a whole one.
fn create(path: &Path) -> io::Result<Lock> {
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)?;
    let empty = Lock::for_writing(path)?;
    if empty.file().metadata()?.len() > 0 {
        return Err(io::Error::new(
            ErrorKind::WouldBlock,
            "another program has made the database since this one started",
        ));
    }
    let mut draft = Draft::of(path)?;
    let fill = |file| -> Result<(), redb::Error> {
        let database = Builder::new().create_file(file)?;
        let writing = database.begin_write()?;
        writing.open_table(ABOUT)?.insert("format", FORMAT)?;
        Ok(writing.commit()?)
    };
    fill(draft.file().try_clone()?).map_err(|cause| match cause {
        redb::Error::Io(cause) => cause,
        other => io::Error::other(other),
    })?;
    draft.finish()
}
