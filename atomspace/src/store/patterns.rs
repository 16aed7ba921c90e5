//! Tells patterns, which have variables or wildcards, from facts.

use super::arena::Flag;
use super::scope::locally_quoted_scope;
use super::{Atom, AtomSpace};
use crate::types::{self, Type};

/// What an atom holds, at any depth, that only a pattern would. It is worked out when the atom is
/// made. A scope hides its wildcards, and the variables that it binds.
#[derive(Clone, Copy, Default)]
pub(super) struct PatternFlags {
    /// A variable that a scope around the atom could bind, if LocalQuotes are ignored.
    pub has_variable: bool,
    /// A Sign, a Signature or a Choice.
    pub has_wildcard: bool,
    /// A LocalQuote of a scope, which frees that scope's variables. No scope hides this.
    pub has_quoted_scope: bool,
}

impl PatternFlags {
    #[inline]
    pub fn of_node(ty: Type) -> Self {
        Self {
            has_variable: ty.is_a(types::VariableNode),
            has_wildcard: ty == types::SignNode,
            has_quoted_scope: false,
        }
    }

    /// For a link that is no scope.
    #[inline]
    pub fn of_link(ty: Type, members: &[&Atom]) -> Self {
        let mut flags = Self {
            has_variable: false,
            has_wildcard: ty == types::ChoiceLink || ty == types::SignatureLink,
            has_quoted_scope: locally_quoted_scope(ty, members).is_some(),
        };
        for member in members {
            flags.has_variable |= member.has_variable();
            flags.has_wildcard |= member.has_wildcard();
            flags.has_quoted_scope |= member.has_quoted_scope();
        }
        flags
    }
}

/// Whether an atom of this type is itself a variable or a wildcard, or may free a variable.
fn is_placeholder(ty: Type) -> bool {
    ty.is_a(types::VariableNode)
        || ty == types::LocalQuoteLink
        || [types::SignNode, types::ChoiceLink, types::SignatureLink].contains(&ty)
}

impl Atom {
    /// Whether the atom may hold a variable that a scope around it could bind. It may be quoted.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.has_variable() || self.has_quoted_scope()
    }

    #[inline]
    pub(super) fn has_variable(&self) -> bool {
        self.handle.has(Flag::HasVariable)
    }

    #[inline]
    pub(super) fn has_quoted_scope(&self) -> bool {
        self.handle.has_quoted_scope()
    }

    #[inline]
    fn has_wildcard(&self) -> bool {
        self.handle.has(Flag::HasWildcard)
    }

    #[inline]
    pub(super) fn pattern_flags(&self) -> PatternFlags {
        PatternFlags {
            has_variable: self.has_variable(),
            has_wildcard: self.has_wildcard(),
            has_quoted_scope: self.has_quoted_scope(),
        }
    }

    /// A quick filter: `false` for nearly every fact, and `true` for every pattern.
    #[inline]
    pub(crate) fn may_be_pattern(&self) -> bool {
        self.is_open() || self.has_wildcard()
    }
}

impl AtomSpace {
    /// Whether an atom states no fact. It has a free variable; or it has a wildcard or a quoted
    /// variable, and is part of a query or another scope.
    #[inline]
    pub fn is_pattern(&self, atom: &Atom) -> bool {
        atom.may_be_pattern() && (!atom.is_closed() || self.is_inside_a_scope(atom))
    }

    fn is_inside_a_scope(&self, atom: &Atom) -> bool {
        let mut pending = vec![atom.clone()];
        let mut visited = foldhash::HashSet::default();
        while let Some(part) = pending.pop() {
            for link in self.incoming(&part) {
                if link.is_a(types::ScopeLink) {
                    return true;
                }
                if visited.insert(link.clone()) {
                    pending.push(link);
                }
            }
        }
        false
    }

    /// Every atom that may be a pattern, found by a search upward from the variables and wildcards.
    /// `None` if that would read more than `budget` atoms.
    pub(super) fn possible_patterns(&self, mut budget: usize) -> Option<foldhash::HashSet<Atom>> {
        budget = budget.checked_sub(self.frame().depth)?;
        budget = budget.checked_sub(self.estimate_count(is_placeholder))?;

        let mut pending: Vec<Atom> = self.atoms_where(is_placeholder).collect();
        let mut found = foldhash::HashSet::default();
        while let Some(part) = pending.pop() {
            if found.insert(part.clone()) {
                budget = budget.checked_sub(self.incoming_count(&part, None))?;
                pending.extend(self.incoming(&part).filter(Atom::may_be_pattern));
            }
        }
        Some(found)
    }
}
