//! Gather and scatter: copies the values of many atoms between their columns and one row-major
//! matrix, with no `Value` between.
//!
//! The atoms are grouped by shard, so that each shard is locked once. An atom's *position* is its
//! index in the list of atoms, and so its row in the matrix.

use std::sync::Arc;

use rayon::prelude::*;
use tensor::Packing;

use super::cells::Cell;
use super::column::{Column, Layout, row_range};
pub(crate) use super::lent::RowSource;
use super::lent::{LentMatrix, Reclaim};
use super::shard::{SHARDS, Shard, lock_shard, shard_index};
use crate::store::arena::{Flag, prefetch};
use crate::store::{Atom, Id};
pub(crate) use crate::tuning::{CHUNK_ROWS, MAX_ROW_WIDTH};
use crate::tuning::{COLUMN_RUN, COLUMN_SHARDS};
use crate::value::Value;

/// A number that columns hold side by side: a float, or a word of a narrow row.
pub(crate) trait ColumnNumber: Copy + Send + Sync + 'static {
    /// What tells the rows of one column from those of another.
    type Shape: Copy + Sync;

    fn layout(shape: Self::Shape) -> Layout;
    /// How many numbers such a row has.
    fn width(shape: Self::Shape) -> usize;
    fn numbers(column: &Column) -> &[Self];
    fn numbers_mut(column: &mut Column) -> &mut Vec<Self>;
    fn of(value: &Value) -> Option<&[Self]>;
}

macro_rules! column_number {
    ($number:ty, $variant:ident, $field:ident) => {
        impl ColumnNumber for $number {
            type Shape = usize;

            fn layout(width: usize) -> Layout {
                Layout::$variant(width)
            }

            #[inline]
            fn width(width: usize) -> usize {
                width
            }

            #[inline]
            fn numbers(column: &Column) -> &[Self] {
                &column.$field
            }

            #[inline]
            fn numbers_mut(column: &mut Column) -> &mut Vec<Self> {
                &mut column.$field
            }

            #[inline]
            fn of(value: &Value) -> Option<&[Self]> {
                match value {
                    Value::$variant(numbers) => Some(numbers),
                    _ => None,
                }
            }
        }
    };
}

column_number!(f64, Float, floats);
column_number!(f32, Float32, floats32);

impl ColumnNumber for u32 {
    type Shape = Packing;

    fn layout(packing: Packing) -> Layout {
        Layout::Narrow(packing)
    }

    #[inline]
    fn width(packing: Packing) -> usize {
        packing.pitch()
    }

    #[inline]
    fn numbers(column: &Column) -> &[Self] {
        &column.words
    }

    #[inline]
    fn numbers_mut(column: &mut Column) -> &mut Vec<Self> {
        &mut column.words
    }

    /// Narrow rows are never lent.
    fn of(_: &Value) -> Option<&[Self]> {
        None
    }
}

/// The positions of each shard's atoms, in order.
fn positions_by_shard(atoms: &[Atom]) -> Vec<Vec<u32>> {
    let mut positions = vec![Vec::new(); COLUMN_SHARDS];
    for (atom, position) in atoms.iter().zip(0..) {
        positions[shard_index(atom.id())].push(position);
    }
    positions
}

/// Starts to load the first part of a row. Rows lie far apart, so the processor cannot guess the
/// next.
#[inline]
fn prefetch_row<T>(row: &[T]) {
    const MAX_BYTES: usize = 2048;
    let start = row.as_ptr().cast::<u8>();
    for offset in (0..size_of_val(row).min(MAX_BYTES)).step_by(64) {
        prefetch(start.wrapping_add(offset));
    }
}

/// Whether an atom has a value under `key`. The value is not read.
pub(crate) fn is_owner(atom: &Atom, key: &Atom) -> bool {
    lock_shard(atom.id()).find(atom.id(), key).is_some()
}

/// The atoms, in all spaces, that have a value under `key`.
pub(crate) fn owners(key: &Atom) -> Vec<Atom> {
    let mut owners = Vec::new();
    for shard in &SHARDS {
        for column in shard.lock().columns.of_key(key) {
            owners.extend(column.owners.iter().copied().filter_map(Atom::from_id));
        }
    }
    owners
}

/// The value under `key` of each atom that has one of these numbers, if each is one double in a column.
pub(crate) fn lone_numbers(atoms: &[u32], key: &Atom) -> Option<Vec<f64>> {
    let mut numbers = Vec::with_capacity(atoms.len());
    // Neighbours share a shard.
    for run in atoms.chunk_by(|a, b| *a as usize / COLUMN_RUN == *b as usize / COLUMN_RUN) {
        let shard = lock_shard(Id::checked(run[0])?);
        for &number in run {
            let cell = shard.find(Id::checked(number)?, key)?;
            let &[float] = shard.columns[cell.column].floats(cell.row)? else {
                return None;
            };
            numbers.push(float);
        }
    }
    Some(numbers)
}

/// Fills a row of `matrix` for each atom whose value is such a row of a column, and
/// returns the positions of the other atoms, in order. The rows are not empty.
pub(crate) fn read<T: ColumnNumber>(
    atoms: &[Atom],
    key: &Atom,
    shape: T::Shape,
    matrix: &mut [T],
) -> Vec<usize> {
    if atoms.len() <= CHUNK_ROWS {
        return read_chunk(atoms, key, shape, matrix, 0);
    }
    atoms
        .par_chunks(CHUNK_ROWS)
        .zip(matrix.par_chunks_mut(CHUNK_ROWS * T::width(shape)))
        .enumerate()
        .flat_map_iter(|(chunk, (atoms, matrix))| {
            let unread = read_chunk(atoms, key, shape, matrix, chunk);
            unread
                .into_iter()
                .map(move |position| chunk * CHUNK_ROWS + position)
        })
        .collect()
}

fn read_chunk<T: ColumnNumber>(
    atoms: &[Atom],
    key: &Atom,
    shape: T::Shape,
    matrix: &mut [T],
    chunk: usize,
) -> Vec<usize> {
    // Chunks go round the shards from different starts, so threads seldom wait for each other.
    const STAGGER: usize = 23;
    let width = T::width(shape);
    let by_shard = positions_by_shard(atoms);
    let mut unread = Vec::new();

    for step in 0..COLUMN_SHARDS {
        let shard_index = (step + STAGGER * chunk) % COLUMN_SHARDS;
        let positions = &by_shard[shard_index];
        if positions.is_empty() {
            continue;
        }
        let shard = SHARDS[shard_index].lock();
        let rows: Vec<Option<&[T]>> = positions
            .iter()
            .map(|&position| shard.row(shard.find(atoms[position as usize].id(), key)?, shape))
            .collect();

        for (index, &position) in positions.iter().enumerate() {
            if let Some(Some(next)) = rows.get(index + 1) {
                prefetch_row(next);
            }
            match rows[index] {
                Some(row) => matrix[row_range(position, width)].copy_from_slice(row),
                None => unread.push(position as usize),
            }
        }
    }
    unread.sort_unstable();
    unread
}

impl Shard {
    /// The numbers of a cell, if they have this type and width and lie in the host's memory.
    #[inline]
    fn row<T: ColumnNumber>(&self, cell: Cell, shape: T::Shape) -> Option<&[T]> {
        let width = T::width(shape);
        let column = &self.columns[cell.column];
        if column.layout == T::layout(shape) {
            return Some(&T::numbers(column)[row_range(cell.row, width)]);
        }
        let (numbers, lent_width) = column.lender.as_ref()?.source.on_host()?;
        if lent_width != width {
            return None;
        }
        Some(&T::of(numbers)?[row_range(column.lent_rows[cell.row as usize], width)])
    }
}

/// The rows that a scatter writes: numbers, or references to a lent matrix.
trait Rows: Sync {
    fn layout(&self) -> Layout;
    /// Readies a column for at least so many new rows.
    fn reserve(&self, column: &mut Column, new_rows: usize);
    fn prefetch(&self, _position: u32) {}
    /// Writes one row. The column's may be the one after its last.
    fn put(&self, column: &mut Column, target: Target);
}

/// A row of a column, and the position of the row that it gets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    row: u32,
    position: u32,
}

struct Numbers<'a, T> {
    matrix: &'a [T],
    layout: Layout,
    width: usize,
}

impl<T: ColumnNumber> Rows for Numbers<'_, T> {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn reserve(&self, column: &mut Column, new_rows: usize) {
        T::numbers_mut(column).reserve(new_rows * self.width);
    }

    #[inline]
    fn prefetch(&self, position: u32) {
        prefetch_row(&self.matrix[row_range(position, self.width)]);
    }

    #[inline]
    fn put(&self, column: &mut Column, Target { row, position }: Target) {
        let numbers = T::numbers_mut(column);
        let new = &self.matrix[row_range(position, self.width)];
        match numbers.get_mut(row_range(row, self.width)) {
            Some(old) => old.copy_from_slice(new),
            None => numbers.extend_from_slice(new),
        }
    }
}

impl Rows for Arc<LentMatrix> {
    fn layout(&self) -> Layout {
        LentMatrix::layout(self)
    }

    fn reserve(&self, column: &mut Column, new_rows: usize) {
        column.lent_rows.reserve(new_rows);
        column.lender = Some(self.clone());
    }

    #[inline]
    fn put(&self, column: &mut Column, Target { row, position }: Target) {
        match column.lent_rows.get_mut(row as usize) {
            Some(old) => *old = position,
            None => column.lent_rows.push(position),
        }
    }
}

/// Gives each atom its row of `matrix`, which is at most [`MAX_ROW_WIDTH`] wide.
/// Returns how many were written: stale atoms are left out.
pub(crate) fn write<T: ColumnNumber>(
    atoms: &[Atom],
    key: &Atom,
    shape: T::Shape,
    matrix: &[T],
) -> usize {
    let rows = Numbers {
        matrix,
        layout: T::layout(shape),
        width: T::width(shape),
    };
    scatter(atoms, key, &rows).count
}

/// Rows that were lent to atoms.
pub(crate) struct Lending {
    matrix: Arc<LentMatrix>,
    /// How many atoms got a row.
    pub written: usize,
}

impl Lending {
    /// Whether every row is still some atom's value.
    pub fn is_whole(&self) -> bool {
        self.matrix.is_whole()
    }
}

/// Like [`write`], but the numbers stay in `source`.
pub(crate) fn lend(atoms: &[Atom], key: &Atom, source: Box<dyn RowSource>) -> Lending {
    let matrix = LentMatrix::new(source, key, atoms.len());
    let Written { count, new_rows } = scatter(atoms, key, &matrix);
    // The rows of stale and of repeated atoms are unused from the start.
    drop(matrix.release(atoms.len() - new_rows));
    Lending {
        matrix,
        written: count,
    }
}

#[derive(Default)]
struct Written {
    count: usize,
    /// How many rows the columns of the layout gained.
    new_rows: usize,
}

fn scatter(atoms: &[Atom], key: &Atom, rows: &impl Rows) -> Written {
    let by_shard = positions_by_shard(atoms);
    let write_shard = |index: usize| scatter_in_shard(index, &by_shard[index], atoms, key, rows);
    let shards: Vec<_> = if atoms.len() < CHUNK_ROWS {
        (0..COLUMN_SHARDS).map(write_shard).collect()
    } else {
        (0..COLUMN_SHARDS)
            .into_par_iter()
            .map(write_shard)
            .collect()
    };

    let mut total = Written::default();
    for (written, _reclaims) in &shards {
        total.count += written.count;
        total.new_rows += written.new_rows;
    }
    total
}

/// Also returns the older matrices that are due to be reclaimed. That must wait until the other
/// shards have replaced their rows of those too.
fn scatter_in_shard(
    shard_index: usize,
    positions: &[u32],
    atoms: &[Atom],
    key: &Atom,
    rows: &impl Rows,
) -> (Written, Vec<Reclaim>) {
    let own_atoms = positions.iter().map(|&position| &atoms[position as usize]);
    // As in `lock_to_write`, the flag is set before staleness is read.
    for atom in own_atoms.clone() {
        atom.handle.set(Flag::HasValues);
    }
    let mut garbage = Vec::new();
    let mut targets = Vec::with_capacity(positions.len());

    let mut shard = SHARDS[shard_index].lock();
    let column = shard.columns.open(key, rows.layout());
    let rows_before = shard.columns[column].owners.len();
    let min_new_rows = positions.len().saturating_sub(rows_before);
    rows.reserve(&mut shard.columns[column], min_new_rows);
    if let Some(frame) = own_atoms.clone().find_map(Atom::home) {
        shard.expect_overwrites(frame, key.content_hash(), positions.len() - min_new_rows);
    }

    for (atom, &position) in own_atoms.zip(positions) {
        if !atom.is_stale() {
            let row = shard.claim_row(atom.id(), key, column, &mut garbage);
            targets.push(Target { row, position });
        }
    }

    // The column is written from start to end, so only the reading jumps about.
    targets.sort_unstable();
    for (index, &target) in targets.iter().enumerate() {
        if let Some(next) = targets.get(index + 1) {
            rows.prefetch(next.position);
        }
        rows.put(&mut shard.columns[column], target);
    }

    let written = Written {
        count: targets.len(),
        new_rows: shard.columns[column].owners.len() - rows_before,
    };
    let unused_column = shard.columns.close_if_empty(column);
    drop(shard);
    drop(unused_column);
    (
        written,
        garbage
            .into_iter()
            .filter_map(|garbage| garbage.reclaim)
            .collect(),
    )
}
