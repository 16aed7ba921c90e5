//! The ways in which many elements become one.

use num_traits::Float;

use crate::buffer::Element;

/// A reduction of dense floats.
///
/// The extremes skip NaN, and take the first of equal elements. If all are NaN, that is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The least element.
    Min,
    /// The greatest element.
    Max,
    /// The position of the least element, as an `F64`.
    ArgMin,
    /// The position of the greatest element, as an `F64`.
    ArgMax,
}

impl Reduction {
    /// Whether the result is a position.
    pub fn returns_position(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    /// Whether the extreme is the least element.
    pub fn is_minimum(self) -> bool {
        matches!(self, Self::Min | Self::ArgMin)
    }

    /// The type of the result, for operands of the type `element`.
    pub fn result_element(self, element: Element) -> Element {
        if self.returns_position() {
            Element::F64
        } else {
            element
        }
    }

    /// Whether a later element replaces the `best` so far.
    #[inline(always)]
    pub fn prefers<T: Float>(self, later: T, best: T) -> bool {
        let is_better = if self.is_minimum() {
            later < best
        } else {
            later > best
        };
        is_better || (best.is_nan() && !later.is_nan())
    }
}

/// How the terms of a sparse row become one number. An empty row gives 0, and NaN propagates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aggregate {
    /// The sum.
    Sum,
    /// The least term.
    Min,
    /// The greatest term.
    Max,
}
