//! The CPU's version of each [`Routine`]. `kernels/matrix` has the twins for devices.

mod entropy;
mod gemm;
mod graph;
mod nearest;
mod pairs;
mod rows;
mod simd;
mod sparse;
mod top_k;
mod update;

use rayon::prelude::*;
use smallvec::smallvec;

use self::simd::SimdFloat;
use self::sparse::SparseRef;
use super::with_float_type;
use crate::backend::{
    Data, HostElement, Inputs, Monitor, Outputs, Routine, Scored, Search, ranking_outputs,
};
use crate::buffer::{Element, Vector, VectorMut};
use crate::error::Result;

/// Runs a routine whose inputs are on the host.
pub(crate) fn call(routine: &Routine, inputs: Inputs, monitor: Monitor<'_>) -> Result<Outputs> {
    match (routine, inputs.first()) {
        (&Routine::Nearest(search), Some(Data::Narrow(matrix))) => {
            let queries = f32::vector_of(&inputs[1]);
            let candidates = inputs.get(2).map(|input| &u32::vector_of(input)[..]);
            let rankings = nearest::dense(matrix, queries, candidates, search, monitor)?;
            return Ok(ranking_outputs(Element::F32, search.k, &rankings));
        }
        (Routine::TakeRows { .. }, Some(Data::Narrow(matrix))) => {
            let indices = u32::vector_of(&inputs[1]);
            let rows = matrix.unpack_rows(indices.len(), |position| indices[position] as usize)?;
            return Ok(smallvec![rows.into()]);
        }
        _ => {}
    }

    // A routine without floats may take either type.
    let float = inputs
        .iter()
        .map(Data::element)
        .find(|element| element.is_float());
    let element = float.unwrap_or(Element::F64);
    with_float_type!(element, T => call_with::<T>(routine, inputs, element, monitor))
}

/// The ranking of some rows of a matrix on the host for one query, as [`Routine::Nearest`] gives it.
pub(crate) fn rank_rows(
    matrix: &Data,
    query: &[f64],
    rows: &[u32],
    search: Search,
) -> Result<Vec<Scored>> {
    let monitor = Monitor::default();
    let query = Data::from_f64s(matrix.element(), query);
    let mut rankings = match matrix {
        Data::Narrow(matrix) => {
            nearest::dense(matrix, f32::vector_of(&query), Some(rows), search, monitor)?
        }
        _ => with_float_type!(matrix.element(), T => {
            nearest::dense(&T::vector_of(matrix)[..], T::vector_of(&query), Some(rows), search, monitor)?
        }),
    };
    Ok(rankings.pop().unwrap_or_default())
}

fn call_with<T: SimdFloat>(
    routine: &Routine,
    mut inputs: Inputs,
    element: Element,
    monitor: Monitor<'_>,
) -> Result<Outputs> {
    let floats = |input: usize| &T::vector_of(&inputs[input])[..];
    let indices = |input: usize| &u32::vector_of(&inputs[input])[..];
    let output = match *routine {
        Routine::MatMul(product) => gemm::multiply([floats(0), floats(1)], product, monitor)?,
        Routine::Transpose { width } => rows::transpose(floats(0), width, monitor)?,
        Routine::Operand { .. } => return Ok(smallvec![inputs.remove(0)]),
        Routine::Widen => return Ok(smallvec![inputs[0].to_host(monitor)?]),
        Routine::TakeRows { width } => rows::take(floats(0), indices(1), width, monitor)?,
        Routine::PutRows { width } => {
            // The matrix is changed in place only if this is the last handle to it.
            let matrix = T::vector_of(&inputs.remove(0)).clone();
            rows::put(
                matrix,
                u32::vector_of(&inputs[0]),
                T::vector_of(&inputs[1]),
                width,
            )?
        }
        Routine::ScatterAdd { height, width } => {
            rows::scatter_add(indices(0), floats(1), height, width, monitor)?
        }
        Routine::ReduceRows { ref csr, aggregate } => sparse::multiply(
            SparseRef {
                csr,
                values: floats(0),
            },
            None,
            1,
            aggregate,
            monitor,
        )?,
        Routine::SparseMatMul {
            ref csr,
            width,
            aggregate,
        } => {
            let matrix = SparseRef {
                csr,
                values: floats(0),
            };
            sparse::multiply(matrix, Some(floats(1)), width, aggregate, monitor)?
        }
        Routine::Sort => return Ok(top_k::sort(floats(0))),
        Routine::TopK { k } => {
            return Ok(ranking_outputs(
                element,
                k,
                &top_k::top_k(floats(0), k, monitor)?,
            ));
        }
        Routine::Nearest(search) => {
            let candidates = inputs.get(2).map(|input| &u32::vector_of(input)[..]);
            let rankings = nearest::dense(floats(0), floats(1), candidates, search, monitor)?;
            return Ok(ranking_outputs(element, search.k, &rankings));
        }
        Routine::SparseProductTopK { ref a, ref b, k } => {
            let a = SparseRef {
                csr: a,
                values: floats(0),
            };
            let b = SparseRef {
                csr: b,
                values: floats(1),
            };
            return Ok(ranking_outputs(
                element,
                k,
                &nearest::sparse(a, b, indices(2), k, monitor)?,
            ));
        }
        Routine::CrossEntropy { width } => {
            let outputs = entropy::losses(floats(0), indices(1), width, monitor)?;
            return Ok(outputs.map(T::into_data).into_iter().collect());
        }
        Routine::CrossEntropyGradient { width, .. } => {
            entropy::gradient(floats(0), indices(1), floats(2), floats(3), width, monitor)?
        }
        Routine::PairScores(pairs) => {
            let candidates = (inputs.len() > 2).then(|| indices(2));
            pairs::scores(floats(0), floats(1), candidates, pairs, monitor)?
        }
        Routine::PairGradient { pairs, of_table } => pairs::gradient(
            [floats(0), floats(1)],
            indices(2),
            floats(3),
            pairs,
            of_table,
            monitor,
        )?,
        Routine::Update(update) => return update::step::<T>(update, inputs),
        Routine::Bfs { ref graph } => {
            return Ok(smallvec![graph::bfs(graph, indices(0), monitor)?.into()]);
        }
        Routine::Components { ref graph } => {
            return Ok(smallvec![graph::components(graph, monitor)?.into()]);
        }
    };
    Ok(smallvec![T::into_data(output)])
}

/// A dense result that the cores fill, some rows at a time.
struct RowBlocks {
    height: usize,
    width: usize,
    rows_per_block: usize,
}

impl RowBlocks {
    /// Calls `fill` with the first row of each block, and with its elements, which are zeros.
    fn fill<T: SimdFloat>(
        self,
        monitor: Monitor<'_>,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Vector<T>> {
        let mut output = VectorMut::zeroed(self.height.saturating_mul(self.width))?;
        let blocks = output
            .as_mut_slice()
            .par_chunks_mut(self.rows_per_block * self.width);
        blocks
            .enumerate()
            .try_for_each(|(index, block)| -> Result<()> {
                monitor.check()?;
                fill(index * self.rows_per_block, block);
                Ok(())
            })?;
        Ok(output.freeze())
    }
}
