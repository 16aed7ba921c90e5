//! Jobs: a kernel with its arguments, ready to run any number of times.

mod argument;
mod global_offset;
mod sizes;
mod structs;
#[cfg(test)]
mod tests;
mod views;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub use argument::Arg;
use argument::Checked;
use structs::Conversion;

use crate::array::LockedArrays;
use crate::device::{Command, Operand};
use crate::range::Grid;
use crate::{Access, Array, Error, Kernel, LaunchError, Range, Result};

/// A kernel with checked arguments.
///
/// Making a job touches no device. A run gives each array a buffer if it has none, queues the
/// launch and returns. Runs take effect in the order in which they were started, though those
/// that share no memory may overlap.
pub struct Job {
    kernel: Kernel,
    arguments: Vec<Checked>,
    conversions: Vec<Conversion>,
    /// The position of the first [`Arg::Output`].
    requested: Option<usize>,
    grid: Grid,
    has_views: bool,
    /// At least the device memory that its arrays take.
    bytes: usize,
    last_run: Mutex<Run>,
}

#[derive(Clone)]
enum Run {
    Never,
    /// There were no work-items, so there was no launch.
    Empty,
    Launched(Arc<Command>),
}

impl Kernel {
    /// Makes a job that runs later.
    pub fn job(
        &self,
        arguments: impl IntoIterator<Item = Arg, IntoIter: ExactSizeIterator>,
        range: Range,
    ) -> Result<Job> {
        self.job_with(arguments.into_iter(), range, |_, argument| Ok(argument))
    }

    /// Like [`Self::job`], for arguments that `look_up` turns into what the parameter at an index
    /// gets. Doing so on the way saves a list, which is felt in a launch of five microseconds.
    #[inline]
    pub(crate) fn job_with<T, E: From<Error>>(
        &self,
        given: impl ExactSizeIterator<Item = T>,
        range: Range,
        mut look_up: impl FnMut(usize, T) -> Result<Arg, E>,
    ) -> Result<Job, E> {
        self.check_count(self.parameters().len(), given.len())?;
        let mut arguments = Vec::with_capacity(given.len());
        let mut conversions = Vec::new();
        let mut requested = None;
        for (index, argument) in given.enumerate() {
            let mut argument = look_up(index, argument)?;
            match &argument {
                Arg::Output(_) => _ = requested.get_or_insert(index),
                Arg::Array(array) if array.fields().is_some() => {
                    if let Some(conversion) = Conversion::new(self, index, array)? {
                        argument = Arg::from(&conversion.declared);
                        conversions.push(conversion);
                    }
                }
                _ => {}
            }
            self.check(index, argument, &mut arguments)?;
        }
        let refusal = |cause| self.refuse(cause);
        let mut has_views = false;
        let mut bytes = 0_usize;
        for array in arguments.iter().filter_map(Checked::array) {
            has_views |= !array.is_whole();
            bytes = bytes.saturating_add(array.root_size());
        }
        if has_views {
            views::check_overlap(self, &arguments).map_err(refusal)?;
        }
        let grid = sizes::resolve(self, &arguments, range).map_err(refusal)?;
        Ok(Job {
            kernel: self.clone(),
            arguments,
            conversions,
            requested,
            grid,
            has_views,
            bytes,
            last_run: Mutex::new(Run::Never),
        })
    }

    /// Makes a job with one work-item for each element of its arrays, and starts it.
    pub fn call(
        &self,
        arguments: impl IntoIterator<Item = Arg, IntoIter: ExactSizeIterator>,
    ) -> Result<Job> {
        let job = self.job(arguments, Range::default())?;
        job.run()?;
        Ok(job)
    }
}

impl Job {
    /// The kernel that the job runs.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The arguments, with each output that was asked for as the array that it became.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Arg> {
        let parameters = self.kernel.parameters();
        self.arguments.iter().enumerate().map(|(index, argument)| {
            if let Some(conversion) = self.conversions.iter().find(|each| each.index == index) {
                return Arg::from(&conversion.given);
            }
            let parameter = &parameters[index];
            let element = parameter.stored_type();
            match argument {
                Checked::Null => Arg::Null,
                Checked::Input(array) | Checked::Output(array) => array.into(),
                Checked::Scalar(bits) => element.decode(bits.bytes()).into(),
                Checked::LocalBytes(bytes) => Arg::Local(bytes / parameter.bytes_of(1)),
                Checked::Packed(packed) => packed.given.clone(),
            }
        })
    }

    /// The same job for another build of its kernel.
    pub(crate) fn rebound(&self, kernel: &Kernel) -> Result<Self> {
        Ok(Self {
            requested: self.requested,
            ..kernel.job(self.arguments(), self.range())?
        })
    }

    /// Whether the job has `argument` at `index`, which exists. A number that fits is taken over.
    #[inline]
    pub(crate) fn accepts(&mut self, index: usize, argument: &Arg) -> bool {
        let parameter = &self.kernel.parameters()[index];
        match (&mut self.arguments[index], argument) {
            (Checked::Input(mine) | Checked::Output(mine), Arg::Array(array)) => {
                mine.is(array) && self.conversions.is_empty()
            }
            (Checked::Null, Arg::Null) => true,
            (Checked::Scalar(mine), Arg::Scalar(number)) => {
                let Some(bits) = parameter.encode(*number) else {
                    return false;
                };
                if *mine != bits {
                    *mine = bits;
                    *self.last_run.get_mut() = Run::Never;
                }
                true
            }
            (Checked::LocalBytes(bytes), Arg::Local(len)) => *bytes == parameter.bytes_of(*len),
            _ => false,
        }
    }

    /// The launch sizes, with those that were left to a default filled in.
    pub fn range(&self) -> Range {
        let Grid {
            items,
            group,
            offset,
        } = self.grid;
        Range {
            items: Some(items),
            group,
            offset,
        }
    }

    /// The array at this position among the arguments, if that one is an array.
    pub fn array(&self, index: usize) -> Option<&Array> {
        self.arguments.get(index)?.array()
    }

    /// The arrays that the kernel may write, in the order of its parameters.
    pub fn outputs(&self) -> impl Iterator<Item = &Array> {
        self.arguments.iter().filter_map(|argument| match argument {
            Checked::Output(array) => Some(array),
            _ => None,
        })
    }

    /// The first output that was asked for with [`Arg::Output`], or else the first of
    /// [`Self::outputs`].
    pub fn result(&self) -> Option<&Array> {
        self.requested
            .and_then(|index| self.array(index))
            .or_else(|| self.outputs().next())
    }

    /// Starts the job on the present contents of its arrays. It waits only if the device is
    /// thousands of commands behind, or if it may write a [`Struct`](crate::Struct) whose own layout
    /// is not the kernel's. After an error in starting it, no array has changed.
    #[inline]
    pub fn run(&self) -> Result<()> {
        if self.conversions.is_empty() {
            self.launch()
        } else {
            self.launch_with_conversions()
        }
    }

    #[cold]
    fn launch_with_conversions(&self) -> Result<()> {
        let parameters = self.kernel.parameters();
        for conversion in &self.conversions {
            if parameters[conversion.index].is_array() {
                conversion.copy_in()?;
            }
        }
        self.launch()?;
        for conversion in &self.conversions {
            let parameter = &parameters[conversion.index];
            if parameter.is_array() && parameter.is_output() {
                conversion.copy_out()?;
            }
        }
        Ok(())
    }

    fn launch(&self) -> Result<()> {
        if self.grid.items.count() == 0 {
            *self.last_run.lock() = Run::Empty;
            return Ok(());
        }
        self.kernel.check_variables(&self.grid)?;
        let device = self.kernel.device();
        device.state.dispatcher.make_room()?;
        if self.has_views || self.bytes > device.budget() {
            self.prepare()?;
        }

        // The arrays stay locked until the launch is queued, so no reader sees half of it.
        let mut locked = LockedArrays::default();
        locked.lock_all(self.arrays());
        self.move_arrays_to_device(&mut locked)?;

        let mut last_run = self.last_run.lock();
        let blocks = self.arrays().map(|array| locked.block(array));
        match &*last_run {
            _ if self.has_views => *last_run = Run::Launched(self.submit_with_views(&locked)?),
            Run::Launched(command) if command.can_repeat_on(blocks) => {
                device.state.dispatcher.submit(command)?;
            }
            _ => {
                let command = self.submit(&self.kernel.compiled.object, self.operands(&locked))?;
                *last_run = Run::Launched(command);
            }
        }
        device.state.counters.launches.add(1);
        for output in self.outputs() {
            locked.residence(output).written_on_device();
        }
        Ok(())
    }

    #[inline]
    fn move_arrays_to_device(&self, locked: &mut LockedArrays<'_>) -> Result<()> {
        for (argument, parameter) in self.arguments.iter().zip(self.kernel.parameters()) {
            let Some(array) = argument.array() else {
                continue;
            };
            let residence = locked.residence(array);
            let writes = matches!(argument, Checked::Output(_));
            let buffer = match residence.access() {
                Access::ReadOnly if writes => {
                    let parameter = parameter.to_string();
                    return Err(self.kernel.refuse(LaunchError::ReadOnly { parameter }));
                }
                Access::WriteOnly if !writes => {
                    let parameter = parameter.to_string();
                    return Err(self.kernel.refuse(LaunchError::WriteOnly { parameter }));
                }
                _ => residence.on_device(self.kernel.device(), writes)?,
            };
            if buffer.block.memory.borrowed_at.is_some() {
                residence.align_buffer(parameter.alignment())?;
            }
        }
        Ok(())
    }

    #[inline]
    fn arrays(&self) -> impl Iterator<Item = &Array> + Clone {
        self.arguments.iter().filter_map(Checked::array)
    }

    /// Checks the arrays against the budget, and builds what their views need while none is locked.
    #[cold]
    fn prepare(&self) -> Result<()> {
        let mut bytes = 0_usize;
        for (index, array) in self.arrays().enumerate() {
            let is_counted = self
                .arrays()
                .take(index)
                .any(|other| other.is_related(array));
            if !is_counted {
                bytes = bytes.saturating_add(array.root_size());
            }
        }
        self.kernel.device().check_budget(bytes)?;
        self.shifted_variant();
        Ok(())
    }

    #[inline]
    fn operands(&self, locked: &LockedArrays<'_>) -> Vec<Operand> {
        let operands = self.arguments.iter().map(|argument| match argument {
            Checked::Input(array) => Operand::Input(Arc::clone(locked.block(array))),
            Checked::Output(array) => Operand::Output(Arc::clone(locked.block(array))),
            Checked::Null => Operand::Null,
            Checked::Scalar(bits) => Operand::Scalar(*bits),
            Checked::LocalBytes(bytes) => Operand::LocalBytes(*bytes),
            Checked::Packed(packed) => Operand::Bytes(Arc::clone(&packed.bytes)),
        });
        operands.collect()
    }

    /// Waits for the latest run, and downloads nothing. The error is the run's own failure, or
    /// that of an earlier job whose output it used.
    pub fn wait(&self) -> Result<()> {
        let run = self.last_run.lock().clone();
        match run {
            Run::Never => Err(Error::NotRun),
            Run::Empty => Ok(()),
            Run::Launched(command) => command.wait(self.kernel.device()),
        }
    }

    /// Whether the latest run is known to have ended. This learns of it within milliseconds.
    pub fn is_finished(&self) -> bool {
        match &*self.last_run.lock() {
            Run::Never => false,
            Run::Empty => true,
            Run::Launched(command) => self
                .kernel
                .device()
                .state
                .dispatcher
                .has_ended(&command.ticket),
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "Job({}, {:?} items)",
            self.kernel.name(),
            self.grid.items.as_slice()
        )
    }
}
