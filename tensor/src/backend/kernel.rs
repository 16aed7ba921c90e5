//! The intermediate form of a fused kernel.
//!
//! A kernel is a straight-line program in SSA form, which runs once for each position of a range.
//! Its *sink* says what becomes of the results: they are stored, reduced, scanned or filtered.

use std::fmt;
use std::ops::Index;

use smallvec::SmallVec;

use super::Data;
use crate::buffer::Element;
use crate::ops::{Binary, Reduction, Unary};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident, $prefix:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// It prints as the name that generated code uses.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(u16);

        impl $name {
            /// The id of the one at this position.
            pub fn new(index: usize) -> Self {
                Self(index as u16)
            }

            /// Its position.
            #[inline]
            pub fn index(self) -> usize {
                self.0.into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    )*};
}

ids! {
    /// One of a kernel's [`steps`](Kernel::steps).
    StepId, "v";
    /// One of a launch's [`inputs`](Launch::inputs).
    InputId, "input";
    /// One of a launch's [`arguments`](Launch::arguments).
    ArgumentId, "argument";
}

/// One fused pass. Lengths and constants are not part of it, so it is the key of compiled code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// Each step uses only earlier ones.
    pub steps: Vec<Step>,
    /// The step whose elements go into the sink.
    pub result: StepId,
    /// What makes the first output.
    pub sink: Sink,
    /// Further steps whose elements are stored, each as an output of its own. None is uniform, and
    /// there are some only if the sink is `Store` or `Reduce`.
    pub side_outputs: SmallVec<[StepId; 4]>,
}

/// Computes one element for each position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// How the element is computed.
    pub instruction: Instruction,
    /// Its type.
    pub element: Element,
    /// Whether it is the same at every position.
    pub is_uniform: bool,
}

/// How a step computes its element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum Instruction {
    /// The input's element at this position. A uniform step loads the first element.
    Load { input: InputId },
    /// The same, or `fill` past the input's end. It is never uniform.
    LoadPadded { input: InputId, fill: StepId },
    /// The input's element at `position / period * inner + position % inner`, which broadcasts it
    /// along an axis. It is never uniform.
    LoadRepeated {
        input: InputId,
        inner: ArgumentId,
        period: ArgumentId,
    },
    /// With `column` as `position % width + shift`, the input's element at `position / width * pitch + column`,
    /// or zero unless `column` is below `pitch`. The addition wraps.
    LoadWindow {
        input: InputId,
        pitch: ArgumentId,
        shift: ArgumentId,
        width: ArgumentId,
    },
    /// The input's element at `index`. A `U32` that is out of range gives zero. A float is rounded
    /// half away from zero, and clamped.
    Gather { input: InputId, index: StepId },
    /// The `f64` whose bits are in an argument. The step's type holds it exactly.
    Constant { bits: ArgumentId },
    /// The position, rounded to the step's type. It is never uniform.
    Position,
    /// A number in [0, 1) that depends on the seed and the position. It is never uniform.
    Random { seed: ArgumentId },
    /// A function of one step.
    Unary(Unary, StepId),
    /// A function of two steps.
    Binary(Binary, StepId, StepId),
    /// One of two steps, by a Boolean.
    Select {
        mask: StepId,
        if_true: StepId,
        if_false: StepId,
    },
    /// Converts to the step's type. Floats round to nearest, and indices truncate and saturate.
    /// True is 1, and anything but zero is true.
    Convert(StepId),
}

impl Instruction {
    /// The steps that it reads.
    pub fn operands(self) -> impl Iterator<Item = StepId> {
        let operands = match self {
            Self::Load { .. }
            | Self::LoadRepeated { .. }
            | Self::LoadWindow { .. }
            | Self::Constant { .. }
            | Self::Position
            | Self::Random { .. } => [None; 3],
            Self::LoadPadded { fill: operand, .. }
            | Self::Gather { index: operand, .. }
            | Self::Unary(_, operand)
            | Self::Convert(operand) => [Some(operand), None, None],
            Self::Binary(_, left, right) => [Some(left), Some(right), None],
            Self::Select {
                mask,
                if_true,
                if_false,
            } => [mask, if_true, if_false].map(Some),
        };
        operands.into_iter().flatten()
    }

    /// The input that it reads, if any.
    pub fn input(self) -> Option<InputId> {
        match self {
            Self::Load { input }
            | Self::LoadPadded { input, .. }
            | Self::LoadRepeated { input, .. }
            | Self::LoadWindow { input, .. }
            | Self::Gather { input, .. } => Some(input),
            _ => None,
        }
    }
}

impl Step {
    /// The input that the step loads at every position in turn, if it does that.
    pub fn streamed_input(&self) -> Option<InputId> {
        match self.instruction {
            Instruction::Load { input } if !self.is_uniform => Some(input),
            _ => None,
        }
    }
}

/// What becomes of a kernel's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum Sink {
    /// Every element is stored.
    Store,
    /// All elements become one.
    Reduce(Reduction),
    /// Each set of `extent` elements that lie `inner` apart becomes one.
    ReduceAxis {
        reduction: Reduction,
        extent: ArgumentId,
        inner: ArgumentId,
    },
    /// An inclusive prefix sum.
    RunningSum,
    /// The elements where `mask` is true are stored, in order. This is stream compaction.
    Filter { mask: StepId },
}

impl Kernel {
    /// Each step with its id.
    pub fn numbered_steps(&self) -> impl DoubleEndedIterator<Item = (StepId, &Step)> {
        self.steps
            .iter()
            .enumerate()
            .map(|(index, step)| (StepId::new(index), step))
    }

    /// The type of the sink's output.
    pub fn output_element(&self) -> Element {
        let element = self[self.result].element;
        match self.sink {
            Sink::Reduce(reduction) | Sink::ReduceAxis { reduction, .. } => {
                reduction.result_element(element)
            }
            _ => element,
        }
    }

    /// The type that an input is read as.
    pub fn input_element(&self, input: InputId) -> Element {
        let reader = self
            .steps
            .iter()
            .find(|step| step.instruction.input() == Some(input));
        reader.expect("every input is read").element
    }

    /// Whether any step, or the output, is an `f64`.
    pub fn uses_f64(&self) -> bool {
        self.output_element() == Element::F64
            || self.steps.iter().any(|step| step.element == Element::F64)
    }
}

impl Index<StepId> for Kernel {
    type Output = Step;

    #[inline]
    fn index(&self, step: StepId) -> &Step {
        &self.steps[step.index()]
    }
}

/// A kernel with all that one run of it needs.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// What to run.
    pub kernel: &'a Kernel,
    /// The vectors that steps read. None is empty.
    pub inputs: &'a [Data],
    /// The bits of constants, seeds and extents.
    pub arguments: &'a [u64],
    /// The number of positions, which is never 0.
    pub len: usize,
    /// The length of the sink's output, which is never 0.
    pub output_len: usize,
}

impl<'a> Launch<'a> {
    /// One of the inputs.
    #[inline]
    pub fn input(&self, input: InputId) -> &'a Data {
        &self.inputs[input.index()]
    }

    /// One of the arguments.
    #[inline]
    pub fn argument(&self, argument: ArgumentId) -> u64 {
        self.arguments[argument.index()]
    }
}

/// The listing that `explain` shows for the CPU.
impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, step) in self.numbered_steps() {
            writeln!(f, "{id}: {} = {step}", step.element)?;
        }
        for step in &self.side_outputs {
            writeln!(f, "store {step}")?;
        }
        let result = self.result;
        match self.sink {
            Sink::Store => writeln!(f, "store {result}"),
            Sink::Reduce(reduction) => writeln!(f, "reduce {result} by {reduction:?}"),
            Sink::ReduceAxis { reduction, .. } => {
                writeln!(f, "reduce {result} along an axis by {reduction:?}")
            }
            Sink::RunningSum => writeln!(f, "store the running sum of {result}"),
            Sink::Filter { mask } => writeln!(f, "store {result} where {mask}"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.instruction {
            Instruction::Load { input } if self.is_uniform => write!(f, "{input}[0]"),
            Instruction::Load { input } => write!(f, "{input}[i]"),
            Instruction::LoadPadded { input, fill } => write!(f, "{input}[i] or {fill}"),
            Instruction::LoadRepeated { input, .. } => write!(f, "{input}[i, broadcast]"),
            Instruction::LoadWindow { input, .. } => write!(f, "{input}[i, sliced or padded]"),
            Instruction::Gather { input, index } => write!(f, "{input}[{index}]"),
            Instruction::Constant { bits } => write!(f, "{bits}"),
            Instruction::Position => write!(f, "i"),
            Instruction::Random { seed } => write!(f, "random({seed}, i)"),
            Instruction::Unary(op, operand) => write!(f, "{}({operand})", lowercase(op)),
            Instruction::Binary(op, left, right) => write!(f, "{}({left}, {right})", lowercase(op)),
            Instruction::Select {
                mask,
                if_true,
                if_false,
            } => {
                write!(f, "{mask} ? {if_true} : {if_false}")
            }
            Instruction::Convert(operand) => write!(f, "{operand}"),
        }
    }
}

fn lowercase(function: impl fmt::Debug) -> String {
    format!("{function:?}").to_lowercase()
}
