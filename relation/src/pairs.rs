//! Inner, outer and anti joins of two tables on equal keys, which give the numbers of their rows.
//!
//! The right table is sorted into a trie of its keys and its rows' numbers. One step of a plan then
//! looks each left row up in that, so both back ends run it as they run any other plan.

use tensor::Runtime;

use crate::batch::Batch;
use crate::budget::MemoryBudget;
use crate::device::{Device, Task};
use crate::error::{Error, Result};
use crate::plan::{Action, Lookup, Plan, Step};
use crate::query::Variable;
use crate::relation::Relation;
use crate::sink::{Demand, Sink};
use crate::tuning::{LOOKUP_COST, ROW_COST};

/// The right row of a left row that has no partner.
pub const NO_ROW: u32 = u32::MAX;

/// Which pairs a join of two tables gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// Each left row with each of its partners.
    Inner,
    /// Those, and each left row that has no partner.
    Outer,
    /// Only the left rows that have none.
    Anti,
}

/// The keys of a table's rows. With no column, all rows have the same key.
pub struct Keys {
    /// Each has `rows` ids.
    pub columns: Vec<Vec<u32>>,
    /// The number of rows.
    pub rows: usize,
}

/// Pairs of rows, ascending by the left and then by the right.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Pairs {
    /// The left row of each.
    pub left: Vec<u32>,
    /// The right row of each, or [`NO_ROW`].
    pub right: Vec<u32>,
}

/// A join of two tables whose keys have as many columns.
pub struct TableJoin<'a> {
    /// Which pairs it gives.
    pub kind: JoinKind,
    /// It is charged for the pairs as they are found.
    pub budget: &'a MemoryBudget,
    /// What the caller will need for each pair.
    pub bytes_per_pair: usize,
}

/// Gathers batches of a left and a right row.
struct PairSink<'a> {
    join: &'a TableJoin<'a>,
    batches: Vec<Vec<Vec<u32>>>,
}

impl TableJoin<'_> {
    /// The pairs, and the name of the device that found them, unless the CPU did.
    pub fn run(
        &self,
        left: Keys,
        right: Keys,
        runtime: &Runtime<'_>,
    ) -> Result<(Pairs, Option<String>)> {
        let left_rows = u32::try_from(left.rows).map_err(|_| Error::TooManyRows {
            limit: u32::MAX as usize,
        })?;
        let plan = self.plan(right, runtime)?;
        let mut input = Batch {
            columns: left.columns,
            weights: vec![1; left.rows],
        };
        input.columns.push((0..left_rows).collect());

        let cost = left.rows as f64 * (LOOKUP_COST + ROW_COST);
        let words = plan.tries()[0].words();
        let device = Device::choose(runtime, cost, || vec![words.clone()])?;
        let task = Task {
            plan: &plan,
            input: &input,
            demand: Demand::Rows,
            counters: &plan.counters(),
            monitor: runtime.monitor(),
        };
        let mut sink = PairSink {
            join: self,
            batches: Vec::new(),
        };
        let is_on_device = task.run(device.as_ref(), &mut sink)?;

        let device = device.filter(|_| is_on_device);
        let pairs = self.with_unpaired(sink.batches, left_rows)?;
        Ok((pairs, device.map(|device| device.name().into())))
    }

    /// The plan for rows of a key and a left row's number.
    fn plan(&self, mut right: Keys, runtime: &Runtime<'_>) -> Result<Plan> {
        let width = right.columns.len();
        // For an anti join all right rows have one number, so a left row has one partner at most.
        right.columns.push(match self.kind {
            JoinKind::Anti => vec![0; right.rows],
            JoinKind::Inner | JoinKind::Outer => (0..right.rows as u32).collect(),
        });
        let lookup = Lookup {
            trie: Relation::new(right.columns).placed_trie(&[], runtime)?,
            keys: (0..width).collect(),
        };
        let step = Step {
            variable: Variable::new(0),
            action: Action::Extend {
                carried: vec![width],
            },
            sources: vec![lookup],
            exclusions: Vec::new(),
            not_equal: Vec::new(),
            factors: Vec::new(),
            estimated_rows: 0.0,
        };
        Ok(Plan {
            messages: Vec::new(),
            steps: vec![step],
            output: vec![0, 1],
        })
    }

    /// The pairs of this kind of join, from those of the inner join.
    fn with_unpaired(&self, batches: Vec<Vec<Vec<u32>>>, left_rows: u32) -> Result<Pairs> {
        let mut pairs = Pairs::default();
        let keeps_unpaired = self.kind != JoinKind::Inner;
        if keeps_unpaired {
            self.charge(left_rows as usize)?;
        }
        let mut next_left = 0;
        for columns in batches {
            for (&left, &right) in columns[0].iter().zip(&columns[1]) {
                if keeps_unpaired {
                    pairs.push_unpaired(next_left..left);
                    next_left = left + 1;
                }
                if self.kind != JoinKind::Anti {
                    pairs.left.push(left);
                    pairs.right.push(right);
                }
            }
        }
        if keeps_unpaired {
            pairs.push_unpaired(next_left..left_rows);
        }
        Ok(pairs)
    }

    fn charge(&self, pairs: usize) -> Result<()> {
        self.budget
            .charge(pairs.saturating_mul(self.bytes_per_pair))
    }
}

impl Pairs {
    fn push_unpaired(&mut self, rows: std::ops::Range<u32>) {
        self.left.extend(rows);
        self.right.resize(self.left.len(), NO_ROW);
    }
}

impl Sink for PairSink<'_> {
    type Error = Error;

    fn fork(&self) -> Self {
        Self {
            join: self.join,
            batches: Vec::new(),
        }
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        if self.join.kind != JoinKind::Anti {
            self.join.charge(batch.len())?;
        }
        self.batches.push(batch.columns);
        Ok(())
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        self.batches.extend(later.batches);
        Ok(())
    }
}
