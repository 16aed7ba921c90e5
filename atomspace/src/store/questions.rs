//! Tells the atoms that only ask from those that state something, so that a database can leave them out.
//!
//! An atom is *stated* when somebody adds it for its own sake. It is only *mentioned* while each adding
//! was as a part of something larger, such as a node that is written inside a query.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::arena::Flag;
use super::{Atom, AtomSpace};
use crate::types::*;

/// Nodes that say nothing by themselves.
const SYNTAX_NODES: &[Type] = &[
    VariableNode,
    TypeNode,
    NumberNode,
    SignNode,
    GroundedProcedureNode,
];
const SYNTAX_LINKS: &[Type] = &[
    ScopeLink,
    VariableList,
    VariableSet,
    TypedVariableLink,
    TypeOutputSig,
    IntervalLink,
    QuoteLink,
];

thread_local! {
    static IS_MENTIONING: Cell<bool> = const { Cell::new(false) };
}

static RESTATEMENTS: AtomicU64 = AtomicU64::new(0);

/// Has the atoms that `add` adds count as only mentioned.
#[inline]
pub fn add_implicitly<T>(add: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_MENTIONING.set(self.0);
        }
    }
    let _restore = Restore(IS_MENTIONING.replace(true));
    add()
}

/// Counts the atoms that ceased to be mere mentions or results.
pub fn promotion_count() -> u64 {
    RESTATEMENTS.load(SeqCst)
}

impl Atom {
    /// Notes that an expression or a pattern was run.
    #[inline]
    pub(crate) fn mark_as_run(&self) {
        if !self.0.has(Flag::Question) && self.is_link() && self.is_syntax() {
            self.0.set(Flag::Question);
        }
    }

    #[inline]
    pub(super) fn note_added(&self) {
        if IS_MENTIONING.get() {
            self.0.set_mentioned(true);
        }
    }

    #[inline]
    pub(super) fn note_added_again(&self) {
        if self.is_implicit() && !IS_MENTIONING.get() {
            self.0.set_mentioned(false);
            RESTATEMENTS.fetch_add(1, SeqCst);
        }
        if self.is_question() && self.can_be_a_result() && !IS_MENTIONING.get() {
            self.0.clear(Flag::Question);
            RESTATEMENTS.fetch_add(1, SeqCst);
        }
    }

    fn can_be_a_result(&self) -> bool {
        [NumberNode, TypeNode, SetLink, ListLink].contains(&self.atom_type())
    }

    /// Whether it was run, or is only a result.
    #[inline]
    pub(crate) fn is_question(&self) -> bool {
        self.0.has(Flag::Question)
    }

    /// Whether nobody has added it for its own sake.
    #[inline]
    pub(crate) fn is_implicit(&self) -> bool {
        self.0.is_mentioned()
    }

    /// Whether it states no fact when it is a part of a question.
    pub(crate) fn is_syntax(&self) -> bool {
        if !self.is_link() {
            return self.atom_type().is_any(SYNTAX_NODES);
        }
        let states_a_fact = match self.members() {
            [predicate, ..] if self.is_a(EvaluationLink) => predicate.atom_type() == PredicateNode,
            _ => self.atom_type().is_any(&[MemberLink, SubsetLink]),
        };
        self.may_be_pattern() && !self.atom_type().is_any(&[DefineLink, PipeLink])
            || self.atom_type().is_any(SYNTAX_LINKS)
            || (self.is_executable() && !states_a_fact)
    }
}

impl AtomSpace {
    /// Adds the result of a question. A new number, type or list of answers states nothing.
    pub(crate) fn add_result(&self, result: &Atom) -> crate::Result<Atom> {
        if !result.can_be_a_result() {
            return self.add(result);
        }
        if let Some(found) = self.find(result) {
            return Ok(found);
        }
        add_implicitly(|| self.add(result)).inspect(|added| added.0.set(Flag::Question))
    }
}
