//! Sums and products of sparse matrices, whose results have a structure of their own.

use std::sync::Arc;

use rayon::prelude::*;
use relation::MemoryBudget;
use tensor::algorithms::{self, Graph};
use tensor::{Csr, Data, PermutedCsr, SparseTensor, Tensor, Vector};

use super::layout::check_extent;
use super::numbering::sorted_by_name;
use super::progress::Progress;
use super::sparse::SparseLayout;
use super::{Axis, Combine, LazyMatrix, Matrix};
use crate::Context;
use crate::error::Result;
use crate::tuning::NUMBERING_CHUNK;

impl Matrix {
    /// The sum of two sparse matrices, with an entry wherever either has one. Each side has the atoms of both.
    pub fn sparse_sum(&self, context: &Context, other: &Self) -> Result<Self> {
        self.lazy().sparse_sum(other.lazy())?.compute(context)
    }

    /// It has an entry wherever two entries meet, even if their terms cancel. Terms are added as doubles.
    pub(super) fn sparse_product(&self, context: &Context, other: &Self) -> Result<Self> {
        const OPERATION: &str = "a sparse product";
        let left = self.operand().expect_sparse(OPERATION)?;
        let element = match other.lazy() {
            right if right.is_unweighted() => self.data.element(),
            right => self.lazy().product_element(&right),
        };
        let other = other
            .lazy()
            .reordered_for(&left.columns)?
            .compute(context)?;
        let right = other.operand().expect_sparse(OPERATION)?;
        let left_values = self.data.to_f64s(context.monitor())?;
        let right_values = other.data.to_f64s(context.monitor())?;
        let a = Graph::new(&left.csr, Some(&left_values));
        let b = Graph::new(&right.csr, Some(&right_values));

        let width = right.columns.len();
        let (csr, values) = Progress::watch(
            context,
            "sparse product",
            a.node_count(),
            |monitor| -> Result<_> {
                monitor.report(0)?;
                let offsets = algorithms::product_offsets(a, b, width, monitor)?;
                let entries = offsets[a.node_count()] as usize;
                MemoryBudget::default().check(entries * (size_of::<u32>() + size_of::<f64>()))?;
                Ok(algorithms::product(a, b, width, offsets, monitor)?)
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

        let merged = Merged::new(&pairs, [rows.len(), columns.len()], |pair| pair)?;
        let element = match other.is_unweighted() {
            true => self.numbers.element(),
            false => self.product_element(&other),
        };
        let numbers = [self.numbers, other.numbers].map(|numbers| numbers.convert(element));
        let sums = merged.combine(Tensor::concat(&numbers, 0)?, Combine::Sum)?;
        Ok(Self::new(
            sums,
            SparseLayout::new(rows, columns, merged.csr).into(),
        ))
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

/// The structure with one entry for each different pair of some list.
pub(super) struct Merged {
    pub csr: Arc<Csr>,
    /// For each pair, in the order of the entries, which number is its own.
    sources: Vector<u32>,
    /// If some pair comes twice, a row for each entry, which holds its pairs.
    runs: Option<Arc<Csr>>,
}

impl Merged {
    pub fn new(
        pairs: &[[u32; 2]],
        [height, width]: [usize; 2],
        source_of_pair: fn(u32) -> u32,
    ) -> Result<Self> {
        let PermutedCsr { csr, permutation } = Csr::from_pairs(pairs, height, width)?;
        let sources = permutation
            .par_iter()
            .with_min_len(NUMBERING_CHUNK)
            .map(|&pair| source_of_pair(pair));
        let sources = sources.collect::<Vec<u32>>().into();
        Ok(match csr.coalesced() {
            None => Self {
                csr,
                sources,
                runs: None,
            },
            Some((coalesced, offsets)) => Self {
                runs: Some(Arc::new(Csr::new(offsets, csr.columns().clone(), width))),
                csr: Arc::new(coalesced),
                sources,
            },
        })
    }

    /// The number of each entry, from those of its pairs.
    pub fn combine(&self, numbers: Tensor, combine: Combine) -> Result<Tensor> {
        let numbers = numbers.gather(self.sources.clone().into());
        let Some(runs) = &self.runs else {
            return Ok(numbers);
        };
        let combined = SparseTensor::new(runs, numbers)?.reduce_rows(combine.aggregate());
        if combine != Combine::Mean {
            return Ok(combined);
        }
        let lengths: Vec<f64> = (0..runs.height())
            .map(|run| runs.row(run).len() as f64)
            .collect();
        let lengths = Tensor::from_f64s(combined.element(), &lengths);
        Ok(combined.divided_or_zero(lengths)?)
    }
}
