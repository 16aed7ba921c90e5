//! A device's version of each [`Routine`]: which kernels of `kernels/matrix` run, and on what grid.

mod blocks;
mod gemm;
mod graphs;
mod learning;
mod library;
mod products;
mod rows;
mod search;
mod sift;

use smallvec::smallvec;
use tensor::backend::{Inputs, Outputs, Routine, ranking_outputs};
use tensor::{Data, Monitor};

pub(super) use self::library::{Library, MIN_GROUP_SIZE};
pub(super) use self::search::MAX_SELECTED;
use self::search::{Order, ScoreLists};
use super::loop_bounds;
use crate::{ElementType, Result};

impl Library {
    /// Builds the files that [`Self::call`] needs for a routine whose first output has this type.
    pub(super) fn build_ahead(&self, routine: &Routine, element: ElementType) -> Result<()> {
        let build = |file| self.file(file, element, &[]);
        match *routine {
            Routine::MatMul(product) => return self.build_gemm(product, element),
            Routine::Transpose { .. }
            | Routine::TakeRows { .. }
            | Routine::PutRows { .. }
            | Routine::ScatterAdd { .. } => build("rows.cl")?,
            Routine::ReduceRows { aggregate, .. } => self.sparse_file(element, None, aggregate)?,
            Routine::SparseMatMul {
                width, aggregate, ..
            } => self.sparse_file(element, Some(width), aggregate)?,
            // Its program depends on the format of its input.
            Routine::Widen => return Ok(()),
            Routine::Operand { precision, .. } => {
                self.pack_file(precision);
                return Ok(());
            }
            Routine::Sort => build("sort.cl")?,
            Routine::TopK { .. } => build("select.cl")?,
            Routine::Nearest(search) => {
                self.score_file(element, search.metric, search.width, None)?;
                build("select.cl")?
            }
            Routine::SparseProductTopK { .. } => {
                build("spgemm.cl")?;
                build("select.cl")?
            }
            Routine::Bfs { .. } | Routine::Components { .. } => build("graph.cl")?,
            Routine::CrossEntropy { .. } | Routine::CrossEntropyGradient { .. } => {
                build("entropy.cl")?
            }
            Routine::PairGradient { of_table: true, .. } => {
                self.file("sort.cl", ElementType::F32, &[])?
            }
            Routine::PairScores(pairs) | Routine::PairGradient { pairs, .. } => {
                self.pairs_file(pairs, element)?
            }
            Routine::Update(update) => self.update_file(update, element)?,
        };
        Ok(())
    }

    /// Rankings are small, and nearly always read next, so they come back on the host.
    pub(super) fn call(
        &self,
        routine: &Routine,
        mut inputs: Inputs,
        monitor: Monitor<'_>,
    ) -> tensor::Result<Outputs> {
        let array = |input: usize| self.array_of(&inputs[input]);
        let four_arrays = || -> Result<_> { Ok([array(0)?, array(1)?, array(2)?, array(3)?]) };
        let result = match *routine {
            Routine::MatMul(product) => self.gemm([&inputs[0], &inputs[1]], product)?,
            Routine::Operand { width, precision } => {
                return Ok(smallvec![match self.pack_file(precision) {
                    Some(file) => self
                        .pack(&file, array(0)?, width, precision, false)?
                        .into_data(),
                    None => inputs.remove(0),
                }]);
            }
            Routine::Transpose { width } => self.transpose(array(0)?, width)?,
            Routine::Widen => self.widen(&inputs[0], None)?,
            Routine::TakeRows { .. } if matches!(inputs[0], Data::Narrow(_)) => {
                self.widen(&inputs[0], Some(array(1)?))?
            }
            Routine::TakeRows { width } => self.take_rows(array(0)?, array(1)?, width)?,
            Routine::PutRows { width } => {
                // A job copies a buffer before it writes it, unless it is that buffer's only user.
                let matrix = self.array_of(&inputs.remove(0))?;
                self.put_rows(
                    matrix,
                    self.transient(&inputs[0])?,
                    self.transient(&inputs[1])?,
                    width,
                )?
            }
            Routine::ScatterAdd { height, width } => {
                self.scatter_add(array(0)?, array(1)?, height, width)?
            }
            Routine::ReduceRows { ref csr, aggregate } => {
                self.spmm(csr, &array(0)?, None, 1, aggregate)?
            }
            Routine::SparseMatMul {
                ref csr,
                width,
                aggregate,
            } => self.spmm(csr, &array(0)?, Some(array(1)?), width, aggregate)?,
            Routine::Sort => {
                let sorted = self.sort(&array(0)?, Order::Ascending)?;
                return Ok(smallvec![
                    self.output(sorted.keys),
                    self.output(sorted.indices)
                ]);
            }
            Routine::TopK { k } => {
                let rankings = self.top_k(ScoreLists::contiguous(array(0)?, 1), k)?;
                return Ok(ranking_outputs(inputs[0].element(), k, &rankings));
            }
            Routine::Nearest(search) => {
                loop_bounds::check(self.device, "score.cl", loop_bounds::scoring(search.width))?;
                let queries = inputs[1].to_host(monitor)?;
                let candidates = if inputs.len() > 2 {
                    Some(array(2)?)
                } else {
                    None
                };
                let rankings = self.nearest(&inputs[0], &queries, candidates, search, monitor)?;
                return Ok(ranking_outputs(queries.element(), search.k, &rankings));
            }
            Routine::SparseProductTopK { ref a, ref b, k } => {
                let rows = self.transient(&inputs[2])?;
                let list_count = rows.len();
                let product = self.spgemm_rows((a, array(0)?), (b, array(1)?), rows)?;
                let rankings = self.top_k(ScoreLists::contiguous(product, list_count), k)?;
                return Ok(ranking_outputs(inputs[0].element(), k, &rankings));
            }
            Routine::Bfs { ref graph } => {
                self.bfs(graph, &inputs[0].to_indices(monitor)?, monitor)?
            }
            Routine::Components { ref graph } => self.components(graph)?,
            Routine::CrossEntropy { width } => {
                let outputs = self.cross_entropy(array(0)?, array(1)?, width)?;
                return Ok(outputs
                    .into_iter()
                    .map(|array| self.output(array))
                    .collect());
            }
            Routine::CrossEntropyGradient { width, precision } => {
                if let Some(file) = self.pack_file(precision) {
                    return Ok(smallvec![
                        self.pack_gradient(&file, four_arrays()?, width, precision)?
                            .into_data()
                    ]);
                }
                self.cross_entropy_gradient(four_arrays()?, width)?
            }
            Routine::PairScores(pairs) => {
                let candidates = (inputs.len() > 2).then(|| array(2)).transpose()?;
                self.pair_scores(array(0)?, array(1)?, candidates, pairs)?
            }
            Routine::PairGradient { pairs, of_table } => {
                self.pair_gradient(four_arrays()?, pairs, of_table)?
            }
            Routine::Update(update) => {
                let arrays = inputs.into_iter().map(|data| self.array_of(&data));
                let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
                self.update(update, &arrays)?;
                arrays.truncate(update.changed_count());
                return Ok(arrays.into_iter().map(|array| self.output(array)).collect());
            }
        };
        Ok(smallvec![self.output(result)])
    }
}
