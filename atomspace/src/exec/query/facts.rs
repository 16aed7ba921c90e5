//! Keeps patterns out of answers. A script's queries are atoms of the space, and their clauses look
//! like facts; a search passes over them unless it asks for patterns on purpose.

use super::search::Search;
use super::term::Term;
use crate::store::Atom;
use crate::types::UnquoteLink;

impl Search<'_, '_> {
    /// Whether a clause may match this candidate.
    #[inline]
    pub(super) fn may_take(&self, clause: usize, candidate: &Atom) -> bool {
        !candidate.may_be_pattern() || self.may_take_slowly(clause, candidate)
    }

    /// Free variables are left to `variable_refuses`, since the clause may have them as constants.
    #[cold]
    fn may_take_slowly(&self, clause: usize, candidate: &Atom) -> bool {
        let pattern = self.run.pattern;
        let mut asks_for_patterns = false;
        pattern.clauses[clause].term.walk(&mut |term| {
            asks_for_patterns |= match term {
                Term::Wildcard(restriction) => restriction.names_pattern_parts(),
                _ => term
                    .variable()
                    .is_some_and(|variable| pattern.meta_variables.contains(&variable)),
            };
        });
        asks_for_patterns || !candidate.is_closed() || !self.run.space.is_pattern(candidate)
    }

    #[inline]
    pub(super) fn variable_refuses(&self, variable: usize, atom: &Atom) -> bool {
        if !atom.is_open() {
            return false;
        }
        let pattern = self.run.pattern;
        let is_meta = pattern.meta_variables.contains(&variable);
        // A scope in a clause may well use the name of one of the query's variables.
        let is_bound_by_a_scope = is_meta && variable >= pattern.columns;
        !is_bound_by_a_scope && self.refuses(is_meta, atom)
    }

    /// Whether a variable or a wildcard must not stand for this atom.
    #[inline]
    pub(super) fn refuses(&self, takes_patterns: bool, atom: &Atom) -> bool {
        if !atom.is_open() || self.run.is_filter {
            return false;
        }
        self.is_own_variable(atom) || (!takes_patterns && !atom.is_closed())
    }

    fn is_own_variable(&self, atom: &Atom) -> bool {
        let atom = atom
            .members()
            .first()
            .filter(|_| atom.is_a(UnquoteLink))
            .unwrap_or(atom);
        self.run
            .pattern
            .columns()
            .iter()
            .any(|variable| variable.node.same_content(atom))
    }
}
