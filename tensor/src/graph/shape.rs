//! Shapes, labelled axes, and broadcasting.
//!
//! Broadcasting follows NumPy, with one twist: a labelled vector goes to the axis that has its
//! labels, and not always to the last. Operands whose labels differ do not combine.

use std::any::Any;
use std::sync::Arc;

use super::tensor::Repr;
use super::{Op, Tensor};
use crate::error::{Result, ShapeError};
use crate::limits::MAX_BROADCAST_LEN;

/// What the indices along one axis stand for. This crate only compares labels, and passes them on.
pub trait Labels: Any + Send + Sync {
    /// Whether each index stands for the same thing in both.
    fn agrees_with(&self, other: &dyn Labels) -> bool;
}

/// The labels of one axis.
#[derive(Clone)]
pub struct AxisLabels {
    /// What the indices stand for.
    pub labels: Arc<dyn Labels>,
    /// Whether the axis is, or came from, the last of several. Where a vector fits both sides of a
    /// matrix, this decides.
    pub is_columns: bool,
}

impl AxisLabels {
    fn agrees_with(&self, other: &Self) -> bool {
        self.labels.agrees_with(&*other.labels)
    }
}

/// The shape of a tensor that has several axes, or labels.
pub(super) struct Shape {
    extents: Vec<usize>,
    /// Empty, or one for each axis.
    labels: Vec<Option<AxisLabels>>,
}

impl Tensor {
    pub(super) fn stored_shape(&self) -> Option<&Arc<Shape>> {
        match &self.repr {
            Repr::Literal(_) => None,
            Repr::Graph { shape, .. } => shape.as_ref(),
        }
    }

    pub(super) fn with_shape(self, shape: Option<Arc<Shape>>) -> Self {
        Self {
            repr: Repr::Graph {
                node: self.into_node(),
                shape,
            },
        }
    }

    /// The same elements, with the shape and the labels of a tensor that has as many.
    #[must_use]
    pub fn shaped_like(self, other: &Self) -> Self {
        self.with_shape(other.stored_shape().cloned())
    }

    /// Whether it has one axis, and no labels.
    #[inline]
    pub fn is_plain_vector(&self) -> bool {
        self.stored_shape().is_none()
    }

    /// The same elements, with one axis and no labels.
    #[must_use]
    pub fn flatten(self) -> Self {
        self.with_shape(None)
    }

    /// The extent of each axis, if there are two axes or more.
    pub fn shape(&self) -> Option<&[usize]> {
        let extents = &self.stored_shape()?.extents;
        (extents.len() > 1).then_some(extents)
    }

    /// The extent of each axis.
    pub fn extents(&self) -> Vec<usize> {
        match self.stored_shape() {
            Some(shape) => shape.extents.clone(),
            None => vec![self.len()],
        }
    }

    /// The same elements with these extents, and with no labels.
    pub fn reshape(self, extents: &[usize]) -> Result<Self> {
        if checked_len(extents) != Some(self.len()) {
            return Err(ShapeError::Reshape {
                len: self.len(),
                shape: extents.to_vec(),
            }
            .into());
        }
        if extents.len() <= 1 {
            return Ok(self.flatten());
        }
        let shape = Shape {
            extents: extents.to_vec(),
            labels: Vec::new(),
        };
        Ok(self.with_shape(Some(Arc::new(shape))))
    }

    /// The labels of one axis.
    pub fn axis_labels(&self, axis: usize) -> Option<&AxisLabels> {
        self.stored_shape()?.labels.get(axis)?.as_ref()
    }

    /// The labels of the first axis.
    pub fn labels(&self) -> Option<&Arc<dyn Labels>> {
        Some(&self.axis_labels(0)?.labels)
    }

    /// The same elements, with labels on the first axis only.
    #[must_use]
    pub fn with_labels(self, labels: Arc<dyn Labels>) -> Self {
        self.with_axis_labels(vec![Some(AxisLabels {
            labels,
            is_columns: false,
        })])
    }

    /// The same elements, with these labels on the first axes. If all are `None`, nothing changes.
    #[must_use]
    pub fn with_axis_labels(self, mut labels: Vec<Option<AxisLabels>>) -> Self {
        if labels.iter().all(Option::is_none) {
            return self;
        }
        let extents = self.extents();
        labels.resize(extents.len(), None);
        if extents.len() > 1 {
            for (axis, labels) in labels.iter_mut().enumerate() {
                if let Some(labels) = labels {
                    labels.is_columns = axis == extents.len() - 1;
                }
            }
        }
        self.with_shape(Some(Arc::new(Shape { extents, labels })))
    }

    /// Broadcasts the operands against each other, and gives the result their shape and labels.
    /// `combine` gets them flat, each with the result's length or with one element.
    #[cold]
    pub(super) fn broadcast<const N: usize>(
        operands: [Self; N],
        combine: impl FnOnce([Self; N]) -> Result<Self>,
    ) -> Result<Self> {
        let rank = operands.iter().map(Self::rank).max().unwrap_or(1);
        let aligned = operands
            .each_ref()
            .map(|operand| Aligned::new(operand, &operands, rank));

        let mut extents = Vec::with_capacity(rank);
        let mut labels = Vec::with_capacity(rank);
        for axis in 0..rank {
            let mut along_axis = aligned.iter().map(|operand| operand.extents[axis]);
            let extent = along_axis.find(|&extent| extent != 1).unwrap_or(1);
            labels.push(common_labels(&aligned, axis, extent)?);
            extents.push(extent);
        }

        let shapes = || operands.iter().map(Self::extents).collect();
        if !aligned.iter().all(|operand| operand.fits(&extents)) {
            return Err(ShapeError::Broadcast { shapes: shapes() }.into());
        }
        if checked_len(&extents).is_none_or(|len| len as u64 > MAX_BROADCAST_LEN) {
            return Err(ShapeError::TooLarge { shapes: shapes() }.into());
        }

        let flat = aligned
            .each_ref()
            .map(|operand| operand.expanded_to(&extents));
        Ok(combine(flat)?.reshape(&extents)?.with_axis_labels(labels))
    }

    fn rank(&self) -> usize {
        self.shape().map_or(1, <[usize]>::len)
    }
}

/// The product of the extents, unless those that are not zero overflow.
fn checked_len(extents: &[usize]) -> Option<usize> {
    let mut len = 1_usize;
    for &extent in extents {
        len = len.checked_mul(extent.max(1))?;
    }
    Some(if extents.contains(&0) { 0 } else { len })
}

/// An operand of a broadcast, given the result's number of axes.
struct Aligned<'a> {
    tensor: &'a Tensor,
    /// The axis of the result on which the operand's first axis lies.
    first_axis: usize,
    /// The operand's extents, with 1 for each axis that it lacks.
    extents: Vec<usize>,
}

impl<'a> Aligned<'a> {
    fn new(tensor: &'a Tensor, operands: &[Tensor], rank: usize) -> Self {
        let first_axis = match tensor.axis_labels(0) {
            Some(labels) if tensor.rank() == 1 => axis_for_vector(labels, operands, rank),
            _ => rank - tensor.rank(),
        };
        let mut extents = vec![1; rank];
        extents[first_axis..][..tensor.rank()].copy_from_slice(&tensor.extents());
        Self {
            tensor,
            first_axis,
            extents,
        }
    }

    fn labels(&self, axis: usize) -> Option<&'a AxisLabels> {
        self.tensor.axis_labels(axis.checked_sub(self.first_axis)?)
    }

    fn fits(&self, result: &[usize]) -> bool {
        self.extents
            .iter()
            .zip(result)
            .all(|(&own, &wanted)| own == 1 || own == wanted)
    }

    /// The flat operand, repeated along each axis on which it has one element and `result` more.
    fn expanded_to(&self, result: &[usize]) -> Tensor {
        if result.contains(&0) {
            return Tensor::zeros(self.tensor.element(), 0);
        }
        let mut expanded = self.tensor.clone().flatten();
        if expanded.len() == 1 {
            return expanded;
        }

        // From the last axis outwards. Neighbouring axes are repeated in one operation.
        let mut inner = 1;
        let mut times = 1;
        for (&own, &wanted) in self.extents.iter().zip(result).rev() {
            if own == 1 {
                times *= wanted;
            } else {
                expanded = repeat(expanded, inner, times);
                inner *= times * own;
                times = 1;
            }
        }
        repeat(expanded, inner, times)
    }
}

pub(crate) fn repeat(tensor: Tensor, inner: usize, times: usize) -> Tensor {
    if times == 1 {
        return tensor;
    }
    Tensor::from_op(
        Op::Repeat { inner, times },
        tensor.element(),
        tensor.len() * times,
        [tensor],
    )
}

/// The axis that a labelled vector goes to: one that has its labels; or else labelled rows, unless
/// it came from columns; or else the last.
fn axis_for_vector(labels: &AxisLabels, operands: &[Tensor], rank: usize) -> usize {
    let full_rank = || {
        operands
            .iter()
            .filter(|operand| rank > 1 && operand.rank() == rank)
    };
    let has_same_labels = |&axis: &usize| {
        full_rank()
            .filter_map(|operand| operand.axis_labels(axis))
            .any(|other| labels.agrees_with(other))
    };
    let last_axis = rank - 1;
    if labels.is_columns {
        return (0..rank).rfind(has_same_labels).unwrap_or(last_axis);
    }
    match (0..rank).find(has_same_labels) {
        Some(axis) => axis,
        None if full_rank().any(|operand| operand.labels().is_some()) => 0,
        None => last_axis,
    }
}

/// The labels of one axis of the result, which has `extent` indices.
fn common_labels(
    operands: &[Aligned<'_>],
    axis: usize,
    extent: usize,
) -> Result<Option<AxisLabels>> {
    let mut common: Option<&AxisLabels> = None;
    for operand in operands {
        // The label of a single index says nothing about the copies of it.
        let is_repeated = operand.extents[axis] == 1 && extent != 1;
        let Some(labels) = operand.labels(axis).filter(|_| !is_repeated) else {
            continue;
        };
        match common {
            None => common = Some(labels),
            Some(first) if first.agrees_with(labels) => {}
            Some(_) if extent == 1 => return Ok(None),
            Some(_) => return Err(ShapeError::Labels.into()),
        }
    }
    Ok(common.cloned())
}
