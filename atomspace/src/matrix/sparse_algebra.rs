//! Sums and products of sparse matrices, whose results have a structure of their own.

use std::sync::Arc;

use relation::MemoryBudget;
use tensor::algorithms::{self, SparseGraph};
use tensor::{Data, Element, Tensor, Vector};

use super::layout::check_extent;
use super::merged::Merged;
use super::numbering::sorted_by_name;
use super::progress::Progress;
use super::sparse::SparseLayout;
use super::{Axis, Combine, LazyMatrix, Matrix};
use crate::Context;
use crate::error::Result;

impl Matrix {
    /// The sum of two sparse matrices, with an entry wherever either has one. Each side has the atoms of both.
    pub fn sparse_sum(&self, context: &Context, other: &Self) -> Result<Self> {
        self.lazy().sparse_sum(other.lazy())?.compute(context)
    }

    /// It has an entry wherever two entries meet, even if their terms cancel. Terms are added as doubles.
    pub(super) fn sparse_product(&self, context: &Context, other: &Self) -> Result<Self> {
        const OPERATION: &str = "a sparse product";
        let left = self.operand().expect_sparse(OPERATION)?;
        let element = self.lazy().common_element(&other.lazy());
        let other = other
            .lazy()
            .reordered_for(&left.columns)?
            .compute(context)?;
        let right = other.operand().expect_sparse(OPERATION)?;
        let left_values = self.data.to_f64s(context.monitor())?;
        let right_values = other.data.to_f64s(context.monitor())?;
        let factors =
            [(&left.csr, &left_values), (&right.csr, &right_values)].map(|(csr, values)| {
                SparseGraph {
                    csr,
                    weights: Some(values),
                    is_symmetric: false,
                }
            });

        let (csr, values) = Progress::watch(
            context,
            "sparse product",
            left.rows.len(),
            |runtime| -> Result<_> {
                runtime.monitor().report(0)?;
                let check_room = |entries: usize| -> Result<()> {
                    check_extent(entries)?;
                    Ok(MemoryBudget::default()
                        .check(entries * (size_of::<u32>() + size_of::<f64>()))?)
                };
                // Counting the entries is a third of the work, so a bound does if it can.
                let mut max_entries = algorithms::product_terms(factors);
                if check_room(max_entries).is_err() {
                    max_entries = algorithms::product_entries(factors, runtime.monitor())?;
                    check_room(max_entries)?;
                }
                Ok(algorithms::product(runtime, factors, max_entries)?)
            },
        )?;
        let layout = SparseLayout::new(left.rows.clone(), right.columns.clone(), Arc::new(csr));
        LazyMatrix::new(
            Tensor::from(Data::from(values)).convert(element),
            layout.into(),
        )
        .compute(context)
    }
}

impl LazyMatrix {
    /// The type of a result of two sparse matrices. An unweighted one takes the other's.
    fn common_element(&self, other: &Self) -> Element {
        if other.is_unweighted() {
            self.numbers.element()
        } else {
            self.product_element(other)
        }
    }

    /// The rows of a sparse matrix for the columns of another.
    fn reordered_for(self, columns: &Axis) -> Result<Self> {
        let rows = self.operand().expect_rows("a sparse product")?;
        if rows != columns && rows.has_duplicates() {
            return Err(self.refuse(
                "matching rows with columns",
                "each atom once, or the same order on both sides",
            ));
        }
        self.select_rows(columns)
    }

    pub fn sparse_sum(self, other: Self) -> Result<Self> {
        const OPERATION: &str = "a sum of sparse matrices";
        let terms = [
            self.operand().expect_sparse(OPERATION)?,
            other.operand().expect_sparse(OPERATION)?,
        ];
        let (rows, row_positions) = united(terms.map(|term| &term.rows))?;
        let (columns, column_positions) = united(terms.map(|term| &term.columns))?;
        check_extent(self.numbers.len() + other.numbers.len())?;
        let mut pairs = Vec::with_capacity(self.numbers.len() + other.numbers.len());
        for ((term, rows), columns) in terms.iter().zip(&row_positions).zip(&column_positions) {
            pairs.extend_from_slice(
                &term
                    .csr
                    .map_entries(|row, column| [rows[row as usize], columns[column as usize]])?,
            );
        }

        let merged = Merged::new(&pairs, [rows.len(), columns.len()])?;
        let element = self.common_element(&other);
        let has_parallel_edges = terms.iter().any(|term| term.has_parallel_edges);
        let numbers = [self.numbers, other.numbers].map(|numbers| numbers.convert(element));
        let sums = merged.combine(Tensor::concat(&numbers, 0)?, Combine::Sum)?;
        let mut layout = SparseLayout::new(rows, columns, merged.csr);
        layout.has_parallel_edges = has_parallel_edges;
        Ok(Self::new(sums, layout.into()))
    }
}

/// The atoms of two axes, and where those of each are among them.
fn united([left, right]: [&Axis; 2]) -> Result<(Axis, [Vector<u32>; 2])> {
    if left == right {
        let positions: Vector<u32> = (0..left.len() as u32).collect();
        return Ok((left.clone(), [positions.clone(), positions]));
    }
    let all = sorted_by_name([&left[..], &right[..]].concat());
    let positions = [
        all.expect_positions(left, "atoms")?,
        all.expect_positions(right, "atoms")?,
    ];
    Ok((all, positions))
}
