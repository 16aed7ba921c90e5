//! Tells the atoms that only ask from those that state something, so that a database can leave them out.
//!
//! One flag serves two ends. On an ordinary node it says that the node was added more than once. On any
//! other atom it says that the atom was run, or is only the result of a run.

use super::arena::Flag;
use super::{Atom, AtomSpace};
use crate::types::*;

/// Nodes that say nothing by themselves.
const SYNTAX_NODES: &[Type] =
    &[VariableNode, TypeNode, NumberNode, SignNode, GroundedProcedureNode];
const SYNTAX_LINKS: &[Type] = &[
    ScopeLink,
    VariableList,
    VariableSet,
    TypedVariableLink,
    TypeOutputSig,
    IntervalLink,
    QuoteLink,
];

impl Atom {
    #[inline]
    fn is_ordinary_node(&self) -> bool {
        !self.is_link() && !self.atom_type().is_any(SYNTAX_NODES)
    }

    /// Notes that an expression or a pattern was run.
    #[inline]
    pub(crate) fn note_run(&self) {
        if !self.0.has(Flag::Noted) && self.is_link() && self.is_syntax() {
            self.0.set(Flag::Noted);
        }
    }

    /// Notes that a Number, or a Set of answers, was added only as a result.
    pub(crate) fn note_result(&self) {
        self.0.set(Flag::Noted);
    }

    #[inline]
    pub(super) fn note_added_again(&self) {
        if !self.0.has(Flag::Noted) && self.is_ordinary_node() {
            self.0.set(Flag::Noted);
        }
    }

    /// Whether it was run, or is only a result.
    #[doc(hidden)]
    #[inline]
    pub fn is_question(&self) -> bool {
        self.0.has(Flag::Noted) && !self.is_ordinary_node()
    }

    /// Whether it is a node that was added more than once, and so not just for one question.
    #[doc(hidden)]
    pub fn was_added_again(&self) -> bool {
        self.0.has(Flag::Noted) && self.is_ordinary_node()
    }

    /// Whether it states no fact when it is a part of a question.
    #[doc(hidden)]
    pub fn is_syntax(&self) -> bool {
        if !self.is_link() {
            return !self.is_ordinary_node();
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
    /// Adds a result, and notes it if it is new.
    pub(crate) fn add_result(&self, result: &Atom) -> crate::Result<Atom> {
        self.find(result).map_or_else(|| self.add(result).inspect(Atom::note_result), Ok)
    }
}
