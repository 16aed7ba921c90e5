//! Where the entries of a sparse matrix are: compressed rows, and the sort that makes them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::error::Result;
use crate::value::Vector;

/// The steps between two marks. `kernels/path.cl` explains them.
pub const STRIDE: usize = 256;
/// The entries that one core deals out at a time.
const SHARE: usize = 1 << 16;
/// Entries are first dealt to at most so many bands of rows, each of which is sorted in the cache.
const BANDS: usize = 512;

/// Compressed rows. Rows and entries are each fewer than 2^31.
pub struct Structure {
    /// Where each row starts among the entries, and where the last one ends.
    pub starts: Vector<u32>,
    /// The column of each entry.
    pub columns: Vector<u32>,
    /// How many columns there are.
    pub width: usize,
    marks: OnceLock<Vector<u32>>,
    transposed: OnceLock<Sorted>,
}

/// A structure, and for each of its entries, the position that it had before.
pub type Sorted = (Arc<Structure>, Vector<u32>);

/// A row, a column, and a position.
type Record = [u32; 3];

impl Structure {
    pub(crate) fn new(starts: Vector<u32>, columns: Vector<u32>, width: usize) -> Self {
        Self {
            starts,
            columns,
            width,
            marks: OnceLock::new(),
            transposed: OnceLock::new(),
        }
    }

    /// How many rows there are.
    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// The steps of a walk: one for each entry, and one to end each row.
    pub fn steps(&self) -> usize {
        self.height() + self.columns.len()
    }

    /// How many rows have ended at every [`STRIDE`]th step, and after the last.
    pub fn marks(&self) -> &Vector<u32> {
        self.marks.get_or_init(|| {
            let (mut row, ends) = (0, &self.starts[1..]);
            let mark = |step: usize| {
                while ends
                    .get(row)
                    .is_some_and(|&end| end as usize + row < step * STRIDE)
                {
                    row += 1;
                }
                row as u32
            };
            (0..=self.steps().div_ceil(STRIDE)).map(mark).collect()
        })
    }

    /// What `make` gives for the row and the column of each entry.
    pub(crate) fn map_entries<T: bytemuck::Pod + Send>(
        &self,
        make: impl Fn(u32, u32) -> T + Sync,
    ) -> Result<Vector<T>> {
        Vector::filled(self.columns.len(), |all| {
            all.par_chunks_mut(SHARE)
                .enumerate()
                .for_each(|(share, made)| {
                    let first = share * SHARE;
                    let mut row = self
                        .starts
                        .partition_point(|&start| start as usize <= first)
                        - 1;
                    let starts = &self.starts[..];
                    for ((made, &column), entry) in
                        made.iter_mut().zip(&self.columns[first..]).zip(first..)
                    {
                        while starts[row + 1] as usize <= entry {
                            row += 1;
                        }
                        *made = make(row as u32, column);
                    }
                });
            Ok(())
        })
    }

    pub(crate) fn transposed(&self) -> Result<&Sorted> {
        // A core that waits in a parallel sort takes other work, which must not wait for this cell.
        if let Some(known) = self.transposed.get() {
            return Ok(known);
        }
        let pairs = self.map_entries(|row, column| [column, row])?;
        let sorted = Self::sort(&pairs, self.width, self.height())?;
        Ok(self.transposed.get_or_init(|| sorted))
    }

    /// Sorts pairs of a row and a column. Equal pairs stay apart, and in order.
    pub(crate) fn sort(pairs: &[[u32; 2]], height: usize, width: usize) -> Result<Sorted> {
        let bands = (pairs.len() / 4096).clamp(1, BANDS);
        let shift = height.div_ceil(bands).next_power_of_two().trailing_zeros();
        let mut ends = Vec::new();
        let dealt = Vector::filled(pairs.len(), |dealt| {
            let shares = pairs
                .par_chunks(SHARE)
                .zip(dealt.par_chunks_mut(SHARE))
                .enumerate();
            ends = shares
                .map(|(share, (pairs, dealt))| {
                    let records = pairs.iter().zip((share * SHARE) as u32..);
                    let records = records.map(|(&[row, column], at)| [row, column, at]);
                    deal(records, |row| (row as usize) >> shift, dealt, bands)
                })
                .collect();
            Ok(())
        })?;
        let band = |band: usize| {
            dealt
                .chunks(SHARE)
                .zip(&ends)
                .map(move |(dealt, ends): (_, &Vec<u32>)| {
                    &dealt
                        [band.checked_sub(1).map_or(0, |it| ends[it] as usize)..ends[band] as usize]
                })
        };

        let (mut starts, mut order) = (vec![0; height + 1], Vector::default());
        let columns = Vector::filled(pairs.len(), |mut columns| {
            order = Vector::filled(pairs.len(), |mut order| {
                let (mut jobs, mut first) = (Vec::new(), 0);
                for (at, ends) in starts[1..].chunks_mut(1 << shift).enumerate() {
                    let len = band(at).map(<[Record]>::len).sum();
                    let parts = [columns.split_off_mut(..len), order.split_off_mut(..len)];
                    jobs.push((at, first, ends, parts.map(Option::unwrap_or_default)));
                    first += len as u32;
                }
                jobs.into_par_iter()
                    .for_each(|(at, first, ends, [columns, order])| {
                        let sorted =
                            sort_band(band(at).flatten().copied(), at << shift, ends, order.len());
                        ends.iter_mut().for_each(|end| *end += first);
                        for ((column, position), record) in
                            columns.iter_mut().zip(order).zip(sorted)
                        {
                            [_, *column, *position] = record;
                        }
                    });
                Ok(())
            })?;
            Ok(())
        })?;
        Ok((Arc::new(Self::new(starts.into(), columns, width)), order))
    }

    /// If any pair is there twice: the structure with each once, and the run of this one's entries
    /// that each of its entries stands for.
    pub(crate) fn merged(&self) -> Option<(Self, Vector<u32>)> {
        let repeats = |row| {
            self.columns[self.row(row)]
                .windows(2)
                .any(|it| it[0] == it[1])
        };
        if !(0..self.height())
            .into_par_iter()
            .with_min_len(4096)
            .any(repeats)
        {
            return None;
        }
        let (mut starts, mut columns, mut runs) = (vec![0], Vec::new(), vec![0]);
        for row in 0..self.height() {
            for run in self.columns[self.row(row)].chunk_by(|a, b| a == b) {
                columns.push(run[0]);
                runs.push(runs[runs.len() - 1] + run.len() as u32);
            }
            starts.push(columns.len() as u32);
        }
        Some((
            Self::new(starts.into(), columns.into(), self.width),
            runs.into(),
        ))
    }
}

impl PartialEq for Structure {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (*self.starts == *other.starts && *self.columns == *other.columns)
    }
}

/// A stable counting sort by the `pile` of each row. Returns where each pile ends.
fn deal(
    records: impl Iterator<Item = Record> + Clone,
    pile: impl Fn(u32) -> usize,
    dealt: &mut [Record],
    piles: usize,
) -> Vec<u32> {
    let mut places = vec![0; piles];
    records.clone().for_each(|[row, ..]| places[pile(row)] += 1);
    places
        .iter_mut()
        .fold(0, |start, place| start + std::mem::replace(place, start));
    records.for_each(|record| {
        let place = &mut places[pile(record[0])];
        dealt[*place as usize] = record;
        *place += 1;
    });
    places
}

/// Sorts the `len` records of the rows from `first_row` on, and notes where each row `ends`.
fn sort_band(
    records: impl Iterator<Item = Record> + Clone,
    first_row: usize,
    ends: &mut [u32],
    len: usize,
) -> Vec<Record> {
    let mut sorted = vec![[0; 3]; len];
    ends.copy_from_slice(&deal(
        records,
        |row| row as usize - first_row,
        &mut sorted,
        ends.len(),
    ));
    let key = |&[_, column, position]: &Record| u64::from(column) << 32 | u64::from(position);
    sorted
        .chunk_by_mut(|a, b| a[0] == b[0])
        .for_each(|row| row.sort_unstable_by_key(key));
    sorted
}
