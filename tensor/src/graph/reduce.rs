//! Builds the operations that end a fused kernel: reductions, prefix sums and filters.

use super::{Op, Tensor};
use crate::buffer::Element;
use crate::error::{Result, ShapeError};
use crate::ops::Reduction;

impl Tensor {
    /// Reduces all elements to one. The extremes of an empty tensor are empty.
    #[must_use]
    #[inline]
    pub fn reduce(self, reduction: Reduction) -> Self {
        match self.as_literal() {
            Some(literal) => literal.reduce(reduction).into(),
            None => self.reduce_node(reduction),
        }
    }

    fn reduce_node(self, reduction: Reduction) -> Self {
        let operand = self.into_floats();
        let element = reduction.result_element(operand.element());
        if operand.is_empty() && reduction == Reduction::Sum {
            return Self::scalar(element, 0.0);
        }
        Self::from_op(
            Op::Reduce(reduction),
            element,
            operand.len().min(1),
            [operand],
        )
    }

    /// Reduces one axis away. A negative axis counts from the last. The others keep their labels.
    pub fn reduce_axis(self, reduction: Reduction, axis: i64) -> Result<Self> {
        let mut extents = self.extents();
        let index = self.axis_index(axis)?;
        let operand = self.into_graph().into_floats();
        if extents.len() == 1 {
            return Ok(operand.reduce(reduction));
        }

        let other_axes = (0..extents.len()).filter(|&other| other != index);
        let labels = other_axes
            .map(|other| operand.axis_labels(other).cloned())
            .collect();
        let extent = extents.remove(index);
        let len = extents.iter().product();
        let element = reduction.result_element(operand.element());
        let reduced = if extent == 0 {
            if reduction != Reduction::Sum {
                return Err(ShapeError::EmptyAxis { axis }.into());
            }
            Self::zeros(element, len)
        } else if len == 1 {
            operand.reduce(reduction)
        } else {
            let inner = extents[index..].iter().product();
            Self::from_op(
                Op::ReduceAxis {
                    reduction,
                    extent,
                    inner,
                },
                element,
                len,
                [operand],
            )
        };
        Ok(reduced.reshape(&extents)?.with_axis_labels(labels))
    }

    /// The inclusive prefix sum, as a flat vector.
    #[must_use]
    pub fn running_sum(self) -> Self {
        if let Some(literal) = self.as_literal() {
            let mut sum = 0.0;
            let sums = literal.map(|term| {
                sum += term;
                sum
            });
            return sums.into();
        }
        let operand = self.into_floats();
        Self::from_op(Op::RunningSum, operand.element(), operand.len(), [operand])
    }

    /// The elements where `mask` is true, as a flat vector. A graph's lengths are fixed, so the
    /// caller must have counted them: `count` is the number of true elements.
    pub fn filter(self, mask: Self, count: usize) -> Result<Self> {
        if mask.len() != self.len() {
            return Err(ShapeError::Lengths {
                left: self.len(),
                right: mask.len(),
            }
            .into());
        }
        Ok(Self::from_op(
            Op::Filter,
            self.element(),
            count,
            [self, mask.convert(Element::Bool)],
        ))
    }
}
