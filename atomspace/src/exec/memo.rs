//! Memoisation within one execution, so that a subtree which is shared runs once.
//!
//! A result is valid until something has a side effect. The memo counts side effects, and takes a
//! result only if none happened while it was computed.

use super::term::Term;
use crate::store::Atom;
use crate::tuning::{MAX_IDLE_MEMO_CAPACITY, MIN_MEMOISED_LINKS};
use crate::types::FloatValueOfLink;
use crate::value::Value;

#[derive(Default)]
pub(crate) struct Memo {
    results: foldhash::HashMap<Atom, Term>,
    /// The keys of `results`, oldest first.
    order: Vec<Atom>,
    /// The links that have run since the last change.
    links_run: usize,
    /// Counts changes to the space, and samples of streams or clocks.
    side_effects: u64,
    /// Counts reads of what another thread may change.
    reads: u64,
}

/// A point to which a memo can be rewound.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    len: usize,
}

impl Memo {
    #[inline]
    pub fn get(&self, atom: &Atom) -> Option<&Term> {
        if self.order.is_empty() {
            None
        } else {
            self.results.get(atom)
        }
    }

    #[inline]
    pub fn side_effects(&self) -> u64 {
        self.side_effects
    }

    /// Counts everything by which two runs of one atom could differ.
    pub fn side_effects_and_reads(&self) -> u64 {
        self.side_effects + self.reads
    }

    /// Keeps a result, if that pays. `side_effects_before` is the count when its computing began.
    #[inline]
    pub fn offer(&mut self, atom: &Atom, term: &Term, side_effects_before: u64) {
        self.links_run += 1;
        let is_worth_keeping = match term {
            // A condition may ask what the space holds, and adding a result changes that.
            Term::Truth(_) => false,
            // A graph must share its nodes, or it would grow exponentially.
            Term::Numeric(tensor) if tensor.as_literal().is_none() => true,
            // Each read of a column's row is a new copy, which a kernel would take for a new input.
            Term::Value(Value::Float(_) | Value::Float32(_)) if atom.is_a(FloatValueOfLink) => true,
            _ => self.links_run > MIN_MEMOISED_LINKS,
        };
        if is_worth_keeping && side_effects_before == self.side_effects {
            self.insert(atom, term);
        }
    }

    fn insert(&mut self, atom: &Atom, term: &Term) {
        self.results.insert(atom.clone(), term.clone());
        self.order.push(atom.clone());
    }

    /// Records that something was read which another thread may change.
    #[inline]
    pub fn note_read(&mut self) {
        self.reads += 1;
    }

    /// Records that a result would be different the next time.
    pub fn note_sample(&mut self) {
        self.side_effects += 1;
    }

    /// Records that anything may have changed.
    #[inline]
    pub fn note_change(&mut self) {
        self.side_effects += 1;
        self.links_run = 0;
        self.clear();
    }

    #[inline]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            len: self.order.len(),
        }
    }

    /// Forgets the results since a checkpoint.
    #[inline]
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        if self.order.len() > checkpoint.len {
            self.truncate(checkpoint.len);
        }
    }

    /// Forgets all results.
    #[inline]
    pub fn clear(&mut self) {
        self.rewind(Checkpoint { len: 0 });
    }

    fn truncate(&mut self, len: usize) {
        for atom in self.order.drain(len..) {
            self.results.remove(&atom);
        }
        if len == 0 && self.order.capacity() > MAX_IDLE_MEMO_CAPACITY {
            self.results = foldhash::HashMap::default();
            self.order = Vec::new();
        }
    }
}
