//! A few doubles in the form in which a whole expression over them is folded quickest.

use super::literal::ordered_sum;
use crate::ops::Binary;
use crate::tuning::MAX_INLINE_LITERAL;

/// The numbers of a short [`Literal`](super::Literal), of which there is at least one.
///
/// Every lane of a single number holds it. So an operation is a few SIMD instructions over all
/// lanes, with no branch, and broadcasting is free.
#[derive(Clone, Copy)]
pub struct Lanes {
    numbers: [f64; MAX_INLINE_LITERAL],
    len: usize,
}

impl Lanes {
    /// One number.
    #[inline(always)]
    pub const fn splat(number: f64) -> Self {
        Self {
            numbers: [number; MAX_INLINE_LITERAL],
            len: 1,
        }
    }

    /// Takes other numbers. `None` if there are none, or too many.
    #[inline(always)]
    pub fn load(&mut self, numbers: &[f64]) -> Option<()> {
        let last = numbers
            .len()
            .checked_sub(1)
            .filter(|&last| last < MAX_INLINE_LITERAL)?;
        self.numbers = std::array::from_fn(|lane| numbers[lane.min(last)]);
        self.len = numbers.len();
        Some(())
    }

    /// Applies `op` in place. `None` if the lengths differ and neither is 1.
    #[inline(always)]
    pub fn binary(&mut self, op: Binary, other: &Self) -> Option<()> {
        if self.len != other.len && self.len.min(other.len) != 1 {
            return None;
        }
        for (number, &operand) in self.numbers.iter_mut().zip(&other.numbers) {
            *number = op.apply(*number, operand);
        }
        self.len = self.len.max(other.len);
        Some(())
    }

    /// Replaces the numbers by their sum.
    #[inline(always)]
    pub fn sum(&mut self) {
        *self = Self::splat(ordered_sum(self.as_slice()));
    }

    /// The numbers.
    #[inline]
    pub fn as_slice(&self) -> &[f64] {
        &self.numbers[..self.len]
    }
}
