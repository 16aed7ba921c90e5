//! Creates and opens a database's file, and refuses those that are not ours.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use atomspace::{Error, Result};
use redb::{Builder, Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase, TableDefinition};

use super::blocks::{Transaction, failed};
use crate::storage::file::{sibling, sync_folder};

/// The version of the layout of tables, records and values.
pub const FORMAT: u64 = 1;
const ABOUT: TableDefinition<'_, &str, u64> = TableDefinition::new("atomese");
const CACHE: usize = 128 << 20;

pub enum Handle {
    Reader(ReadOnlyDatabase),
    Writer(Database),
}

impl Handle {
    pub fn open(path: &Path, is_read_only: bool) -> Result<Self> {
        if !is_read_only && path.metadata().map_or(true, |it| it.is_file() && it.len() == 0) {
            create(path)?;
        }
        check_header(path)?;
        let mut builder = Builder::new();
        builder.set_cache_size(CACHE);
        // Opening for writing changes a file, so it is first looked at as a reader.
        match builder.open_read_only(path) {
            Ok(reader) if is_read_only => {
                return check_format(&reader).map(|()| Self::Reader(reader));
            }
            Ok(reader) => check_format(&reader)?,
            Err(DatabaseError::RepairAborted) => {}
            Err(error) => return Err(refusal(error)),
        }
        let writer = open_writer(&builder, path).map_err(refusal)?;
        check_format(&writer)?;
        if !is_read_only {
            return Ok(Self::Writer(writer));
        }
        drop(writer);
        builder.open_read_only(path).map(Self::Reader).map_err(refusal)
    }

    pub fn begin(&self) -> Result<Transaction> {
        match self {
            Self::Reader(reader) => reader.begin_read().map(Transaction::Read).map_err(failed),
            Self::Writer(writer) => {
                let mut writing = writer.begin_write().map_err(failed)?;
                // Opening after a crash then takes no longer than any other.
                writing.set_quick_repair(true);
                Ok(Transaction::Write(writing))
            }
        }
    }
}

/// A reader's lock ends only with the last copy of its descriptor, and a program that another thread
/// is just starting has one for a moment.
fn open_writer(builder: &Builder, path: &Path) -> Result<Database, DatabaseError> {
    let deadline = Instant::now() + Duration::from_secs(1);
    loop {
        match builder.open(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(2));
            }
            outcome => return outcome,
        }
    }
}

/// A crash leaves no file, or a whole one.
fn create(path: &Path) -> Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let new = sibling(path).map_err(Error::foreign)?;
    let database =
        Builder::new().create_file(new.reopen().map_err(Error::foreign)?).map_err(failed)?;
    let writing = database.begin_write().map_err(failed)?;
    writing.open_table(ABOUT).map_err(failed)?.insert("format", FORMAT).map_err(failed)?;
    writing.commit().map_err(failed)?;
    drop(database);
    let is_empty = path.metadata().is_ok_and(|it| it.len() == 0);
    match if is_empty { new.persist(path) } else { new.persist_noclobber(path) } {
        Err(error) if !path.exists() => Err(Error::foreign(error.error)),
        _ => sync_folder(path).map_err(Error::foreign),
    }
}

/// redb panics at a file that is shorter than its header says.
fn check_header(path: &Path) -> Result<()> {
    let about = path.metadata().map_err(Error::foreign)?;
    let mut header = [0; 32];
    let is_read = about.is_file()
        && File::open(path).map_err(Error::foreign)?.read_exact(&mut header).is_ok();
    if !is_read || !header.starts_with(b"redb") {
        return Err(Error::foreign("this is not an Atomese database"));
    }
    let word = |at: usize| u128::from(u32::from_le_bytes(header.as_chunks().0[at]));
    let [page, region_header, region_pages, regions, last_pages] = [3, 4, 5, 6, 7].map(word);
    let pages = 1 + regions * (region_header + region_pages) + last_pages;
    // A writer may be shrinking it just now.
    let is_in_use = || File::open(path).is_ok_and(|file| file.try_lock_shared().is_err());
    if page != 4096 || (u128::from(about.len()) < page * pages && !is_in_use()) {
        return Err(Error::foreign("the database is cut off or damaged; restore it from a copy"));
    }
    Ok(())
}

fn check_format(database: &impl ReadableDatabase) -> Result<()> {
    let about = database.begin_read().map_err(failed)?.open_table(ABOUT).ok();
    match about.and_then(|about| Some(about.get("format").ok()??.value())) {
        Some(FORMAT) => Ok(()),
        Some(format) => Err(Error::foreign(format!(
            "the database has format {format}, and this release reads format {FORMAT}; use a newer release"
        ))),
        None => Err(Error::foreign("this is another program's redb file, not an Atomese database")),
    }
}

fn refusal(error: DatabaseError) -> Error {
    match error {
        DatabaseError::DatabaseAlreadyOpen => Error::foreign(
            "the database is open elsewhere, and a writer needs it alone; to share it, use `atomese serve`",
        ),
        other => failed(other),
    }
}
