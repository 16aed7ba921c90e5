//! Writes a whole space to a file: in the order of its text, and wholly or not at all.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use atomspace::internal::AtomExt;
use atomspace::internal::text::{Writer, declaration};
use atomspace::{Atom, AtomSpace, Result, Type};
use rayon::prelude::*;

use super::{append, is_gzip};
use crate::backend::failure;
use crate::draft::{self, Draft, Lock};

const SHARE: usize = 1 << 13;

/// Replaces a file with the atoms and values that a space sees, one record a line, sorted.
/// A crash leaves the old file or the new one. A name that ends in `.gz` is packed with gzip.
pub fn save(space: &AtomSpace, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let saved = with_lines(space, |lines| {
        if draft::is_written_in_place(path) {
            return append_in_place(path, lines);
        }
        draft::replace(path, |draft| append(draft, is_gzip(path), lines))
    })?;
    saved.map_err(|error| failure(path.display(), error))
}

/// Adds the same records after those that a file has. Only a pipe or a device comes without a lock.
pub fn add(space: &AtomSpace, path: &Path, lock: Option<&mut Lock>) -> Result<()> {
    let added = with_lines(space, |lines| {
        let Some(lock) = lock else {
            return append_in_place(path, lines);
        };
        let mut draft = Draft::of(path)?;
        io::copy(&mut File::open(path)?, draft.file())?;
        append(draft.file(), is_gzip(path), lines)?;
        *lock = draft.finish()?;
        Ok(())
    })?;
    added.map_err(|error| failure(path.display(), error))
}

/// Writes what [`save_file`](crate::save_file) would to any output. The inner error is the output's.
pub fn print(space: &AtomSpace, out: impl io::Write) -> Result<io::Result<()>> {
    with_lines(space, |lines| {
        let mut out = io::BufWriter::new(out);
        lines
            .map(str::as_bytes)
            .try_for_each(|line| io::Write::write_all(&mut out, line))?;
        io::Write::flush(&mut out)
    })
}

fn with_lines<T>(
    space: &AtomSpace,
    write: impl FnOnce(&mut dyn Iterator<Item = &str>) -> T,
) -> Result<T> {
    let atoms: Vec<Atom> = space.atoms().collect();
    let shares: Vec<_> = match atoms.len() {
        ..=SHARE => vec![records(space, &atoms)?],
        _ => atoms
            .par_chunks(SHARE)
            .map(|share| records(space, share))
            .collect::<Result<_>>()?,
    };
    let mut lines: Vec<&str> = shares
        .iter()
        .flat_map(|(text, bounds)| bounds.windows(2).map(|it| &text.out[it[0]..it[1]]))
        .collect();
    if shares.len() > 1 {
        lines.par_sort_unstable()
    } else {
        lines.sort_unstable()
    }
    let declarations = declarations(
        shares
            .iter()
            .flat_map(|it| &it.0.declared)
            .copied()
            .collect(),
    );
    Ok(write(&mut [&*declarations].into_iter().chain(lines)))
}

/// The text of those atoms that no other record would hold, and where each record starts.
fn records(space: &AtomSpace, atoms: &[Atom]) -> Result<(Writer, Vec<usize>)> {
    let (mut text, mut bounds) = (Writer::for_file(crate::recipe::recipe), vec![0]);
    for atom in atoms {
        let values = atom.entries();
        if !values.is_empty() || space.incoming_count(atom, None) == 0 || atom.to_space().is_some()
        {
            text.record(atom, &values)?;
            bounds.push(text.out.len());
        }
    }
    Ok((text, bounds))
}

/// Parents first, and otherwise by name, whatever order they were declared in.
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

fn append_in_place<'a>(path: &Path, lines: impl Iterator<Item = &'a str>) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    append(&mut file, path.extension() == Some("gz".as_ref()), lines)
}
