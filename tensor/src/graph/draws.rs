//! Builds random choices: samples, shuffles, batches and dropout.

use std::sync::Arc;

use super::{Alias, Argument, LengthRule, Node, Op, Tensor};
use crate::backend::Routine;
use crate::buffer::Element;
use crate::error::Result;
use crate::ops::{Binary, mix_bits};

/// Among more indices than this, the 24 bits of an `f32` would favour some.
const MAX_F32_CHOICES: u32 = 1 << 16;

/// What random numbers depend on.
#[derive(Clone)]
pub struct Seed {
    /// It is fixed when the graph is built.
    pub number: u64,
    /// With this, each of its values gives other numbers.
    pub step: Option<Argument>,
}

impl Seed {
    /// Floats in [0, 1).
    pub fn uniform(&self, element: Element, len: usize) -> Tensor {
        let Some(step) = &self.step else {
            return Tensor::random(element, len, self.number);
        };
        let op = Op::Random {
            seed: mix_bits(self.number),
        };
        // A kernel makes one element only if it has more.
        Tensor::from_op(op, element, len.max(2), [step.tensor()]).resize(len, 0.0)
    }

    /// Indices below `bound`, which is not 0, drawn with replacement.
    pub fn sample(&self, len: usize, bound: u32) -> Result<Tensor> {
        let element = if bound <= MAX_F32_CHOICES {
            Element::F32
        } else {
            Element::F64
        };
        let scaled = self.uniform(element, len).times(f64::from(bound))?;
        let last = f64::from(bound - 1).into();
        let indices = scaled.binary(Binary::Min, last, LengthRule::Broadcast)?;
        let op = Op::Alias(Alias::Below(bound));
        Ok(Tensor::from_op(
            op,
            Element::U32,
            len,
            [indices.convert(Element::U32)],
        ))
    }

    /// The indices below `len`, in a random order.
    pub fn permutation(&self, len: usize) -> Result<Tensor> {
        Ok(self.uniform(Element::F32, len).sort()?.indices)
    }

    /// Each element is 0 with the probability `rate`, which is below 1. The others grow to keep the mean.
    pub fn dropout(&self, tensor: Tensor, rate: f64) -> Result<Tensor> {
        let is_dropped = self.uniform(Element::F32, tensor.len()).less_than(rate)?;
        let kept = tensor.clone().flatten().times(1.0 / (1.0 - rate))?;
        let result = is_dropped.select(0.0.into(), kept, LengthRule::Broadcast)?;
        Ok(result.shaped_like(&tensor))
    }
}

impl Tensor {
    /// Tensors without parameters, whose elements span those that these indices can have in any run.
    /// `None` if they are computed from parameters, and not only drawn, looked up or put together.
    pub fn possible_indices(&self) -> Option<Vec<Self>> {
        let mut sources = Vec::new();
        let mut pending = vec![self.node()?];
        while let Some(node) = pending.pop() {
            // Only a concatenation pads in front.
            let is_later_part = |own: &Node| matches!(own.op, Op::Window { shift: ..0, .. });
            match &node.op {
                _ if !node.has_parameters => sources.push(Self::from_node(Arc::clone(node))),
                Op::Alias(Alias::Below(bound)) => {
                    sources.push(Self::scalar(Element::U32, f64::from(bound - 1)));
                }
                Op::Select => pending.extend(&node.operands[1..]),
                Op::Binary(Binary::Add) if is_later_part(&node.operands[1]) => {
                    pending.extend(&node.operands);
                }
                Op::Convert if node.element == Element::F64 => pending.push(&node.operands[0]),
                Op::Call(call) if matches!(call.routine, Routine::TakeRows { .. }) => {
                    pending.push(&node.operands[0]);
                }
                Op::Gather | Op::Alias(_) | Op::Repeat { .. } | Op::Window { .. } => {
                    pending.push(&node.operands[0]);
                }
                _ => return None,
            }
        }
        Some(sources)
    }
}
