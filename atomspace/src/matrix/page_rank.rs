//! PageRank, by power iteration.
//!
//! A round is one SpMV with the column-stochastic transition matrix, and a fused formula. It is
//! scheduled once, with the ranks as a parameter, and replayed. The rounds are placed as one job. If
//! that pays on a GPU which is not ready, they begin on the CPU and move there when it is.

use tensor::tuning::WORK_PER_ENTRY;
use tensor::{
    Aggregate, Data, Element, Parameter, Reduction, Runtime, SparseTensor, Tensor, Unary, Workload,
};

use super::layout::Side;
use super::progress::Progress;
use super::sparse::SparseLayout;
use super::{Axis, LazyMatrix, Matrix};
use crate::Context;
use crate::error::{Error, MatrixError, Result};
use crate::tuning::MAX_QUEUED_ROUNDS;

const DEFAULT_DAMPING: f64 = 0.85;
const DEFAULT_ROUNDS: usize = 50;
/// The most rounds that a tolerance is given when no number is.
const MAX_ROUNDS: usize = 100_000;
/// Rounding in `f32` can change the ranks by about this much in every round. A lower tolerance
/// needs doubles.
const MIN_F32_TOLERANCE: f64 = 1e-5;

/// How to rank. By default: 50 rounds, a damping of 0.85, and a restart at any node.
#[derive(Clone, Debug)]
pub struct PageRank {
    damping: f64,
    rounds: Option<usize>,
    /// 0 stands for none.
    tolerance: f64,
    restart: Option<Matrix>,
}

impl Default for PageRank {
    fn default() -> Self {
        Self {
            damping: DEFAULT_DAMPING,
            rounds: None,
            tolerance: 0.0,
            restart: None,
        }
    }
}

impl PageRank {
    /// The chance of following an edge rather than restarting, from 0 to 1.
    #[must_use]
    pub fn damping(self, damping: f64) -> Self {
        Self { damping, ..self }
    }

    /// The most rounds.
    #[must_use]
    pub fn rounds(self, rounds: usize) -> Self {
        Self {
            rounds: Some(rounds),
            ..self
        }
    }

    /// Runs until a round changes the ranks by less than this in all. If the rounds that were
    /// asked for do not get there, that is an error.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Personalises the ranks: restarts only at these nodes, each as often.
    #[must_use]
    pub fn restart_at(self, nodes: Axis) -> Self {
        self.restart_by(Matrix::vector(vec![1.0_f64; nodes.len()].into(), nodes))
    }

    /// Restarts at the atoms of a vector, in proportion to its numbers.
    #[must_use]
    pub fn restart_by(self, weights: Matrix) -> Self {
        Self {
            restart: Some(weights),
            ..self
        }
    }

    fn check(&self) -> Result<()> {
        if !(0.0..=1.0).contains(&self.damping) {
            return Err(refuse("a damping from 0 to 1", self.damping));
        }
        if self.tolerance.is_nan() || self.tolerance < 0.0 {
            return Err(refuse("a tolerance from 0 up", self.tolerance));
        }
        Ok(())
    }

    fn has_tolerance(&self) -> bool {
        self.tolerance > 0.0
    }

    fn max_rounds(&self) -> usize {
        match self.rounds {
            Some(rounds) => rounds,
            None if !self.has_tolerance() => DEFAULT_ROUNDS,
            None if self.damping == 1.0 => MAX_ROUNDS,
            None => {
                // Each round shrinks the change by the damping at least. What is left is rounding.
                let needed = (self.tolerance / 2.0).ln() / self.damping.ln();
                (needed as usize)
                    .saturating_add(DEFAULT_ROUNDS)
                    .min(MAX_ROUNDS)
            }
        }
    }

    /// The chance of restarting at each node, or a single one for all.
    fn restart_chances(&self, nodes: &Axis, element: Element) -> Result<Tensor> {
        let Some(restart) = &self.restart else {
            return Ok(Tensor::scalar(element, 1.0 / nodes.len() as f64));
        };
        let operation = "PageRank's restart";
        restart.operand().expect_vector(operation)?;
        let indices = nodes.expect_positions(
            restart.operand().expect_rows(operation)?,
            "nodes of the graph",
        )?;
        let weights = restart.numbers()?.to_floats()?;
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite()) || weights.iter().any(|&weight| weight < 0.0) {
            return Err(restart.operand().refuse(
                operation,
                "some weight, and none that is negative or not finite",
            ));
        }
        let chances: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
        Ok(Tensor::from_f64s(element, &chances).scatter_add(indices.into(), nodes.len())?)
    }
}

fn refuse(expected: &'static str, got: f64) -> Error {
    Error::WrongOperand {
        operation: "PageRank",
        expected,
        got: got.to_string(),
    }
}

impl Matrix {
    /// The ranks, which sum to 1, of the atoms of both sides of this sparse matrix. An edge runs
    /// from its row to its column, and is followed in proportion to its entry. From a node with no
    /// way out, the walk restarts. The first round starts from a restart, whose atoms are nodes
    /// even if they have no edges.
    pub fn page_rank(&self, context: &Context, options: &PageRank) -> Result<Self> {
        let sparse = self.operand().expect_sparse("PageRank")?;
        options.check()?;
        let element = self.data.element();
        if element == Element::F32
            && options.has_tolerance()
            && options.tolerance < MIN_F32_TOLERANCE
        {
            let ranks = self
                .converted(context, Element::F64)?
                .page_rank(context, options)?;
            return ranks.converted(context, element);
        }

        let restart_atoms = options.restart.as_ref().and_then(Self::rows);
        let sparse = sparse.with_nodes(restart_atoms.map_or(&[], |atoms| atoms))?;
        let nodes = &sparse.nodes()?.atoms;
        let chances = options.restart_chances(nodes, element)?;
        if self.data.is_empty() {
            let ranks = context
                .runtime()
                .evaluate(chances.broadcast_to(nodes.len()))?;
            return Ok(Self::vector(ranks, nodes.clone()));
        }

        let runtime = self.place_rounds(context, options.max_rounds())?;
        let chances = runtime.compute(&chances)?;
        let mut iteration = PowerIteration {
            graph: self,
            context,
            transitions: self.transitions(&runtime, &sparse)?,
            ranks: Parameter::new(runtime.evaluate(chances.clone().broadcast_to(nodes.len()))?),
            chances,
            options,
            runtime,
            progress: Progress::new(context.session(), "PageRank", options.max_rounds()),
        };
        let ranks = if options.has_tolerance() {
            iteration.run_to_tolerance()?
        } else {
            iteration.run_all_rounds()?
        };
        Ok(Self::vector(ranks, nodes.clone()))
    }

    fn place_rounds<'a>(&self, context: &'a Context, rounds: usize) -> Result<Runtime<'a>> {
        Ok(context.runtime().placed_for(&Workload {
            name: "PageRank",
            work: (self.data.len() * WORK_PER_ENTRY).saturating_mul(rounds),
            rounds,
            inputs: std::slice::from_ref(&self.data),
            scratch_bytes: 3 * self.data.bytes(),
        })?)
    }

    fn converted(&self, context: &Context, element: Element) -> Result<Self> {
        LazyMatrix::new(
            Tensor::from(self.data.clone()).convert(element),
            self.layout.clone(),
        )
        .compute(context)
    }

    /// A row for each node, with the chance of arriving there from each of its in-neighbours.
    fn transitions(&self, runtime: &Runtime<'_>, sparse: &SparseLayout) -> Result<SparseTensor> {
        let in_edges = sparse.in_edges()?;
        if sparse.is_of_a_relation() && self.lazy().is_unweighted() {
            // All edges out of a node have one chance, so none needs to be looked up by its entry.
            let sources = in_edges.csr.columns().clone();
            let chances =
                Tensor::from(sparse.inverse_out_degrees()?.clone()).gather(sources.into());
            return Ok(SparseTensor::new(
                &in_edges.csr,
                runtime.compute(&chances)?,
            )?);
        }

        let weights = Tensor::from(self.data.clone());
        let out_weights =
            SparseTensor::new(&sparse.csr, weights.clone())?.reduce_rows(Aggregate::Sum);
        if !self.lazy().is_unweighted() {
            let least = runtime.to_f64s(weights.clone().reduce(Reduction::Min))?[0];
            let total = runtime.to_f64s(out_weights.clone().reduce(Reduction::Sum))?[0];
            if least < 0.0 || !total.is_finite() {
                return Err(MatrixError::PageRankWeights.into());
            }
        }

        let chances = weights.divided_or_zero(sparse.expand(out_weights, Side::Rows)?)?;
        let chances = runtime.compute(&chances.gather(in_edges.permutation.clone().into()))?;
        Ok(SparseTensor::new(&in_edges.csr, chances)?)
    }
}

struct PowerIteration<'a> {
    graph: &'a Matrix,
    context: &'a Context,
    transitions: SparseTensor,
    ranks: Parameter,
    /// The chances of a restart.
    chances: Tensor,
    options: &'a PageRank,
    runtime: Runtime<'a>,
    progress: Progress<'a>,
}

impl PowerIteration<'_> {
    fn begin_round(&mut self, round: usize) -> Result<()> {
        self.progress.report(round);
        if round > 0 && self.runtime.is_on_cpu() {
            let rounds_left = self.options.max_rounds() - round;
            self.runtime = self.graph.place_rounds(self.context, rounds_left)?;
        }
        Ok(())
    }

    /// The ranks after one more round.
    fn next_ranks(&self) -> Result<Tensor> {
        let damping = self.options.damping;
        let arrived = self
            .transitions
            .clone()
            .matmul(self.ranks.tensor(), Aggregate::Sum)?;
        // All that does not follow an edge restarts, so the ranks keep their sum.
        let followed_total = arrived.clone().reduce(Reduction::Sum).times(damping)?;
        let restarted = Tensor::from(1.0)
            .minus(followed_total)?
            .times(self.chances.clone())?;
        Ok(arrived.times(damping)?.plus(restarted)?)
    }

    fn run_all_rounds(&mut self) -> Result<Data> {
        let program = self.runtime.compile([self.next_ranks()?])?;
        for round in 0..self.options.max_rounds() {
            self.begin_round(round)?;
            let [ranks] = self.runtime.run(&program)?;
            if (round + 1) % MAX_QUEUED_ROUNDS == 0 {
                ranks.wait(self.runtime.monitor())?;
            }
            self.ranks.set(ranks)?;
        }
        Ok(self.ranks.get())
    }

    fn run_to_tolerance(&mut self) -> Result<Data> {
        let next_ranks = self.next_ranks()?;
        let difference = self.ranks.tensor().minus(next_ranks.clone())?;
        let program = self.runtime.compile([
            next_ranks,
            difference.unary(Unary::Abs).reduce(Reduction::Sum),
        ])?;

        let rounds = self.options.max_rounds();
        let tolerance = self.options.tolerance;
        let mut change = f64::INFINITY;
        for round in 0..rounds {
            self.begin_round(round)?;
            let [ranks, total_change] = self.runtime.run(&program)?;
            change = total_change.to_f64s(self.runtime.monitor())?[0];
            if change < tolerance {
                return Ok(ranks);
            }
            self.ranks.set(ranks)?;
        }
        Err(Error::NotConverged {
            rounds,
            change,
            tolerance,
        })
    }
}
