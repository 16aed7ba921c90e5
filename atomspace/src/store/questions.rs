//! Tells the atoms that only ask from those that state something, so that a database can leave the
//! first kind out.
//!
//! An atom is *implicit* while it was only ever added as a part of something larger, such as a node
//! that is written inside a query. A *question* is an expression that was run, or its result.
//! Adding such an atom for its own sake *promotes* it to a fact.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::arena::Flag;
use super::{Atom, AtomSpace};
use crate::error::Result;
use crate::types::*;

/// Nodes that state nothing by themselves.
const SYNTAX_NODES: &[Type] = &[
    VariableNode,
    TypeNode,
    NumberNode,
    SignNode,
    GroundedProcedureNode,
];
/// Links that only declare, describe or quote.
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
    /// Whether this thread is inside [`add_implicitly`].
    static ADDS_IMPLICITLY: Cell<bool> = const { Cell::new(false) };
}

/// One count serves the process, because a database keeps spaces that share no base. A promotion in
/// another space only costs it a second look.
static PROMOTIONS: AtomicU64 = AtomicU64::new(0);

/// Runs `add`. The atoms that it adds are implicit, and those that it finds are not promoted.
#[inline]
pub fn add_implicitly<T>(add: impl FnOnce() -> T) -> T {
    struct Restore {
        outer: bool,
    }
    impl Drop for Restore {
        fn drop(&mut self) {
            ADDS_IMPLICITLY.set(self.outer);
        }
    }
    let outer = ADDS_IMPLICITLY.replace(true);
    let _restore = Restore { outer };
    add()
}

/// A number that grows whenever an implicit atom or a result is promoted to a fact.
pub fn promotion_count() -> u64 {
    PROMOTIONS.load(SeqCst)
}

impl Atom {
    /// Makes a question of an expression or a pattern that was run.
    #[inline]
    pub(crate) fn mark_as_run(&self) {
        if !self.is_question() && self.is_link() && self.is_syntax() {
            self.handle.set(Flag::Question);
        }
    }

    /// Called for an atom that is new to its space.
    #[inline]
    pub(super) fn mark_if_implicit(&self) {
        if ADDS_IMPLICITLY.get() {
            self.handle.set_implicit(true);
        }
    }

    /// Called for an atom that was to be added, and was there already.
    #[inline]
    pub(super) fn promote_if_explicit(&self) {
        if self.is_implicit() && !ADDS_IMPLICITLY.get() {
            self.handle.set_implicit(false);
            PROMOTIONS.fetch_add(1, SeqCst);
        }
        if self.is_question() && self.can_be_a_result() && !ADDS_IMPLICITLY.get() {
            self.handle.clear(Flag::Question);
            PROMOTIONS.fetch_add(1, SeqCst);
        }
    }

    fn can_be_a_result(&self) -> bool {
        [NumberNode, TypeNode, SetLink, ListLink].contains(&self.atom_type())
    }

    /// Whether the atom was run, or is only a result.
    #[inline]
    pub(crate) fn is_question(&self) -> bool {
        self.handle.has(Flag::Question)
    }

    /// Whether nobody has added the atom for its own sake.
    #[inline]
    pub(crate) fn is_implicit(&self) -> bool {
        self.handle.is_implicit()
    }

    /// Whether the atom states no fact when it is a part of a question.
    pub(crate) fn is_syntax(&self) -> bool {
        let ty = self.atom_type();
        if !self.is_link() {
            return ty.is_any(SYNTAX_NODES);
        }
        let is_pattern = self.may_be_pattern() && !ty.is_any(&[DefineLink, PipeLink]);
        // These can be evaluated, but are written to state something.
        let is_statement = match self.members() {
            [predicate, ..] if ty.is_a(EvaluationLink) => predicate.atom_type() == PredicateNode,
            _ => ty.is_any(&[MemberLink, SubsetLink]),
        };
        is_pattern || ty.is_any(SYNTAX_LINKS) || (self.is_executable() && !is_statement)
    }
}

impl AtomSpace {
    /// Adds the result of a question. A new number, type or list of answers states nothing.
    pub(crate) fn add_result(&self, result: &Atom) -> Result<Atom> {
        if !result.can_be_a_result() {
            return self.add(result);
        }
        if let Some(found) = self.find(result) {
            return Ok(found);
        }
        let added = add_implicitly(|| self.add(result))?;
        added.handle.set(Flag::Question);
        Ok(added)
    }
}
