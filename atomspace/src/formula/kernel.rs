//! A fused kernel: what to do for each position of a range, and what becomes of the results.

use std::fmt;

use super::backend::Data;
use super::{Binary, Element, Reduction, Unary};

/// The shape of one fused pass. Lengths and constants are not part of it, so it keys a cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// Each step uses only earlier ones.
    pub steps: Vec<Step>,
    /// The step whose elements `finish` takes.
    pub result: usize,
    /// What becomes of them.
    pub finish: Finish,
}

/// One element for each position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// How the element is computed.
    pub instruction: Instruction,
    /// Its type.
    pub element: Element,
    /// Whether it is the same at every position.
    pub is_uniform: bool,
}

/// How a step computes its element. Numbers that are not named otherwise are steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum Instruction {
    /// The input's element at this position; in a uniform step, its first.
    Load { input: usize },
    /// The same, or the step `fill` past the input's end. It is never uniform.
    LoadPadded { input: usize, fill: usize },
    /// The input's element at the float `position`, rounded half away from zero, and in range.
    Gather { input: usize, position: usize },
    /// With `inner` in an argument and `period` in the next, the input's element at
    /// `position / period * inner + position % inner`. It is never uniform.
    LoadRepeated { input: usize, argument: usize },
    /// The `f64` in an argument, which the step's type holds exactly.
    Constant { argument: usize },
    /// The position, rounded to the nearest float. It is never uniform.
    Position,
    /// With `z = argument + (position + 1) * 0x9e3779b97f4a7c15`: SplitMix64's scrambling of `z`,
    /// of which the top 24 or 53 bits are the fraction. It is never uniform.
    Random { argument: usize },
    /// A function of one step.
    Unary(Unary, usize),
    /// A function of two steps.
    Binary(Binary, usize, usize),
    /// The second where the first is true, and else the third.
    Choose(usize, usize, usize),
    /// Rounds to nearest. True is 1, and anything but zero is true.
    Convert(usize),
}

impl Instruction {
    /// The steps that it reads.
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (all, count) = match self {
            Self::Load { .. }
            | Self::LoadRepeated { .. }
            | Self::Constant { .. }
            | Self::Position
            | Self::Random { .. } => ([0; 3], 0),
            Self::LoadPadded { fill: a, .. }
            | Self::Gather { position: a, .. }
            | Self::Unary(_, a)
            | Self::Convert(a) => ([a, 0, 0], 1),
            Self::Binary(_, a, b) => ([a, b, 0], 2),
            Self::Choose(a, b, c) => ([a, b, c], 3),
        };
        all.into_iter().take(count)
    }
}

/// What a kernel's output is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    /// Every element.
    Store,
    /// One number.
    Reduce(Reduction),
    /// One number for each set of `extent` elements that lie `inner` apart.
    Along {
        /// What is made of them.
        reduction: Reduction,
        /// The argument that holds `extent`. The next one holds `inner`.
        argument: usize,
    },
    /// At each position, the sum of the floats up to and including it.
    RunningSum,
    /// The elements where a step is true, in order.
    Keep {
        /// That step.
        mask: usize,
    },
}

impl Kernel {
    /// The type of the output's elements.
    pub fn output(&self) -> Element {
        match self.finish {
            Finish::Reduce(reduction) | Finish::Along { reduction, .. }
                if reduction.gives_position() =>
            {
                Element::F64
            }
            _ => self.steps[self.result].element,
        }
    }

    /// The type that an input is read as.
    pub fn input_element(&self, wanted: usize) -> Element {
        use Instruction::{Gather, Load, LoadPadded, LoadRepeated};
        let reads_it = |step: &&Step| matches!(step.instruction, Load { input } | LoadPadded { input, .. } | LoadRepeated { input, .. } | Gather { input, .. } if input == wanted);
        self.steps
            .iter()
            .find(reads_it)
            .expect("every input is read")
            .element
    }

    /// Whether any step, or the output, is an `f64`.
    pub fn uses_doubles(&self) -> bool {
        self.output() == Element::F64 || self.steps.iter().any(|step| step.element == Element::F64)
    }
}

/// A kernel with its arguments. Inputs and arguments together are at most 56.
pub struct Launch<'a> {
    /// What to run.
    pub kernel: &'a Kernel,
    /// The vectors that steps read. None is empty.
    pub inputs: &'a [Data],
    /// The bits of constants and seeds.
    pub arguments: &'a [u64],
    /// How many positions there are; never 0.
    pub len: usize,
    /// How many elements the output has; never 0.
    pub output_len: usize,
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lower = |name: &dyn fmt::Debug| format!("{name:?}").to_lowercase();
        for (at, step) in self.steps.iter().enumerate() {
            write!(f, "v{at}: {} = ", step.element)?;
            match step.instruction {
                Instruction::Load { input } if step.is_uniform => writeln!(f, "input{input}[0]"),
                Instruction::Load { input } => writeln!(f, "input{input}[i]"),
                Instruction::LoadPadded { input, fill } => {
                    writeln!(f, "input{input}[i] or v{fill}")
                }
                Instruction::Gather { input, position } => writeln!(f, "input{input}[v{position}]"),
                Instruction::LoadRepeated { input, .. } => {
                    writeln!(f, "input{input}[i, broadcast]")
                }
                Instruction::Constant { argument } => writeln!(f, "argument{argument}"),
                Instruction::Position => writeln!(f, "i"),
                Instruction::Random { argument } => writeln!(f, "random(argument{argument}, i)"),
                Instruction::Unary(op, a) => writeln!(f, "{}(v{a})", lower(&op)),
                Instruction::Binary(op, a, b) => writeln!(f, "{}(v{a}, v{b})", lower(&op)),
                Instruction::Choose(mask, a, b) => writeln!(f, "v{mask} ? v{a} : v{b}"),
                Instruction::Convert(a) => writeln!(f, "v{a}"),
            }?;
        }
        match self.finish {
            Finish::Store => writeln!(f, "store v{}", self.result),
            Finish::Reduce(reduction) => writeln!(f, "reduce v{} by {reduction:?}", self.result),
            Finish::Along { reduction, .. } => {
                writeln!(f, "reduce v{} along an axis by {reduction:?}", self.result)
            }
            Finish::RunningSum => writeln!(f, "store the running sum of v{}", self.result),
            Finish::Keep { mask } => writeln!(f, "store v{} where v{mask}", self.result),
        }
    }
}
