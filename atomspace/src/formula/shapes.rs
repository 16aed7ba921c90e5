//! Graphs with two axes or more: they broadcast as NumPy's arrays do, and reduce along an axis.

use std::any::Any;
use std::sync::Arc;

use smallvec::smallvec;

use super::graph::{Graph, Op};
use super::{Element, Reduction};
use crate::error::{Error, Result};

/// What the indices along one axis of a graph stand for. Elementwise operations keep them.
pub(crate) trait Labels: Any + Send + Sync {
    /// Whether each index stands for the same in both.
    fn agree_with(&self, other: &dyn Labels) -> bool;
}

/// The labels of one axis.
#[derive(Clone)]
pub(crate) struct AxisLabels {
    pub labels: Arc<dyn Labels>,
    /// Whether they were a matrix's columns. Where a vector fits both sides of one, this decides.
    pub were_columns: bool,
}

/// What a graph is if it is not a bare, flat vector.
pub(crate) enum Form {
    /// With the labels, if any, of each axis.
    Extents(Vec<usize>, Vec<Option<AxisLabels>>),
    /// Its operands did not fit together. Building a graph cannot fail, so running it says why.
    Misfit(String),
}

impl Graph {
    /// The extents, if there are two or more.
    pub fn shape(&self) -> Option<&[usize]> {
        match self.1.as_deref() {
            Some(Form::Extents(extents, _)) if extents.len() > 1 => Some(extents),
            _ => None,
        }
    }

    /// Those of the first axis.
    pub fn labels(&self) -> Option<&Arc<dyn Labels>> {
        self.labels_along(0).map(|axis| &axis.labels)
    }

    pub fn labels_along(&self, axis: usize) -> Option<&AxisLabels> {
        let Form::Extents(_, labels) = self.1.as_deref()? else {
            return None;
        };
        labels.get(axis)?.as_ref()
    }

    /// The same elements, with these labels, if there are any, on the first axis alone.
    pub fn labelled(self, labels: Option<Arc<dyn Labels>>) -> Self {
        self.with_labels(vec![labels.map(|labels| AxisLabels {
            labels,
            were_columns: false,
        })])
    }

    /// The same elements, with these labels, if there are any, on its first axes.
    pub fn with_labels(self, mut labels: Vec<Option<AxisLabels>>) -> Self {
        if labels.iter().all(Option::is_none) || self.is_misfit() {
            return self;
        }
        let extents = self.extents();
        labels.resize(extents.len(), None);
        if extents.len() > 1 {
            for (axis, labels) in labels.iter_mut().enumerate() {
                labels
                    .iter_mut()
                    .for_each(|labels| labels.were_columns = axis == extents.len() - 1);
            }
        }
        Self(self.0, Some(Arc::new(Form::Extents(extents, labels))))
    }

    /// The axis of a broadcast of this rank on which this operand starts. As in NumPy, operands end
    /// together; but a labelled vector goes to the axis that has its labels, and else to labelled rows.
    fn first_axis_among(&self, operands: &[Self], rank: usize) -> usize {
        let (None, Some(own)) = (self.shape(), self.labels_along(0)) else {
            return rank - self.shape().map_or(1, <[usize]>::len);
        };
        let labels_along = |axis| {
            let full = operands
                .iter()
                .filter(|other| other.shape().is_some_and(|shape| shape.len() == rank));
            full.filter_map(move |other| other.labels_along(axis))
        };
        let has_own =
            |&axis: &usize| labels_along(axis).any(|other| own.labels.agree_with(&*other.labels));
        if own.were_columns {
            return (0..rank).rfind(has_own).unwrap_or(rank - 1);
        }
        let has_labelled_rows = labels_along(0).next().is_some();
        (0..rank)
            .find(has_own)
            .unwrap_or(if has_labelled_rows { 0 } else { rank - 1 })
    }

    /// Whether it is a flat vector without labels.
    pub fn is_bare(&self) -> bool {
        self.1.is_none()
    }

    pub fn extents(&self) -> Vec<usize> {
        self.shape().map_or_else(|| vec![self.len()], Vec::from)
    }

    pub(super) fn is_misfit(&self) -> bool {
        matches!(self.1.as_deref(), Some(Form::Misfit(_)))
    }

    /// The error of a graph whose operands did not fit together.
    pub fn check(&self) -> Result<()> {
        match self.1.as_deref() {
            Some(Form::Misfit(cause)) => Err(Error::foreign(cause.clone())),
            _ => Ok(()),
        }
    }

    /// It has two elements, since a single one could be folded away.
    fn misfit(element: Element, cause: String) -> Self {
        Self(
            Self::constant(element, 0.0).spread(2).0,
            Some(Arc::new(Form::Misfit(cause))),
        )
    }

    /// The same elements with these extents.
    pub fn reshape(self, extents: &[usize]) -> Self {
        let len = extents
            .iter()
            .try_fold(1_usize, |len, extent| len.checked_mul(*extent.max(&1)));
        if self.is_misfit() {
            self
        } else if len.map(|len| if extents.contains(&0) { 0 } else { len }) != Some(self.len()) {
            Self::misfit(
                self.element(),
                format!("{} elements cannot have the shape {extents:?}", self.len()),
            )
        } else {
            Self(
                self.0,
                (extents.len() > 1).then(|| Arc::new(Form::Extents(extents.into(), Vec::new()))),
            )
        }
    }

    /// The result of `combine` on the operands, which it gets flat, and each with the result's
    /// length or with one element.
    #[cold]
    pub(super) fn broadcast<const N: usize>(
        operands: [Self; N],
        combine: impl FnOnce([Self; N]) -> Self,
    ) -> Self {
        let all = operands.each_ref().map(Self::extents);
        let rank = all.iter().map(Vec::len).max().unwrap_or(1);
        let first_axes = operands
            .each_ref()
            .map(|operand| operand.first_axis_among(&operands, rank));
        let padded: [_; N] = std::array::from_fn(|at| {
            let mut extents = vec![1; rank];
            extents[first_axes[at]..][..all[at].len()].copy_from_slice(&all[at]);
            extents
        });
        let along = |axis: usize| {
            padded
                .iter()
                .map(move |extents| extents[axis])
                .filter(|it| *it != 1)
        };
        let common: Vec<_> = (0..rank)
            .map(|axis| along(axis).next().unwrap_or(1))
            .collect();
        let len = common
            .iter()
            .try_fold(1_usize, |len, extent| len.checked_mul(*extent));
        let shapes = || {
            all.each_ref()
                .map(|extents| format!("{extents:?}"))
                .join(" and ")
        };
        let mut labels = Vec::new();
        let mut has_strangers = false;
        for axis in 0..rank {
            // The label of a single index that is repeated says nothing about the result.
            let mut claims = (0..N)
                .filter(|&at| padded[at][axis] != 1 || common[axis] == 1)
                .filter_map(|at| operands[at].labels_along(axis.checked_sub(first_axes[at])?));
            let first = claims.next();
            let agree = first
                .is_none_or(|first| claims.all(|other| first.labels.agree_with(&*other.labels)));
            has_strangers |= !agree && common[axis] != 1;
            labels.push(first.filter(|_| agree).cloned());
        }
        let form = if let Some(misfit) = operands.iter().find(|it| it.is_misfit()) {
            misfit.1.clone()
        } else if has_strangers {
            Some(Form::Misfit(STRANGERS.into()).into())
        } else if !(0..rank).all(|axis| along(axis).all(|extent| extent == common[axis])) {
            Some(
                Form::Misfit(format!(
                    "the shapes {} cannot be broadcast together",
                    shapes()
                ))
                .into(),
            )
        } else if len.is_none_or(|len| len as u64 > MOST_ELEMENTS) {
            Some(
                Form::Misfit(format!(
                    "the shapes {} broadcast to more than 2^40 elements",
                    shapes()
                ))
                .into(),
            )
        } else {
            let mut extents = padded.iter();
            let flat = operands
                .map(|it| Self(it.0, None).stretch(extents.next().expect("one each"), &common));
            return combine(flat).reshape(&common).with_labels(labels);
        };
        Self(
            combine(operands.map(|it| Self::constant(it.element(), 0.0).spread(2))).0,
            form,
        )
    }

    /// Repeats a flat vector along the axes on which it has one element and `to` has not.
    fn stretch(mut self, from: &[usize], to: &[usize]) -> Self {
        if to.contains(&0) {
            return Self::numbers(self.element(), &[]);
        }
        let (is_single, mut inner, mut times) = (self.len() == 1, 1, 1);
        // Neighbouring axes are repeated in one go. The last pair ends the outermost run.
        for (&have, &want) in from.iter().zip(to).rev().chain([(&2, &2)]) {
            if have == 1 {
                times *= want;
                continue;
            }
            if times > 1 && !is_single {
                self = Self::new(
                    Op::Repeat { inner, times },
                    self.element(),
                    self.len() * times,
                    smallvec![self],
                );
            }
            (inner, times) = (inner * times * have, 1);
        }
        self
    }

    /// Reduces one axis away. A negative one counts from the last.
    pub fn reduce_along(self, reduction: Reduction, axis: i64) -> Self {
        let (operand, mut extents) = (self.clone().into_floats(), self.extents());
        let element = if reduction.gives_position() {
            Element::F64
        } else {
            operand.element()
        };
        let at = usize::try_from(if axis < 0 {
            axis + extents.len() as i64
        } else {
            axis
        })
        .ok();
        let Some(at) = at.filter(|at| *at < extents.len() && !self.is_misfit()) else {
            let cause = format!("the shape {extents:?} has no axis {axis}");
            return if self.is_misfit() {
                self
            } else {
                Self::misfit(element, cause)
            };
        };
        let other_axes = (0..extents.len()).filter(|&other| other != at);
        let labels = other_axes
            .map(|other| self.labels_along(other).cloned())
            .collect();
        let extent = extents.remove(at);
        let (len, inner) = (extents.iter().product(), extents[at..].iter().product());
        let reduced = match (extent, len) {
            (_, 1) if extent > 0 || extents.is_empty() => operand.reduce(reduction),
            (0, _) if reduction == Reduction::Sum => Self::constant(element, 0.0).spread(len),
            (0, _) => Self::misfit(
                element,
                format!("axis {axis} is empty, so it has no extreme"),
            ),
            _ => Self::new(
                Op::Along {
                    reduction,
                    extent,
                    inner,
                },
                element,
                len,
                smallvec![operand],
            ),
        };
        if extents.is_empty() {
            reduced
        } else {
            reduced.reshape(&extents).with_labels(labels)
        }
    }
}

/// The most elements that broadcasting may give.
const MOST_ELEMENTS: u64 = 1 << 40;

const STRANGERS: &str = "the operands' numbers belong to different atoms; line rows up with SelectRows, \
                         and spread a vector over a sparse matrix with ByRow or ByColumn";
