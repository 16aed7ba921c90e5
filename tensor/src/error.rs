//! What can go wrong in building a graph, and in running it.

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why a graph could not be built or run.
#[derive(Debug, thiserror::Error)]
#[allow(
    missing_docs,
    reason = "each variant's message shows what its fields mean"
)]
pub enum Error {
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error("no memory for a vector of {elements} elements")]
    OutOfMemory { elements: usize },
    #[error("cannot use the device `{name}`: this program has no device back end")]
    NoBackend { name: String },
    /// The work is sound, but too much for this device. The runtime then does it on the CPU.
    #[error(transparent)]
    BeyondDevice(Source),
    /// A device failed. The source is its back end's own error.
    #[error(transparent)]
    Device(Source),
    /// A gradient was to pass through a routine that has none, or through numbers that were read.
    #[error("{operation} has no gradient")]
    NoGradient { operation: &'static str },
    #[error("interrupted")]
    Cancelled,
}

/// The operands of an operation do not fit together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each variant's message shows what its fields mean"
)]
pub enum ShapeError {
    #[error("the operands have {left} and {right} elements, but need equally many, or one")]
    Lengths { left: usize, right: usize },
    #[error("{len} elements cannot have the shape {shape:?}")]
    Reshape { len: usize, shape: Vec<usize> },
    #[error("the shapes {} cannot be broadcast together", joined(shapes))]
    Broadcast { shapes: Vec<Vec<usize>> },
    #[error("the shapes {} broadcast to more than 2^40 elements", joined(shapes))]
    TooLarge { shapes: Vec<Vec<usize>> },
    #[error(
        "the operands' numbers belong to different atoms; line rows up with SelectRows, \
         add sparse matrices with SparseSum, and spread a vector over one with ByRow or ByColumn"
    )]
    Labels,
    #[error("the shape {shape:?} has no axis {axis}")]
    NoSuchAxis { shape: Vec<usize>, axis: i64 },
    #[error("cannot slice from {} to {} along an axis of {extent}", indices.start, indices.end)]
    Slice {
        indices: std::ops::Range<usize>,
        extent: usize,
    },
    #[error("axis {axis} is empty, so it has no extreme")]
    EmptyAxis { axis: i64 },
    #[error("an array of the shape {shape:?} is no matrix")]
    NotAMatrix { shape: Vec<usize> },
    #[error("{operation} cannot take the shapes {left:?} and {right:?}")]
    Operands {
        operation: &'static str,
        left: Vec<usize>,
        right: Vec<usize>,
    },
    #[error("{operation} takes {expected}")]
    ElementType {
        operation: &'static str,
        expected: &'static str,
    },
    #[error("too many rows, columns or entries of a matrix: {extent} is 2^31 or more")]
    Extent { extent: usize },
}

fn joined(shapes: &[Vec<usize>]) -> String {
    let texts: Vec<String> = shapes.iter().map(|shape| format!("{shape:?}")).collect();
    texts.join(" and ")
}
