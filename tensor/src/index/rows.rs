//! The rows that an index is of, and which of them each node stands for.

use std::ops::Range;

use rayon::prelude::*;

use super::codes::normalize_for;
use crate::backend::{Data, HostElement, Metric, NO_INDEX, with_element_type};
use crate::buffer::{Element, Vector};
use crate::ops::mix_bits;
use crate::simd::{prefetch, vectorized};
use crate::tuning::{CHUNK_LEN, NODES_PER_TASK};

/// A dense matrix of floats on the host, at least 1 wide.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Row after row.
    pub data: &'a Data,
    /// The numbers of each.
    pub width: usize,
}

impl Rows<'_> {
    /// The number of rows.
    pub fn height(self) -> usize {
        self.data.len() / self.width
    }

    /// Replaces `numbers` with one row.
    #[inline(always)]
    pub fn read(self, row: u32, numbers: &mut Vec<f64>) {
        let range = row as usize * self.width..(row as usize + 1) * self.width;
        numbers.clear();
        match self.data {
            Data::F32(floats) => {
                numbers.extend(floats[range].iter().map(|&float| f64::from(float)))
            }
            Data::F64(floats) => numbers.extend(&floats[range]),
            Data::Narrow(rows) => {
                let mut singles = vec![0.0; self.width];
                rows.packing.unpack(rows.row(row as usize), &mut singles);
                numbers.extend(singles.into_iter().map(f64::from));
            }
            _ => unreachable!("the rows are floats on the host"),
        }
    }

    /// Some of its rows, as doubles.
    pub fn take(self, rows: impl Iterator<Item = u32>) -> Data {
        let mut all = Vec::<f64>::new();
        let mut numbers = Vec::new();
        for row in rows {
            self.read(row, &mut numbers);
            all.extend(&numbers);
        }
        all.into()
    }

    /// These rows as queries of a matrix of such elements. For a cosine they get the length 1.
    pub fn as_queries(self, rows: Range<usize>, element: Element, metric: Metric) -> Data {
        with_element_type!(element, T => {
            let mut queries = zeros::<T>(rows.len() * self.width);
            let all = queries.par_chunks_mut(self.width).zip(rows).with_min_len(CHUNK_LEN / self.width + 1);
            all.for_each_init(Vec::new, |numbers, (query, row)| {
                vectorized(
                    #[inline(always)]
                    || {
                        self.read(row as u32, numbers);
                        if metric == Metric::Cosine {
                            normalize_for(element, numbers);
                        }
                        for (place, &number) in query.iter_mut().zip(&*numbers) {
                            *place = T::from_f64(number);
                        }
                    },
                );
            });
            queries.into()
        })
    }

    pub(super) fn prefetch(self, row: u32) {
        let start = row as usize * self.width;
        match self.data {
            Data::F32(floats) => prefetch(&floats[start..][..self.width]),
            Data::F64(floats) => prefetch(&floats[start..][..self.width]),
            Data::Narrow(rows) => prefetch(rows.row(row as usize)),
            _ => {}
        }
    }

    /// `None` for a row that is not finite.
    pub(super) fn fingerprints(self, positions: &[u32]) -> Vec<Option<u64>> {
        let of_row = |numbers: &mut Vec<f64>, &row: &u32| {
            self.read(row, numbers);
            numbers
                .iter()
                .all(|number| number.is_finite())
                .then(|| fingerprint(numbers))
        };
        positions
            .par_iter()
            .with_min_len(NODES_PER_TASK)
            .map_init(Vec::new, of_row)
            .collect()
    }
}

/// One core would take longer to clear them than all take to fill them.
pub(super) fn zeros<T: Default + Clone + Send>(len: usize) -> Vec<T> {
    rayon::iter::repeat_n(T::default(), len)
        .with_min_len(8 * CHUNK_LEN)
        .collect()
}

/// A hash of 52 bits. Saved indexes have it, so a change would make them build anew.
fn fingerprint(numbers: &[f64]) -> u64 {
    let mut sum = 0_u64;
    for (position, number) in (1_u64..).zip(numbers) {
        let salt = position.wrapping_mul(crate::ops::SEED_STEP);
        sum = sum.wrapping_add(mix_bits(number.to_bits().wrapping_add(salt)));
    }
    sum >> 12
}

/// The rows that a search may find, as a linked list for each node.
pub struct Members {
    first_rows: Vec<u32>,
    next_rows: Vec<u32>,
    /// A bit for each node that has a row.
    pub(super) bits: Vector<u32>,
    node_count: usize,
}

impl Members {
    /// `nodes` has the node of each row of the matrix, and `rows` are ascending.
    pub fn new(
        node_count: usize,
        nodes: &[u32],
        rows: impl DoubleEndedIterator<Item = u32>,
    ) -> Self {
        let mut first_rows = vec![NO_INDEX; node_count];
        let mut next_rows = vec![NO_INDEX; nodes.len()];
        let mut bits = vec![0_u32; node_count.div_ceil(32)];
        for row in rows.rev() {
            let node = nodes[row as usize] as usize;
            if let Some(first) = first_rows.get_mut(node) {
                bits[node / 32] |= 1 << (node % 32);
                next_rows[row as usize] = std::mem::replace(first, row);
            }
        }
        Self {
            first_rows,
            next_rows,
            node_count: bits.iter().map(|word| word.count_ones() as usize).sum(),
            bits: bits.into(),
        }
    }

    /// The number of nodes that have a row.
    pub fn node_count(&self) -> usize {
        self.node_count
    }

    /// Starts to load what [`Self::rows_of`] reads first.
    pub(super) fn prefetch(&self, node: u32) {
        prefetch(&self.first_rows[node as usize..][..1]);
    }

    pub(super) fn rows_of(&self, node: u32) -> impl Iterator<Item = u32> {
        let known = |row: u32| (row != NO_INDEX).then_some(row);
        std::iter::successors(known(self.first_rows[node as usize]), move |&row| {
            known(self.next_rows[row as usize])
        })
    }
}
