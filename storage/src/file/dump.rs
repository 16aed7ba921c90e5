//! Writes a whole space as text. The records are sorted, so equal spaces give equal files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use atomspace::internal::AtomExt;
use atomspace::internal::text::{Writer, declaration};
use atomspace::{Atom, AtomSpace, Result, Type};
use rayon::prelude::*;

use super::{append, is_gzip, open_for_appending, write_texts};
use crate::draft::{self, Draft, Lock};
use crate::error::{Fault, in_store};
use crate::recipe::recipe;
use crate::tuning::DUMP_CHUNK_ATOMS;

/// Replaces a file with the atoms and values that a space sees, one record a line, sorted.
///
/// A crash leaves the old file or the new one. A name that ends in `.gz` is compressed with gzip.
pub fn save_file(space: &AtomSpace, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let dump = Dump::of(space)?;
    let saved = if draft::is_written_in_place(path) {
        append_in_place(path, dump.lines())
    } else {
        draft::replace_file(path, |draft| append(draft, is_gzip(path), dump.lines()))
    };
    saved.map_err(|error| in_store(path.display(), error))
}

/// Appends a space's records to a file, wholly or not at all. Only a pipe or a device comes without
/// a lock.
pub fn add(space: &AtomSpace, path: &Path, lock: Option<&mut Lock>) -> Result<()> {
    let dump = Dump::of(space)?;
    let added = match lock {
        Some(lock) => append_to_copy(path, lock, dump.lines()),
        None => append_in_place(path, dump.lines()),
    };
    added.map_err(|error| in_store(path.display(), error))
}

/// Writes what [`save_file`] would to any output.
pub fn print_space(space: &AtomSpace, out: impl io::Write) -> Result<()> {
    let dump = Dump::of(space)?;
    Ok(write_texts(out, dump.lines()).map_err(Fault::Io)?)
}

/// The text of a space.
struct Dump {
    declarations: String,
    chunks: Vec<Chunk>,
}

/// The records of some atoms, end to end.
struct Chunk {
    text: Writer,
    /// Where each record starts, and the last one ends.
    bounds: Vec<usize>,
}

impl Dump {
    fn of(space: &AtomSpace) -> Result<Self> {
        let atoms: Vec<Atom> = space.atoms().collect();
        // A small space starts no threads.
        let chunks: Vec<Chunk> = if atoms.len() <= DUMP_CHUNK_ATOMS {
            vec![Chunk::of(space, &atoms)?]
        } else {
            let parts = atoms.par_chunks(DUMP_CHUNK_ATOMS);
            parts
                .map(|part| Chunk::of(space, part))
                .collect::<Result<_>>()?
        };
        let types = chunks.iter().flat_map(|chunk| &chunk.text.declared);
        Ok(Self {
            declarations: declarations(types.copied().collect()),
            chunks,
        })
    }

    /// The declarations, and then the records in sorted order.
    fn lines(&self) -> impl Iterator<Item = &str> {
        let mut lines: Vec<&str> = self.chunks.iter().flat_map(Chunk::records).collect();
        if self.chunks.len() > 1 {
            lines.par_sort_unstable();
        } else {
            lines.sort_unstable();
        }
        std::iter::once(&*self.declarations).chain(lines)
    }
}

impl Chunk {
    /// An atom without values needs no record of its own if a link contains it.
    fn of(space: &AtomSpace, atoms: &[Atom]) -> Result<Self> {
        let mut text = Writer::for_file(recipe);
        let mut bounds = vec![0];
        for atom in atoms {
            let values = atom.entries();
            if !values.is_empty()
                || space.incoming_count(atom, None) == 0
                || atom.to_space().is_some()
            {
                text.record(atom, &values)?;
                bounds.push(text.out.len());
            }
        }
        Ok(Self { text, bounds })
    }

    fn records(&self) -> impl Iterator<Item = &str> {
        self.bounds
            .windows(2)
            .map(|ends| &self.text.out[ends[0]..ends[1]])
    }
}

/// Declares types with parents first, and otherwise by name, whatever order they were made in.
fn declarations(types: BTreeSet<Type>) -> String {
    let mut depths = foldhash::HashMap::<Type, usize>::default();
    for &ty in &types {
        let deepest = ty
            .parents()
            .iter()
            .filter_map(|parent| depths.get(parent))
            .max();
        depths.insert(ty, deepest.map_or(0, |depth| depth + 1));
    }
    let mut types = Vec::from_iter(types);
    types.sort_by_key(|ty| (depths[ty], ty.name()));
    types.into_iter().map(|ty| declaration(ty) + "\n").collect()
}

/// Appends to a draft that starts as a copy of the file, and then replaces it.
fn append_to_copy<'a>(
    path: &Path,
    lock: &mut Lock,
    lines: impl Iterator<Item = &'a str>,
) -> io::Result<()> {
    let mut draft = Draft::of(path)?;
    io::copy(&mut File::open(path)?, draft.file())?;
    append(draft.file(), is_gzip(path), lines)?;
    *lock = draft.finish()?;
    Ok(())
}

fn append_in_place<'a>(path: &Path, lines: impl Iterator<Item = &'a str>) -> io::Result<()> {
    let compresses = path.extension() == Some("gz".as_ref());
    append(&mut open_for_appending(path)?, compresses, lines)
}
