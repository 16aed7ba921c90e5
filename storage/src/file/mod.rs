//! The back end of `FileStorageNode`: a text file that records are appended to. The file is a log.
//! Loading it replays every record, so a later value replaces an earlier one. It cannot find one
//! atom, delete one, or keep frames.

mod dump;
mod tail;

use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use atomspace::internal::AtomExt;
use atomspace::internal::text::{Writer, declaration};
use atomspace::text::Loader;
use atomspace::{Atom, AtomSpace, Context, Error, Result, Type};
use parking_lot::Mutex;

pub use self::dump::{print_space, save_file};
use crate::backend::{Backend, Deletion, Read, Write};
use crate::draft::{self, Lock};
use crate::error::{Fault, in_store};
use crate::recipe::recipe;
use crate::tuning::FILE_BUFFER_BYTES;

pub struct TextFile {
    path: PathBuf,
    allows_truncated: bool,
    state: Mutex<State>,
}

struct State {
    /// Records that are not in the file yet. They stay here if writing them fails.
    waiting: Writer,
    /// The types that this opening has declared in the file.
    declared: BTreeSet<Type>,
    /// Held from the first write until closing. A pipe or a device has none.
    lock: Option<Lock>,
    is_tail_checked: bool,
    is_synced: bool,
    is_loaded: bool,
}

impl TextFile {
    pub fn open(path: &Path, allows_truncated: bool) -> Result<Self> {
        if let Err(error) = open_for_appending(path) {
            // A file that cannot be written can still be loaded.
            let is_protected = matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            );
            if !is_protected || File::open(path).is_err() {
                return Err(in_store(path.display(), error));
            }
        }
        let state = State {
            waiting: Writer::for_file(recipe),
            declared: BTreeSet::new(),
            lock: None,
            is_tail_checked: false,
            is_synced: true,
            is_loaded: false,
        };
        // A script may change its working directory later.
        let path = std::path::absolute(path).map_err(|error| in_store(path.display(), error))?;
        Ok(Self {
            path,
            allows_truncated,
            state: state.into(),
        })
    }

    fn failed(&self, fault: impl Into<Fault>) -> Error {
        in_store(self.path.display(), fault)
    }

    fn refuse<T>(&self, operation: &'static str) -> Result<T> {
        Err(self.failed(Fault::NotInTextFile { operation }))
    }

    fn lock_file(&self, state: &mut State) -> io::Result<()> {
        if state.lock.is_none() && !draft::is_written_in_place(&self.path) {
            draft::refuse_database(&self.path)?;
            open_for_appending(&self.path)?;
            state.lock = Some(Lock::for_writing(&self.path)?);
        }
        Ok(())
    }

    /// Locks the file, and makes sure once that it ends between two records.
    fn check_tail(&self, state: &mut State) -> Result<(), Fault> {
        self.lock_file(state)?;
        if !state.is_tail_checked {
            tail::make_ready(&self.path, self.allows_truncated)?;
            state.is_tail_checked = true;
        }
        Ok(())
    }

    /// Appends the waiting records, after the declarations of any new types in them.
    fn flush(&self, state: &mut State) -> Result<(), Fault> {
        if state.waiting.out.is_empty() {
            return Ok(());
        }
        self.check_tail(state)?;
        let new_types = state.waiting.declared.difference(&state.declared);
        let mut text: String = new_types.map(|&ty| declaration(ty) + "\n").collect();
        text += &state.waiting.out;

        let mut file = open_for_appending(&self.path)?;
        let old_len = file.metadata()?.len();
        state.is_synced = false;
        if let Err(error) = append(&mut file, is_gzip(&self.path), [&*text]) {
            // Half a record would swallow all that follow it.
            let _ = file.set_len(old_len);
            return Err(error.into());
        }
        state.declared.clone_from(&state.waiting.declared);
        state.waiting.out.clear();
        Ok(())
    }

    fn sync(&self, state: &mut State) -> Result<(), Fault> {
        self.flush(state)?;
        if !state.is_synced && self.path.is_file() {
            File::open(&self.path)?.sync_all()?;
            draft::sync_folder(&self.path)?;
        }
        state.is_synced = true;
        Ok(())
    }
}

/// Whether a file is compressed with gzip. An empty file goes by its name.
fn is_gzip(path: &Path) -> bool {
    match draft::start_of(path) {
        Some(start) => start == [0x1f, 0x8b],
        None => path.extension() == Some("gz".as_ref()),
    }
}

fn open_for_appending(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}

/// Appends texts to a file. If they are compressed, they form a gzip member of their own.
fn append<'a>(
    file: &mut File,
    compresses: bool,
    texts: impl IntoIterator<Item = &'a str>,
) -> io::Result<()> {
    if !compresses {
        return write_texts(file, texts);
    }
    let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
    write_texts(&mut encoder, texts)?;
    encoder.finish()?;
    Ok(())
}

fn write_texts<'a>(
    out: impl io::Write,
    texts: impl IntoIterator<Item = &'a str>,
) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(FILE_BUFFER_BYTES, out);
    for text in texts {
        out.write_all(text.as_bytes())?;
    }
    out.flush()
}

impl Backend for TextFile {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        if let Read::Atom(_) | Read::Value(..) = read {
            return self.refuse("fetch one atom or value");
        }
        let mut state = self.state.lock();
        if state.is_loaded {
            return Ok(());
        }
        self.flush(&mut state).map_err(|error| self.failed(error))?;
        drop(state);
        let mut loader = Loader::default();
        loader.allows_truncated = self.allows_truncated;
        if let Some(warning) = loader.load(context, &self.path).map_err(Error::foreign)? {
            let _ = io::stderr().write_all(warning.as_bytes());
        }
        self.state.lock().is_loaded = true;
        Ok(())
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let mut state = self.state.lock();
        self.lock_file(&mut state)
            .map_err(|error| self.failed(error))?;
        match write {
            Write::Atom(atom) => state.waiting.record(atom, &atom.entries()),
            Write::Value(atom, key) => match atom.value(key) {
                Some(value) => state.waiting.record(atom, &[(key.clone(), value)]),
                None => state.waiting.line(|text| {
                    text.push("(cog-set-value! ").atom(atom)?;
                    text.atom(key)?;
                    text.push(" #f)");
                    Ok(())
                }),
            },
            Write::Add(..) => self.refuse("add to a stored value"),
        }?;
        if state.waiting.out.len() >= FILE_BUFFER_BYTES {
            self.flush(&mut state).map_err(|error| self.failed(error))?;
        }
        Ok(())
    }

    fn delete(&self, _: &AtomSpace, _: &Atom, _: bool) -> Result<Deletion> {
        self.refuse("delete an atom")
    }

    fn store_space(&self, space: &AtomSpace) -> Result<()> {
        let mut state = self.state.lock();
        self.flush(&mut state).map_err(|error| self.failed(error))?;
        self.check_tail(&mut state)
            .map_err(|error| self.failed(error))?;
        dump::add(space, &self.path, state.lock.as_mut())
    }

    fn erase(&self) -> Result<()> {
        let mut state = self.state.lock();
        self.lock_file(&mut state)
            .map_err(|error| self.failed(error))?;
        File::create(&self.path).map_err(|error| self.failed(error))?;
        state.waiting = Writer::for_file(recipe);
        state.declared.clear();
        state.is_synced = false;
        Ok(())
    }

    fn store_frames(&self, _: &AtomSpace) -> Result<()> {
        self.refuse("keep frames")
    }

    fn load_frames(&self, _: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.refuse("keep frames")
    }

    fn delete_frame(&self, _: &AtomSpace) -> Result<()> {
        self.refuse("keep frames")
    }

    fn barrier(&self) -> Result<()> {
        self.sync(&mut self.state.lock())
            .map_err(|error| self.failed(error))
    }

    fn close(&self) -> Result<()> {
        let saved = self.barrier();
        self.state.lock().lock = None;
        saved
    }

    fn describe(&self) -> Result<String> {
        let metadata = self.path.metadata().map_err(|error| self.failed(error))?;
        let waiting = self.state.lock().waiting.out.len();
        Ok(format!("{} bytes, and {waiting} waiting", metadata.len()))
    }
}
