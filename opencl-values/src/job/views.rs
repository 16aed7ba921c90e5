//! Passes views to a kernel: as sub-buffers where the driver can address them, else by an offset
//! to the kernel's shifted variant, and as a last resort through a copy on the device.

use std::sync::Arc;

use super::Job;
use super::argument::Checked;
use crate::array::Held;
use crate::device::{Buffer, Command, Entry, Operand, Part, Work};
use crate::element::Bits;
use crate::{Array, ElementType, Kernel, Result};

/// Refuses arguments that overlap in part where the kernel may write one: that is a race.
/// The very same elements may be passed twice, as work in place needs.
pub fn check_overlap(kernel: &Kernel, arguments: &[Checked]) -> Result<(), String> {
    for (at, argument) in arguments.iter().enumerate() {
        let Checked::Output(written) = argument else {
            continue;
        };
        if let Some(other) = arguments
            .iter()
            .position(|it| it.array().is_some_and(|it| it.overlaps_partly(written)))
        {
            let [written, other] = [at, other].map(|at| kernel.parameters()[at].name());
            return Err(format!(
                "`{written}`, which it may write, overlaps `{other}`; pass a copy"
            ));
        }
    }
    Ok(())
}

impl Job {
    fn is_addressable(&self, array: &Array) -> bool {
        array.is_empty()
            || array
                .byte_range()
                .start
                .is_multiple_of(self.kernel.device().info().alignment)
    }

    /// The shifted variant, if the views need it and there is one. The first call may build it.
    pub(super) fn shifted_entry(&self) -> Option<&Arc<Entry>> {
        self.arrays()
            .any(|array| !self.is_addressable(array))
            .then(|| self.kernel.shifted())?
    }

    /// The launch, and the buffers that must be kept until it is queued.
    pub(super) fn command_with_views(
        &self,
        held: &Held<'_>,
    ) -> Result<(Arc<Command>, Vec<Buffer>)> {
        let mut operands = self.operands(held);
        let mut stand_ins: Vec<(&Array, Buffer)> = Vec::new();
        let entry = self.shifted_entry();
        for (at, argument) in self.arguments.iter().enumerate() {
            if entry.is_some() && matches!(argument, Checked::Null) {
                operands.push(Operand::Scalar(Bits::zero(ElementType::U64)));
            }
            let Some(array) = argument.array() else {
                continue;
            };
            let range = array.byte_range();
            if entry.is_some() {
                operands.push(Operand::Scalar(
                    ElementType::U64.encode(range.start.into())?,
                ));
            } else if !array.is_whole() && !array.is_empty() {
                let is_same = |(other, _): &(&Array, _)| {
                    other.is_related(array) && other.byte_range() == range
                };
                if !self.is_addressable(array) && !stand_ins.iter().any(is_same) {
                    stand_ins.push((array, Buffer::scratch(self.kernel.device(), range.len())?));
                }
                let stand_in = stand_ins
                    .iter()
                    .find(|it| is_same(it))
                    .map(|(_, it)| Arc::clone(&it.block));
                let (block, is_written) = (
                    Arc::clone(held.block(array)),
                    matches!(argument, Checked::Output(_)),
                );
                operands[at] = Operand::Part(Box::new(Part {
                    block,
                    is_written,
                    range,
                    stand_in,
                }));
            }
        }
        let entry = Arc::clone(entry.unwrap_or(&self.kernel.0.entry));
        let work = Work::Launch {
            entry,
            grid: self.grid,
        };
        Ok((
            Command::new(work, operands),
            stand_ins.into_iter().map(|it| it.1).collect(),
        ))
    }
}
