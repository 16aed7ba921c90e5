//! The back end of `FileStorageNode`: a text file that records are added to.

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

pub use self::dump::{print, save};
use super::backend::{Backend, Deletion, Read, Write, failure};
use crate::draft::{self, Lock};

const BUFFER: usize = 1 << 18;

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
    /// Held from the first write until closing.
    lock: Option<Lock>,
    is_tail_checked: bool,
    is_synced: bool,
    is_loaded: bool,
}

impl TextFile {
    pub fn open(path: &Path, allows_truncated: bool) -> Result<Self> {
        let failed = |error| failure(path.display(), error);
        if let Err(error) = OpenOptions::new().create(true).append(true).open(path) {
            let may_read = matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            );
            File::open(path)
                .ok()
                .filter(|_| may_read)
                .ok_or(error)
                .map_err(failed)?;
        }
        let state = State {
            waiting: Writer::for_file(crate::recipe::recipe),
            declared: BTreeSet::new(),
            lock: None,
            is_tail_checked: false,
            is_synced: true,
            is_loaded: false,
        };
        // A script may change its folder later.
        let path = std::path::absolute(path).map_err(failed)?;
        Ok(Self {
            path,
            allows_truncated,
            state: state.into(),
        })
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        failure(self.path.display(), cause)
    }

    fn refuse<T>(&self, what: &str) -> Result<T> {
        Err(self.failed(format!("a text file cannot {what}; a RedbStorageNode can")))
    }

    fn claim(&self, state: &mut State) -> io::Result<()> {
        if state.lock.is_none() && !draft::is_written_in_place(&self.path) {
            draft::refuse_database(&self.path)?;
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(&self.path)?;
            state.lock = Some(Lock::for_writing(&self.path)?);
        }
        Ok(())
    }

    fn check_tail(&self, state: &mut State) -> io::Result<()> {
        self.claim(state)?;
        if !state.is_tail_checked {
            tail::make_ready(&self.path, self.allows_truncated)?;
            state.is_tail_checked = true;
        }
        Ok(())
    }

    fn flush(&self, state: &mut State) -> io::Result<()> {
        if state.waiting.out.is_empty() {
            return Ok(());
        }
        self.check_tail(state)?;
        let new_types = state.waiting.declared.difference(&state.declared);
        let declarations: String = new_types.map(|&ty| declaration(ty) + "\n").collect();
        let mut file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&self.path)?;
        let length = file.metadata()?.len();
        state.is_synced = false;
        let text = declarations + &state.waiting.out;
        // Half a record would swallow all that follow it.
        append(&mut file, is_gzip(&self.path), [&*text])
            .inspect_err(|_| _ = file.set_len(length))?;
        state.declared.clone_from(&state.waiting.declared);
        state.waiting.out.clear();
        Ok(())
    }
}

/// Whether a file is packed with gzip, or if it is still empty, is named as one that is.
fn is_gzip(path: &Path) -> bool {
    match draft::start_of(path) {
        Some(start) => start == [0x1f, 0x8b],
        None => path.extension() == Some("gz".as_ref()),
    }
}

fn append<'a>(
    file: &mut File,
    packs: bool,
    texts: impl IntoIterator<Item = &'a str>,
) -> io::Result<()> {
    let write_to = |out: &mut dyn io::Write| {
        let mut out = io::BufWriter::with_capacity(BUFFER, out);
        texts
            .into_iter()
            .try_for_each(|text| out.write_all(text.as_bytes()))?;
        out.flush()
    };
    if !packs {
        return write_to(file);
    }
    let mut packer = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
    write_to(&mut packer)?;
    packer.finish().map(drop)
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
            let _nobody_to_tell = io::stderr().write_all(warning.as_bytes());
        }
        self.state.lock().is_loaded = true;
        Ok(())
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let mut state = self.state.lock();
        self.claim(&mut state).map_err(|error| self.failed(error))?;
        match write {
            Write::Atom(atom) => state.waiting.record(atom, &atom.entries()),
            Write::Value(atom, key) => match atom.value(key) {
                Some(value) => state.waiting.record(atom, &[(key.clone(), value)]),
                None => state.waiting.line(|text| {
                    text.push("(cog-set-value! ").atom(atom)?;
                    text.atom(key).map(|()| _ = text.push(" #f)"))
                }),
            },
            Write::Add(..) => self.refuse("add to a stored value"),
        }?;
        if state.waiting.out.len() >= BUFFER {
            self.flush(&mut state).map_err(|error| self.failed(error))?;
        }
        Ok(())
    }

    fn delete(&self, _: &AtomSpace, _: &Atom, _: bool) -> Result<Deletion> {
        self.refuse("delete an atom")
    }

    fn store_space(&self, space: &AtomSpace) -> Result<()> {
        let mut state = self.state.lock();
        let ready = self
            .flush(&mut state)
            .and_then(|()| self.check_tail(&mut state));
        ready.map_err(|error| self.failed(error))?;
        dump::add(space, &self.path, state.lock.as_mut())
    }

    fn erase(&self) -> Result<()> {
        let mut state = self.state.lock();
        let emptied = self
            .claim(&mut state)
            .and_then(|()| File::create(&self.path));
        emptied.map_err(|error| self.failed(error))?;
        (state.waiting, state.declared, state.is_synced) = (
            Writer::for_file(crate::recipe::recipe),
            BTreeSet::new(),
            false,
        );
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
        let mut state = self.state.lock();
        let sync = |state: &mut State| {
            self.flush(state)?;
            if !state.is_synced && self.path.is_file() {
                File::open(&self.path)?.sync_all()?;
                draft::sync_folder(&self.path)?;
            }
            state.is_synced = true;
            io::Result::Ok(())
        };
        sync(&mut state).map_err(|error| self.failed(error))
    }

    fn close(&self) -> Result<()> {
        let saved = self.barrier();
        self.state.lock().lock = None;
        saved
    }

    fn describe(&self) -> Result<String> {
        let length = self
            .path
            .metadata()
            .map_err(|error| self.failed(error))?
            .len();
        Ok(format!(
            "{length} bytes, and {} waiting",
            self.state.lock().waiting.out.len()
        ))
    }
}
