//! Sorting, and a streaming top-k that never holds all scores.
//!
//! The top-k buffers up to 2k candidates. Quickselect then cuts them to k, and raises the threshold
//! that later scores must reach. Most scores cost one comparison.

use std::cmp::Ordering;
use std::ops::Range;

use rayon::prelude::*;
use smallvec::smallvec;

use super::SimdFloat;
use crate::backend::{Data, HostElement, Monitor, Outputs, Scored};
use crate::error::Result;
use crate::tuning::CHUNK_LEN;

pub(super) fn sort<T: SimdFloat>(numbers: &[T]) -> Outputs {
    let mut items: Vec<Scored<T>> = (0..)
        .zip(numbers)
        .map(|(index, &score)| Scored { index, score })
        .collect();
    items.par_sort_unstable_by(|a, b| {
        let by_score = a.score.partial_cmp(&b.score);
        let nan_last = || a.score.is_nan().cmp(&b.score.is_nan());
        by_score
            .unwrap_or_else(nan_last)
            .then(a.index.cmp(&b.index))
    });
    smallvec![
        T::into_data(items.iter().map(|item| item.score).collect()),
        Data::U32(items.iter().map(|item| item.index).collect()),
    ]
}

pub(super) fn top_k<T: SimdFloat>(
    numbers: &[T],
    k: usize,
    monitor: Monitor<'_>,
) -> Result<Vec<Vec<Scored>>> {
    let scan = Scan {
        list_count: 1,
        len: numbers.len(),
        chunk_len: CHUNK_LEN,
        k,
    };
    scan.run(monitor, |indices, lists| {
        for index in indices {
            lists[0].offer(index, numbers[index]);
        }
    })
}

/// The best `k` scores so far, among at most twice as many.
#[derive(Clone)]
pub(super) struct TopK<T> {
    k: usize,
    candidates: Vec<Scored<T>>,
    /// No score below this is among the best.
    pub threshold: T,
}

impl<T: SimdFloat> TopK<T> {
    pub fn new(k: usize) -> Self {
        Self {
            k,
            candidates: Vec::new(),
            threshold: T::neg_infinity(),
        }
    }

    /// NaN fails the comparison, and so is left out.
    #[inline(always)]
    pub fn offer(&mut self, index: usize, score: T) {
        if score >= self.threshold {
            self.candidates.push(Scored {
                index: index as u32,
                score,
            });
            if self.candidates.len() / 2 >= self.k {
                self.raise_threshold();
            }
        }
    }

    fn raise_threshold(&mut self) {
        let (_, kth_best, _) = self
            .candidates
            .select_nth_unstable_by(self.k - 1, best_first);
        self.threshold = kth_best.score;
        self.candidates.truncate(self.k);
    }

    pub fn into_ranking(mut self) -> Vec<Scored> {
        self.candidates.sort_unstable_by(best_first);
        let best = self.candidates.iter().take(self.k);
        best.map(|&Scored { index, score }| Scored {
            index,
            score: HostElement::to_f64(score),
        })
        .collect()
    }
}

fn best_first<T: SimdFloat>(a: &Scored<T>, b: &Scored<T>) -> Ordering {
    b.score
        .partial_cmp(&a.score)
        .unwrap_or(Ordering::Equal)
        .then(a.index.cmp(&b.index))
}

/// A parallel search of the indices below `len`, for several rankings at once.
pub(super) struct Scan {
    pub list_count: usize,
    pub len: usize,
    /// The indices that one core takes at a time.
    pub chunk_len: usize,
    pub k: usize,
}

impl Scan {
    /// `score_chunk` offers the scores of some indices to each list.
    pub fn run<T: SimdFloat>(
        self,
        monitor: Monitor<'_>,
        score_chunk: impl Fn(Range<usize>, &mut [TopK<T>]) + Sync,
    ) -> Result<Vec<Vec<Scored>>> {
        let empty_lists = || vec![TopK::new(self.k); self.list_count];
        if self.len <= self.chunk_len {
            let mut lists = empty_lists();
            score_chunk(0..self.len, &mut lists);
            return Ok(lists.into_iter().map(TopK::into_ranking).collect());
        }
        let chunks = (0..self.len.div_ceil(self.chunk_len)).into_par_iter();
        let lists_of_cores = chunks.try_fold(empty_lists, |mut lists, chunk| -> Result<_> {
            monitor.check()?;
            let start = chunk * self.chunk_len;
            score_chunk(start..self.len.min(start + self.chunk_len), &mut lists);
            Ok(lists)
        });
        let lists = lists_of_cores.try_reduce_with(|a, b| Ok(merge(a, b)));
        let lists = lists.expect("there are several chunks")?;
        Ok(lists.into_iter().map(TopK::into_ranking).collect())
    }
}

fn merge<T: SimdFloat>(mut lists: Vec<TopK<T>>, others: Vec<TopK<T>>) -> Vec<TopK<T>> {
    for (list, other) in lists.iter_mut().zip(others) {
        for candidate in other.candidates {
            list.offer(candidate.index as usize, candidate.score);
        }
    }
    lists
}
