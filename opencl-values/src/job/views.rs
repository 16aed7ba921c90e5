//! Passes views to a kernel: as sub-buffers where the driver can address them, else by an offset
//! to the kernel's shifted variant, and as a last resort through a bounce buffer on the device.

use std::sync::Arc;

use super::Job;
use super::argument::Checked;
use crate::array::LockedArrays;
use crate::device::{Block, Buffer, Command, KernelObject, Operand, Part, Work};
use crate::{Array, ElementType, Kernel, LaunchError, Result};

/// Refuses arguments that overlap in part where the kernel may write one: that is a race.
/// The very same elements may be passed twice, as work in place needs.
pub fn check_overlap(kernel: &Kernel, arguments: &[Checked]) -> Result<(), LaunchError> {
    for (argument, parameter) in arguments.iter().zip(kernel.parameters()) {
        let Checked::Output(written) = argument else {
            continue;
        };
        for (other, other_parameter) in arguments.iter().zip(kernel.parameters()) {
            if let Some(other) = other.array()
                && other.overlaps_partly(written)
            {
                return Err(LaunchError::PartialOverlap {
                    written: parameter.name().into(),
                    other: other_parameter.name().into(),
                });
            }
        }
    }
    Ok(())
}

/// A buffer that a view is copied to and from. It must be kept until the launch is queued.
struct BounceBuffer<'a> {
    view: &'a Array,
    buffer: Buffer,
}

impl Job {
    fn is_addressable(&self, array: &Array) -> bool {
        let alignment = self.kernel.device().info().alignment;
        array.is_empty() || array.byte_range().start.is_multiple_of(alignment)
    }

    /// The shifted variant, if the views need it and there is one. The first call may build it.
    pub(super) fn shifted_variant(&self) -> Option<&Arc<KernelObject>> {
        if self.arrays().all(|array| self.is_addressable(array)) {
            return None;
        }
        self.kernel.shifted()
    }

    /// Queues the launch of a job that has views among its arguments.
    pub(super) fn submit_with_views(&self, locked: &LockedArrays<'_>) -> Result<Arc<Command>> {
        let mut operands = self.operands(locked);
        if let Some(variant) = self.shifted_variant() {
            self.append_offsets(&mut operands)?;
            return self.submit(variant, operands);
        }

        let mut bounce_buffers = Vec::new();
        for (argument, operand) in self.arguments.iter().zip(&mut operands) {
            let Some(array) = argument.array() else {
                continue;
            };
            if array.is_whole() || array.is_empty() {
                continue;
            }
            *operand = Operand::Part(Box::new(Part {
                block: Arc::clone(locked.block(array)),
                is_written: matches!(argument, Checked::Output(_)),
                range: array.byte_range(),
                bounce_buffer: self.bounce_buffer_for(array, &mut bounce_buffers)?,
            }));
        }
        self.submit(&self.kernel.compiled.object, operands)
    }

    /// Adds what the shifted variant takes after the kernel's own parameters.
    fn append_offsets(&self, operands: &mut Vec<Operand>) -> Result<()> {
        for argument in &self.arguments {
            let offset = match argument {
                Checked::Input(array) | Checked::Output(array) => array.byte_range().start,
                Checked::Null => 0,
                _ => continue,
            };
            operands.push(Operand::Scalar(ElementType::U64.encode(offset.into())?));
        }
        Ok(())
    }

    /// `None` if the driver can address the view. One that is passed twice gets one buffer.
    fn bounce_buffer_for<'a>(
        &self,
        view: &'a Array,
        made: &mut Vec<BounceBuffer<'a>>,
    ) -> Result<Option<Arc<Block>>> {
        if self.is_addressable(view) {
            return Ok(None);
        }
        for other in made.iter() {
            if other.view.is_related(view) && other.view.byte_range() == view.byte_range() {
                return Ok(Some(Arc::clone(&other.buffer.block)));
            }
        }
        let buffer = Buffer::scratch(self.kernel.device(), view.byte_range().len())?;
        let block = Arc::clone(&buffer.block);
        made.push(BounceBuffer { view, buffer });
        Ok(Some(block))
    }

    /// Queues a new command.
    #[inline]
    pub(super) fn submit(
        &self,
        object: &Arc<KernelObject>,
        operands: Vec<Operand>,
    ) -> Result<Arc<Command>> {
        let work = Work::Launch {
            object: Arc::clone(object),
            grid: self.grid,
        };
        let command = Command::new(work, operands);
        self.kernel.device().state.dispatcher.submit(&command)?;
        Ok(command)
    }
}
