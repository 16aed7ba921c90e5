//! Doubles that are known while the graph is built.
//!
//! An operation on literals alone is folded at once, and gives a literal. Short ones lie inline,
//! so arithmetic on a few numbers allocates nothing and runs no kernel.

use std::ops::Deref;
use std::sync::Arc;

use super::{LengthRule, Node};
use crate::backend::Data;
use crate::buffer::{Element, Vector};
use crate::error::Result;
use crate::ops::{Binary, Reduction};
use crate::tuning::MAX_INLINE_LITERAL;

/// A flat vector of doubles that takes part in constant folding.
///
/// A *weak* literal has no precision of its own, like a number in source code: beside `f32`
/// elements it becomes `f32`. A result is weak if all its operands are.
#[derive(Clone)]
pub struct Literal {
    numbers: Numbers,
    is_weak: bool,
}

#[derive(Clone)]
enum Numbers {
    Inline {
        numbers: [f64; MAX_INLINE_LITERAL],
        len: u8,
    },
    Shared(Vector<f64>),
}

impl Literal {
    /// A copy of some doubles.
    #[inline]
    pub fn new(numbers: &[f64]) -> Self {
        Self::from_fn(numbers.len(), false, |index| numbers[index])
    }

    /// A weak literal. A long one shares the vector.
    #[inline]
    pub fn weak(numbers: &Vector<f64>) -> Self {
        if numbers.len() > MAX_INLINE_LITERAL {
            return Self {
                numbers: Numbers::Shared(numbers.clone()),
                is_weak: true,
            };
        }
        let numbers = &numbers[..];
        Self::from_fn(numbers.len(), true, |index| numbers[index])
    }

    /// Calls `number_at` with each position in turn.
    #[inline(always)]
    pub fn from_fn(len: usize, is_weak: bool, mut number_at: impl FnMut(usize) -> f64) -> Self {
        let numbers = if len > MAX_INLINE_LITERAL {
            Numbers::Shared((0..len).map(number_at).collect())
        } else {
            let numbers =
                std::array::from_fn(|index| if index < len { number_at(index) } else { 0.0 });
            Numbers::Inline {
                numbers,
                len: len as u8,
            }
        };
        Self { numbers, is_weak }
    }

    /// Whether it takes the precision of what it meets.
    #[inline]
    pub fn is_weak(&self) -> bool {
        self.is_weak
    }

    /// The same numbers, with `f64` as their own precision.
    #[must_use]
    pub fn into_strong(self) -> Self {
        Self {
            is_weak: false,
            ..self
        }
    }

    /// The numbers.
    #[inline]
    pub fn into_vector(self) -> Vector<f64> {
        match self.numbers {
            Numbers::Shared(numbers) => numbers,
            Numbers::Inline { .. } => self[..].into(),
        }
    }

    /// Combines two literals element by element.
    #[inline(always)]
    pub fn zip(
        &self,
        other: &Self,
        rule: LengthRule,
        mut combine: impl FnMut(f64, f64) -> f64,
    ) -> Result<Self> {
        let left = &self[..];
        let right = &other[..];
        let is_weak = self.is_weak && other.is_weak;
        if left.len() == right.len() {
            return Ok(Self::from_fn(left.len(), is_weak, |index| {
                combine(left[index], right[index])
            }));
        }
        let len = rule.common_len(left.len(), right.len())?;
        Ok(Self::from_fn(len, is_weak, |index| {
            combine(rule.number_at(left, index), rule.number_at(right, index))
        }))
    }

    /// Folds a binary function. A Boolean result is 0 or 1.
    #[inline(always)]
    pub fn binary(&self, op: Binary, other: &Self, rule: LengthRule) -> Result<Self> {
        // The commonest functions get loops with no branch inside.
        match op {
            Binary::Add => self.zip(other, rule, |x, y| Binary::Add.apply(x, y)),
            Binary::Subtract => self.zip(other, rule, |x, y| Binary::Subtract.apply(x, y)),
            Binary::Multiply => self.zip(other, rule, |x, y| Binary::Multiply.apply(x, y)),
            Binary::Divide => self.zip(other, rule, |x, y| Binary::Divide.apply(x, y)),
            // No device ever computes this, so it can be as exact as the host's `pow`.
            Binary::Power if self.is_weak && other.is_weak => self.zip(other, rule, f64::powf),
            _ => self.zip(other, rule, |x, y| op.apply(x, y)),
        }
    }

    pub(super) fn map(&self, mut function: impl FnMut(f64) -> f64) -> Self {
        let numbers = &self[..];
        Self::from_fn(numbers.len(), self.is_weak, |index| {
            function(numbers[index])
        })
    }

    #[inline]
    pub(super) fn reduce(&self, reduction: Reduction) -> Self {
        if reduction == Reduction::Sum {
            let sum = ordered_sum(self);
            return Self::from_fn(1, self.is_weak, |_| sum);
        }
        let mut best = 0;
        for (index, &number) in self.iter().enumerate() {
            if reduction.prefers(number, self[best]) {
                best = index;
            }
        }
        Self::from_fn(self.len().min(1), self.is_weak, |_| {
            if reduction.returns_position() {
                best as f64
            } else {
                self[best]
            }
        })
    }

    /// Makes a leaf of the type `element`.
    pub(super) fn to_node(&self, element: Element) -> Arc<Node> {
        match (&self.numbers, &self[..]) {
            (Numbers::Shared(numbers), _) if element == Element::F64 => {
                Node::input(numbers.clone().into())
            }
            (_, &[number]) => Node::constant(element, number),
            (_, numbers) => Node::input(Data::from_f64s(element, numbers)),
        }
    }
}

/// Adds from first to last, as kernels do for short vectors.
#[inline(always)]
pub(super) fn ordered_sum(terms: &[f64]) -> f64 {
    terms.iter().fold(0.0, |sum, term| sum + term)
}

/// One weak number.
impl From<f64> for Literal {
    #[inline]
    fn from(number: f64) -> Self {
        Self::from_fn(1, true, |_| number)
    }
}

impl Deref for Literal {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        match &self.numbers {
            Numbers::Inline { numbers, len } => &numbers[..usize::from(*len)],
            Numbers::Shared(numbers) => numbers,
        }
    }
}
