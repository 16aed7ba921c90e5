//! How many work-items a launch has, and how they are grouped.

/// Sizes along one, two or three axes. Made from a `usize` or from an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extents {
    /// Unused axes hold 1.
    pub(crate) sizes: [usize; 3],
    pub(crate) axes: usize,
}

impl Extents {
    /// The extents with these sizes, if there are one to three of them.
    pub fn new(used: &[usize]) -> Option<Self> {
        let mut sizes = [1; 3];
        sizes.get_mut(..used.len())?.copy_from_slice(used);
        (!used.is_empty()).then_some(Self {
            sizes,
            axes: used.len(),
        })
    }

    /// The size along each axis.
    pub fn as_slice(&self) -> &[usize] {
        &self.sizes[..self.axes]
    }

    /// The product of the sizes, or `usize::MAX` if it is larger.
    pub fn count(&self) -> usize {
        self.sizes
            .iter()
            .fold(1, |product, size| product.saturating_mul(*size))
    }
}

impl From<usize> for Extents {
    fn from(x: usize) -> Self {
        Self {
            sizes: [x, 1, 1],
            axes: 1,
        }
    }
}

impl From<[usize; 2]> for Extents {
    fn from([x, y]: [usize; 2]) -> Self {
        Self {
            sizes: [x, y, 1],
            axes: 2,
        }
    }
}

impl From<[usize; 3]> for Extents {
    fn from(sizes: [usize; 3]) -> Self {
        Self { sizes, axes: 3 }
    }
}

/// The launch sizes of a job. By default there is one work-item for each element of its arrays,
/// which must then be equally long, and the driver chooses the groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub(crate) items: Option<Extents>,
    pub(crate) group: Option<Extents>,
    pub(crate) offset: Option<Extents>,
}

impl Range {
    /// Names the number of work-items in all.
    pub fn items(self, items: impl Into<Extents>) -> Self {
        Self {
            items: Some(items.into()),
            ..self
        }
    }

    /// Names the number of work-items in a group, which must divide the number in all.
    pub fn group(self, group: impl Into<Extents>) -> Self {
        Self {
            group: Some(group.into()),
            ..self
        }
    }

    /// Names the global id of the first work-item, along each axis that the work-items have.
    pub fn offset(self, offset: impl Into<Extents>) -> Self {
        Self {
            offset: Some(offset.into()),
            ..self
        }
    }
}

/// The sizes of a launch, once they are settled: OpenCL's NDRange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub items: Extents,
    pub group: Option<Extents>,
    pub offset: Option<Extents>,
}
