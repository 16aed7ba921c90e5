//! The CPU back end: runs a plan depth first, a batch at a time, on all cores.
//!
//! A step's candidates are cut into pieces of equal size, whichever rows they belong to, so a hub
//! is shared among threads like any other work. Each piece goes through all later steps before the
//! next is made, so memory does not grow with the number of matches.

mod intersect;
mod lists;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use rayon::prelude::*;
use tensor::Monitor;

pub(crate) use lists::Lists;

use crate::batch::Batch;
use crate::device::Task;
use crate::error::{Error, Result};
use crate::plan::{Action, Message, Plan, StepCounters};
use crate::sink::{Sink, for_each_piece};
use crate::tuning::PIECE_LEN;

struct Run<'a> {
    plan: &'a Plan,
    messages: Vec<Vec<u64>>,
    /// Those of the plan's own steps.
    counters: &'a [StepCounters],
    monitor: Monitor<'a>,
    /// Stops the other threads once one has an error.
    has_failed: AtomicBool,
}

/// Runs a task. It gives all rows, whatever the demand, since the CPU's sinks group them anyway.
pub(crate) fn run<S: Sink>(task: &Task<'_>, sink: &mut S) -> Result<(), S::Error> {
    let Task {
        plan,
        input,
        counters,
        monitor,
        ..
    } = *task;
    let mut messages = Vec::with_capacity(plan.messages.len());
    for (message, counters) in plan.messages.iter().zip(counters) {
        messages.push(compute_message(message, &messages, counters, monitor)?);
    }
    let run = Run {
        plan,
        messages,
        counters: &counters[plan.messages.len()..],
        monitor,
        has_failed: AtomicBool::new(false),
    };
    run.run_all(input.len(), &|rows| input.slice(rows), sink)
}

/// Runs a plan without messages on rows that each weigh 1. Without columns, there is one row.
pub(crate) fn run_on_columns<S: Sink>(
    plan: &Plan,
    columns: &[Vec<u32>],
    monitor: Monitor<'_>,
    sink: &mut S,
) -> Result<(), S::Error> {
    let run = Run {
        plan,
        messages: Vec::new(),
        counters: &plan.counters(),
        monitor,
        has_failed: AtomicBool::new(false),
    };
    let slice = |rows: Range<usize>| Batch {
        columns: columns.iter().map(|ids| ids[rows.clone()].into()).collect(),
        weights: vec![1; rows.len()],
    };
    run.run_all(columns.first().map_or(1, Vec::len), &slice, sink)
}

fn compute_message(
    message: &Message,
    earlier: &[Vec<u64>],
    counters: &StepCounters,
    monitor: Monitor<'_>,
) -> Result<Vec<u64>> {
    let weigh = |(keys, weights): (&[u32], &mut [u64])| -> Result<()> {
        monitor.check()?;
        let start = Instant::now();
        let batch = Batch {
            columns: vec![keys.to_vec()],
            weights: vec![1; keys.len()],
        };
        weights.copy_from_slice(&Lists::new(&message.step, &batch, earlier).count());
        counters.add(keys.len(), start.elapsed());
        Ok(())
    };
    let keys = message.trie.keys();
    let mut weights = vec![0; keys.len()];
    // Lists may be long, so there are several pieces for each thread even if the keys are few.
    let piece_len = keys
        .len()
        .div_ceil(8 * rayon::current_num_threads())
        .clamp(64, PIECE_LEN);
    keys.par_chunks(piece_len)
        .zip(weights.par_chunks_mut(piece_len))
        .try_for_each(weigh)?;
    Ok(weights)
}

impl Run<'_> {
    /// Takes `len` rows through all steps. `slice` gives some of them.
    fn run_all<S: Sink>(
        &self,
        len: usize,
        slice: &(dyn Fn(Range<usize>) -> Batch + Sync),
        sink: &mut S,
    ) -> Result<(), S::Error> {
        let pieces = 0..len.div_ceil(PIECE_LEN) as u64;
        let forks = sink.max_forks();
        for_each_piece(
            pieces,
            forks,
            sink,
            &self.has_failed,
            &|piece, sink, forks| {
                let start = piece as usize * PIECE_LEN;
                self.run_from(0, slice(start..len.min(start + PIECE_LEN)), sink, forks)
            },
        )
    }

    /// Takes a batch through the steps from `index` on.
    fn run_from<S: Sink>(
        &self,
        index: usize,
        mut batch: Batch,
        sink: &mut S,
        forks: usize,
    ) -> Result<(), S::Error> {
        if batch.is_empty() {
            return Ok(());
        }
        let Some(step) = self.plan.steps.get(index) else {
            return sink.push(project(batch, &self.plan.output));
        };
        self.monitor.check().map_err(Error::from)?;

        let start = Instant::now();
        let lists = Lists::new(step, &batch, &self.messages);
        let counters = &self.counters[index];
        match &step.action {
            Action::Count { is_optional } => {
                let counts = lists.count();
                drop(lists);
                for (weight, count) in batch.weights.iter_mut().zip(counts) {
                    *weight = weight.saturating_mul(count.max(u64::from(*is_optional)));
                }
                batch.drop_unmatched();
                counters.add(batch.len(), start.elapsed());
                self.run_from(index + 1, batch, sink, forks)
            }
            Action::Extend { carried } => {
                let offsets = lists.candidate_offsets();
                let total = offsets[batch.len()];
                counters.add(0, start.elapsed());

                let piece_len = PIECE_LEN as u64;
                let pieces = 0..total.div_ceil(piece_len);
                for_each_piece(
                    pieces,
                    forks,
                    sink,
                    &self.has_failed,
                    &|piece, sink, forks| {
                        self.monitor.check().map_err(Error::from)?;
                        let start = Instant::now();
                        let range = piece * piece_len..total.min((piece + 1) * piece_len);
                        let next = lists.extend(&offsets, range, carried);
                        counters.add(next.len(), start.elapsed());
                        self.run_from(index + 1, next, sink, forks)
                    },
                )
            }
        }
    }
}

fn project(mut batch: Batch, output: &[usize]) -> Batch {
    let mut columns = Vec::with_capacity(output.len());
    for &column in output {
        columns.push(std::mem::take(&mut batch.columns[column]));
    }
    Batch {
        columns,
        weights: batch.weights,
    }
}
