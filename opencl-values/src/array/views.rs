//! Views: arrays that are a part of another, or the same elements in another shape.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, OnceLock};

use super::{Array, Inner, byte_size};
use crate::{ElementType, Error, Result};

impl Array {
    /// A view of some indices along the first axis.
    ///
    /// A view owns and copies nothing: what is written through it is written in its parent, and
    /// the other way round.
    pub fn slice(&self, indices: impl RangeBounds<usize>) -> Result<Self> {
        let Some((&extent, rest)) = self.shape().split_first() else {
            return Err(self.lacks("axis".into()));
        };
        let start = match indices.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match indices.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => extent,
        };
        if start > end || end > extent {
            return Err(self.lacks(format!("range {start}..{end}")));
        }
        let skipped = start * self.byte_range().len().checked_div(extent).unwrap_or(0);
        Ok(self.view(
            self.inner.element,
            &[&[end - start], rest].concat(),
            skipped,
        ))
    }

    /// A view of one index along the first axis, which it drops: a matrix's row, a volume's plane.
    pub fn row(&self, index: usize) -> Result<Self> {
        let row = self
            .slice(index..=index)
            .map_err(|_| self.lacks(format!("row {index}")))?;
        row.reshape(&row.shape()[1..])
    }

    /// A view of the same elements in another shape. The last axis varies fastest.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        if byte_size(self.inner.element, shape)? != self.byte_range().len() {
            return Err(self.lacks(format!("view with the shape {shape:?}")));
        }
        Ok(self.view(self.inner.element, shape, 0))
    }

    /// A flat view of the same bytes as elements of another type. With `U8` it is an untyped buffer.
    pub fn cast(&self, element: ElementType) -> Result<Self> {
        let range = self.byte_range();
        let size = element.size();
        if !range.start.is_multiple_of(size) || !range.len().is_multiple_of(size) {
            return Err(self.lacks(format!("view as {element} of its bytes {range:?}")));
        }
        Ok(self.view(element, &[range.len() / size], 0))
    }

    /// The extents as a read-only vector of `u32`, for a kernel's `uint` buffer. It is an array
    /// of its own, so it is uploaded apart from the data, and once.
    pub fn dimensions(&self) -> Result<Self> {
        if let Some(known) = self.inner.dimensions.get() {
            return Ok(known.clone());
        }
        let extents = Self::from_scalars(
            ElementType::U32,
            self.shape().iter().map(|&extent| extent.into()),
        )?;
        Ok(self
            .inner
            .dimensions
            .get_or_init(|| extents.snapshot())
            .clone())
    }

    /// A view that starts `skipped` bytes into this array.
    fn view(&self, element: ElementType, shape: &[usize], skipped: usize) -> Self {
        let len = shape.iter().product();
        Self::of_inner(Inner {
            element,
            shape: shape.into(),
            len,
            writable: self.inner.writable,
            residence: Arc::clone(&self.inner.residence),
            root_size: self.inner.root_size,
            offset: self.inner.offset + skipped,
            size: len * element.size(),
            dimensions: OnceLock::new(),
            fields: None,
        })
    }

    fn lacks(&self, wanted: String) -> Error {
        Error::View {
            shape: self.shape().into(),
            wanted,
        }
    }

    /// Where the elements are in the memory that the array shares with its views.
    #[inline]
    pub(crate) fn byte_range(&self) -> Range<usize> {
        self.inner.offset..self.inner.offset + self.inner.size
    }

    /// The size of that memory.
    #[inline]
    pub(crate) fn root_size(&self) -> usize {
        self.inner.root_size
    }

    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        self.inner.size == self.inner.root_size
    }

    /// Whether the two are views of the same memory.
    #[inline]
    pub(crate) fn is_related(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.inner.residence, &other.inner.residence)
    }

    /// Whether the two have some bytes in common, but not all.
    pub(crate) fn overlaps_partly(&self, other: &Self) -> bool {
        let mine = self.byte_range();
        let theirs = other.byte_range();
        self.is_related(other)
            && mine != theirs
            && mine.start.max(theirs.start) < mine.end.min(theirs.end)
    }
}
