//! Keeps patterns out of answers.
//!
//! A script's queries are atoms of the space, and their clauses look like facts. A search passes
//! over them, unless it asks for patterns on purpose through a meta variable or a wildcard.

use super::Run;
use crate::query::compile::Term;
use crate::query::ids::{ClauseId, TableId, VariableId};
use crate::store::Atom;
use crate::types::UnquoteLink;

impl Run<'_> {
    /// Whether a clause may match this candidate.
    #[inline]
    pub fn may_take(&self, clause: ClauseId, candidate: &Atom) -> bool {
        !candidate.may_be_pattern() || self.may_take_possible_pattern(clause, candidate)
    }

    /// A candidate with free variables passes here, since the clause may have those as constants.
    /// [`Self::variable_refuses`] stops it if a variable would stand for one.
    #[cold]
    fn may_take_possible_pattern(&self, clause: ClauseId, candidate: &Atom) -> bool {
        self.asks_for_patterns(clause)
            || !candidate.is_closed()
            || !self.space.is_pattern(candidate)
    }

    fn asks_for_patterns(&self, clause: ClauseId) -> bool {
        let mut asks = false;
        self.pattern.clauses[clause].term.walk(&mut |term| {
            if let Term::Wildcard(restriction) = term {
                asks |= restriction.names_pattern_parts();
            } else if let Some(variable) = term.variable() {
                asks |= self.pattern.meta_variables.contains(&variable);
            }
        });
        asks
    }

    /// Whether a variable must not stand for this atom.
    #[inline]
    pub(super) fn variable_refuses(&self, variable: VariableId, atom: &Atom) -> bool {
        if !atom.is_open() {
            return false;
        }
        let is_meta = self.pattern.meta_variables.contains(&variable);
        // A scope in a clause may well use the name of one of the query's variables.
        let is_bound_by_a_scope = is_meta && variable.index() >= self.pattern.width;
        !is_bound_by_a_scope && self.refuses(is_meta, atom)
    }

    /// Whether a variable or a wildcard must not stand for this atom. None stands for one of the
    /// query's own variables, or the query would find itself.
    #[inline]
    pub(super) fn refuses(&self, takes_patterns: bool, atom: &Atom) -> bool {
        if !atom.is_open() || self.is_filter {
            return false;
        }
        self.is_own_variable(atom) || (!takes_patterns && !atom.is_closed())
    }

    fn is_own_variable(&self, atom: &Atom) -> bool {
        let unquoted = match atom.members().first() {
            Some(inner) if atom.is_a(UnquoteLink) => inner,
            _ => atom,
        };
        let mut own = self.pattern.columns().iter();
        own.any(|variable| variable.node.same_content(unquoted))
    }
}
