//! PageRank, as rounds of a sparse product and a formula.

use super::algebra::{COST_OF_AN_ENTRY, apply, divided, fold_rows, take_rows};
use super::progress::Progress;
use super::{Axis, Matrix, zeros};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::backend::Data;
use crate::formula::library::{Fold, Sparse};
use crate::formula::{Binary, Element, Graph, Reduction, Site, Unary};

/// The rounds that a device may be behind, which bounds what an interrupt waits for.
const ROUNDS_AHEAD: usize = 16;
const DEFAULT_ROUNDS: usize = 50;
/// The most rounds that a tolerance is given when no number is.
const MAX_ROUNDS: usize = 100_000;
/// Rounding in `f32` can change the ranks by about this much in every round, so doubles are used.
const MIN_F32_TOLERANCE: f64 = 1e-5;

/// How to rank. By default: 50 rounds, a damping of 0.85, and a restart at any node.
#[derive(Clone, Debug)]
pub struct PageRank {
    damping: f64,
    rounds: Option<usize>,
    tolerance: f64,
    restart: Option<Matrix>,
}

impl Default for PageRank {
    fn default() -> Self {
        Self {
            damping: 0.85,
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
        self.restart_by(Matrix::vector(
            Data::F64(vec![1.0; nodes.len()].into()),
            nodes,
        ))
    }

    /// Restarts at the atoms of a vector, in proportion to its numbers.
    #[must_use]
    pub fn restart_by(self, weights: Matrix) -> Self {
        Self {
            restart: Some(weights),
            ..self
        }
    }

    fn max_rounds(&self) -> usize {
        // A round shrinks the change by the damping at least, so any later change is rounding.
        let needed = (self.tolerance / 2.0).ln() / self.damping.ln();
        match self.rounds {
            Some(rounds) => rounds,
            None if self.tolerance == 0.0 => DEFAULT_ROUNDS,
            None if self.damping == 1.0 => MAX_ROUNDS,
            None => (needed as usize)
                .saturating_add(DEFAULT_ROUNDS)
                .min(MAX_ROUNDS),
        }
    }

    /// The chance of restarting at each node, or one for all.
    fn chances(&self, nodes: &Axis, element: Element) -> Result<Graph> {
        let Some(restart) = &self.restart else {
            return Ok(Graph::constant(element, 1.0 / nodes.len() as f64));
        };
        restart.expect_vector("PageRank's restart")?;
        let places = nodes.positions_of(
            restart.expect_rows("PageRank's restart")?,
            "nodes of the graph",
        )?;
        let (weights, mut chances) = (restart.numbers()?.to_floats()?, vec![0.0; nodes.len()]);
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite()) || weights.iter().any(|it| *it < 0.0) {
            return Err(restart.refusal(
                "PageRank's restart",
                "some weight, and none that is negative or not finite",
            ));
        }
        places
            .iter()
            .zip(&weights)
            .for_each(|(&at, weight)| chances[at as usize] += weight / total);
        Ok(Graph::numbers(element, &chances))
    }
}

impl Matrix {
    /// The ranks, which sum to 1, of the atoms of both sides of this sparse matrix. An edge runs
    /// from its row to its column, and is followed in proportion to its entry. From a node with no
    /// way out, the walk restarts. The first round starts from a restart, whose atoms are nodes
    /// even if they have no edges.
    pub fn page_rank(&self, context: &Context, options: &PageRank) -> Result<Self> {
        let restarts = options.restart.as_ref().and_then(Self::rows);
        let entries = self
            .expect_sparse("PageRank")?
            .with_nodes(restarts.map_or(&[], |atoms| atoms))?;
        let element = self.element();
        if element == Element::F32
            && options.tolerance > 0.0
            && options.tolerance < MIN_F32_TOLERANCE
        {
            let ranks = context
                .matrix(self.graph().convert(Element::F64))?
                .page_rank(context, options)?;
            return context.matrix(ranks.graph().convert(element));
        }
        if !(0.0..=1.0).contains(&options.damping) {
            return Err(Error::foreign(format!(
                "PageRank needs a damping from 0 to 1, but got {}",
                options.damping
            )));
        }
        if options.tolerance.is_nan() || options.tolerance < 0.0 {
            let tolerance = options.tolerance;
            return Err(Error::foreign(format!(
                "PageRank needs a tolerance from 0 up, but got {tolerance}"
            )));
        }
        let nodes = &entries.nodes()?.atoms;
        let chances = options.chances(nodes, element)?;
        if self.data.count() == 0 {
            let ranks = if nodes.is_empty() {
                Graph::input(zeros(element, 0)?)
            } else {
                chances.spread(nodes.len())
            };
            return context.matrix(ranks.labelled(Some(nodes.labels())));
        }
        let rounds = options.max_rounds();
        let work = (self.data.count() * COST_OF_AN_ENTRY).saturating_mul(rounds);
        let site = context.site(work, &[&self.data], 3 * self.data.bytes())?;
        let run = |graph| context.run_at(&site, graph);
        let number = |graph| -> Result<f64> {
            Ok(run(graph)?.to_plain(Some(context.session()))?.to_floats()?[0])
        };

        let sums = fold_rows(&site, &entries.structure, &self.data, Fold::Sum)?;
        let is_finite =
            || number(Graph::input(sums.clone()).reduce(Reduction::Sum)).map(f64::is_finite);
        if !self.is_counts()
            && (number(self.flat().reduce(Reduction::Least))? < 0.0 || !is_finite()?)
        {
            return Err(Error::foreign(
                "PageRank needs weights that are finite and not negative",
            ));
        }
        let sums = self.spread(context, &Self::vector(sums, entries.rows.clone()), 0)?;
        let (structure, before) = entries.square(true)?;
        let shares = take_rows(&site, run(divided(self.graph(), sums))?, 1, before)?;
        let walk = Sparse {
            structure,
            entries: &shares,
        };

        let (progress, constant) = (Progress::new(context, "PageRank", rounds), |it| {
            Graph::constant(element, it)
        });
        let mut ranks = run(chances.clone().spread(nodes.len()))?;
        let mut last_change = f64::INFINITY;
        for round in 0..rounds {
            progress.reach(round)?;
            let arrived =
                Graph::input(site.engine().multiply_sparse(walk, &ranks, 1, Fold::Sum)?);
            // All that does not follow an edge restarts, so the ranks keep their sum.
            let total = apply(
                arrived.clone().reduce(Reduction::Sum),
                Binary::Multiply,
                constant(options.damping),
            );
            let restarted = apply(
                apply(constant(1.0), Binary::Subtract, total),
                Binary::Multiply,
                chances.clone(),
            );
            let followed = apply(arrived, Binary::Multiply, constant(options.damping));
            let earlier =
                std::mem::replace(&mut ranks, run(apply(followed, Binary::Add, restarted))?);
            if options.tolerance > 0.0 {
                let change = apply(
                    Graph::input(earlier),
                    Binary::Subtract,
                    Graph::input(ranks.clone()),
                );
                last_change = number(change.unary(Unary::Abs).reduce(Reduction::Sum))?;
                if last_change < options.tolerance {
                    break;
                }
            } else if round % ROUNDS_AHEAD == ROUNDS_AHEAD - 1 {
                Site::fetch(&ranks, 0..1, Some(context.session()))?;
            }
        }
        if options.tolerance > 0.0 && last_change >= options.tolerance {
            return Err(Error::NotConverged {
                rounds,
                change: last_change,
                tolerance: options.tolerance,
            });
        }
        Ok(Self::vector(ranks, nodes.clone()))
    }
}
