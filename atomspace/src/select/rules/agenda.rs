//! Draws the consequences of the best values first, as Dijkstra's algorithm does.
//!
//! A value is then seldom improved after it has been passed on. That holds while no rule gives a better
//! value than it was given. Once one does, all rows go in each round, as in Bellman and Ford's algorithm.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::evaluator::{Fresh, Tables};
use super::layered::{Row, push_row};
use crate::error::Result;
use crate::select::syntax::Extremum;
use crate::tuning::MIN_ORDERED_ROUND_ROWS;

/// The rows of a stratum whose consequences are still to be drawn.
pub(super) struct Agenda {
    /// One for each relation. They are all `min`, or all `max`.
    extrema: Vec<Extremum>,
    waiting: BinaryHeap<Waiting>,
    /// The merit of the last round's best row.
    best_merit: f64,
}

#[derive(PartialEq)]
struct Waiting {
    /// Greater is better.
    merit: f64,
    position: usize,
    row: Row,
}

impl Eq for Waiting {}

impl Ord for Waiting {
    fn cmp(&self, other: &Self) -> Ordering {
        self.merit.total_cmp(&other.merit)
    }
}

impl PartialOrd for Waiting {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Agenda {
    /// `None` unless all relations keep the same kind of extremum.
    pub fn new(extrema: impl Iterator<Item = Option<Extremum>>) -> Option<Self> {
        let extrema: Vec<Extremum> = extrema.collect::<Option<_>>()?;
        extrema
            .iter()
            .all(|own| own.is_min == extrema[0].is_min)
            .then(|| Self {
                extrema,
                waiting: BinaryHeap::new(),
                best_merit: f64::INFINITY,
            })
    }

    /// Takes in the `fresh` rows, and leaves there those of the next round. Says whether the order
    /// still holds. If not, all rows are left there.
    pub fn next_round(&mut self, fresh: &mut Fresh, tables: &Tables) -> Result<bool> {
        let mut is_ordered = true;
        for (position, columns) in fresh.iter_mut().enumerate() {
            let extremum = self.extrema[position];
            for index in 0..columns[0].len() {
                let row: Row = columns.iter().map(|ids| ids[index]).collect();
                let value = tables.cells.decode(row[extremum.column]).as_number();
                let merit = value.unwrap_or(f64::NAN) * if extremum.is_min { -1.0 } else { 1.0 };
                is_ordered &= merit <= self.best_merit;
                self.waiting.push(Waiting {
                    merit,
                    position,
                    row,
                });
            }
            columns.iter_mut().for_each(Vec::clear);
        }

        let mut count = 0;
        while let Some(next) = self.waiting.peek() {
            if is_ordered && count >= MIN_ORDERED_ROUND_ROWS && next.merit < self.best_merit {
                break;
            }
            // A better value may have replaced it meanwhile.
            if tables.relations[next.position].contains(&next.row)? {
                if count == 0 {
                    self.best_merit = next.merit;
                }
                count += 1;
                push_row(&mut fresh[next.position], &next.row);
            }
            self.waiting.pop();
        }
        Ok(is_ordered)
    }
}
