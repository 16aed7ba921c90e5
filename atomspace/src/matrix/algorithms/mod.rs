//! The graph algorithms of `tensor::algorithms`, with atoms for their nodes.

mod cohesion;
mod communities;
mod paths;
mod walks;

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use tensor::algorithms::SparseGraph;
use tensor::{Csr, Data, Vector};

pub use self::communities::Communities;
pub use self::paths::Sample;
pub use self::walks::Walks;
use super::{Axis, Matrix};
use crate::Context;
use crate::error::{Error, MatrixError, Result};
use crate::store::Atom;
use crate::tuning::NUMBERING_CHUNK;

/// A sparse matrix as a square one over its nodes, on the host.
struct Network {
    nodes: Axis,
    csr: Arc<Csr>,
    /// `None` if each edge weighs the same.
    weights: Option<Vector<f64>>,
    is_symmetric: bool,
}

/// What an algorithm takes the entries for.
#[derive(Clone, Copy, PartialEq)]
enum Entries {
    Ignored,
    /// From 0 up, and perhaps infinite.
    Lengths,
    /// The same, but above 0.
    PositiveLengths,
    /// Finite, and from 0 up. They are scaled so that the greatest is 1.
    Strengths,
}

impl Entries {
    fn admits(self, weight: f64) -> bool {
        match self {
            Self::Ignored => true,
            Self::Lengths => weight >= 0.0,
            Self::PositiveLengths => weight > 0.0,
            Self::Strengths => weight >= 0.0 && weight.is_finite(),
        }
    }

    fn expected(self) -> &'static str {
        match self {
            Self::Ignored | Self::Lengths => "lengths from 0 up",
            Self::PositiveLengths => "lengths above 0",
            Self::Strengths => "finite weights from 0 up",
        }
    }
}

/// The weights that the last algorithm made of a graph's entries. The next need not check and sort them
/// again, and a device keeps its copy.
#[derive(Default)]
pub(super) struct WeightCache {
    last: Mutex<Option<KnownWeights>>,
}

#[derive(Clone)]
struct KnownWeights {
    /// It is kept, so that its address stays its own.
    data: Data,
    entries: Entries,
    weights: Option<Vector<f64>>,
}

impl WeightCache {
    fn get(
        &self,
        data: &Data,
        entries: Entries,
        make: impl FnOnce() -> Result<Option<Vector<f64>>>,
    ) -> Result<Option<Vector<f64>>> {
        if entries == Entries::Ignored {
            return Ok(None);
        }
        let last = self.last.lock().clone();
        if let Some(known) =
            last.filter(|known| known.data.address() == data.address() && known.entries == entries)
        {
            return Ok(known.weights);
        }
        let weights = make()?;
        *self.last.lock() = Some(KnownWeights {
            data: data.clone(),
            entries,
            weights: weights.clone(),
        });
        Ok(weights)
    }
}

impl Network {
    /// The graph along its edges, with `more` atoms among its nodes.
    fn new(
        context: &Context,
        matrix: &Matrix,
        operation: &'static str,
        entries: Entries,
        more: &[Atom],
    ) -> Result<Self> {
        let given = matrix.operand().expect_sparse(operation)?;
        let sparse = given.with_nodes(more)?;
        let edges = (!sparse.is_undirected)
            .then(|| sparse.out_edges())
            .transpose()?;
        let csr = edges.map_or(&sparse.csr, |edges| &edges.csr);
        let weights = sparse.last_weights.get(&matrix.data, entries, || {
            let weights = checked_weights(context, matrix, operation, entries)?;
            let (Some(weights), Some(edges)) = (&weights, edges) else {
                return Ok(weights);
            };
            let sources = edges.permutation.par_iter().with_min_len(NUMBERING_CHUNK);
            let weights = &weights[..];
            Ok(Some(
                sources
                    .map(|&entry| weights[entry as usize])
                    .collect::<Vec<_>>()
                    .into(),
            ))
        })?;
        context.check_interrupt()?;
        Ok(Self {
            nodes: sparse.nodes()?.atoms.clone(),
            csr: Arc::clone(csr),
            weights,
            is_symmetric: sparse.is_undirected,
        })
    }

    /// The graph without directions and weights.
    fn simple(matrix: &Matrix, operation: &'static str) -> Result<Self> {
        let sparse = matrix.operand().expect_sparse(operation)?;
        let csr = if sparse.is_undirected {
            &sparse.csr
        } else {
            &sparse.both_ways()?.csr
        };
        Ok(Self {
            nodes: sparse.nodes()?.atoms.clone(),
            csr: Arc::clone(csr),
            weights: None,
            is_symmetric: true,
        })
    }

    fn graph(&self) -> SparseGraph<'_> {
        SparseGraph {
            csr: &self.csr,
            weights: self.weights.as_ref(),
            is_symmetric: self.is_symmetric,
        }
    }

    fn positions(&self, atoms: &Axis) -> Result<Vector<u32>> {
        self.nodes.expect_positions(atoms, "nodes of the graph")
    }

    fn vector(&self, numbers: Vec<f64>) -> Matrix {
        Matrix::vector(numbers.into(), self.nodes.clone())
    }
}

/// The weights in the order of the matrix's entries, unless they make no difference.
fn checked_weights(
    context: &Context,
    matrix: &Matrix,
    operation: &'static str,
    entries: Entries,
) -> Result<Option<Vector<f64>>> {
    let sparse = matrix.operand().expect_sparse(operation)?;
    let are_lengths = matches!(entries, Entries::Lengths | Entries::PositiveLengths);
    if are_lengths && sparse.has_parallel_edges {
        return Err(MatrixError::ParallelEdges { operation }.into());
    }

    let weights = matrix.data.to_f64s(context.monitor())?;
    let all = || weights.par_iter().with_min_len(NUMBERING_CHUNK);
    // The usual graph needs only this one pass, which SIMD takes.
    let are_ones = |chunk: &[f64]| {
        chunk
            .iter()
            .fold(true, |so_far, &weight| so_far & (weight == 1.0))
    };
    if weights.par_chunks(NUMBERING_CHUNK).all(are_ones) {
        return Ok(None);
    }
    if let Some(entry) = all().position_first(|&weight| !entries.admits(weight)) {
        let row = sparse
            .csr
            .offsets()
            .partition_point(|&start| start as usize <= entry)
            - 1;
        let column = sparse.csr.columns()[entry] as usize;
        return Err(Error::WrongOperand {
            operation,
            expected: entries.expected(),
            got: format!(
                "{} on the edge from {} to {}",
                weights[entry],
                sparse.rows[row].excerpt(),
                sparse.columns[column].excerpt()
            ),
        });
    }
    let mut unit = 1.0;
    if entries == Entries::Strengths {
        unit = all().copied().reduce(|| f64::MIN_POSITIVE, f64::max);
    }
    Ok(if all().all(|&weight| weight == unit) {
        None
    } else if unit == 1.0 {
        Some(weights)
    } else {
        Some(all().map(|weight| weight / unit).collect::<Vec<_>>().into())
    })
}

/// Refuses a setting that is not finite and above 0.
fn check_positive(operation: &'static str, expected: &'static str, setting: f64) -> Result<()> {
    if setting > 0.0 && setting.is_finite() {
        return Ok(());
    }
    Err(Error::WrongOperand {
        operation,
        expected,
        got: setting.to_string(),
    })
}
