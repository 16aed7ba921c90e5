//! Plans: what a back end runs.
//!
//! A plan is a generic join (Ngo, Ré and Rudra), which binds one variable at a time. For each row
//! so far, a step looks up one sorted list in each clause of its variable, and intersects them from
//! the shortest. That is worst-case optimal, on cyclic queries too.
//!
//! A variable that is not in the output is not listed if it need not be. This is variable
//! elimination, as in FAQ (Abo Khamis, Ngo and Rudra), and it has two forms here:
//!
//! - Once all of its neighbours are bound, a step *counts* its values into each row's weight.
//! - A tree that hangs from one variable is summed first, from its leaves, into a *message*: a
//!   weight for each id of that variable. An acyclic count thus reads each relation once.

mod eliminate;
mod problem;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use smallvec::SmallVec;

pub(crate) use problem::Problem;

use crate::query::Variable;
use crate::trie::Trie;

/// The steps of one join. In a query's plan, the first gets one row with no columns.
#[derive(Debug, Default)]
pub struct Plan {
    /// They are computed first, in this order.
    pub messages: Vec<Message>,
    /// In order.
    pub steps: Vec<Step>,
    /// The columns of the last step's rows that are the result.
    pub output: Vec<usize>,
}

/// A weight for each key of a trie: what a counting step gives for rows that are just those keys.
#[derive(Clone, Debug)]
pub struct Message {
    /// Whose keys are weighed.
    pub trie: Arc<Trie>,
    /// It may use earlier messages.
    pub step: Step,
}

/// Finds the values of one variable, for each row of a batch.
#[derive(Clone, Debug)]
pub struct Step {
    /// The variable.
    pub variable: Variable,
    /// What becomes of the values.
    pub action: Action,
    /// The lists that a value must be in. There is at least one.
    pub sources: Vec<Lookup>,
    /// The lists that it must not be in.
    pub exclusions: Vec<Lookup>,
    /// The columns that it must differ from.
    pub not_equal: Vec<usize>,
    /// Its weight is the product of these.
    pub factors: Vec<Factor>,
    /// The rows that the planner expects after this step.
    pub estimated_rows: f64,
}

/// What a step does with the values that it finds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Makes a row of each. Its weight is that of the old row times that of the value.
    Extend {
        /// The columns that the new row keeps. The value comes after them.
        carried: Vec<usize>,
    },
    /// Multiplies the row's weight by the sum of the values' weights.
    Count {
        /// Whether a sum of 0 counts as 1.
        is_optional: bool,
    },
}

/// For each row, the sorted list of ids that follow some of the row's ids in a trie.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// The index.
    pub trie: Arc<Trie>,
    /// The columns that are the prefix. With none, the list is the trie's keys.
    pub keys: SmallVec<[usize; 2]>,
}

/// A weight for each id. One that is no key of the trie has 0.
#[derive(Clone, Debug)]
pub struct Factor {
    /// Gives the rank of an id.
    pub trie: Arc<Trie>,
    /// The message that has the weights by rank. Without one, a key weighs the length of its list.
    pub message: Option<usize>,
    /// Whether a weight of 0 counts as 1.
    pub is_optional: bool,
}

impl Step {
    /// The sources, and then the exclusions.
    pub fn lookups(&self) -> impl Iterator<Item = &Lookup> {
        self.sources.iter().chain(&self.exclusions)
    }

    /// Whether each row's values are all of one list, and each weighs 1.
    pub fn is_whole_list(&self) -> bool {
        self.lookups().count() == 1 && self.not_equal.is_empty() && self.factors.is_empty()
    }
}

impl Plan {
    /// The steps of the messages, and then its own.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.messages
            .iter()
            .map(|message| &message.step)
            .chain(&self.steps)
    }

    /// The tries that it reads, each once.
    pub fn tries(&self) -> Vec<&Arc<Trie>> {
        let mut tries = Vec::new();
        for step in self.all_steps() {
            tries.extend(step.lookups().map(|lookup| &lookup.trie));
            tries.extend(step.factors.iter().map(|factor| &factor.trie));
        }
        tries.sort_by_key(|trie| Arc::as_ptr(trie));
        tries.dedup_by_key(|trie| Arc::as_ptr(trie));
        tries
    }

    /// The size of those tries.
    pub fn trie_bytes(&self) -> usize {
        let words: usize = self.tries().iter().map(|trie| trie.words().len()).sum();
        words * size_of::<u32>()
    }

    /// Whether the output lacks a variable that is listed, so that a row may come more than once.
    pub fn may_repeat_rows(&self) -> bool {
        let is_listed = |step: &&Step| matches!(step.action, Action::Extend { .. });
        self.steps.iter().filter(is_listed).count() > self.output.len()
    }

    /// New counters for [`Self::all_steps`].
    pub fn counters(&self) -> Vec<StepCounters> {
        self.all_steps().map(|_| StepCounters::default()).collect()
    }
}

/// What one step has done so far. Threads add to it.
#[derive(Default)]
pub struct StepCounters {
    rows: AtomicU64,
    nanoseconds: AtomicU64,
}

impl StepCounters {
    /// Counts rows that the step gave, and time that it took.
    pub fn add(&self, rows: usize, time: Duration) {
        self.rows.fetch_add(rows as u64, Relaxed);
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    pub(crate) fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }
}
