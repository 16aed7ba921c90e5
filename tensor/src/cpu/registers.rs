//! Register allocation for the interpreter. A register holds one block of one step's elements.
//!
//! The allocator is a linear scan: a register is reused after the last step that reads it.

use crate::backend::{HostElement, InputId, Kernel, Sink, StepId};
use crate::buffer::Element;

/// One thread's registers, by type.
#[derive(Default)]
pub(super) struct Registers {
    bools: Vec<Vec<bool>>,
    indices: Vec<Vec<u32>>,
    singles: Vec<Vec<f32>>,
    doubles: Vec<Vec<f64>>,
}

/// A type that registers hold.
pub(super) trait Lane: HostElement {
    fn bank(registers: &Registers) -> &[Vec<Self>];
    fn bank_mut(registers: &mut Registers) -> &mut Vec<Vec<Self>>;
}

macro_rules! lanes {
    ($($ty:ty: $field:ident),*) => {$(
        impl Lane for $ty {
            #[inline]
            fn bank(registers: &Registers) -> &[Vec<Self>] {
                &registers.$field
            }

            #[inline]
            fn bank_mut(registers: &mut Registers) -> &mut Vec<Vec<Self>> {
                &mut registers.$field
            }
        }
    )*};
}

lanes!(bool: bools, u32: indices, f32: singles, f64: doubles);

/// Where a step's elements are.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// They are read where they lie, with no copy.
    Input(InputId),
    /// In this register of the step's type.
    Register(usize),
}

pub(super) struct Allocation {
    slots: Vec<Slot>,
    register_counts: [usize; Element::ALL.len()],
}

impl Allocation {
    pub fn new(kernel: &Kernel) -> Self {
        let mut last_readers = last_readers(kernel);
        let mut slots = Vec::with_capacity(kernel.steps.len());
        let mut register_counts = [0; Element::ALL.len()];
        let mut free: [Vec<usize>; Element::ALL.len()] = Default::default();

        for (id, step) in kernel.numbered_steps() {
            if let Some(input) = step.streamed_input() {
                slots.push(Slot::Input(input));
                continue;
            }
            // A uniform step is computed only once, so nothing else may ever use its register.
            let bank = step.element as usize;
            let reused = if step.is_uniform {
                None
            } else {
                free[bank].pop()
            };
            slots.push(Slot::Register(reused.unwrap_or(register_counts[bank])));
            if reused.is_none() {
                register_counts[bank] += 1;
            }

            for operand in step.instruction.operands() {
                if last_readers[operand.index()] == Some(id)
                    && !kernel[operand].is_uniform
                    && let Slot::Register(register) = slots[operand.index()]
                {
                    free[kernel[operand].element as usize].push(register);
                    // A step may read one operand twice.
                    last_readers[operand.index()] = None;
                }
            }
        }
        Self {
            slots,
            register_counts,
        }
    }

    #[inline]
    pub fn slot(&self, step: StepId) -> Slot {
        self.slots[step.index()]
    }

    pub fn register_count(&self, element: Element) -> usize {
        self.register_counts[element as usize]
    }
}

/// For each step, the last one that reads it. A step that is read after the kernel has none.
fn last_readers(kernel: &Kernel) -> Vec<Option<StepId>> {
    let mut last_readers = vec![None; kernel.steps.len()];
    for (id, step) in kernel.numbered_steps() {
        for operand in step.instruction.operands() {
            last_readers[operand.index()] = Some(id);
        }
    }
    last_readers[kernel.result.index()] = None;
    if let Sink::Filter { mask } = kernel.sink {
        last_readers[mask.index()] = None;
    }
    for output in &kernel.side_outputs {
        last_readers[output.index()] = None;
    }
    last_readers
}
