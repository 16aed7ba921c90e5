//! Random walks, as a table of their nodes.

use std::sync::Arc;

use relation::MemoryBudget;
use tensor::algorithms::{self, WalkRule};

use super::{Entries, Network, check_positive};
use crate::Context;
use crate::error::{Error, Result};
use crate::limits::MAX_WALK_STEPS;
use crate::matrix::{Axis, Matrix, Progress};
use crate::select::column::TableColumn;
use crate::select::{Cell, Table};

/// Which walks to take. By default: one from each node, without a bias, and with the seed 1.
#[derive(Clone, Debug)]
pub struct Walks {
    rule: WalkRule,
    starts: Option<Axis>,
    repeats: usize,
}

impl Walks {
    /// Walks along so many edges.
    pub fn new(steps: usize) -> Self {
        Self {
            rule: WalkRule {
                steps,
                p: 1.0,
                q: 1.0,
                seed: 1,
            },
            starts: None,
            repeats: 1,
        }
    }

    /// Starts only at these atoms. One without edges is a node too.
    #[must_use]
    pub fn starting_at(self, atoms: Axis) -> Self {
        Self {
            starts: Some(atoms),
            ..self
        }
    }

    /// So many walks from each start.
    #[must_use]
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    /// The bias of node2vec. An edge back to the previous node has its weight divided by `p`. One to a
    /// node that the previous node has no edge to has it divided by `q`.
    #[must_use]
    pub fn bias(self, p: f64, q: f64) -> Self {
        Self {
            rule: WalkRule { p, q, ..self.rule },
            ..self
        }
    }

    /// Equal seeds give equal walks.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self {
            rule: WalkRule { seed, ..self.rule },
            ..self
        }
    }
}

impl Matrix {
    /// A row for each walk, with the columns `start`, `step1` and so on. An edge is followed in
    /// proportion to its entry. After a node with no way on, the cells are missing.
    pub fn random_walks(&self, context: &Context, walks: &Walks) -> Result<Table> {
        const OPERATION: &str = "random walks";
        let rule = walks.rule;
        check_positive(OPERATION, "a p above 0", rule.p)?;
        check_positive(OPERATION, "a q above 0", rule.q)?;
        if rule.steps > MAX_WALK_STEPS {
            return Err(Error::Limit {
                what: "steps of a walk",
                limit: MAX_WALK_STEPS,
            });
        }
        let more = walks.starts.as_deref().unwrap_or_default();
        let network = Network::new(context, self, OPERATION, Entries::Strengths, more)?;
        let starts = match &walks.starts {
            Some(atoms) => network.positions(atoms)?.to_vec(),
            None => (0..network.nodes.len() as u32).collect(),
        };
        let width = rule.steps + 1;
        let count = starts.len().saturating_mul(walks.repeats);
        let row_bytes = width * (size_of::<Cell>() + size_of::<u32>()) + size_of::<Vec<Cell>>();
        MemoryBudget::default().check(count.saturating_mul(row_bytes))?;

        let starts = starts.repeat(walks.repeats);
        let nodes = Progress::watch(context, OPERATION, rule.steps, |runtime| {
            algorithms::random_walks(runtime, network.graph(), &starts, rule)
        })?;
        let atoms = Arc::new(network.nodes);
        let of_step = |step: usize| TableColumn::Positions {
            atoms: atoms.clone(),
            positions: nodes.clone(),
            start: step * count,
        };
        let mut columns = vec!["start".to_owned()];
        columns.extend((1..width).map(|step| format!("step{step}")));
        Ok(Table::of_columns(
            columns.into(),
            count,
            (0..width).map(of_step).collect(),
        ))
    }
}
