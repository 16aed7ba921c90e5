//! Builds products, row lookups and graph searches: the operations that routines compute.
//!
//! A flat vector counts as a matrix of one column, and gives a flat result. Labels are dropped.
//! Empty operands are settled here, so that no routine ever sees one.

use std::sync::Arc;

use super::node::Operands;
use super::{Call, Node, Op, Tensor};
use crate::backend::{NO_INDEX, Precision, Product, Routine};
use crate::buffer::{Csr, Element};
use crate::error::{Error, Result, ShapeError};
use crate::limits::MAX_EXTENT;
use crate::ops::Aggregate;
use crate::tuning::{COLUMNS_PER_WORK, WORK_PER_EDGE, WORK_PER_ENTRY};

/// A tensor seen as a matrix.
#[derive(Clone, Copy)]
pub(super) struct Dimensions {
    pub height: usize,
    pub width: usize,
    is_vector: bool,
}

impl Dimensions {
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let dimensions = match tensor.shape() {
            None => Self {
                height: tensor.len(),
                width: 1,
                is_vector: true,
            },
            Some(&[height, width]) => Self {
                height,
                width,
                is_vector: false,
            },
            Some(shape) => {
                return Err(ShapeError::NotAMatrix {
                    shape: shape.to_vec(),
                }
                .into());
            }
        };
        check_extent(dimensions.height.max(dimensions.width))?;
        Ok(dimensions)
    }

    /// Shapes flat elements as `height` rows like these.
    fn shape_rows(self, flat: Tensor, height: usize) -> Result<Tensor> {
        if self.is_vector {
            Ok(flat.flatten())
        } else {
            flat.reshape(&[height, self.width])
        }
    }
}

fn check_extent(extent: usize) -> Result<()> {
    if extent > MAX_EXTENT {
        Err(ShapeError::Extent { extent }.into())
    } else {
        Ok(())
    }
}

pub(super) fn mismatch(operation: &'static str, left: Vec<usize>, right: Vec<usize>) -> Error {
    ShapeError::Operands {
        operation,
        left,
        right,
    }
    .into()
}

pub(super) fn check_indices(operation: &'static str, indices: &Tensor) -> Result<()> {
    if indices.element() != Element::U32 {
        return Err(ShapeError::ElementType {
            operation,
            expected: "u32 indices",
        }
        .into());
    }
    check_extent(indices.len())
}

/// Promotes two tensors to one type of float.
pub(super) fn common_floats(left: Tensor, right: Tensor) -> [Tensor; 2] {
    let element = match left.element().promote(right.element()) {
        float if float.is_float() => float,
        _ => Element::F64,
    };
    [left.convert(element), right.convert(element)]
}

/// A call of a routine, before it has its operands.
pub(super) struct CallBuilder {
    pub routine: Routine,
    /// The type and the length of the first output.
    pub element: Element,
    pub len: usize,
    /// See [`Call::work`].
    pub work: usize,
    /// The bytes that it allocates besides its first output.
    pub extra_bytes: usize,
}

impl CallBuilder {
    pub fn build(self, operands: impl IntoIterator<Item = Tensor>) -> Tensor {
        let output_bytes = self.len.saturating_mul(self.element.size());
        let call = Call {
            routine: self.routine,
            work: self.work,
            scratch_bytes: output_bytes.saturating_add(self.extra_bytes),
            outputs: Arc::default(),
        };
        let operands: Operands = operands.into_iter().map(Tensor::into_node).collect();
        Tensor::from_node(Node::new(
            Op::Call(Box::new(call)),
            self.element,
            self.len,
            operands,
        ))
    }

    /// A call that only moves its `len` floats.
    fn moving(routine: Routine, element: Element, len: usize) -> Self {
        Self {
            routine,
            element,
            len,
            work: len,
            extra_bytes: 0,
        }
    }
}

impl Tensor {
    /// The matrix product.
    pub fn matmul(self, other: Self) -> Result<Self> {
        self.matmul_in(other, Precision::Full)
    }

    /// The matrix product of the operands rounded to `precision`. Unless that is full, it is `F32`.
    pub fn matmul_in(self, other: Self, precision: Precision) -> Result<Self> {
        let left = Dimensions::of(&self)?;
        let right = Dimensions::of(&other)?;
        if left.width != right.height {
            return Err(mismatch(
                "a matrix product",
                self.extents(),
                other.extents(),
            ));
        }
        let [a, b] = match precision {
            Precision::Full => common_floats(self, other),
            _ => [self, other].map(|operand| operand.convert(Element::F32)),
        };
        let len = left.height * right.width;
        if a.is_empty() || b.is_empty() {
            return right.shape_rows(Self::zeros(a.element(), len), left.height);
        }

        let mut product = Product {
            height: left.height,
            inner: left.width,
            width: right.width,
            is_transposed: [false; 2],
            precision,
        };
        let mut operands = [a, b];
        for (side, height) in [left.height, right.height].into_iter().enumerate() {
            if let Some(original) = operands[side].untransposed(height) {
                operands[side] = original;
                product.is_transposed[side] = true;
            }
        }
        if product.width == 1 && product.is_transposed[0] {
            // These are the same numbers, from rows that are read in order.
            operands.reverse();
            product.width = std::mem::replace(&mut product.height, 1);
            product.is_transposed[0] = false;
        }
        let [a, b] = operands;
        let [a_width, b_width] = product.stored_widths();
        let format = if product.width > 1 {
            precision
        } else {
            Precision::Full
        };
        let operands = [
            a.into_operand(a_width, format),
            b.into_operand(b_width, format),
        ];
        let call = CallBuilder {
            routine: Routine::MatMul(product),
            element: operands[0].element(),
            len,
            work: (left.height * left.width).saturating_mul(right.width.div_ceil(COLUMNS_PER_WORK)),
            extra_bytes: 0,
        };
        right.shape_rows(call.build(operands), left.height)
    }

    /// This matrix as products of a precision take it. Several of them can share a [`Routine::Operand`].
    pub(crate) fn into_operand(self, width: usize, precision: Precision) -> Self {
        // The units read TF32 in only one orientation, so each product lays that out for itself.
        let is_shared = matches!(precision, Precision::Bf16 | Precision::F16)
            && width > 1
            && self.len() > width;
        let precision = if is_shared {
            precision
        } else {
            Precision::Full
        };
        let mut matrix = self.clone();
        if let Some(node) = self.node()
            && let Op::Call(call) = &node.op
        {
            let operand = |position: usize| Self::from_node(Arc::clone(&node.operands[position]));
            match call.routine {
                Routine::Operand {
                    width: own_width,
                    precision: own,
                }
                | Routine::CrossEntropyGradient {
                    width: own_width,
                    precision: own,
                } if own_width == width && own == precision => return self,
                Routine::Operand { .. } => matrix = operand(0),
                // This is rounded as it is computed, and never stored in full.
                Routine::CrossEntropyGradient {
                    width: own_width, ..
                } => {
                    let is_fused = own_width == width;
                    let own = if is_fused { precision } else { Precision::Full };
                    matrix =
                        operand(0).cross_entropy_gradient(operand(1), operand(2), operand(3), own);
                    if is_fused {
                        return matrix;
                    }
                }
                _ => {}
            }
        }
        if !is_shared {
            return matrix;
        }
        CallBuilder::moving(
            Routine::Operand { width, precision },
            Element::F32,
            matrix.len(),
        )
        .build([matrix])
    }

    /// The matrix whose transpose this is, if it is one of `height` rows. Products read that instead.
    fn untransposed(&self, height: usize) -> Option<Self> {
        let node = self.node()?;
        let Op::Call(call) = &node.op else {
            return None;
        };
        matches!(call.routine, Routine::Transpose { width } if width == height)
            .then(|| Self::from_node(Arc::clone(&node.operands[0])))
    }

    /// Swaps the two axes. A flat vector becomes a matrix of one row.
    pub fn transpose(self) -> Result<Self> {
        let Dimensions { height, width, .. } = Dimensions::of(&self)?;
        let mut matrix = self.into_floats();
        if height > 1 && width > 1 {
            let routine = Routine::Transpose { width };
            matrix = CallBuilder::moving(routine, matrix.element(), matrix.len()).build([matrix]);
        }
        matrix.reshape(&[width, height])
    }

    /// The rows at `indices`. An index that is out of range gives zeros.
    pub fn take_rows(self, indices: Self) -> Result<Self> {
        check_indices("a row lookup", &indices)?;
        let dimensions = Dimensions::of(&self)?;
        let width = dimensions.width;
        let height = indices.len();
        let matrix = self.into_floats();
        let rows = if width == 1 {
            // A gather fuses with its neighbours.
            matrix.gather(indices)
        } else if matrix.is_empty() {
            Self::zeros(matrix.element(), height * width)
        } else {
            let routine = Routine::TakeRows { width };
            CallBuilder::moving(routine, matrix.element(), height * width).build([matrix, indices])
        };
        dimensions.shape_rows(rows, height)
    }

    /// This matrix with `rows` at `indices`, which must all differ. An index that is out of range
    /// is skipped. If nothing else holds the matrix when this runs, it is changed in place.
    pub fn put_rows(self, indices: Self, rows: Self) -> Result<Self> {
        check_indices("a row update", &indices)?;
        let dimensions = Dimensions::of(&self)?;
        let width = dimensions.width;
        if rows.len() != indices.len() * width {
            return Err(mismatch(
                "a row update",
                vec![indices.len(), width],
                rows.extents(),
            ));
        }
        let [mut matrix, rows] = common_floats(self, rows);
        if !rows.is_empty() {
            let call = CallBuilder {
                routine: Routine::PutRows { width },
                element: matrix.element(),
                len: matrix.len(),
                work: rows.len(),
                extra_bytes: 0,
            };
            matrix = call.build([matrix, indices, rows]);
        }
        dimensions.shape_rows(matrix, dimensions.height)
    }

    /// `height` rows, each the sum of the rows of this matrix that have its index. An index that
    /// is out of range is skipped. This is the adjoint of [`Self::take_rows`].
    ///
    /// Rows are added from first to last, so the result has the same bits on every back end.
    pub fn scatter_add(self, indices: Self, height: usize) -> Result<Self> {
        check_indices("a scatter-add", &indices)?;
        check_extent(height)?;
        let dimensions = Dimensions::of(&self)?;
        if dimensions.height != indices.len() {
            return Err(mismatch("a scatter-add", self.extents(), indices.extents()));
        }
        let width = dimensions.width;
        let rows = self.into_floats();
        if rows.is_empty() {
            return dimensions.shape_rows(Self::zeros(rows.element(), height * width), height);
        }
        let call = CallBuilder {
            routine: Routine::ScatterAdd { height, width },
            element: rows.element(),
            len: height * width,
            work: indices.len().saturating_mul(WORK_PER_ENTRY + width),
            // A device sorts keys with their positions, between two pairs of buffers.
            extra_bytes: indices.len() * 5 * size_of::<u32>(),
        };
        dimensions.shape_rows(call.build([indices, rows]), height)
    }

    /// The fewest edges from any of `sources`, which must all differ and be nodes, to each node of
    /// a square `graph`. A node that cannot be reached gets [`NO_INDEX`].
    pub fn bfs(graph: &Arc<Csr>, sources: &[u32]) -> Self {
        if sources.is_empty() || graph.entry_count() == 0 {
            let mut distances = vec![NO_INDEX; graph.height()];
            for &source in sources {
                distances[source as usize] = 0;
            }
            return distances.into();
        }
        let routine = Routine::Bfs {
            graph: Arc::clone(graph),
        };
        graph_search(routine, graph).build([sources.to_vec().into()])
    }

    /// For each node of a square `graph`, the least node of its weakly connected component.
    pub fn components(graph: &Arc<Csr>) -> Self {
        if graph.entry_count() == 0 {
            return Self::positions(Element::U32, graph.height());
        }
        graph_search(
            Routine::Components {
                graph: Arc::clone(graph),
            },
            graph,
        )
        .build([])
    }
}

fn graph_search(routine: Routine, graph: &Csr) -> CallBuilder {
    CallBuilder {
        routine,
        element: Element::U32,
        len: graph.height(),
        work: graph.entry_count() * WORK_PER_EDGE,
        extra_bytes: size_of::<u32>() * (graph.merge_path_len() + 2 * graph.height()),
    }
}

/// A sparse matrix: a structure, and a lazy value for each of its entries.
#[derive(Clone)]
pub struct SparseTensor {
    pub(super) csr: Arc<Csr>,
    pub(super) values: Tensor,
}

impl SparseTensor {
    /// Pairs a structure with one value for each of its entries.
    pub fn new(csr: &Arc<Csr>, values: Tensor) -> Result<Self> {
        if values.len() != csr.entry_count() {
            return Err(mismatch(
                "a sparse matrix",
                vec![csr.entry_count()],
                values.extents(),
            ));
        }
        Ok(Self {
            csr: Arc::clone(csr),
            values: values.flatten().into_floats(),
        })
    }

    /// One number for each row.
    pub fn reduce_rows(self, aggregate: Aggregate) -> Tensor {
        let Self { csr, values } = self;
        if values.is_empty() {
            return Tensor::zeros(values.element(), csr.height());
        }
        let call = CallBuilder {
            element: values.element(),
            len: csr.height(),
            work: values.len(),
            extra_bytes: csr.offsets().len() * size_of::<u32>(),
            routine: Routine::ReduceRows { csr, aggregate },
        };
        call.build([values])
    }

    /// The product with a dense matrix or a vector, with `aggregate` in place of the sum.
    pub fn matmul(self, dense: Tensor, aggregate: Aggregate) -> Result<Tensor> {
        let Self { csr, values } = self;
        let dimensions = Dimensions::of(&dense)?;
        let height = csr.height();
        let width = dimensions.width;
        if dimensions.height != csr.width() {
            return Err(mismatch(
                "a matrix product",
                vec![height, csr.width()],
                dense.extents(),
            ));
        }
        let [values, dense] = common_floats(values, dense);
        if values.is_empty() {
            return dimensions.shape_rows(Tensor::zeros(values.element(), height * width), height);
        }
        let call = CallBuilder {
            element: values.element(),
            len: height * width,
            work: values.len().saturating_mul(WORK_PER_ENTRY + width),
            extra_bytes: csr.merge_path_len() * size_of::<u32>(),
            routine: Routine::SparseMatMul {
                csr,
                width,
                aggregate,
            },
        };
        dimensions.shape_rows(call.build([values, dense]), height)
    }
}
