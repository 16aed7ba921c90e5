//! Loads data files without running Scheme, streaming and in parallel.
//!
//! The file is read one window at a time. The window is split into chunks at brackets that start a
//! line, and the chunks are parsed in parallel. That split is speculative: if a chunk ends inside a
//! record, the later chunks are discarded, and the next window starts at that record.
//!
//! Atoms are added in parallel too. Values, and whatever could fail or depends on order, are added
//! in the order of the file.

mod batch;
mod build;
mod cursor;
mod error;
mod instruction;
mod parse;
mod window;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use self::build::Values;
use self::error::SpannedFault;
pub use self::error::{Fault, LoadError, Place};
use self::instruction::{Chunk, Ending};
pub use self::window::is_wide_or_binary;
use self::window::{GZIP_MAGIC, Origin, Window};
use crate::Context;
use crate::error::Error;
use crate::error::WaitError;
use crate::session::Session;
use crate::store::{Atom, AtomSpace, WorkerAccess};
use crate::value::Value;

/// Reads one atom, which belongs to no space.
pub fn read_atom(text: &str) -> Result<Atom, LoadError> {
    let chunk = parse::records(text.as_bytes(), 0, true, false);
    let atom = match chunk.ending {
        Ending::Fault(mut fault) => {
            // There is no file that could have been cut off.
            if let Fault::Unclosed { is_last } = &mut fault.fault {
                *is_last = false;
            }
            Err(fault)
        }
        _ => build::detached_atom(&chunk).map_err(|fault| fault.at(0..0)),
    };
    atom.map_err(|fault| error_in_text(*fault, text))
}

/// Reads one value. The atoms in it are added to the context's space.
pub fn read_value(context: &mut Context, text: &str) -> Result<Value, LoadError> {
    let chunk = parse::value(text.as_bytes());
    let value = match chunk.ending {
        Ending::Fault(fault) => Err(fault),
        _ => build::value(context, &chunk),
    };
    value.map_err(|fault| error_in_text(*fault, text))
}

fn error_in_text(fault: SpannedFault, text: &str) -> LoadError {
    window::locate(
        fault,
        Path::new("<text>"),
        text.as_bytes(),
        Origin::default(),
    )
}

/// Adds the atoms and values of a file to a space. The file may be compressed with gzip.
///
/// After an error, the records before the faulty one have been added, and no others.
pub fn load_file(space: &AtomSpace, path: impl AsRef<Path>) -> Result<(), LoadError> {
    let mut context = Context::new(&Session::new(), space.clone());
    Loader::default().load(&mut context, path.as_ref())?;
    Ok(())
}

/// Like [`load_file`], for text from anywhere. Errors call it `name`.
///
/// ```
/// use atomese_atomspace::{AtomSpace, text::load_text};
///
/// let space = AtomSpace::new();
/// let text = r#"(Inheritance (Concept "cat") (Concept "pet"))"#;
/// load_text(&space, "pets", text.as_bytes())?;
/// assert_eq!(space.len(), 3);
/// # Ok::<(), atomese_atomspace::text::LoadError>(())
/// ```
pub fn load_text(space: &AtomSpace, name: &str, text: impl Read) -> Result<(), LoadError> {
    let mut context = Context::new(&Session::new(), space.clone());
    Loader::default().load_windows(&mut context, Window::new(Path::new(name), text))
}

/// Options for loading files.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Loader {
    /// Whether an unknown type whose name ends in `Node` or `Link` is declared on sight.
    pub declares_types: bool,
    /// Whether a last record that is cut off is left out, with a warning in place of an error.
    pub allows_truncated: bool,
}

impl Loader {
    /// Like [`load_file`], into the context's space. Returns the warning, if there is one.
    pub fn load(self, context: &mut Context, path: &Path) -> Result<Option<String>, LoadError> {
        let source = open(path).map_err(|source| LoadError::Io {
            path: path.into(),
            source,
        })?;
        match self.load_windows(context, Window::new(path, source)) {
            Ok(()) => Ok(None),
            Err(error) if self.allows_truncated && error.is_truncation() => {
                Ok(Some(error.warning()))
            }
            Err(error) => Err(error),
        }
    }

    fn load_windows(
        self,
        context: &mut Context,
        mut window: Window<'_, impl Read>,
    ) -> Result<(), LoadError> {
        while window.fill()? {
            if context.session().is_interrupted() {
                return Err(Error::from(WaitError::Interrupted).into());
            }
            let mut chunks = self.parse_chunks(window.text(), &window.chunks(), window.is_last());

            let guard = context.space().begin_write()?;
            add_chunks(context, &chunks, &guard.for_workers())
                .map_err(|fault| window.error(*fault))?;
            drop(guard);

            let loaded = match chunks.pop().map(|last| last.ending) {
                Some(Ending::Fault(fault)) => return Err(window.error(*fault)),
                Some(Ending::Unfinished { start }) => start,
                Some(Ending::Complete) | None => window.text().len(),
            };
            drop_in_parallel(chunks);
            window.advance(loaded)?;
        }
        window.finish()
    }

    /// Parses the chunks, and keeps them up to the first that does not end between two records.
    fn parse_chunks<'a>(
        self,
        text: &'a [u8],
        ranges: &[Range<usize>],
        is_last_window: bool,
    ) -> Vec<Chunk<'a>> {
        let parse = |range: &Range<usize>| {
            let ends_the_file = is_last_window && range.end == text.len();
            parse::records(
                &text[..range.end],
                range.start,
                ends_the_file,
                self.declares_types,
            )
        };
        let mut chunks: Vec<Chunk<'a>> = match ranges {
            [only] => vec![parse(only)],
            _ => ranges.par_iter().map(parse).collect(),
        };

        let is_incomplete = |chunk: &Chunk<'_>| !matches!(chunk.ending, Ending::Complete);
        if let Some(last) = chunks.iter().position(is_incomplete) {
            chunks.truncate(last + 1);
            // An earlier chunk may declare a type that a faulty one lacked, so that is parsed again.
            let chunk = &mut chunks[last];
            if last > 0 && matches!(chunk.ending, Ending::Fault(_)) {
                let start = ranges[last].start;
                chunk.instructions.clear();
                chunk.ending = Ending::Unfinished { start };
            }
        }
        chunks
    }
}

fn open(path: &Path) -> std::io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    if file.fill_buf()?.starts_with(GZIP_MAGIC) {
        return Ok(Box::new(flate2::bufread::MultiGzDecoder::new(file)));
    }
    Ok(Box::new(file))
}

/// Adds each run of chunks that need no order in parallel, and the other chunks one by one.
fn add_chunks(
    context: &mut Context,
    chunks: &[Chunk<'_>],
    access: &WorkerAccess,
) -> Result<(), Box<SpannedFault>> {
    for run in chunks.chunk_by(|earlier, later| !earlier.needs_order && !later.needs_order) {
        if let [only] = run {
            build::add_chunk(context, only, Values::AfterEachRecord)?;
            continue;
        }
        let deferred: Vec<_> = run
            .par_iter()
            .map(|chunk| {
                access.run(|| build::add_chunk(&mut context.fork(), chunk, Values::Deferred))
            })
            .collect();
        for writes in deferred {
            build::apply(writes?, context.space())?;
        }
    }
    Ok(())
}

fn drop_in_parallel(chunks: Vec<Chunk<'_>>) {
    // A small file never starts the thread pool.
    if !chunks.is_empty() {
        chunks.into_par_iter().for_each(drop);
    }
}
