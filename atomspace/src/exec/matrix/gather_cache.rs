//! The matrices that a session keeps, so that a second gather moves only the rows that changed.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;

use super::Axis;
use super::axis::Version;
use super::gather::{Column, Gathered, seen};
use super::splice::Splice;
use crate::error::Result;
use crate::formula::Site;
use crate::formula::backend::Data;
use crate::session::Session;
use crate::store::{Atom, AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription, rows};
use crate::value::{Value, Vector};

/// Each kept matrix costs every change of a value in its space a comparison.
const MAX_MATRICES: usize = 8;
/// Past this size in all, only the two latest matrices are kept.
const MAX_BYTES: usize = 4 << 30;
/// A matrix below this size makes way before a larger one, which costs more to gather again.
const SMALL: usize = 1 << 20;

/// The matrix that was used last is at the end.
#[derive(Default)]
pub(crate) struct GatherCache(Mutex<Vec<Entry>>);

struct Entry {
    space: u64,
    key: Atom,
    default: Option<Vec<u64>>,
    rows: Version,
    gathered: Gathered,
    changes: ViewSubscription,
}

fn bits(default: Option<&[f64]>) -> Option<Vec<u64>> {
    default.map(|numbers| numbers.iter().map(|number| number.to_bits()).collect())
}

/// Starts to record what a matrix of so many rows must hear of.
pub(super) fn subscribe(column: Column<'_>, height: usize) -> ViewSubscription {
    let values = ValueFilter::Key(column.key.content_hash());
    column
        .space
        .subscribe_to_view(Interest::for_cache(TypeFilter::NONE, values, height))
}

/// Whether the logs of a space and its ancestors tell of changes to this atom's value.
fn is_logged(space: &AtomSpace, atom: &Atom) -> bool {
    space.lineage_owns(atom) || atom.is_stale() || (!atom.is_stored() && atom.to_space().is_none())
}

impl GatherCache {
    /// The present numbers.
    pub(super) fn gather(
        &self,
        column: Column<'_>,
        rows: &Axis,
        session: &Session,
    ) -> Result<Gathered> {
        let mut entries = self.0.lock();
        let wanted = entries
            .iter()
            .enumerate()
            .rev()
            .find_map(|(position, entry)| {
                let splices = entry
                    .is_of(column)
                    .then(|| rows.splices_since(&entry.rows))??;
                Some((position, splices))
            });
        if let Some((position, splices)) = wanted
            && let Some(entry) = entries
                .remove(position)
                .caught_up(column, rows, splices, session)
        {
            let gathered = entry.gathered.clone();
            entries.push(entry);
            return Ok(gathered);
        }
        drop(entries);
        let changes = subscribe(column, rows.len());
        let gathered = column.read(rows)?;
        if gathered.is_settled && gathered.data.count() > 0 {
            self.keep(column, rows, gathered.clone(), changes);
        }
        Ok(gathered)
    }

    /// Keeps numbers that were the column's when `changes` began.
    pub(super) fn keep(
        &self,
        column: Column<'_>,
        rows: &Axis,
        gathered: Gathered,
        changes: ViewSubscription,
    ) {
        if !rows.iter().all(|atom| is_logged(column.space, atom)) {
            return;
        }
        let mut entries = self.0.lock();
        let is_replaced =
            |entry: &mut Entry| entry.is_of(column) && rows.splices_since(&entry.rows).is_some();
        let mut evicted: Vec<Entry> = entries.extract_if(.., is_replaced).collect();
        entries.push(Entry {
            space: column.space.serial(),
            key: column.key.clone(),
            default: bits(column.default),
            rows: rows.version(),
            gathered,
            changes,
        });
        let size = |entry: &Entry| entry.gathered.data.bytes();
        while entries.len() > MAX_MATRICES
            || (entries.len() > 2 && entries.iter().map(size).sum::<usize>() > MAX_BYTES)
        {
            let small = entries[..entries.len() - 1]
                .iter()
                .position(|entry| size(entry) < SMALL);
            evicted.push(entries.remove(small.unwrap_or(0)));
        }
        // Dropping atoms can run foreign code.
        drop(entries);
    }

    /// Lets go of the matrices that a scatter of so many rows leaves little of.
    pub(super) fn forget_overwritten(&self, space: &AtomSpace, key: &Atom, height: usize) {
        let is_overwritten = |entry: &mut Entry| {
            entry.space == space.serial()
                && entry.key.same_content(key)
                && entry.height() / 2 <= height
        };
        let evicted: Vec<Entry> = self.0.lock().extract_if(.., is_overwritten).collect();
        drop(evicted);
    }
}

impl Entry {
    fn is_of(&self, column: Column<'_>) -> bool {
        self.space == column.space.serial()
            && self.key.same_content(column.key)
            && self.default == bits(column.default)
    }

    fn height(&self) -> usize {
        self.gathered.data.count() / self.gathered.width
    }

    /// `None` leaves it to a whole gather, which also reports what is wrong.
    fn caught_up(
        mut self,
        column: Column<'_>,
        rows: &Axis,
        splices: &[Arc<Splice>],
        session: &Session,
    ) -> Option<Self> {
        let changed = self.changes.changed_atoms()?;
        let mut outdated = std::mem::take(&mut self.gathered.skipped);
        let width = self.gathered.width;
        for splice in splices {
            outdated = outdated
                .iter()
                .filter_map(|&row| splice.moved(row))
                .chain(splice.new_rows())
                .collect();
            self.gathered.data = spliced(self.gathered.data, width, splice, session)?;
        }
        outdated.extend(
            changed
                .iter()
                .filter_map(|atom| Some(rows.position(atom)? as u32)),
        );
        outdated.sort_unstable();
        outdated.dedup();
        if !outdated.is_empty() && (rows.has_repeats() || outdated.len() == rows.len()) {
            return None;
        }
        for batch in outdated.chunks(rows::CHUNK_ROWS) {
            let atoms = rows.at(batch.iter().copied());
            let atoms = seen(column.space, &atoms);
            // Reading a stream could run any code, and this thread holds a lock.
            let is_unsettled =
                |atom: &Atom| matches!(atom.value(column.key), Some(Value::Foreign(_)));
            if atoms
                .iter()
                .any(|atom| is_unsettled(atom) || !is_logged(column.space, atom))
            {
                return None;
            }
            let element = self.gathered.data.element();
            let fresh = column.read_as(&atoms, element, width, None).ok()?;
            if fresh.data.element() != element {
                return None;
            }
            self.gathered.skipped.extend(
                fresh
                    .skipped
                    .iter()
                    .map(|&position| batch[position as usize]),
            );
            let site = Site::of(&self.gathered.data, Some(session));
            let matrix = site.bring(self.gathered.data).ok()?;
            self.gathered.data = site
                .engine()
                .put_rows(matrix, &batch.into(), &fresh.data)
                .ok()?;
        }
        self.rows = rows.version();
        Some(self)
    }
}

/// The matrix with its rows moved as the splice says. The new rows hold anything.
fn spliced(matrix: Data, width: usize, splice: &Splice, session: &Session) -> Option<Data> {
    fn on_host<T: Pod>(numbers: Vector<T>, width: usize, splice: &Splice) -> Option<Vector<T>> {
        let height = numbers.len() / width;
        let new_height = splice.len_after(height);
        let mut numbers = numbers.resized(height.max(new_height) * width).ok()?;
        splice.move_rows(numbers.get_mut()?, height, width);
        numbers.resized(new_height * width).ok()
    }
    let height = matrix.count() / width;
    if splice.len_after(height) == 0 {
        return None;
    }
    let site = Site::of(&matrix, Some(session));
    match matrix {
        Data::F32(numbers) if site.is_cpu() => on_host(numbers, width, splice).map(Data::F32),
        Data::F64(numbers) if site.is_cpu() => on_host(numbers, width, splice).map(Data::F64),
        matrix => {
            let sources = splice.apply((0..height as u32).collect(), std::iter::repeat(0));
            site.engine()
                .take_rows(&site.bring(matrix).ok()?, width, &sources.into())
                .ok()
        }
    }
}

impl fmt::Debug for GatherCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GatherCache")
    }
}
