//! Builds slices and concatenations. Both fuse with the operations that use them.

use std::ops::Range;

use super::linear_algebra::mismatch;
use super::{LengthRule, Op, Tensor};
use crate::buffer::Element;
use crate::error::{Result, ShapeError};

impl Tensor {
    /// See [`Op::Window`]. The result is flat.
    pub(crate) fn window(self, pitch: usize, shift: i64, width: usize) -> Self {
        if shift == 0 && width == pitch {
            return self.flatten();
        }
        let len = self.len() / pitch * width;
        let op = Op::Window {
            pitch,
            shift,
            width,
        };
        Self::from_op(op, self.element(), len, [self])
    }

    /// The position of an axis. A negative one counts from the last.
    pub(super) fn axis_index(&self, axis: i64) -> Result<usize> {
        let shape = self.extents();
        let from_first = axis + if axis < 0 { shape.len() as i64 } else { 0 };
        match usize::try_from(from_first) {
            Ok(index) if index < shape.len() => Ok(index),
            _ => Err(ShapeError::NoSuchAxis { shape, axis }.into()),
        }
    }

    /// These extents, with the labels that `like` has on all axes but one.
    fn with_other_labels(self, extents: &[usize], like: &Self, axis: usize) -> Result<Self> {
        let labels_of = |own| like.axis_labels(own).filter(|_| own != axis).cloned();
        let labels = (0..extents.len()).map(labels_of).collect();
        Ok(self.reshape(extents)?.with_axis_labels(labels))
    }

    /// The part at these indices of one axis. The other axes keep their labels.
    pub fn slice(self, axis: i64, indices: Range<usize>) -> Result<Self> {
        let index = self.axis_index(axis)?;
        let mut extents = self.extents();
        if indices.start > indices.end || indices.end > extents[index] {
            let extent = extents[index];
            return Err(ShapeError::Slice { indices, extent }.into());
        }
        let inner: usize = extents[index + 1..].iter().product();
        let pitch = std::mem::replace(&mut extents[index], indices.len()) * inner;
        let mut part = Self::zeros(self.element(), 0);
        if pitch > 0 {
            let shift = (indices.start * inner) as i64;
            part = self.clone().window(pitch, shift, indices.len() * inner);
        }
        part.with_other_labels(&extents, &self, index)
    }

    /// The tensors one after another along an axis. They must agree in the extents and the labels of
    /// the other axes. There must be one at least.
    pub fn concat(parts: &[Self], axis: i64) -> Result<Self> {
        let index = parts[0].axis_index(axis)?;
        let mut extents = parts[0].extents();
        extents[index] = 0;
        let mut element = parts[0].element();
        let mut like = &parts[0];
        for part in parts {
            let mut own = part.extents();
            let is_alike = |other: usize| other == index || own[other] == extents[other];
            if own.len() != extents.len() || !(0..own.len()).all(is_alike) {
                return Err(mismatch("a concatenation", parts[0].extents(), own));
            }
            for other in (0..own.len()).filter(|&other| other != index) {
                match (like.axis_labels(other), part.axis_labels(other)) {
                    (Some(known), Some(own)) if !known.labels.agrees_with(&*own.labels) => {
                        return Err(ShapeError::Labels.into());
                    }
                    (None, Some(_)) => like = part,
                    _ => {}
                }
            }
            extents[index] += own.swap_remove(index);
            element = element.promote(part.element());
        }

        let inner: usize = extents[index + 1..].iter().product();
        let width = extents[index] * inner;
        let mut whole: Option<Self> = None;
        let mut start = 0;
        for part in parts.iter().filter(|part| !part.is_empty()) {
            let pitch = part.extents()[index] * inner;
            let placed = part.clone().convert(element).window(pitch, -start, width);
            start += pitch as i64;
            // Each element is 0 in all parts but one.
            whole = Some(match whole {
                None => placed,
                Some(before) if element.is_float() => before.plus(placed)?,
                Some(before) => {
                    let is_set = before.clone().convert(Element::Bool);
                    is_set.select(before, placed, LengthRule::Broadcast)?
                }
            });
        }
        let whole = whole.unwrap_or_else(|| Self::zeros(element, 0));
        whole.with_other_labels(&extents, like, index)
    }
}
