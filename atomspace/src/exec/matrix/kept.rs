//! The matrices and lists of atoms that a session keeps, so that a second use moves only what changed.

use std::fmt;

use parking_lot::Mutex;

use super::Axis;
use super::gather::{Column, seen};
use crate::error::Result;
use crate::formula::Site;
use crate::formula::backend::Data;
use crate::session::Session;
use crate::store::rows::{self, Watch};
use crate::store::{Atom, AtomSpace, Edition};
use crate::types::Type;

/// How many of each kind are kept. Every one costs each change of any value a comparison.
const MOST_KEPT: usize = 8;
/// Past this size in all, only the two latest matrices are kept.
const MOST_BYTES: usize = 4 << 30;

/// A matrix below this size makes way before a larger one, which costs more to gather again.
const SMALL: usize = 1 << 20;

/// A type and whether its subtypes count, and its atoms at one time.
type AtomsOfType = ((Type, bool), Edition, Axis);

/// Each list has the one that was used last at its end.
#[derive(Default)]
pub(crate) struct KeptColumns {
    matrices: Mutex<Vec<Kept>>,
    types: Mutex<Vec<AtomsOfType>>,
    owners: Mutex<Vec<Owners>>,
}

struct Kept {
    layering: Edition,
    key: Atom,
    default: Option<Vec<u64>>,
    rows: Axis,
    data: Data,
    width: usize,
    watch: Watch,
}

/// The atoms that have a key.
struct Owners {
    layering: Edition,
    key: Atom,
    atoms: Axis,
    watch: Watch,
}

fn bits(default: Option<&[f64]>) -> Option<Vec<u64>> {
    default.map(|numbers| numbers.iter().map(|it| it.to_bits()).collect())
}

/// Adds the `latest`, and returns those that make way, to be dropped under no lock.
fn admit<T>(
    all: &Mutex<Vec<T>>,
    latest: T,
    is_same: impl Fn(&T, &T) -> bool,
    size: impl Fn(&T) -> usize,
) -> Vec<T> {
    let mut all = all.lock();
    let mut dropped = Vec::from_iter(all.extract_if(.., |it| is_same(it, &latest)));
    all.push(latest);
    while all.len() > MOST_KEPT
        || (all.len() > 2 && all.iter().map(&size).sum::<usize>() > MOST_BYTES)
    {
        let small = all[..all.len() - 1].iter().position(|it| size(it) < SMALL);
        dropped.push(all.remove(small.unwrap_or(0)));
    }
    dropped
}

impl KeptColumns {
    pub(super) fn of_type(
        &self,
        types: (Type, bool),
        edition: Edition,
        list: impl FnOnce() -> Axis,
    ) -> Axis {
        let known =
            self.types.lock().iter().find(|it| it.0 == types).map(|it| (it.1, it.2.clone()));
        let atoms = match known {
            Some((then, atoms)) if then == edition => return atoms,
            Some((_, old)) => Some(list()).filter(|new| !new.is(&old)).unwrap_or(old),
            None => list(),
        };
        admit(&self.types, (types, edition, atoms.clone()), |a, b| a.0 == b.0, |_| 0);
        atoms
    }

    pub(super) fn with_key(
        &self,
        space: &AtomSpace,
        key: &Atom,
        list: impl FnOnce() -> Axis,
    ) -> Axis {
        let (layering, mut all) = (space.layering(), self.owners.lock());
        if let Some(at) =
            all.iter().position(|it| it.layering == layering && it.key.same_content(key))
        {
            let known = all.remove(at);
            if known.watch.changes().is_some() {
                all.push(known);
                return all[all.len() - 1].atoms.clone();
            }
        }
        drop(all);
        let watch = Watch::on_owners(key);
        let atoms = list();
        let owners = Owners { layering, key: key.clone(), atoms: atoms.clone(), watch };
        admit(
            &self.owners,
            owners,
            |a, b| a.layering == b.layering && a.key.same_content(&b.key),
            |_| 0,
        );
        atoms
    }

    /// The present numbers, and their width.
    pub(super) fn gather(
        &self,
        column: Column<'_>,
        rows: &Axis,
        session: &Session,
    ) -> Result<(Data, usize)> {
        let (layering, default) = (column.space.layering(), bits(column.default));
        let is_wanted = |it: &Kept| {
            (it.layering, &it.default) == (layering, &default)
                && it.key.same_content(column.key)
                && it.rows.is(rows)
        };
        let mut all = self.matrices.lock();
        if let Some(at) = all.iter().position(is_wanted)
            && let Some(fresh) = all.remove(at).refreshed(column, session)
        {
            let found = (fresh.data.clone(), fresh.width);
            // The caller's axis is the one that will come again, and is then known by its address.
            all.push(Kept {
                rows: if fresh.rows.is_indexed() { fresh.rows } else { rows.clone() },
                ..fresh
            });
            return Ok(found);
        }
        drop(all);
        let watch = Watch::start(column.key, rows.len());
        let gathered = column.read(rows)?;
        if gathered.is_settled && gathered.data.count() > 0 {
            self.keep(layering, column, rows, (gathered.data.clone(), gathered.width), watch);
        }
        Ok((gathered.data, gathered.width))
    }

    /// Keeps numbers that were the column's when the watch began.
    pub(super) fn keep(
        &self,
        layering: Edition,
        column: Column<'_>,
        rows: &Axis,
        (data, width): (Data, usize),
        watch: Watch,
    ) {
        let (key, default, rows) = (column.key.clone(), bits(column.default), rows.clone());
        let is_same = |a: &Kept, b: &Kept| {
            a.default == b.default && a.key.same_content(&b.key) && a.rows.is(&b.rows)
        };
        let kept = Kept { layering, key, default, rows, data, width, watch };
        admit(&self.matrices, kept, is_same, |it| it.data.bytes());
    }
}

impl Kept {
    /// `None` leaves it to a whole gather, which also reports what is wrong.
    fn refreshed(mut self, column: Column<'_>, session: &Session) -> Option<Self> {
        let hashes = self.watch.changes()?;
        let changed = Vec::from_iter(
            hashes.into_iter().flat_map(|it| self.rows.with_hash(it)).map(|at| at as u32),
        );
        if !changed.is_empty() && (self.rows.has_repeats() || changed.len() == self.rows.len()) {
            return None;
        }
        for changed in changed.chunks(rows::SHARE) {
            let atoms = self.rows.at(changed.iter().copied());
            let atoms = seen(column.space, &atoms);
            // Reading a stream could run any code, and this thread holds a lock.
            if atoms
                .iter()
                .any(|atom| matches!(atom.value(column.key), Some(crate::Value::Foreign(_))))
            {
                return None;
            }
            let new = column.read_as(&atoms, self.data.element(), self.width, None).ok()?.data;
            if new.element() != self.data.element() {
                return None;
            }
            let site = Site::of(&self.data, Some(session));
            self.data =
                site.engine().put_rows(site.bring(self.data).ok()?, &changed.into(), &new).ok()?;
        }
        Some(self)
    }
}

impl fmt::Debug for KeptColumns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeptColumns")
    }
}
