//! One pass over a kernel's positions: shares the chunks among the cores, and stores side outputs.

use std::ops::Range;

use rayon::prelude::*;

use super::interpreter::{Interpreter, Plan};
use super::registers::Lane;
use crate::backend::{Data, Launch, Monitor, StepId, with_element_type};
use crate::buffer::Element;
use crate::error::{Error, Result};
use crate::tuning::{BLOCK_LEN, CHUNK_LEN};

pub(super) struct Pass<'a> {
    plan: Plan<'a>,
    monitor: Monitor<'a>,
    side_outputs: Vec<Box<dyn SideOutput>>,
}

/// The positions that one core computes at a time.
pub(super) struct Chunk<'a, 'plan> {
    pub positions: Range<usize>,
    interpreter: &'a mut Interpreter<'plan>,
    writers: Vec<Writer<'a>>,
}

impl<'a> Pass<'a> {
    pub fn new(launch: &'a Launch<'a>, monitor: Monitor<'a>) -> Result<Self> {
        let mut side_outputs: Vec<Box<dyn SideOutput>> = Vec::new();
        for &step in &launch.kernel.side_outputs {
            with_element_type!(launch.kernel[step].element, T => {
                side_outputs.push(Box::new(StoredStep { step, elements: allocate::<T>(launch.len)? }));
            });
        }
        Ok(Self {
            plan: Plan::new(launch),
            monitor,
            side_outputs,
        })
    }

    pub fn launch(&self) -> &'a Launch<'a> {
        self.plan.launch
    }

    /// Calls `work` with each chunk and the next of `extras`, and lists the results in order.
    pub fn map_chunks<E: Send, R: Send>(
        &mut self,
        extras: impl Iterator<Item = E>,
        work: impl Fn(Chunk<'_, '_>, E) -> R + Sync,
    ) -> Result<Vec<R>> {
        let Self {
            plan,
            monitor,
            side_outputs,
        } = self;
        let len = plan.launch.len;
        let mut all_writers: Vec<_> = side_outputs
            .iter_mut()
            .map(|output| output.writers())
            .collect();
        let tasks = (0..len)
            .step_by(CHUNK_LEN)
            .zip(extras)
            .map(|(start, extra)| Task {
                positions: start..len.min(start + CHUNK_LEN),
                writers: all_writers.iter_mut().filter_map(Iterator::next).collect(),
                extra,
            });
        let run = |interpreter: &mut Interpreter<'_>, task: Task<'_, E>| {
            monitor.check()?;
            let Task {
                positions,
                writers,
                extra,
            } = task;
            Ok(work(
                Chunk {
                    positions,
                    interpreter,
                    writers,
                },
                extra,
            ))
        };

        if len < 2 * CHUNK_LEN {
            let mut interpreter = Interpreter::new(plan);
            return tasks.map(|task| run(&mut interpreter, task)).collect();
        }
        let tasks: Vec<_> = tasks.collect();
        tasks
            .into_par_iter()
            .map_init(|| Interpreter::new(plan), run)
            .collect()
    }

    pub fn into_side_outputs(self) -> impl Iterator<Item = Data> + use<> {
        self.side_outputs.into_iter().map(SideOutput::into_data)
    }
}

struct Task<'a, E> {
    positions: Range<usize>,
    writers: Vec<Writer<'a>>,
    extra: E,
}

impl Chunk<'_, '_> {
    /// Computes each block in turn, and shows it to `visit`.
    pub fn for_each_block(mut self, mut visit: impl FnMut(&Interpreter<'_>)) {
        for start in self.positions.clone().step_by(BLOCK_LEN) {
            self.interpreter
                .compute_block(start, BLOCK_LEN.min(self.positions.end - start));
            for write in &mut self.writers {
                write(self.interpreter, start - self.positions.start);
            }
            visit(self.interpreter);
        }
    }
}

/// Allocates zeros, or fails if there is no memory for them.
pub(super) fn allocate<T: Lane>(len: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { elements: len })
}

/// Copies a block of one step to this offset in one chunk of a side output.
type Writer<'a> = Box<dyn FnMut(&Interpreter<'_>, usize) + Send + 'a>;

/// A side output of any type.
trait SideOutput: Send {
    /// A writer for each chunk.
    fn writers(&mut self) -> std::vec::IntoIter<Writer<'_>>;
    fn into_data(self: Box<Self>) -> Data;
}

struct StoredStep<T> {
    step: StepId,
    elements: Vec<T>,
}

impl<T: Lane> SideOutput for StoredStep<T> {
    fn writers(&mut self) -> std::vec::IntoIter<Writer<'_>> {
        let step = self.step;
        let mut writers: Vec<Writer<'_>> = Vec::new();
        for chunk in self.elements.chunks_mut(CHUNK_LEN) {
            writers.push(Box::new(move |block, offset| {
                let elements = block.read::<T>(step);
                chunk[offset..][..elements.len()].copy_from_slice(elements);
            }));
        }
        writers.into_iter()
    }

    fn into_data(self: Box<Self>) -> Data {
        T::into_data(self.elements.into())
    }
}
