//! A session's LRU cache of gathered matrices, kept current through the change log.
//!
//! A matrix stays wherever it was last used, on the host or on a device. Gathering it again first
//! replays the insertions and removals of its axis, and then rewrites the rows that changed.

use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;
use tensor::{Data, Monitor, NarrowRows, Runtime, Tensor, Vector, VectorMut};

use super::Axis;
use super::axis::AxisVersion;
use super::gather::{Column, Gathered, RowFormat, is_constant, take_rows, visible_copies};
use super::splice::Splice;
use crate::error::Result;
use crate::store::{Atom, AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription, rows};
use crate::tuning::{MAX_CACHED_GATHER_BYTES, MAX_CACHED_GATHERS, SMALL_GATHER_BYTES};

#[derive(Default)]
pub(super) struct GatherCache {
    /// The most recently used is last.
    entries: Mutex<Vec<Entry>>,
}

struct Entry {
    /// The space's serial number. The cache must not keep the space alive.
    space: u64,
    key: Atom,
    /// The bits of the default row.
    default: Option<Vec<u64>>,
    rows: AxisVersion,
    gathered: Gathered,
    /// The changes since `gathered` was current.
    changes: ViewSubscription,
}

/// Starts to record the changes that concern a matrix of `height` rows.
pub(super) fn subscribe(space: &AtomSpace, key: &Atom, height: usize) -> ViewSubscription {
    let values = ValueFilter::Key(key.content_hash());
    space.subscribe_to_view(Interest::for_cache(TypeFilter::NONE, values, height))
}

impl GatherCache {
    /// The present numbers, from the cache if possible.
    pub fn gather(
        &self,
        column: Column<'_>,
        rows: &Axis,
        monitor: Monitor<'_>,
    ) -> Result<Gathered> {
        if let Some(gathered) = self.refresh(column, rows, monitor) {
            return Ok(gathered);
        }
        let changes = subscribe(column.space, column.key, rows.len());
        let gathered = column.read(rows)?;
        if gathered.is_cacheable && !gathered.data.is_empty() {
            self.insert(column, rows, gathered.clone(), changes);
        }
        Ok(gathered)
    }

    /// Brings a cached matrix up to date. One that cannot be is evicted.
    fn refresh(&self, column: Column<'_>, rows: &Axis, monitor: Monitor<'_>) -> Option<Gathered> {
        let mut entries = self.entries.lock();
        let position = entries
            .iter()
            .rposition(|entry| entry.serves(column, rows))?;
        let entry = entries.remove(position).refreshed(column, rows, monitor)?;
        let gathered = entry.gathered.clone();
        entries.push(entry);
        Some(gathered)
    }

    /// Caches numbers that were the column's when `changes` began.
    pub fn insert(
        &self,
        column: Column<'_>,
        rows: &Axis,
        gathered: Gathered,
        changes: ViewSubscription,
    ) {
        if !rows.iter().all(|atom| is_logged(column.space, atom)) {
            return;
        }
        let mut entries = self.entries.lock();
        let mut evicted: Vec<Entry> = entries
            .extract_if(.., |entry| entry.serves(column, rows))
            .collect();
        entries.push(Entry {
            space: column.space.serial(),
            key: column.key.clone(),
            default: to_bits(column.default),
            rows: rows.version(),
            gathered,
            changes,
        });
        while is_over_capacity(&entries) {
            // A small matrix goes first, because a large one costs more to gather again.
            let older = &entries[..entries.len() - 1];
            let small = older
                .iter()
                .position(|entry| entry.bytes() < SMALL_GATHER_BYTES);
            evicted.push(entries.remove(small.unwrap_or(0)));
        }
        // Dropping atoms can run foreign code, so the lock is released first.
        drop(entries);
    }

    /// Evicts the matrices of which a scatter of `height` rows may overwrite half or more.
    pub fn evict_overwritten(&self, space: &AtomSpace, key: &Atom, height: usize) {
        let is_overwritten = |entry: &mut Entry| {
            entry.space == space.serial()
                && entry.key.same_content(key)
                && entry.height() / 2 <= height
        };
        let evicted: Vec<Entry> = self.entries.lock().extract_if(.., is_overwritten).collect();
        drop(evicted);
    }
}

/// The two latest matrices are kept, however large they are.
fn is_over_capacity(entries: &[Entry]) -> bool {
    let bytes: usize = entries.iter().map(Entry::bytes).sum();
    entries.len() > MAX_CACHED_GATHERS || (entries.len() > 2 && bytes > MAX_CACHED_GATHER_BYTES)
}

fn to_bits(default: Option<&[f64]>) -> Option<Vec<u64>> {
    Some(default?.iter().map(|number| number.to_bits()).collect())
}

/// Whether the logs of a space and its ancestors tell of changes to this atom's values.
fn is_logged(space: &AtomSpace, atom: &Atom) -> bool {
    space.lineage_owns(atom) || atom.is_stale() || (!atom.is_stored() && atom.to_space().is_none())
}

impl Entry {
    /// Whether it is this column, for these rows or for an earlier version of them.
    fn serves(&self, column: Column<'_>, rows: &Axis) -> bool {
        self.space == column.space.serial()
            && self.key.same_content(column.key)
            && self.default == to_bits(column.default)
            && rows.splices_since(&self.rows).is_some()
    }

    fn bytes(&self) -> usize {
        self.gathered.data.bytes()
    }

    fn height(&self) -> usize {
        self.gathered.data.len() / self.gathered.width
    }

    /// `None` leaves it to a full gather, which also reports anything that is wrong.
    fn refreshed(mut self, column: Column<'_>, rows: &Axis, monitor: Monitor<'_>) -> Option<Self> {
        let splices: &[Arc<Splice>] = rows.splices_since(&self.rows)?;
        let changed_atoms = self.changes.changed_atoms()?;

        let mut outdated = std::mem::take(&mut self.gathered.dropped_rows);
        for splice in splices {
            outdated = outdated
                .iter()
                .filter_map(|&row| splice.moved(row))
                .collect();
            outdated.extend(splice.new_rows());
            self.gathered.data = spliced(self.gathered.data, self.gathered.width, splice, monitor)?;
        }
        outdated.extend(rows.known_positions(&changed_atoms));
        outdated.sort_unstable();
        outdated.dedup();
        if !outdated.is_empty() && (rows.has_duplicates() || outdated.len() == rows.len()) {
            return None;
        }

        for batch in outdated.chunks(rows::CHUNK_ROWS) {
            self.gathered = rewrite_rows(self.gathered, column, rows, batch, monitor)?;
        }
        self.rows = rows.version();
        Some(self)
    }
}

/// Reads the rows at `positions` anew. The matrix is changed in place, unless somebody else has it.
fn rewrite_rows(
    mut gathered: Gathered,
    column: Column<'_>,
    rows: &Axis,
    positions: &[u32],
    monitor: Monitor<'_>,
) -> Option<Gathered> {
    let atoms = rows.select(positions);
    let atoms = visible_copies(column.space, &atoms);
    for atom in atoms.iter() {
        // Reading a stream could run any code, and this thread holds the cache's lock.
        let may_change = atom
            .value(column.key)
            .is_some_and(|value| !is_constant(&value));
        if may_change || !is_logged(column.space, atom) {
            return None;
        }
    }

    if let Data::Narrow(NarrowRows { packing, words }) = gathered.data {
        let fresh = column.read_narrow(&atoms, packing).ok()??;
        let mut words = VectorMut::from_vector(words).ok()?;
        let matrix = words.as_mut_slice();
        for (index, &row) in positions.iter().enumerate() {
            matrix[row as usize * packing.pitch()..][..packing.pitch()]
                .copy_from_slice(fresh.row(index));
        }
        let words = words.freeze();
        gathered.data = Data::Narrow(NarrowRows { packing, words });
        return Some(gathered);
    }

    let format = RowFormat {
        element: gathered.data.element(),
        width: gathered.width,
        first_atom: None,
    };
    let fresh = column.read_as(&atoms, format).ok()?;
    if fresh.data.element() != format.element {
        return None;
    }
    gathered.dropped_rows.extend(
        fresh
            .dropped_rows
            .iter()
            .map(|&row| positions[row as usize]),
    );

    let runtime = Runtime::beside(&gathered.data).with_monitor(monitor);
    let matrix = Tensor::from(gathered.data)
        .reshape(&[rows.len(), format.width])
        .ok()?;
    let updated = matrix
        .put_rows(positions.to_vec().into(), fresh.data.into())
        .ok()?;
    gathered.data = runtime.evaluate(updated).ok()?;
    Some(gathered)
}

/// The matrix with its rows moved as the splice says. The new rows hold anything.
fn spliced(matrix: Data, width: usize, splice: &Splice, monitor: Monitor<'_>) -> Option<Data> {
    let height = matrix.len() / width;
    if splice.len_after(height) == 0 {
        return None;
    }
    let is_only_on_host = Runtime::beside(&matrix).is_on_cpu();
    match matrix {
        Data::F32(numbers) if is_only_on_host => {
            splice_in_place(numbers, width, splice).ok().map(Data::F32)
        }
        Data::F64(numbers) if is_only_on_host => {
            splice_in_place(numbers, width, splice).ok().map(Data::F64)
        }
        Data::Narrow(NarrowRows { packing, words }) => {
            let words = splice_in_place(words, packing.pitch(), splice).ok()?;
            Some(Data::Narrow(NarrowRows { packing, words }))
        }
        on_device => {
            let old_rows = splice.apply((0..height as u32).collect(), std::iter::repeat(0));
            take_rows(on_device, width, &old_rows.into(), monitor).ok()
        }
    }
}

fn splice_in_place<T: Pod>(numbers: Vector<T>, width: usize, splice: &Splice) -> Result<Vector<T>> {
    let height = numbers.len() / width;
    let new_height = splice.len_after(height);
    let mut numbers = VectorMut::resized(numbers, height.max(new_height) * width)?;
    splice.move_rows(numbers.as_mut_slice(), height, width);
    Ok(VectorMut::resized(numbers.freeze(), new_height * width)?.freeze())
}
