//! Sinks, which take a join's matches, and how threads share one.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tensor::Monitor;

use crate::batch::Batch;
use crate::error::Error;
use crate::tuning::PIECE_LEN;

/// What a sink needs of a join's output. A back end may give more than that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// All rows, as they are found.
    Rows,
    /// All rows, in any order. Equal rows may come as one group, which has the sum of their weights.
    Groups,
    /// Of those groups, only the heaviest or the lightest.
    Top(Top),
}

/// The first groups in the order of their weights, with all that weigh the same as the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Top {
    /// How many. It is not 0.
    pub len: usize,
    /// Whether the heaviest come first.
    pub is_descending: bool,
}

impl Demand {
    /// The demand on rows that may still be dropped, or be added to their groups.
    #[must_use]
    pub fn without_top(self) -> Self {
        match self {
            Self::Top(_) => Self::Groups,
            other => other,
        }
    }
}

impl Top {
    /// The weights that the first groups have, given those of all groups.
    pub fn range_among(self, weights: &[u64]) -> RangeInclusive<u64> {
        if weights.len() <= self.len {
            return 0..=u64::MAX;
        }
        let mut weights = weights.to_vec();
        if self.is_descending {
            let position = weights.len() - self.len;
            let (_, least, _) = weights.select_nth_unstable(position);
            *least..=u64::MAX
        } else {
            let (_, most, _) = weights.select_nth_unstable(self.len - 1);
            0..=*most
        }
    }
}

/// Takes the matches of a join.
///
/// Threads each fill a fork, and forks are merged in the order of their rows. The forks depend on
/// the data and not on the threads, so even a sum of floats is the same on every run.
pub trait Sink: Send + Sized {
    /// What stops the join.
    type Error: From<Error> + Send;

    /// How many forks are worth their merging. With 1, the rows arrive in order on one thread.
    fn max_forks(&self) -> usize {
        usize::MAX
    }

    /// What it needs. A device downloads no more than that.
    fn demand(&self) -> Demand {
        Demand::Rows
    }

    /// An empty sink of the same kind.
    fn fork(&self) -> Self;

    /// Takes rows of the query's output variables. No weight is 0.
    fn push(&mut self, batch: Batch) -> Result<(), Self::Error>;

    /// Takes what a fork got, whose rows come after its own.
    fn merge(&mut self, later: Self) -> Result<(), Self::Error>;

    /// Whether it wants no more rows.
    fn is_full(&self) -> bool {
        false
    }
}

/// Counts matches.
pub(crate) struct Counter {
    pub count: u64,
}

impl Sink for Counter {
    type Error = Error;

    fn fork(&self) -> Self {
        Self { count: 0 }
    }

    fn push(&mut self, batch: Batch) -> Result<(), Error> {
        self.merge(Self {
            count: batch.total_weight(),
        })
    }

    fn merge(&mut self, later: Self) -> Result<(), Error> {
        self.count = self.count.saturating_add(later.count);
        Ok(())
    }
}

impl Batch {
    /// Hands the rows to a sink in pieces, on all cores. Those that weigh 0 are left out.
    pub fn feed<S: Sink>(&self, sink: &mut S, monitor: Monitor<'_>) -> Result<(), S::Error> {
        let pieces = 0..self.len().div_ceil(PIECE_LEN) as u64;
        let forks = sink.max_forks();
        for_each_piece(
            pieces,
            forks,
            sink,
            &AtomicBool::new(false),
            &|piece, sink, _| {
                monitor.check().map_err(Error::from)?;
                let start = piece as usize * PIECE_LEN;
                let mut rows = self.slice(start..self.len().min(start + PIECE_LEN));
                rows.drop_unmatched();
                if rows.is_empty() {
                    Ok(())
                } else {
                    sink.push(rows)
                }
            },
        )
    }
}

/// Calls `work` for each piece, halving the pieces and the `forks` among threads. `work` gets the
/// piece, a sink, and the forks that it may make itself. After an error, `has_failed` stops the rest.
pub(crate) fn for_each_piece<S: Sink>(
    pieces: Range<u64>,
    forks: usize,
    sink: &mut S,
    has_failed: &AtomicBool,
    work: &(impl Fn(u64, &mut S, usize) -> Result<(), S::Error> + Sync),
) -> Result<(), S::Error> {
    if has_failed.load(Relaxed) {
        return Ok(());
    }
    if pieces.end - pieces.start < 2 || forks < 2 {
        for piece in pieces {
            if sink.is_full() || has_failed.load(Relaxed) {
                break;
            }
            if let Err(error) = work(piece, sink, forks) {
                has_failed.store(true, Relaxed);
                return Err(error);
            }
        }
        return Ok(());
    }

    let middle = pieces.start.midpoint(pieces.end);
    let mut later = sink.fork();
    let (first, second) = rayon::join(
        || for_each_piece(pieces.start..middle, forks / 2, sink, has_failed, work),
        || for_each_piece(middle..pieces.end, forks / 2, &mut later, has_failed, work),
    );
    first?;
    second?;
    sink.merge(later)
}
