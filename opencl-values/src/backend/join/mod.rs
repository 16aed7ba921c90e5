//! The OpenCL back end of joins.
//!
//! It runs a plan as the CPU does, depth first over pieces, but with pieces of millions of
//! candidates. One program serves all plans, so no query waits for a build but the first.
//! `table` sorts rows into tries and into groups, and `output` downloads what the host needs.
//! `fixpoint` keeps the rows of recursive rules here, from one round to the next.

mod descriptor;
mod fixpoint;
mod launch;
mod output;
mod table;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use relation::fixpoint::{Outcome, Rounds};
use relation::plan::{Action, Plan, Step, StepCounters};
use relation::{Demand, JoinDevice, Task, Trie};
use tensor::{Monitor, Vector};

use self::fixpoint::DeviceTables;
pub(super) use self::launch::Launcher;
use self::launch::{BoundStep, Chunks, DeviceBatch};
use self::output::{Consume, Output};
use super::programs::ProgramCache;
use crate::device::{Buffer, is_interrupted, watch_monitor};
use crate::tuning::{
    COUNTING_CHUNK_LEN, EXTENDING_CHUNK_LEN, JOIN_PIECE_CHUNKS_ON_CPU, JOIN_PIECE_CHUNKS_ON_GPU,
};
use crate::{Device, DeviceKind, Error, Result};

pub(super) struct Joins {
    device: Device,
    program: ProgramCache<(), ()>,
}

struct Run<'a> {
    launcher: Launcher,
    plan: &'a Plan,
    /// The plan's own steps, without those of its messages. The caller may take the last for itself.
    steps: Vec<BoundStep>,
    counters: &'a [StepCounters],
    /// The chunks of one piece.
    piece_len: u64,
}

impl Joins {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            program: ProgramCache::new(device),
        }
    }

    fn launcher(&self) -> Result<Launcher> {
        let source = || kernels::builtin::source("join.cl");
        Ok(Launcher {
            device: self.device,
            program: self.program.get(&(), &(), source)?,
        })
    }

    fn prepare<'a>(&self, task: &Task<'a>) -> Result<Run<'a>> {
        let Task { plan, counters, .. } = *task;
        let resident = plan.trie_bytes();
        self.device.check_budget(2 * resident)?;
        let mut run = Run {
            launcher: self.launcher()?,
            plan,
            steps: Vec::new(),
            counters: &counters[plan.messages.len()..],
            piece_len: self.piece_len(task, self.device.budget().saturating_sub(2 * resident)),
        };

        let mut messages = Vec::new();
        for (message, counters) in plan.messages.iter().zip(counters) {
            let start = Instant::now();
            let keys = message.trie.levels()[0];
            let batch = DeviceBatch {
                len: keys.len as usize,
                columns: run.launcher.buffer_of(&message.trie)?,
                start: keys.values as usize,
                weights: run.launcher.filled(keys.len as usize, 1)?,
            };
            let bound = run.launcher.bind(&message.step, &messages)?;
            messages.push(Arc::new(run.count(&message.step, &bound, &batch)?));
            counters.add(batch.len, start.elapsed());
        }
        for step in &plan.steps {
            run.steps.push(run.launcher.bind(step, &messages)?);
        }
        Ok(run)
    }

    /// Each step has a piece in memory at once, and all must fit into `room`.
    fn piece_len(&self, task: &Task<'_>, room: usize) -> u64 {
        let info = self.device.info();
        let steps = task.plan.steps.len();
        let columns = steps + task.input.columns.len();
        let bytes_per_row = columns * size_of::<u32>() + 4 * size_of::<u64>();
        // So do the input and the output. Rows that are gathered and sorted take several pieces.
        let pieces = steps + if task.demand == Demand::Rows { 2 } else { 6 };
        let affordable = room.min(super::max_buffer_bytes(self.device))
            / (pieces * EXTENDING_CHUNK_LEN * bytes_per_row);
        let wanted = if info.kind == DeviceKind::Cpu {
            JOIN_PIECE_CHUNKS_ON_CPU
        } else {
            JOIN_PIECE_CHUNKS_ON_GPU
        };
        // One work-item may add up all chunks of a piece.
        wanted.min(affordable).min(info.max_rounds() / 2).max(64) as u64
    }
}

impl JoinDevice for Joins {
    fn build_ahead(&self) {
        drop(self.launcher());
    }

    /// The rest is for messages and batches.
    fn max_trie_bytes(&self) -> usize {
        (self.device.budget() / 3).min(super::max_buffer_bytes(self.device))
    }

    fn build_trie(&self, columns: &[Vector<u32>], monitor: Monitor<'_>) -> tensor::Result<Trie> {
        watch_monitor(monitor);
        Ok(self.launcher()?.build_trie(columns)?)
    }

    fn run(&self, task: &Task<'_>, consume: &mut Consume<'_>) -> tensor::Result<()> {
        watch_monitor(task.monitor);
        let run = self.prepare(task)?;
        let piece_rows = run.piece_len as usize * EXTENDING_CHUNK_LEN;
        let mut output = Output::new(&run.launcher, task.plan, task.demand, piece_rows, consume);
        for start in (0..task.input.len()).step_by(piece_rows) {
            let rows = start..task.input.len().min(start + piece_rows);
            let batch = run.launcher.upload(task.input, rows)?;
            if !run.run_from(0, &batch, &mut |rows| output.push(rows))? {
                return Ok(());
            }
        }
        Ok(output.finish()?)
    }

    fn fixed_point(&self, rounds: &Rounds<'_>) -> relation::Result<Outcome> {
        watch_monitor(rounds.monitor());
        rounds.run(&DeviceTables {
            joins: self,
            launcher: self.launcher().map_err(tensor::Error::from)?,
            monitor: rounds.monitor(),
        })
    }
}

impl Run<'_> {
    fn pieces(&self, chunks: &Chunks) -> impl Iterator<Item = Result<Range<u64>>> {
        let count = chunks.count;
        (0..count)
            .step_by(self.piece_len as usize)
            .map(move |start| {
                if is_interrupted() {
                    return Err(Error::Interrupted);
                }
                Ok(start..count.min(start + self.piece_len))
            })
    }

    /// Takes a batch through the steps from `index` on. Says whether more rows are wanted.
    fn run_from(
        &self,
        index: usize,
        batch: &DeviceBatch,
        output: &mut dyn FnMut(&DeviceBatch) -> Result<bool>,
    ) -> Result<bool> {
        let Some(bound) = self.steps.get(index) else {
            return output(batch);
        };
        let step = &self.plan.steps[index];
        let counters = &self.counters[index];
        let mut start = Instant::now();
        match &step.action {
            Action::Count { is_optional } => {
                let counts = self.count(step, bound, batch)?;
                self.launcher.multiply(batch, &counts, *is_optional)?;
                batch.weights.block.wait(self.launcher.device)?;
                counters.add(batch.len, start.elapsed());
                self.run_from(index + 1, batch, output)
            }
            Action::Extend { carried } => {
                let chunks = self.launcher.chunks(bound, batch, EXTENDING_CHUNK_LEN)?;
                for piece in self.pieces(&chunks) {
                    let next =
                        self.launcher
                            .extend(bound, batch, &chunks, piece?, carried.len() + 1)?;
                    counters.add(next.as_ref().map_or(0, |next| next.len), start.elapsed());
                    if let Some(next) = next
                        && !self.run_from(index + 1, &next, output)?
                    {
                        return Ok(false);
                    }
                    start = Instant::now();
                }
                Ok(true)
            }
        }
    }

    /// For each row, the sum of its values' weights.
    fn count(&self, step: &Step, bound: &BoundStep, batch: &DeviceBatch) -> Result<Buffer> {
        if step.lookups().count() == 1 && step.factors.is_empty() {
            return self.launcher.count_lists(bound, batch);
        }
        let chunks = self.launcher.chunks(bound, batch, COUNTING_CHUNK_LEN)?;
        let counts = self.launcher.filled(batch.len, 0)?;
        for piece in self.pieces(&chunks) {
            let piece = piece?;
            if piece.start > 0 {
                // Little may be queued, since an interrupt does not take it back.
                counts.block.wait(self.launcher.device)?;
            }
            self.launcher
                .add_counts(bound, batch, &chunks, piece, &counts)?;
        }
        Ok(counts)
    }
}
