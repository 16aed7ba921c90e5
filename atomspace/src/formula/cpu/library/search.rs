//! Sorting, and the best few of many scores, which are never all kept.

use std::cmp::Ordering;
use std::ops::Range;

use pulp::Arch;
use rayon::prelude::*;

use super::dense::{BLOCK, Panels, sum_of_terms};
use super::{Cpu, Packed, SHARE};
use crate::error::Result;
use crate::formula::backend::Data;
use crate::formula::library::{Metric, Ranking, Scoring, Sparse};

/// From this many queries on, they are scored in tiles.
const FEWEST_TILED: usize = 4;

pub fn sort<T: Packed>(numbers: &[T]) -> [Data; 2] {
    let mut pairs: Vec<(T, u32)> = numbers.iter().copied().zip(0..).collect();
    pairs.par_sort_unstable_by(|(a, a_place), (b, b_place)| {
        a.partial_cmp(b)
            .unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            .then(a_place.cmp(b_place))
    });
    let places = pairs.iter().map(|pair| f64::from(pair.1)).collect();
    [
        T::share(pairs.iter().map(|pair| pair.0).collect()),
        Data::F64(places),
    ]
}

/// The `k` best so far, among at most twice as many.
#[derive(Clone)]
struct Best<T> {
    k: usize,
    held: Vec<(u32, T)>,
    /// No score below this is among the best.
    bar: T,
}

fn best_first<T: Packed>(a: &(u32, T), b: &(u32, T)) -> Ordering {
    b.1.partial_cmp(&a.1)
        .unwrap_or(Ordering::Equal)
        .then(a.0.cmp(&b.0))
}

impl<T: Packed> Best<T> {
    fn new(k: usize) -> Self {
        Self {
            k,
            held: Vec::new(),
            bar: T::neg_infinity(),
        }
    }

    #[inline(always)]
    fn offer(&mut self, place: usize, score: T) {
        if score >= self.bar {
            self.held.push((place as u32, score));
            if self.held.len() / 2 >= self.k {
                self.raise_bar();
            }
        }
    }

    fn raise_bar(&mut self) {
        self.bar = self.held.select_nth_unstable_by(self.k - 1, best_first).1.1;
        self.held.truncate(self.k);
    }

    fn into_ranking(mut self) -> Ranking {
        self.held.sort_unstable_by(best_first);
        self.held
            .iter()
            .take(self.k)
            .map(|&(place, score)| (place, score.to_double()))
            .collect()
    }
}

/// Whether a sum of squares has neither overflowed nor lost digits to underflow.
#[inline(always)]
fn is_safe<T: Packed>(square: T) -> bool {
    square >= T::min_positive_value() / T::epsilon() && square <= T::max_value()
}

/// The greatest size among some numbers, or 1 if all are 0.
fn unit_of<T: Packed>(numbers: impl Iterator<Item = T>) -> T {
    let largest = numbers.fold(T::zero(), |largest, number| largest.max(number.abs()));
    if largest == T::zero() {
        T::one()
    } else {
        largest
    }
}

/// A cosine or a distance whose squares are not safe, measured in units of its greatest term.
#[cold]
fn rescaled_score<T: Packed>(row: &[T], query: &[T], metric: Metric) -> T {
    let is_distance = metric == Metric::Euclidean;
    let terms = || {
        row.iter()
            .zip(query)
            .map(|(&a, &b)| if is_distance { a - b } else { a })
    };
    let unit = unit_of(terms());
    let mut square = T::zero();
    let mut product = T::zero();
    for (term, &wanted) in terms().zip(query) {
        let scaled = if term.is_infinite() && is_distance {
            term
        } else {
            term / unit
        };
        square = square + scaled * scaled;
        product = product + scaled * wanted;
    }
    match is_distance {
        true => -square.sqrt() * unit,
        false if square == T::zero() => product,
        false => product / square.sqrt(),
    }
}

/// Turns the sums of one row into scores.
struct RowScorer<'a, T> {
    row: &'a [T],
    metric: Metric,
    /// What a dot product is multiplied by, unless the row's squares are not safe.
    scale: Option<T>,
}

impl<'a, T: Packed> RowScorer<'a, T> {
    #[inline(always)]
    fn new(arch: Arch, row: &'a [T], metric: Metric) -> Self {
        let scale = match metric {
            Metric::Dot => Some(T::one()),
            Metric::Euclidean => None,
            Metric::Cosine => match sum_of_terms::<T, false>(arch, row, row) {
                square if is_safe(square) => Some(square.sqrt().recip()),
                _ => row.iter().all(T::is_zero).then(T::zero),
            },
        };
        Self { row, metric, scale }
    }

    #[inline(always)]
    fn offer(&self, best: &mut Best<T>, place: usize, sum: T, query: &[T]) {
        if let Some(scale) = self.scale {
            best.offer(place, sum * scale);
        } else if self.metric != Metric::Euclidean || !is_safe(sum) {
            best.offer(place, rescaled_score(self.row, query, self.metric));
        } else if sum <= best.bar * best.bar * (T::one() + T::epsilon().sqrt()) {
            // Most rows are too far to need a root.
            best.offer(place, -sum.sqrt());
        }
    }
}

impl Cpu<'_> {
    /// The rankings of so many `lists`, whose scores `offer` gives for a `share` of places at a time.
    fn rank<T: Packed>(
        self,
        [lists, count, share]: [usize; 3],
        k: usize,
        offer: impl Fn(Range<usize>, &mut [Best<T>]) + Sync,
    ) -> Result<Vec<Ranking>> {
        let fresh = || vec![Best::new(k); lists];
        let shares = (0..count.div_ceil(share))
            .into_par_iter()
            .try_fold(fresh, |mut bests, at| {
                self.check()?;
                offer(at * share..count.min((at + 1) * share), &mut bests);
                Result::<_>::Ok(bests)
            });
        let bests = shares.try_reduce_with(|mut bests, others| {
            for (best, other) in bests.iter_mut().zip(others) {
                other
                    .held
                    .iter()
                    .for_each(|&(place, score)| best.offer(place as usize, score));
            }
            Ok(bests)
        });
        Ok(bests
            .unwrap_or_else(|| Ok(fresh()))?
            .into_iter()
            .map(Best::into_ranking)
            .collect())
    }

    pub(super) fn top_numbers<T: Packed>(self, numbers: &[T], k: usize) -> Result<Ranking> {
        let offer = |places: Range<usize>, bests: &mut [Best<T>]| {
            places.for_each(|place| bests[0].offer(place, numbers[place]));
        };
        Ok(self.rank([1, numbers.len(), SHARE], k, offer)?.remove(0))
    }

    pub(super) fn nearest_rows<T: Packed>(
        self,
        scoring: &Scoring<'_>,
        k: usize,
    ) -> Result<Vec<Ranking>> {
        let (
            Scoring {
                width,
                listed,
                metric,
                ..
            },
            arch,
        ) = (*scoring, Arch::new());
        let (matrix, queries) = (T::slice(scoring.matrix), T::slice(scoring.queries));
        let (lists, is_distance) = (queries.len() / width, metric == Metric::Euclidean);
        let row = |place: usize| {
            &matrix[listed.map_or(place, |it| it[place] as usize) * width..][..width]
        };
        if lists < FEWEST_TILED {
            let terms = if is_distance {
                sum_of_terms::<T, true>
            } else {
                sum_of_terms::<T, false>
            };
            return self.rank(
                [lists, scoring.count(), 8 * SHARE / width + 1],
                k,
                |places, bests| {
                    for (place, row) in places.clone().zip(places.map(row)) {
                        let scorer = RowScorer::new(arch, row, metric);
                        for (best, query) in bests.iter_mut().zip(queries.chunks(width)) {
                            scorer.offer(best, place, terms(arch, row, query), query);
                        }
                    }
                },
            );
        }
        let panels = Panels::new(width, lists, |at, query| queries[query * width + at]);
        let add_terms = if is_distance {
            Panels::add_terms::<true>
        } else {
            Panels::add_terms::<false>
        };
        self.rank([lists, scoring.count(), BLOCK], k, |places, bests| {
            let rows = Vec::from_iter(places.clone().map(row));
            let mut sums = vec![T::zero(); rows.len() * lists];
            add_terms(&panels, arch, &rows, &mut sums);
            for ((place, row), sums) in places.zip(rows).zip(sums.chunks(lists)) {
                let scorer = RowScorer::new(arch, row, metric);
                for ((best, &sum), query) in
                    bests.iter_mut().zip(sums).zip(queries.chunks_exact(width))
                {
                    scorer.offer(best, place, sum, query);
                }
            }
        })
    }

    pub(super) fn top_of_rows<T: Packed>(
        self,
        a: Sparse<'_>,
        listed: &[u32],
        b: Sparse<'_>,
        k: usize,
    ) -> Result<Vec<Ranking>> {
        let (weights, entries, count) =
            (T::slice(a.entries), T::slice(b.entries), b.structure.width);
        let (own, columns) = (&a.structure.columns[..], &b.structure.columns[..]);
        let rank = |sums: &mut Vec<T>, &query: &u32| {
            self.check()?;
            let terms = a
                .structure
                .row(query as usize)
                .filter(|&at| weights[at] != T::zero());
            let terms = terms.map(|at| (weights[at], b.structure.row(own[at] as usize)));
            let (sums, mut touched, mut best) = (&mut sums[..], 0, Best::new(k));
            for (weight, row) in terms.clone() {
                touched += row.len();
                for (&entry, &column) in entries[row.clone()].iter().zip(&columns[row]) {
                    sums[column as usize] = sums[column as usize] + weight * entry;
                }
            }
            let mut collect = |place: usize| {
                let sum = std::mem::take(&mut sums[place]);
                // One branch, which is seldom taken.
                if (sum >= best.bar) & (sum != T::zero()) {
                    best.offer(place, sum);
                }
            };
            if touched < count {
                terms
                    .flat_map(|(_, row)| &columns[row])
                    .for_each(|&it| collect(it as usize));
            } else {
                (0..count).for_each(collect);
            }
            Ok(best.into_ranking())
        };
        listed
            .par_iter()
            .with_min_len(16)
            .map_init(|| bytemuck::zeroed_vec(count), rank)
            .collect()
    }
}
