//! Matrix algebra that only extends the tensor graph. Each operation works out the atoms of its
//! result, and lines its operands up by theirs.

use std::sync::Arc;

use tensor::{
    Aggregate, Csr, Element, Precision, Reduction, Runtime, SparseTensor, Tensor, Unary, Vector,
};

use super::layout::{Layout, Operand, Side, check_extent};
use super::sparse::SparseLayout;
use super::{Axis, Combine, Matrix};
use crate::Context;
use crate::error::{Error, MatrixError, Result};

/// A matrix whose numbers may not be computed yet. The methods are documented on [`Matrix`].
#[derive(Clone)]
pub(crate) struct LazyMatrix {
    /// Flat floats, and no literal.
    pub(super) numbers: Tensor,
    pub(super) layout: Layout,
}

impl LazyMatrix {
    /// Takes a tensor's shape and atoms. Bits become doubles.
    pub fn of_tensor(tensor: Tensor) -> Result<Self> {
        let layout = Layout::of_tensor(&tensor)?;
        Ok(Self::new(tensor.into_floats(), layout))
    }

    pub(super) fn new(numbers: Tensor, layout: Layout) -> Self {
        Self {
            numbers: numbers.flatten(),
            layout,
        }
    }

    /// The numbers, with the shape and the atoms.
    pub fn into_tensor(self) -> Tensor {
        self.layout.apply_to(self.numbers)
    }

    /// The numbers alone.
    pub fn into_numbers(self) -> Tensor {
        self.numbers
    }

    pub fn compute(self, context: &Context) -> Result<Matrix> {
        context.check_interrupt()?;
        self.compute_with(&context.runtime())
    }

    pub(super) fn compute_with(self, runtime: &Runtime<'_>) -> Result<Matrix> {
        Ok(Matrix {
            data: runtime.evaluate(self.numbers)?,
            layout: self.layout,
        })
    }

    /// The atoms along one side, if they are known.
    pub fn atoms(&self, side: Side) -> Option<&Axis> {
        self.layout.atoms(side)
    }

    pub fn is_sparse(&self) -> bool {
        self.layout.as_sparse().is_some()
    }

    /// Says that `operation` cannot work on this matrix.
    pub fn refuse(&self, operation: &'static str, expected: &'static str) -> Error {
        self.operand().refuse(operation, expected)
    }

    pub(super) fn operand(&self) -> Operand<'_> {
        Operand {
            layout: &self.layout,
            element: self.numbers.element(),
        }
    }

    /// The numbers with the shape, and without the atoms.
    pub(super) fn shaped(&self) -> Tensor {
        self.layout.reshape(self.numbers.clone())
    }

    pub fn select_rows(self, atoms: &Axis) -> Result<Self> {
        let rows = self.operand().expect_rows("selecting rows")?;
        if rows == atoms {
            return Ok(self);
        }
        let Layout::Sparse(sparse) = &self.layout else {
            let indices = rows.expect_positions(atoms, "rows of the matrix")?;
            let layout = self
                .layout
                .with_other_rows(atoms.len(), Some(atoms.clone()));
            return Ok(Self::new(self.shaped().take_rows(indices.into())?, layout));
        };

        let mut offsets = vec![0];
        let mut entries = Vec::new();
        for atom in atoms.iter() {
            entries.extend(sparse.entries_of(atom).map(|entry| entry as u32));
            check_extent(entries.len())?;
            offsets.push(entries.len() as u32);
        }
        let columns = entries
            .iter()
            .map(|&entry| sparse.csr.columns()[entry as usize])
            .collect();
        let csr = Csr::new(offsets.into(), columns, sparse.columns.len());
        let layout = SparseLayout::new(atoms.clone(), sparse.columns.clone(), Arc::new(csr));
        self.rearranged(self.numbers.clone().gather(entries.into()), layout)
    }

    /// A sparse matrix of numbers that come from this one's entries, and mean what those do.
    pub(super) fn rearranged(&self, mut numbers: Tensor, mut layout: SparseLayout) -> Result<Self> {
        layout.has_parallel_edges = self
            .layout
            .as_sparse()
            .is_some_and(|own| own.has_parallel_edges);
        if self.is_unweighted() {
            let counts = Runtime::on_cpu().evaluate(numbers)?;
            layout.counts = counts.clone().into();
            numbers = counts.into();
        }
        Ok(Self::new(numbers, layout.into()))
    }

    /// A vector or a dense matrix with one row for each of `atoms`. If it has atoms of its own,
    /// its rows are selected by those.
    pub fn lined_up_with(self, atoms: &Axis, operation: &'static str) -> Result<Self> {
        self.operand().expect_dense(operation)?;
        if self.atoms(Side::Rows).is_some() {
            return self.select_rows(atoms);
        }
        let layout = self.layout.with_rows(atoms.clone())?;
        Ok(Self { layout, ..self })
    }

    /// The same rows in the order of `atoms`, if both are known. Each row must be among them once.
    pub(super) fn reordered_as(self, atoms: Option<&Axis>) -> Result<Self> {
        let (Some(rows), Some(atoms)) = (self.atoms(Side::Rows), atoms) else {
            return Ok(self);
        };
        if rows == atoms {
            return Ok(self);
        }
        if rows.has_duplicates() || atoms.has_duplicates() {
            let expected = "each atom once, or the same order on both sides";
            return Err(self.refuse("matching rows with columns", expected));
        }
        atoms.expect_positions(rows, "columns of the other matrix")?;
        self.select_rows(atoms)
    }

    pub fn transpose(self) -> Result<Self> {
        let Layout::Sparse(sparse) = &self.layout else {
            let layout = Layout::Dense {
                height: self.layout.width(),
                width: self.layout.height(),
                rows: self.atoms(Side::Columns).cloned(),
                columns: self.atoms(Side::Rows).cloned(),
            };
            return Ok(Self::new(self.shaped().transpose()?, layout));
        };
        let transposed = sparse.transposed()?;
        let numbers = if self.is_unweighted() {
            sparse.transposed_counts()?.into()
        } else {
            self.numbers
                .gather(sparse.csr.transposed()?.permutation.clone().into())
        };
        Ok(Self::new(numbers, Layout::Sparse(transposed)))
    }

    /// Whether the numbers only count a pattern's matches, and so have no precision of their own.
    pub(super) fn is_unweighted(&self) -> bool {
        let counts = self
            .layout
            .as_sparse()
            .and_then(|sparse| sparse.counts.get());
        match (counts, self.numbers.data()) {
            (Some(counts), Some(data)) => is_same_data(counts, &data),
            _ => false,
        }
    }

    /// The type in which this matrix is multiplied with `other`.
    pub(super) fn product_element(&self, other: &Self) -> Element {
        let element = other.numbers.element();
        if self.is_unweighted() {
            element
        } else {
            element.promote(self.numbers.element())
        }
    }

    pub fn product(self, other: Self, precision: Precision) -> Result<Self> {
        if precision != Precision::Full {
            self.operand()
                .expect_dense("a product in a narrow precision")?;
        }
        other
            .operand()
            .expect_dense("the right side of a dense matrix's product")?;
        let is_matched_by_atoms =
            self.layout.as_sparse().is_some() && other.atoms(Side::Rows).is_some();
        if other.layout.height() != self.layout.width() && !is_matched_by_atoms {
            let left = self.operand().describe();
            return Err(MatrixError::Product {
                left,
                right: other.operand().describe(),
            }
            .into());
        }

        let layout = other
            .layout
            .with_other_rows(self.layout.height(), self.atoms(Side::Rows).cloned());
        let numbers = match &self.layout {
            Layout::Sparse(sparse) => {
                let other = other.lined_up_with(&sparse.columns, "the right side of a product")?;
                self.sparse_for(&other, &sparse.csr, None)?
                    .matmul(other.shaped(), Aggregate::Sum)?
            }
            _ => self.shaped().matmul_in(
                other.reordered_as(self.atoms(Side::Columns))?.shaped(),
                precision,
            )?,
        };
        Ok(Self::new(numbers, layout))
    }

    /// The entries as the left side of a product with `other`. They lie in `csr` as they are, or
    /// in the order of `permutation`.
    pub(super) fn sparse_for(
        &self,
        other: &Self,
        csr: &Arc<Csr>,
        permutation: Option<&Vector<u32>>,
    ) -> Result<SparseTensor> {
        let mut values = self.numbers.clone();
        if let Some(permutation) = permutation {
            values = values.gather(permutation.clone().into());
        }
        Ok(SparseTensor::new(
            csr,
            values.convert(self.product_element(other)),
        )?)
    }

    pub fn combine_rows(self, combine: Combine) -> Result<Self> {
        let height = self.layout.height();
        let width = self.layout.width();
        let layout = Layout::vector(height, self.atoms(Side::Rows).cloned());
        let Layout::Sparse(sparse) = &self.layout else {
            let rows = self.numbers.reshape(&[height, width])?;
            let mut combined = rows.reduce_axis(combine.reduction(), 1)?;
            if combine == Combine::Mean {
                combined = combined.divided_by(width as f64)?;
            }
            return Ok(Self::new(combined, layout));
        };

        let combined = combine_sparse_rows(&sparse.csr, self.numbers, combine)?;
        Ok(Self::new(combined, layout))
    }

    /// This sparse matrix with each entry replaced by its row's, or its column's, number in `vector`.
    pub fn expand(&self, vector: Self, side: Side) -> Result<Self> {
        let operation = match side {
            Side::Rows => "ByRow",
            Side::Columns => "ByColumn",
        };
        let sparse = self.operand().expect_sparse(operation)?;
        vector.operand().expect_vector(operation)?;
        let vector = vector.lined_up_with(sparse.atoms(side), operation)?;
        Ok(Self::new(
            sparse.expand(vector.numbers, side)?,
            self.layout.clone(),
        ))
    }

    /// The greatest number of each row is subtracted first, so that no power overflows.
    pub fn softmax(self) -> Result<Self> {
        if self.numbers.is_empty() {
            return Ok(self);
        }
        let powers = Self::new(self.below_peaks()?.unary(Unary::Exp), self.layout);
        let shares = powers
            .shaped()
            .divided_by(powers.across_rows(Combine::Sum)?)?;
        Ok(Self::new(shares, powers.layout))
    }

    pub fn log_softmax(self) -> Result<Self> {
        if self.numbers.is_empty() {
            return Ok(self);
        }
        let powers = Self::new(self.below_peaks()?.unary(Unary::Exp), self.layout.clone());
        let sums = powers.across_rows(Combine::Sum)?;
        Ok(Self::new(
            self.below_peaks()?.minus(sums.unary(Unary::Log))?,
            self.layout,
        ))
    }

    /// The numbers less the greatest of their row. That cancels in a softmax, and so needs no gradient.
    fn below_peaks(&self) -> Result<Tensor> {
        let numbers = self.numbers.clone().stop_gradient();
        let peaks = Self::new(numbers, self.layout.clone()).across_rows(Combine::Max)?;
        Ok(self.shaped().minus(peaks)?)
    }

    /// The same vector or dense matrix, with atoms for its rows, and perhaps for its columns.
    pub fn with_atoms(self, rows: Axis, columns: Option<Axis>) -> Result<Self> {
        self.operand().expect_dense("naming rows")?;
        let mut layout = self.layout.with_rows(rows)?;
        if let Some(columns) = columns {
            if columns.len() != layout.width() {
                return Err(self.refuse("naming columns", "as many columns as atoms"));
            }
            layout = Layout::Dense {
                height: layout.height(),
                width: layout.width(),
                rows: layout.atoms(Side::Rows).cloned(),
                columns: Some(columns),
            };
        }
        Ok(Self { layout, ..self })
    }

    /// Each row's combined number, in a shape that broadcasts against [`Self::shaped`].
    /// Here a vector counts as one row.
    fn across_rows(&self, combine: Combine) -> Result<Tensor> {
        if let Layout::Vector { .. } = self.layout {
            return Ok(self.numbers.clone().reduce(combine.reduction()));
        }
        let combined = self.clone().combine_rows(combine)?.numbers;
        match &self.layout {
            Layout::Sparse(sparse) => sparse.expand(combined, Side::Rows),
            dense => Ok(combined.reshape(&[dense.height(), 1])?),
        }
    }

    pub fn mutual_information(self) -> Result<Self> {
        let sparse = self.operand().expect_sparse("mutual information")?;
        let row_sums = self.clone().combine_rows(Combine::Sum)?.numbers;
        let column_sums = self
            .clone()
            .transpose()?
            .combine_rows(Combine::Sum)?
            .numbers;
        let total = row_sums.clone().reduce(Reduction::Sum);

        let observed = self.numbers.clone().times(total)?;
        let expected = sparse
            .expand(row_sums, Side::Rows)?
            .times(sparse.expand(column_sums, Side::Columns)?)?;
        Ok(Self::new(
            observed.divided_by(expected)?.unary(Unary::Log2),
            self.layout,
        ))
    }
}

/// One number for each row of `csr`, whose entries these are. A row without entries gives 0.
pub(super) fn combine_sparse_rows(
    csr: &Arc<Csr>,
    entries: Tensor,
    combine: Combine,
) -> Result<Tensor> {
    let combined = SparseTensor::new(csr, entries)?.reduce_rows(combine.aggregate());
    if combine != Combine::Mean {
        return Ok(combined);
    }
    let lengths: Vec<f64> = (0..csr.height())
        .map(|row| csr.row(row).len() as f64)
        .collect();
    let lengths = Tensor::from_f64s(combined.element(), &lengths);
    Ok(combined.divided_or_zero(lengths)?)
}

/// A single number is a constant of the graph, and has no address to compare.
fn is_same_data(a: &tensor::Data, b: &tensor::Data) -> bool {
    match (a, b) {
        (tensor::Data::F64(a), tensor::Data::F64(b)) if a.len() == 1 => a[..] == b[..],
        _ => a.address() == b.address(),
    }
}
