//! Recursive rules, evaluated semi-naively to their least fixed point.
//!
//! | Step | Module |
//! |---|---|
//! | Split long rules, so that a shared part of their joins is found once | `factor` |
//! | Number the ids of each kind of column from 0 | `domains` |
//! | Plan each rule once for each derived literal whose new rows can start it | `variant` |
//! | Run the rounds, on the CPU or on a device | `rounds`, with `levels` and `host` |
//!
//! Relations begin as sorted rows. Once they are dense they become bit matrices. A variable that a
//! rule only hands from its body to its head is then joined 32 ids at a time. If every rule hands one
//! on, the CPU needs no rounds at all: see `condense`.

mod bits;
mod condense;
mod derived;
mod domains;
mod factor;
mod host;
mod levels;
mod rounds;
mod row;
mod variant;

use std::sync::Arc;
use std::time::Duration;

use tensor::Runtime;

pub use self::bits::{BitShape, Words};
pub use self::derived::Derived;
use self::host::Host;
use self::rounds::Ending;
pub use self::rounds::{Marked, Rounds, Tables};
use crate::budget::MemoryBudget;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::query::{Clause, Role, Variable, VariableSet};
use crate::relation::Relation;
use crate::tuning::DERIVED_ROW_COST;

/// Relations that are defined by each other.
pub struct Program {
    /// The rows that each derived relation starts with.
    pub seeds: Vec<Arc<Relation>>,
    /// Each has a derived literal, and uses at most a third of the variables that a join can have.
    pub rules: Vec<Rule>,
}

/// The head holds wherever the body does.
#[derive(Clone)]
pub struct Rule {
    /// The positive literals and clauses have all of its variables.
    pub head: Literal,
    /// The body's derived relations.
    pub derived: Vec<Literal>,
    /// Its relations that do not change.
    pub stored: Vec<Clause>,
    /// Its variables that must differ.
    pub not_equal: Vec<[Variable; 2]>,
    /// The index under which its time is reported.
    pub origin: usize,
}

/// A derived relation with a variable for each column.
#[derive(Clone)]
pub struct Literal {
    /// An index among the seeds.
    pub relation: usize,
    /// A variable may come twice.
    pub variables: Vec<Variable>,
}

/// What a round has found.
#[derive(Clone, Copy)]
pub struct Progress {
    /// From 1.
    pub round: usize,
    /// The rows that it added.
    pub new_rows: u64,
}

/// The least fixed point.
pub struct Outcome {
    /// One for each seed.
    pub relations: Vec<Derived>,
    /// How it was found.
    pub work: Work,
}

/// What finding a fixed point took.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// The number of rounds.
    pub rounds: usize,
    /// The time of the rules of each origin.
    pub times: Vec<Duration>,
    /// Whether the relations became bit matrices.
    pub has_bits: bool,
    /// The name of the device, unless it ran on the CPU back end.
    pub device: Option<String>,
}

impl Literal {
    fn variable_set(&self) -> VariableSet {
        self.variables.iter().copied().collect()
    }
}

impl Rule {
    /// The variables of its stored clauses and inequalities.
    fn constrained(&self) -> VariableSet {
        let clauses = self
            .stored
            .iter()
            .flat_map(|clause| clause.variable_set().iter());
        clauses.chain(self.not_equal.concat()).collect()
    }

    fn variable_set(&self) -> VariableSet {
        let derived = self.derived.iter().flat_map(|literal| &literal.variables);
        self.constrained() | derived.copied().collect()
    }

    /// Drops the clauses that decide nothing. Says whether the rule can ever hold.
    fn simplify(&mut self) -> bool {
        let mut can_hold = true;
        self.stored.retain(|clause| {
            let is_constant = clause.variable_set().is_empty();
            let is_empty = clause.relation.is_empty();
            can_hold &= match clause.role {
                Role::Positive => !is_empty,
                Role::Negated => is_empty || !is_constant,
                Role::Optional => true,
            };
            !is_constant && !is_empty && clause.role != Role::Optional
        });
        can_hold
    }
}

impl Program {
    /// Finds all rows that the rules derive. Unless a device is asked for, it begins on the CPU, and
    /// starts over on a GPU once it has shown itself to be large and the GPU is ready.
    pub fn run(
        mut self,
        runtime: &Runtime<'_>,
        budget: &MemoryBudget,
        on_round: &dyn Fn(Progress),
    ) -> Result<Outcome> {
        let wanted = self.seeds.len();
        self.rules.retain_mut(Rule::simplify);
        self.factor();
        let domains = self.renumber()?;
        let rounds = Rounds::new(&self, domains, wanted, runtime.monitor(), budget, on_round);
        let host = Host::new(runtime.monitor(), budget);

        let choose = |rows: u64| Device::choose(runtime, rows as f64 * DERIVED_ROW_COST, Vec::new);
        let mut device = choose(0)?;
        if device.is_none() {
            let mut should_move = |rows| {
                if !rounds.is_decomposable() {
                    device = choose(rows)?;
                }
                Ok(device.is_some())
            };
            if let Ending::Done(outcome) = rounds.run_until(&host, &mut should_move)? {
                return Ok(outcome);
            }
        }

        let device = device.expect("the CPU has stopped for it");
        match device.joins().fixed_point(&rounds) {
            Ok(mut outcome) => {
                outcome.work.device = Some(device.name().into());
                Ok(outcome)
            }
            Err(Error::Backend(tensor::Error::BeyondDevice(_))) => rounds.run(&host),
            Err(error) => Err(error),
        }
    }
}
