//! A database's file: creating it, opening and checking it, committing, and going on after an I/O
//! error.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atomspace::Result;
use redb::backends::InMemoryBackend;
use redb::{Builder, Database, ReadableDatabase, TableDefinition, WriteTransaction};

use super::OpenError;
use super::blocks::{Transaction, from_redb};
use super::disk::{Disk, GuardedDisk, read_header};
use super::folder::refuse_rocksdb;
use super::header::{self, Header};
use crate::draft::{DATABASE_MAGIC, Draft, Lock};
use crate::error::Fault;
use crate::tuning::database::{CACHE_BYTES, COMPACT_BYTES, COMPACT_FRACTION};

/// The version of the layout of tables, records and values.
pub const FORMAT: u64 = 1;
const ABOUT: TableDefinition<'_, &str, u64> = TableDefinition::new("atomese");

/// How a database is opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// A missing file is made at once.
    Write,
    /// A missing file reads as empty, and is made by the first commit.
    WriteLazily,
    /// A missing file is an error.
    WriteExisting,
}

pub struct DatabaseFile {
    path: PathBuf,
    /// `None` after a failure, until the file has been opened again.
    database: Option<Database>,
    /// `None` while there is no file, and the database is an empty one in memory.
    file: Option<OpenFile>,
}

struct OpenFile {
    disk: Disk,
    guarded: GuardedDisk,
    /// The header of the last commit that succeeded.
    header: Header,
}

impl DatabaseFile {
    pub fn open(path: &Path, access: Access) -> Result<Self, OpenError> {
        refuse_rocksdb(path)?;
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
            (Access::WriteLazily, true) => return Self::without_file(path).map_err(refusal),
            (Access::Write, true) => create(path),
            (Access::Read, false) => Lock::for_reading(path),
            (_, false) => Lock::for_writing(path),
        };
        Self::open_on(Arc::new(lock.map_err(refusal)?), path)
    }

    fn without_file(path: &Path) -> io::Result<Self> {
        // If the folder cannot take a file, that should show now, and not after all the work.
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
        let damaged_or_io = |cause| OpenError::of_redb(path, cause);
        let (database, file) = OpenFile::open(disk).map_err(damaged_or_io)?;
        match read_format(&database).map_err(damaged_or_io)? {
            Some(FORMAT) => Ok(Self {
                path: path.into(),
                database: Some(database),
                file: Some(file),
            }),
            Some(format) => Err(OpenError::NewerFormat {
                path: path.into(),
                format,
            }),
            None => Err(OpenError::Foreign { path: path.into() }),
        }
    }

    /// redb's handle, which is opened again if a failure has dropped it.
    fn database(&mut self) -> Result<&Database> {
        if let (None, Some(file)) = (&self.database, &mut self.file) {
            let (database, guarded) = open_with(&file.disk, file.header).map_err(from_redb)?;
            file.guarded = guarded;
            self.database = Some(database);
        }
        Ok(self
            .database
            .as_ref()
            .expect("only a database with a file is dropped"))
    }

    pub fn begin_reading(&mut self) -> Result<Transaction> {
        let reading = self.database()?.begin_read().map_err(from_redb)?;
        Ok(Transaction::Read(reading))
    }

    /// Makes the file if there is none yet.
    pub fn begin_writing(&mut self) -> Result<Transaction> {
        if self.file.is_none() {
            let disk = Arc::new(create(&self.path).map_err(Fault::Io)?);
            *self = Self::open_on(disk, &self.path)?;
        }
        // Opening redb again replaces the guarded disk, so that comes before releasing it.
        self.database()?;
        if let Some(file) = &self.file {
            file.guarded.release().map_err(Fault::Io)?;
        }
        let writing = self.database()?.begin_write().map_err(from_redb)?;
        Ok(Transaction::Write(writing))
    }

    pub fn commit(&mut self, writing: WriteTransaction) -> Result<()> {
        writing.commit().map_err(from_redb)?;
        let file = self.file.as_mut().expect("writing makes the file");
        file.header = read_header(&*file.disk).map_err(Fault::Io)?.acknowledged();
        // This needs no sync, and may fail. Without the flag the commit is just as durable.
        let flags = file.header.bytes[header::FLAGS];
        let _ = file.disk.write(header::FLAGS as u64, &[flags]);
        Ok(())
    }

    /// Goes back to the last commit. redb takes no more work after an I/O error, so it is opened
    /// again when next needed.
    pub fn reset_to_last_commit(&mut self) {
        let Some(file) = self.file.as_ref().filter(|file| file.guarded.is_released()) else {
            return;
        };
        file.guarded.hold(file.header);
        self.database = None;
        // The commit that failed may have got as far as the header.
        // If the old one cannot be put back now, the next write does that.
        if file.disk.write(0, &file.header.bytes).is_ok() {
            let _ = file.disk.sync_data();
        }
    }

    /// Gives free pages back to the file system, if this opening has written and they are many.
    pub fn compact(&mut self) -> Result<(), redb::Error> {
        let (Some(database), Some(file)) = (&mut self.database, &self.file) else {
            return Ok(());
        };
        // Counting pages reads them all, which must be in proportion to the work before it.
        let length = file.disk.len()?;
        if !file.guarded.is_released()
            || length < COMPACT_BYTES
            || file.guarded.traffic() < length / COMPACT_FRACTION
        {
            return Ok(());
        }
        let figures = database.begin_write()?.stats()?;
        let used = figures.allocated_pages() * figures.page_size() as u64;
        if length.saturating_sub(used) > COMPACT_BYTES.max(used / COMPACT_FRACTION) {
            database.compact()?;
        }
        Ok(())
    }
}

impl OpenFile {
    fn open(disk: Disk) -> Result<(Database, Self), redb::Error> {
        let found = read_header(&*disk)?;
        let mut opened = open_with(&disk, found)?;
        // A later commit beside an acknowledged one was cut off, or else the flag that names the
        // primary one is damaged. Its checksums tell which.
        if found.is_acknowledged() && found.has_later_commit() {
            opened = open_with(&disk, found.unacknowledged())?;
        }
        let (database, guarded) = opened;
        let header = read_header(&guarded)?;
        Ok((
            database,
            Self {
                disk,
                guarded,
                header,
            },
        ))
    }
}

/// The version of our format. Another program's redb file has none.
fn read_format(database: &Database) -> Result<Option<u64>, redb::Error> {
    match database.begin_read()?.open_table(ABOUT) {
        Ok(about) => Ok(about.get("format")?.map(|format| format.value())),
        Err(redb::TableError::Storage(cause)) => Err(cause.into()),
        Err(_) => Ok(None),
    }
}

/// Opens the database as if it had this header.
fn open_with(disk: &Disk, header: Header) -> Result<(Database, GuardedDisk), redb::Error> {
    let guarded = GuardedDisk::new(disk.clone(), header);
    let database = Builder::new()
        .set_cache_size(CACHE_BYTES)
        .create_with_backend(guarded.clone())?;
    Ok((database, guarded))
}

/// Makes an empty database, and locks it. A crash leaves no file, an empty one or a whole one.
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
    match write_empty_database(draft.file().try_clone()?) {
        Ok(()) => draft.finish(),
        Err(redb::Error::Io(cause)) => Err(cause),
        Err(other) => Err(io::Error::other(other)),
    }
}

fn write_empty_database(file: std::fs::File) -> Result<(), redb::Error> {
    let database = Builder::new().create_file(file)?;
    let writing = database.begin_write()?;
    writing.open_table(ABOUT)?.insert("format", FORMAT)?;
    Ok(writing.commit()?)
}
