//! What one execution has worked out already, so that a shared subtree runs once.

use super::numeric::Numeric;
use super::term::Term;
use crate::store::Atom;
use crate::types::FloatValueOfLink;
use crate::value::Value;

/// A formula of fewer links than this is quicker to repeat than to remember.
const FEW_LINKS: usize = 32;

/// Results that hold until something is changed.
#[derive(Default)]
pub(super) struct Memo {
    known: foldhash::HashMap<Atom, Term>,
    /// The keys of `known`, oldest first.
    order: Vec<Atom>,
    links_run: usize,
    /// Counts changes and samples. A result that met one cannot be used again.
    surprises: u64,
    reads: u64,
}

impl Memo {
    #[inline]
    pub fn get(&self, atom: &Atom) -> Option<&Term> {
        if self.order.is_empty() {
            None
        } else {
            self.known.get(atom)
        }
    }

    #[inline]
    pub fn surprises(&self) -> u64 {
        self.surprises
    }

    /// Counts everything by which two runs of one atom could differ.
    pub fn contacts(&self) -> u64 {
        self.surprises + self.reads
    }

    /// Keeps a result whose computation began when there had been so many `surprises`.
    #[inline]
    pub fn offer(&mut self, atom: &Atom, term: &Term, surprises: u64) {
        self.links_run += 1;
        let is_worth_it = match term {
            Term::Numeric(Numeric::Graph(_)) => true,
            // Each read of a column's row is a new copy, which a kernel would take for a new input.
            Term::Value(Value::Float(_) | Value::Float32(_)) if atom.is_a(FloatValueOfLink) => true,
            _ => self.links_run > FEW_LINKS,
        };
        // A condition may ask what the space holds, and a result that is kept changes that.
        if is_worth_it && !matches!(term, Term::Truth(_)) && surprises == self.surprises {
            self.insert(atom, term);
        }
    }

    fn insert(&mut self, atom: &Atom, term: &Term) {
        self.known.insert(atom.clone(), term.clone());
        self.order.push(atom.clone());
    }

    /// Notes that something was read which another thread may change.
    #[inline]
    pub fn note_read(&mut self) {
        self.reads += 1;
    }

    /// Notes that a result would be different the next time.
    pub fn note_sample(&mut self) {
        self.surprises += 1;
    }

    /// Notes that anything may have changed.
    #[inline]
    pub fn note_change(&mut self) {
        self.surprises += 1;
        self.links_run = 0;
        self.rewind(0);
    }

    #[inline]
    pub fn mark(&self) -> usize {
        self.order.len()
    }

    /// Forgets what was learnt since `mark`.
    #[inline]
    pub fn rewind(&mut self, mark: usize) {
        if self.order.len() > mark {
            self.forget(mark);
        }
    }

    fn forget(&mut self, mark: usize) {
        self.order
            .drain(mark..)
            .for_each(|atom| drop(self.known.remove(&atom)));
        if mark == 0 && self.order.capacity() > 1 << 12 {
            (self.known, self.order) = Default::default();
        }
    }
}
