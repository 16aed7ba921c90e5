//! The OpenCL back end of joins.
//!
//! It runs a plan as the CPU does, depth first over pieces, but with pieces of millions of
//! candidates. One program serves all plans, so no query waits for a build but the first.

mod descriptor;
mod launch;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use relation::plan::{Action, Plan, Step, StepCounters};
use relation::{Batch, JoinDevice};
use tensor::Monitor;

use self::launch::{BoundStep, Chunks, DeviceBatch, Launcher};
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
    /// The plan's own steps, without those of its messages.
    steps: Vec<BoundStep>,
    counters: &'a [StepCounters],
    /// The chunks of one piece.
    piece_len: u64,
}

/// Takes output rows, and says whether it wants more.
type Consume<'a> = dyn FnMut(Batch) -> bool + 'a;

impl Joins {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            program: ProgramCache::new(device),
        }
    }

    fn prepare<'a>(&self, plan: &'a Plan, counters: &'a [StepCounters]) -> Result<Run<'a>> {
        let resident: usize = plan
            .tries()
            .iter()
            .map(|trie| size_of_val(&**trie.words()))
            .sum();
        self.device.check_budget(2 * resident)?;
        let program = self
            .program
            .get(&(), &(), || kernels::builtin::source("join.cl"))?;
        let mut run = Run {
            launcher: Launcher {
                device: self.device,
                program,
            },
            plan,
            steps: Vec::new(),
            counters: &counters[plan.messages.len()..],
            piece_len: self.piece_len(plan, self.device.budget() - 2 * resident),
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
    fn piece_len(&self, plan: &Plan, room: usize) -> u64 {
        let info = self.device.info();
        let steps = plan.steps.len();
        let bytes_per_row = steps * size_of::<u32>() + 4 * size_of::<u64>();
        let affordable = room.min(super::max_buffer_bytes(self.device))
            / (steps * EXTENDING_CHUNK_LEN * bytes_per_row);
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
    fn run(
        &self,
        plan: &Plan,
        weight: u64,
        counters: &[StepCounters],
        monitor: Monitor<'_>,
        consume: &mut Consume<'_>,
    ) -> tensor::Result<()> {
        watch_monitor(monitor);
        let run = self.prepare(plan, counters)?;
        let unit = DeviceBatch {
            len: 1,
            columns: Arc::new(run.launcher.filled(1, 0)?),
            start: 0,
            weights: run.launcher.filled(1, weight)?,
        };
        run.run_from(0, &unit, consume)?;
        Ok(())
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
        consume: &mut Consume<'_>,
    ) -> Result<bool> {
        let Some(step) = self.plan.steps.get(index) else {
            return Ok(consume(self.download(batch)?));
        };
        let bound = &self.steps[index];
        let counters = &self.counters[index];
        let mut start = Instant::now();
        match &step.action {
            Action::Count { is_optional } => {
                let counts = self.count(step, bound, batch)?;
                self.launcher.multiply(batch, &counts, *is_optional)?;
                batch.weights.block.wait(self.launcher.device)?;
                counters.add(batch.len, start.elapsed());
                self.run_from(index + 1, batch, consume)
            }
            Action::Extend { carried } => {
                let chunks = self.launcher.chunks(bound, batch, EXTENDING_CHUNK_LEN)?;
                for piece in self.pieces(&chunks) {
                    let next =
                        self.launcher
                            .extend(bound, batch, &chunks, piece?, carried.len() + 1)?;
                    counters.add(next.as_ref().map_or(0, |next| next.len), start.elapsed());
                    if let Some(next) = next
                        && !self.run_from(index + 1, &next, consume)?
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

    fn download(&self, batch: &DeviceBatch) -> Result<Batch> {
        if self.plan.output.is_empty() {
            return Ok(Batch::unit(self.launcher.total_weight(batch)?));
        }
        let mut rows = Batch {
            columns: Vec::new(),
            weights: vec![0; batch.len],
        };
        batch
            .weights
            .download_into(0, bytemuck::cast_slice_mut(&mut rows.weights))?;
        for column in &self.plan.output {
            let mut ids = vec![0_u32; batch.len];
            let offset = column * batch.len * size_of::<u32>();
            batch
                .columns
                .download_into(offset, bytemuck::cast_slice_mut(&mut ids))?;
            rows.columns.push(ids);
        }
        Ok(rows)
    }
}
