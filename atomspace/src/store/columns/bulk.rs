//! Copies the values of many atoms between their columns and one matrix, with no `Value` between.

use rayon::prelude::*;

pub(crate) use super::column::MAX_ROW_WIDTH;
pub(crate) use super::loan::RowSource;

use super::cells::Cell;
use super::column::{Column, Layout, span};
use super::loan::Loan;
use super::{Released, SHARD_COUNT, SHARDS, Shard, shard_number};
use crate::store::arena::{Flag, prefetch};
use crate::store::{Atom, Id};
use crate::value::Value;

/// The rows that one core reads at a time, and the fewest that are written on all cores.
pub(crate) const CHUNK_ROWS: usize = 1 << 13;

/// A number that columns hold side by side.
pub(crate) trait ColumnNumber: Copy + Send + Sync + 'static {
    fn layout(width: usize) -> Layout;
    fn numbers(column: &Column) -> &[Self];
    fn numbers_mut(column: &mut Column) -> &mut Vec<Self>;
    fn of(value: &Value) -> Option<&[Self]>;
}

macro_rules! stored {
    ($($ty:ty: $layout:ident, $field:ident;)*) => {$(
        impl ColumnNumber for $ty {
            fn layout(width: usize) -> Layout {
                Layout::$layout(width)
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
                if let Value::$layout(numbers) = value { Some(numbers) } else { None }
            }
        }
    )*};
}

stored! {
    f64: Float, floats;
    f32: Float32, floats32;
}

/// The positions of each shard's atoms, in order.
fn by_shard(atoms: &[Atom]) -> Vec<Vec<u32>> {
    let mut positions = vec![Vec::new(); SHARD_COUNT];
    for (atom, position) in atoms.iter().zip(0..) {
        positions[shard_number(atom.id())].push(position);
    }
    positions
}

/// Rows lie far apart, so the processor cannot guess the next.
#[inline]
fn prefetch_row<T>(row: &[T]) {
    let start = row.as_ptr().cast::<u8>();
    (0..size_of_val(row).min(2048))
        .step_by(64)
        .for_each(|at| prefetch(start.wrapping_add(at)));
}

/// Fills a row of `matrix` for each atom whose value is `width` such numbers in a column, and
/// returns the positions of the others, in order. `width` is not 0.
pub(crate) fn read<T: ColumnNumber>(
    atoms: &[Atom],
    key: &Atom,
    width: usize,
    matrix: &mut [T],
) -> Vec<usize> {
    if atoms.len() <= CHUNK_ROWS {
        return read_share(atoms, key, width, matrix, 0);
    }
    let shares = atoms
        .par_chunks(CHUNK_ROWS)
        .zip(matrix.par_chunks_mut(CHUNK_ROWS * width))
        .enumerate();
    shares
        .flat_map_iter(|(share, (atoms, matrix))| {
            let others = read_share(atoms, key, width, matrix, share);
            others.into_iter().map(move |at| share * CHUNK_ROWS + at)
        })
        .collect()
}

fn read_share<T: ColumnNumber>(
    atoms: &[Atom],
    key: &Atom,
    width: usize,
    matrix: &mut [T],
    share: usize,
) -> Vec<usize> {
    let (positions, mut others) = (by_shard(atoms), Vec::new());
    // Threads go round the shards from different starts, and seldom wait for each other.
    for number in (0..SHARD_COUNT).map(|at| (at + 23 * share) % SHARD_COUNT) {
        if positions[number].is_empty() {
            continue;
        }
        let shard = SHARDS[number].0.lock();
        let row_of = |&position: &u32| {
            let cell = shard.find(atoms[position as usize].id(), key)?;
            let column = &shard.columns[cell.column];
            if column.layout == T::layout(width) {
                return Some(&T::numbers(column)[span(cell.row, width)]);
            }
            let (all, _) = column
                .loan
                .as_ref()?
                .source
                .on_host()
                .filter(|it| it.1 == width)?;
            Some(&T::of(all)?[span(column.lent[cell.row as usize], width)])
        };
        let rows: Vec<Option<&[T]>> = positions[number].iter().map(row_of).collect();
        for (at, &position) in positions[number].iter().enumerate() {
            rows.get(at + 1).copied().flatten().map(prefetch_row);
            match rows[at] {
                Some(row) => matrix[span(position, width)].copy_from_slice(row),
                None => others.push(position as usize),
            }
        }
    }
    others.sort_unstable();
    others
}

/// Whether an atom has a value under `key`. The value is not read.
pub(crate) fn is_owner(atom: &Atom, key: &Atom) -> bool {
    super::shard(atom.id()).find(atom.id(), key).is_some()
}

/// The atoms, in all spaces, that have a value under `key`.
pub(crate) fn owners(key: &Atom) -> Vec<Atom> {
    let mut owners = Vec::new();
    for shard in &SHARDS {
        let shard = shard.0.lock();
        let ids = shard.columns.of(key).flat_map(|column| &column.owners);
        owners.extend(ids.copied().filter_map(Atom::from_id));
    }
    owners
}

/// Gives each atom its row of `matrix`, which is at most [`MAX_ROW_WIDTH`] wide.
/// Returns how many were written: stale atoms are left out.
pub(crate) fn write<T: ColumnNumber>(
    atoms: &[Atom],
    key: &Atom,
    width: usize,
    matrix: &[T],
) -> usize {
    let make_room = |column: &mut Column, rows| T::numbers_mut(column).reserve(rows * width);
    let put = |column: &mut Column, row: u32, position: u32, next: Option<u32>| {
        next.inspect(|&next| prefetch_row(&matrix[span(next, width)]));
        let (numbers, new) = (T::numbers_mut(column), &matrix[span(position, width)]);
        match numbers.get_mut(span(row, width)) {
            Some(old) => old.copy_from_slice(new),
            None => numbers.extend_from_slice(new),
        }
    };
    write_with(atoms, key, T::layout(width), make_room, put).count
}

/// Rows that were lent to atoms.
pub(crate) struct Lending {
    loan: std::sync::Arc<Loan>,
    height: usize,
    pub written: usize,
}

impl Lending {
    /// Whether every row is still some atom's value.
    pub fn is_whole(&self) -> bool {
        self.loan.rows_in_use() == self.height
    }
}

/// Like [`write`], but the numbers stay in `source`.
pub(crate) fn lend(atoms: &[Atom], key: &Atom, source: Box<dyn RowSource>) -> Lending {
    let loan = Loan::new(source, key, atoms.len());
    let make_room = |column: &mut Column, rows| {
        column.lent.reserve(rows);
        column.loan = Some(loan.clone());
    };
    let put = |column: &mut Column, row: u32, position: u32, _: Option<u32>| match column
        .lent
        .get_mut(row as usize)
    {
        Some(old) => *old = position,
        None => column.lent.push(position),
    };
    let Written { count, new_rows } = write_with(atoms, key, loan.layout(), make_room, put);
    drop(loan.release(atoms.len() - new_rows));
    Lending {
        loan,
        height: atoms.len(),
        written: count,
    }
}

#[derive(Default)]
struct Written {
    count: usize,
    /// How many rows the columns of the layout gained.
    new_rows: usize,
}

/// `put` writes the matrix's row at a position to a column's row, which may be the one after its last.
fn write_with(
    atoms: &[Atom],
    key: &Atom,
    layout: Layout,
    make_room: impl Fn(&mut Column, usize) + Sync,
    put: impl Fn(&mut Column, u32, u32, Option<u32>) + Sync,
) -> Written {
    let write_shard = |(number, positions): (usize, &Vec<u32>)| {
        let own = || positions.iter().map(|&position| &atoms[position as usize]);
        // As in `shard_to_write`, the flag is set before staleness is read.
        own().for_each(|atom| atom.0.set(Flag::HasValues));
        let (mut released, mut places) = (Vec::new(), Vec::with_capacity(positions.len()));
        let mut guard = SHARDS[number].0.lock();
        let shard: &mut Shard = &mut guard;
        let (column, key_hash) = (shard.columns.open(key, layout), key.content_hash());
        let fewest_new = positions
            .len()
            .saturating_sub(shard.columns[column].owners.len());
        make_room(&mut shard.columns[column], fewest_new);
        if let Some(frame) = own().find_map(Atom::home) {
            shard.expect_sets(frame, key_hash, positions.len() - fewest_new);
        }
        let rows_before = shard.columns[column].owners.len();
        for (at, atom) in own().enumerate().filter(|(_, atom)| !atom.is_stale()) {
            let row = shard.claim_row(atom.id(), key, column, &mut released);
            places.push((row, positions[at]));
        }
        // The column is written from start to end, so only the reading jumps about.
        places.sort_unstable();
        for (at, &(row, position)) in places.iter().enumerate() {
            put(
                &mut shard.columns[column],
                row,
                position,
                places.get(at + 1).map(|next| next.1),
            );
        }
        let written = Written {
            count: places.len(),
            new_rows: shard.columns[column].owners.len() - rows_before,
        };
        released.push(Released {
            column: shard.columns.close_if_empty(column),
            ..Released::default()
        });
        drop(guard);
        // An older matrix is recalled only when this one has replaced all that it will.
        let recalls: Vec<_> = released
            .into_iter()
            .filter_map(|released| released.recall)
            .collect();
        (written, recalls)
    };
    let positions = by_shard(atoms);
    let shards: Vec<_> = if atoms.len() < CHUNK_ROWS {
        positions.iter().enumerate().map(write_shard).collect()
    } else {
        positions.par_iter().enumerate().map(write_shard).collect()
    };
    let mut total = Written::default();
    for (written, _) in &shards {
        total.count += written.count;
        total.new_rows += written.new_rows;
    }
    total
}

impl Shard {
    /// The row of `column` that the atom's new value goes to, which may be the one after its last.
    #[inline]
    fn claim_row(
        &mut self,
        atom: Id,
        key: &Atom,
        column: u32,
        released: &mut Vec<Released>,
    ) -> u32 {
        let earlier = self.find(atom, key);
        if let Some(cell) = earlier.filter(|cell| cell.column == column) {
            self.note_set(atom, cell);
            return cell.row;
        }
        let was_logged = earlier.map(|cell| self.columns[cell.column].is_logged(cell.row));
        released.extend(earlier.map(|cell| self.remove(atom, cell)));
        let owners = &mut self.columns[column].owners;
        let cell = Cell {
            key_hash: key.content_hash(),
            column,
            row: owners.len() as u32,
        };
        owners.push(atom);
        self.cells.insert(atom, cell);
        match was_logged {
            Some(was_logged) => self.note_move(atom, cell, was_logged),
            None => self.note_gain(atom, cell),
        }
        cell.row
    }
}
