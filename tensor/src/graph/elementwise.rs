//! Builds the operations that compute each element on its own: maps, conversions and gathers.

use super::tensor::Repr;
use super::{Literal, Op, Tensor};
use crate::buffer::Element;
use crate::error::{Result, ShapeError};
use crate::ops::{Binary, Unary};

/// What happens when flat vectors of different lengths meet. Shaped or labelled tensors always
/// broadcast as NumPy's arrays do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LengthRule {
    /// One element is broadcast. Any other difference is an error.
    Broadcast,
    /// One element is broadcast. Otherwise the shorter vector is padded with this number.
    BroadcastOrPad(f64),
    /// One element is broadcast. Otherwise the longer vector is truncated.
    BroadcastOrTruncate,
    /// The shorter vector is padded with this number.
    Pad(f64),
    /// The longer vector is truncated.
    Truncate,
}

impl LengthRule {
    #[inline]
    fn broadcasts(self) -> bool {
        !matches!(self, Self::Pad(_) | Self::Truncate)
    }

    #[inline]
    fn fill(self) -> f64 {
        match self {
            Self::BroadcastOrPad(fill) | Self::Pad(fill) => fill,
            _ => 0.0,
        }
    }

    /// The length of the result.
    #[inline]
    pub fn common_len(self, left: usize, right: usize) -> Result<usize> {
        match self {
            _ if left == right => Ok(left),
            _ if self.broadcasts() && (left == 1 || right == 1) => Ok(left * right),
            Self::Broadcast => Err(ShapeError::Lengths { left, right }.into()),
            Self::BroadcastOrPad(_) | Self::Pad(_) => Ok(left.max(right)),
            Self::BroadcastOrTruncate | Self::Truncate => Ok(left.min(right)),
        }
    }

    /// What an operand gives at one position of the result.
    #[inline]
    pub(super) fn number_at(self, numbers: &[f64], index: usize) -> f64 {
        match numbers {
            &[only] if self.broadcasts() => only,
            _ => numbers.get(index).copied().unwrap_or(self.fill()),
        }
    }
}

impl Tensor {
    /// Converts each element, and keeps the shape. The result is no literal.
    #[must_use]
    pub fn convert(self, element: Element) -> Self {
        let shape = self.stored_shape().cloned();
        let converted = match &self.repr {
            Repr::Literal(literal) => Self::from_node(literal.to_node(element)),
            Repr::Graph { node, .. } if node.element == element => return self,
            Repr::Graph { node, .. } => match node.op {
                Op::Constant(number) => Self::scalar(element, number),
                _ => Self::from_op(Op::Convert, element, node.len, [self]),
            },
        };
        converted.with_shape(shape)
    }

    /// Booleans and indices become doubles, and floats stay as they are.
    #[must_use]
    #[inline]
    pub fn into_floats(self) -> Self {
        if self.element().is_float() {
            self
        } else {
            self.convert(Element::F64)
        }
    }

    /// Repeats a tensor of one element.
    #[must_use]
    pub fn broadcast_to(self, len: usize) -> Self {
        if len == self.len() {
            return self;
        }
        assert_eq!(self.len(), 1, "only one element can be broadcast");
        Self::from_op(Op::Convert, self.element(), len, [self])
    }

    /// Truncates the elements, or pads them with `fill`. If that changes them, the result is flat.
    #[must_use]
    pub fn resize(self, len: usize, fill: f64) -> Self {
        if len == self.len() {
            return self;
        }
        let element = self.element();
        match &self.repr {
            Repr::Literal(literal) => {
                let number_at = |index| LengthRule::Pad(fill).number_at(literal, index);
                return Literal::from_fn(len, literal.is_weak(), number_at).into();
            }
            Repr::Graph { node, .. } if node.len == 0 => {
                return Self::scalar(element, fill).broadcast_to(len);
            }
            Repr::Graph { node, .. } => {
                if len == 1
                    && let Op::Input(data) = &node.op
                    && let Some(first) = data.first_on_host()
                {
                    return Self::scalar(element, first);
                }
            }
        }
        Self::from_op(
            Op::Resize,
            element,
            len,
            [self, Self::scalar(element, fill)],
        )
    }

    /// Applies a function to each element, and keeps the shape.
    #[must_use]
    pub fn unary(self, op: Unary) -> Self {
        let operand = match (&self.repr, op) {
            (_, Unary::Not) => self.convert(Element::Bool),
            (Repr::Literal(literal), _) => return literal.map(|x| op.apply(x)).into(),
            (Repr::Graph { .. }, _) => self.into_floats(),
        };
        let shape = operand.stored_shape().cloned();
        Self::from_op(Op::Unary(op), operand.element(), operand.len(), [operand]).with_shape(shape)
    }

    /// Applies a function to each pair of elements. The operands are promoted to one type.
    #[inline(always)]
    pub fn binary(self, op: Binary, other: Self, rule: LengthRule) -> Result<Self> {
        let (Repr::Literal(left), Repr::Literal(right)) = (&self.repr, &other.repr) else {
            return self.binary_node(op, other, rule);
        };
        let folded = left.binary(op, right, rule)?;
        Ok(if op.returns_bool() {
            Self::from_f64s(Element::Bool, &folded)
        } else {
            folded.into()
        })
    }

    #[inline(never)]
    fn binary_node(self, op: Binary, other: Self, rule: LengthRule) -> Result<Self> {
        let [left, right] = beside_each_other(self, other);
        if !left.is_plain_vector() || !right.is_plain_vector() {
            return Self::broadcast([left, right], |[left, right]| {
                left.binary_node(op, right, LengthRule::Broadcast)
            });
        }

        let operand_element = match left.element().promote(right.element()) {
            _ if op.takes_bools() => Element::Bool,
            float if float.is_float() => float,
            _ => Element::F64,
        };
        let element = if op.returns_bool() {
            Element::Bool
        } else {
            operand_element
        };
        let len = rule.common_len(left.len(), right.len())?;
        let operands = [left, right].map(|operand| operand.convert(operand_element).fit(len, rule));
        Ok(Self::from_op(Op::Binary(op), element, len, operands))
    }

    /// `self + other`.
    pub fn plus(self, other: impl Into<Self>) -> Result<Self> {
        self.binary(Binary::Add, other.into(), LengthRule::Broadcast)
    }

    /// `self - other`.
    pub fn minus(self, other: impl Into<Self>) -> Result<Self> {
        self.binary(Binary::Subtract, other.into(), LengthRule::Broadcast)
    }

    /// `self * other`, element by element.
    pub fn times(self, other: impl Into<Self>) -> Result<Self> {
        self.binary(Binary::Multiply, other.into(), LengthRule::Broadcast)
    }

    /// `self / other`.
    pub fn divided_by(self, other: impl Into<Self>) -> Result<Self> {
        self.binary(Binary::Divide, other.into(), LengthRule::Broadcast)
    }

    /// `self < other`.
    pub fn less_than(self, other: impl Into<Self>) -> Result<Self> {
        self.binary(Binary::Less, other.into(), LengthRule::Broadcast)
    }

    /// `self / divisor`, or 0 where the divisor is 0.
    pub fn divided_or_zero(self, divisor: Self) -> Result<Self> {
        let is_zero = divisor
            .clone()
            .binary(Binary::Equal, 0.0.into(), LengthRule::Broadcast)?;
        is_zero.select(0.0.into(), self.divided_by(divisor)?, LengthRule::Broadcast)
    }

    /// `if_true` where this mask is true, and `if_false` elsewhere.
    pub fn select(self, if_true: Self, if_false: Self, rule: LengthRule) -> Result<Self> {
        let [if_true, if_false] = beside_each_other(if_true, if_false);
        let element = if_true.element().promote(if_false.element());
        let operands = [
            self.convert(Element::Bool),
            if_true.convert(element),
            if_false.convert(element),
        ];
        if !operands.iter().all(Self::is_plain_vector) {
            return Self::broadcast(operands, |[mask, if_true, if_false]| {
                mask.select(if_true, if_false, LengthRule::Broadcast)
            });
        }

        let [mask_len, true_len, false_len] = operands.each_ref().map(Self::len);
        let len = rule.common_len(mask_len, rule.common_len(true_len, false_len)?)?;
        Ok(Self::from_op(
            Op::Select,
            element,
            len,
            operands.map(|operand| operand.fit(len, rule)),
        ))
    }

    /// The elements at `indices`, as a flat vector. A `U32` that is out of range gives zero.
    /// A float is rounded and clamped.
    #[must_use]
    pub fn gather(self, indices: Self) -> Self {
        if self.is_empty() {
            return Self::zeros(self.element(), indices.len());
        }
        let indices = match indices.element() {
            Element::Bool => indices.convert(Element::U32),
            _ => indices,
        };
        Self::from_op(Op::Gather, self.element(), indices.len(), [self, indices])
    }

    /// Makes this an operand of an elementwise operation of `len` elements.
    fn fit(self, len: usize, rule: LengthRule) -> Self {
        if rule.broadcasts() && self.len() == 1 {
            self
        } else {
            self.resize(len, rule.fill())
        }
    }
}

/// Makes leaves of literals. A weak one takes the other tensor's precision.
fn beside_each_other(left: Tensor, right: Tensor) -> [Tensor; 2] {
    let left_element = left.element();
    let right_element = right.element();
    [
        left.into_graph_beside(right_element),
        right.into_graph_beside(left_element),
    ]
}
