//! Jobs: a kernel with its arguments, ready to run any number of times.

mod argument;
mod sizes;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub use argument::Arg;
use argument::Checked;

use crate::array::Held;
use crate::device::{Command, Operand, Work};
use crate::{Array, Error, Extents, Kernel, Range, Result};

/// A kernel with checked arguments.
///
/// Making a job touches no device. A run gives each array a buffer if it has none, queues the
/// launch and returns. Runs on one device take effect in the order in which they were started.
pub struct Job {
    kernel: Kernel,
    arguments: Vec<Checked>,
    items: Extents,
    group: Option<Extents>,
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
        self.check_count(given.len())?;
        let mut arguments = Vec::with_capacity(given.len());
        for (index, argument) in given.enumerate() {
            self.check(index, look_up(index, argument)?, &mut arguments)?;
        }
        let (items, group) = sizes::settle(self, &arguments, range)
            .map_err(|cause| Error::Launch { kernel: self.name().into(), cause })?;
        Ok(Job { kernel: self.clone(), arguments, items, group, last_run: Mutex::new(Run::Never) })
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
        self.arguments.iter().zip(parameters).map(|(argument, parameter)| {
            let element = parameter.stored_type();
            match argument {
                Checked::Input(array) | Checked::Output(array) => array.into(),
                Checked::Scalar(bits) => element.decode(bits.bytes()).into(),
                Checked::LocalBytes(bytes) => Arg::Local(bytes / parameter.bytes_of(1)),
            }
        })
    }

    /// Whether the job has `argument` at `index`, which exists. A number that fits is taken over.
    #[inline]
    pub(crate) fn accepts(&mut self, index: usize, argument: &Arg) -> bool {
        let parameter = &self.kernel.parameters()[index];
        match (&mut self.arguments[index], argument) {
            (Checked::Input(mine) | Checked::Output(mine), Arg::Array(array)) => mine.is(array),
            (Checked::Scalar(mine), Arg::Scalar(number)) => {
                let Some(bits) = parameter.stored_type().try_encode(*number) else { return false };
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
        Range { items: Some(self.items), group: self.group }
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

    /// Starts the job on the present contents of its arrays. It waits only if the device is
    /// thousands of commands behind. After an error here, no array has changed.
    pub fn run(&self) -> Result<()> {
        if self.items.count() == 0 {
            *self.last_run.lock() = Run::Empty;
            return Ok(());
        }
        let device = self.kernel.device();
        device.0.dispatcher.make_room()?;

        // The arrays stay locked until the launch is queued, so no reader sees half of it.
        let arrays = self.arguments.iter().filter_map(Checked::array);
        let mut held = Held::default();
        held.take(arrays.clone());
        for argument in &self.arguments {
            if let Some(array) = argument.array() {
                held.residence(array).on_device(device, matches!(argument, Checked::Output(_)))?;
            }
        }
        let mut last_run = self.last_run.lock();
        match &*last_run {
            Run::Launched(command) if command.can_repeat_on(arrays.map(|it| held.block(it))) => {
                device.0.dispatcher.submit(command)?;
            }
            _ => {
                let command = self.command(&held);
                device.0.dispatcher.submit(&command)?;
                *last_run = Run::Launched(command);
            }
        }
        device.0.tally.launches.add(1);
        self.outputs().for_each(|output| held.residence(output).written_on_device());
        Ok(())
    }

    fn command(&self, held: &Held<'_>) -> Arc<Command> {
        let operands = self.arguments.iter().map(|argument| match argument {
            Checked::Input(array) => Operand::Input(Arc::clone(held.block(array))),
            Checked::Output(array) => Operand::Output(Arc::clone(held.block(array))),
            Checked::Scalar(bits) => Operand::Scalar(*bits),
            Checked::LocalBytes(bytes) => Operand::LocalBytes(*bytes),
        });
        let entry = Arc::clone(&self.kernel.0.entry);
        let work = Work::Launch { entry, items: self.items, group: self.group };
        Command::new(work, operands.collect())
    }

    /// Waits for the latest run, and downloads nothing. The error is the run's own failure, or
    /// that of an earlier job whose output it used.
    pub fn wait(&self) -> Result<()> {
        let run = self.last_run.lock().clone();
        match run {
            Run::Never => Err(Error::NotRun),
            Run::Empty => Ok(()),
            Run::Launched(command) => {
                self.kernel.device().0.dispatcher.wait_for(&command.ticket)?;
                command.failure.get().map_or(Ok(()), |failure| Err(Error::clone(failure)))
            }
        }
    }

    /// Whether the latest run is known to have ended. This learns of it within milliseconds.
    pub fn is_finished(&self) -> bool {
        match &*self.last_run.lock() {
            Run::Never => false,
            Run::Empty => true,
            Run::Launched(command) => self.kernel.device().0.dispatcher.has_ended(&command.ticket),
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Job({}, {:?} items)", self.kernel.name(), self.items.as_slice())
    }
}
