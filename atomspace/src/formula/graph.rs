//! The graph of a formula. Building it settles types and lengths, and computes nothing.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use smallvec::{SmallVec, smallvec};

use super::backend::Data;
use super::operations::scramble;
use super::shapes::Form;
use super::{Binary, Element, Reduction, Unary};
use crate::stack::deep;

/// A vector that is yet to be computed. Clones share their nodes.
#[derive(Clone)]
pub(crate) struct Graph(pub(super) Arc<Node>, pub(super) Option<Arc<Form>>);

/// No operation has an empty operand, and an elementwise one's operands have its length or length 1.
pub(super) struct Node {
    pub op: Op,
    pub operands: SmallVec<[Graph; 2]>,
    pub element: Element,
    pub len: usize,
    /// The operations below and including this one, each counted as often as it is used.
    /// Anything but an elementwise operation counts as very many.
    pub weight: u16,
    /// The longest path to an input.
    pub depth: u32,
    pub reads_resident: bool,
    /// Whether it has been made a step of some kernel.
    pub was_lowered: AtomicBool,
}

pub(super) enum Op {
    Input(Data),
    Constant(f64),
    Position,
    Random {
        seed: u64,
    },
    Unary(Unary),
    Binary(Binary),
    Choose,
    /// Also spreads one element.
    Convert,
    /// Cuts the first operand, or pads it with the second.
    Resize,
    /// The first operand's elements at the second's positions.
    Gather,
    /// Each run of `inner` elements of the operand, so many times.
    Repeat {
        inner: usize,
        times: usize,
    },
    Reduce(Reduction),
    /// Reduces `extent` elements that lie `inner` apart.
    Along {
        reduction: Reduction,
        extent: usize,
        inner: usize,
    },
    RunningSum,
    /// The first operand's elements where the second is true.
    Keep,
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.weight > 16 {
            deep(|| self.operands.clear());
        }
    }
}

/// How vectors of different lengths meet.
#[derive(Clone, Copy)]
pub(crate) enum Lengths {
    /// One element spreads; otherwise the shorter is padded with this number.
    SpreadOrPad(f64),
    SpreadOrCut,
    Pad(f64),
    Cut,
}

impl Lengths {
    pub fn spreads(self) -> bool {
        matches!(self, Self::SpreadOrPad(_) | Self::SpreadOrCut)
    }

    pub fn fill(self) -> f64 {
        if let Self::SpreadOrPad(fill) | Self::Pad(fill) = self {
            fill
        } else {
            0.0
        }
    }

    #[inline]
    pub fn of(self, a: usize, b: usize) -> usize {
        match self {
            _ if self.spreads() && (a == 1 || b == 1) => a * b,
            Self::SpreadOrPad(_) | Self::Pad(_) => a.max(b),
            Self::SpreadOrCut | Self::Cut => a.min(b),
        }
    }
}

impl Graph {
    pub(super) fn new(op: Op, element: Element, len: usize, operands: SmallVec<[Self; 2]>) -> Self {
        let keeps_shape = |it: &Self| matches!(op, Op::Unary(_) | Op::Convert) && it.len() == len;
        let form = operands
            .iter()
            .find(|it| it.1.is_some() && (it.is_misfit() || keeps_shape(it)));
        let form = form.and_then(|it| it.1.clone());
        if len == 0 && !matches!(op, Op::Input(_)) {
            return Self(Self::input(Data::from_numbers(element, &[])).0, form);
        }
        let own = match op {
            Op::Input(_) | Op::Constant(_) => 0,
            Op::Reduce(_) | Op::Along { .. } | Op::RunningSum | Op::Keep => u16::MAX,
            _ => 1,
        };
        let weight = operands
            .iter()
            .fold(own, |sum, operand| operand.0.weight.saturating_add(sum));
        let reads_resident = matches!(op, Op::Input(Data::Resident(_)))
            || operands.iter().any(|operand| operand.0.reads_resident);
        let depth = operands
            .iter()
            .map(|it| it.0.depth.saturating_add(1))
            .max()
            .unwrap_or(0);
        let was_lowered = false.into();
        Self(
            Arc::new(Node {
                op,
                operands,
                element,
                len,
                weight,
                depth,
                reads_resident,
                was_lowered,
            }),
            form,
        )
    }

    pub fn input(data: Data) -> Self {
        let (element, len) = (data.element(), data.count());
        match data.first_on_host() {
            Some(only) if len == 1 => Self::constant(element, only),
            _ => Self::new(Op::Input(data), element, len, SmallVec::new()),
        }
    }

    pub fn doubles(doubles: crate::Vector<f64>) -> Self {
        Self::input(Data::F64(doubles))
    }

    pub fn numbers(element: Element, numbers: &[f64]) -> Self {
        match numbers {
            &[number] => Self::constant(element, number),
            _ => Self::input(Data::from_numbers(element, numbers)),
        }
    }

    pub fn constant(element: Element, number: f64) -> Self {
        Self::new(
            Op::Constant(element.round(number)),
            element,
            1,
            SmallVec::new(),
        )
    }

    /// 0, 1, 2 and so on.
    pub fn positions(element: Element, len: usize) -> Self {
        if len == 1 {
            Self::constant(element, 0.0)
        } else {
            Self::new(Op::Position, element, len, SmallVec::new())
        }
    }

    /// Numbers in [0, 1) that depend on the seed and on their position alone.
    pub fn random(element: Element, len: usize, seed: u64) -> Self {
        let seed = scramble(seed);
        if len == 1 {
            return Self::constant(element, element.random(seed, 0));
        }
        Self::new(Op::Random { seed }, element, len, SmallVec::new())
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn element(&self) -> Element {
        self.0.element
    }

    /// Whether any of its inputs is on a device.
    pub fn reads_resident(&self) -> bool {
        self.0.reads_resident
    }

    /// The elements, if there is nothing to compute.
    pub fn data(&self) -> Option<Data> {
        match &self.0.op {
            Op::Input(data) => Some(data.clone()),
            Op::Constant(number) => Some(Data::from_numbers(self.element(), &[*number])),
            _ => None,
        }
    }

    pub fn convert(self, element: Element) -> Self {
        match self.0.op {
            _ if self.element() == element => self,
            Op::Constant(number) => Self(Self::constant(element, number).0, self.1),
            _ => Self::new(Op::Convert, element, self.len(), smallvec![self]),
        }
    }

    /// Bits become doubles.
    pub fn into_floats(self) -> Self {
        if self.element() == Element::Bool {
            self.convert(Element::F64)
        } else {
            self
        }
    }

    /// The same elements, as something that a kernel must compute.
    pub(super) fn copy(self) -> Self {
        Self::new(Op::Convert, self.element(), self.len(), smallvec![self])
    }

    /// Repeats a vector of one element.
    pub fn spread(self, len: usize) -> Self {
        if len == self.len() {
            self
        } else {
            Self::new(Op::Convert, self.element(), len, smallvec![self])
        }
    }

    /// Cuts the vector, or pads it.
    pub fn resize(self, len: usize, fill: f64) -> Self {
        if len == self.len() {
            return self;
        }
        let (element, fill) = (self.element(), Self::constant(self.element(), fill));
        if let (Op::Input(data), 1) = (&self.0.op, len)
            && let Some(first) = data.first_on_host()
        {
            return Self::constant(element, first);
        }
        if self.len() == 0 {
            fill.spread(len)
        } else {
            Self::new(Op::Resize, element, len, smallvec![self, fill])
        }
    }

    fn fit(self, len: usize, lengths: Lengths) -> Self {
        if lengths.spreads() && self.len() == 1 {
            self
        } else {
            self.resize(len, lengths.fill())
        }
    }

    pub fn unary(self, op: Unary) -> Self {
        let operand = if op == Unary::Not {
            self
        } else {
            self.into_floats()
        };
        Self::new(
            Op::Unary(op),
            operand.element(),
            operand.len(),
            smallvec![operand],
        )
    }

    pub fn binary(self, op: Binary, other: Self, lengths: Lengths) -> Self {
        if self.1.is_some() || other.1.is_some() {
            return Self::broadcast([self, other], |[a, b]| {
                a.binary(op, b, Lengths::SpreadOrCut)
            });
        }
        let common = match self.element().max(other.element()) {
            Element::Bool if !matches!(op, Binary::And | Binary::Or) => Element::F64,
            common => common,
        };
        let len = lengths.of(self.len(), other.len());
        let operands = [self, other].map(|operand| operand.convert(common).fit(len, lengths));
        Self::new(
            Op::Binary(op),
            if op.gives_bits() {
                Element::Bool
            } else {
                common
            },
            len,
            operands.into(),
        )
    }

    /// `chosen` where this vector of bits is true, and else `other`.
    pub fn choose(self, chosen: Self, other: Self) -> Self {
        if self.1.is_some() || chosen.1.is_some() || other.1.is_some() {
            return Self::broadcast([self, chosen, other], |[mask, a, b]| mask.choose(a, b));
        }
        let (lengths, common) = (Lengths::SpreadOrCut, chosen.element().max(other.element()));
        let len = lengths.of(self.len(), lengths.of(chosen.len(), other.len()));
        let operands = [self, chosen.convert(common), other.convert(common)];
        Self::new(
            Op::Choose,
            common,
            len,
            operands
                .into_iter()
                .map(|it| it.fit(len, lengths))
                .collect(),
        )
    }

    /// The caller has checked that the positions are in range.
    pub fn gather(self, positions: Self) -> Self {
        Self::new(
            Op::Gather,
            self.element(),
            positions.len(),
            smallvec![self, positions],
        )
    }

    /// The extremes of an empty vector are empty.
    pub fn reduce(self, reduction: Reduction) -> Self {
        let operand = self.into_floats();
        let element = if reduction.gives_position() {
            Element::F64
        } else {
            operand.element()
        };
        match operand.len() {
            0 if reduction == Reduction::Sum => Self::constant(element, 0.0),
            len => Self::new(
                Op::Reduce(reduction),
                element,
                len.min(1),
                smallvec![operand],
            ),
        }
    }

    pub fn running_sum(self) -> Self {
        let operand = self.into_floats();
        Self::new(
            Op::RunningSum,
            operand.element(),
            operand.len(),
            smallvec![operand],
        )
    }

    /// The elements where `mask`, which has this length and `count` true bits, is true.
    pub fn keep(self, mask: Self, count: usize) -> Self {
        Self::new(Op::Keep, self.element(), count, smallvec![self, mask])
    }
}
