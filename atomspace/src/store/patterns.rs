//! Tells patterns from facts.

use super::arena::Flag;
use super::{Atom, AtomSpace};
use crate::types::{self, Type};

/// What an atom holds, at any depth, that only a pattern would. A scope hides both.
#[derive(Clone, Copy, Default)]
pub(super) struct Blanks {
    /// A variable that a scope around the atom could bind.
    pub has_variable: bool,
    /// A Sign, a Signature or a Choice.
    pub has_wildcard: bool,
}

impl Blanks {
    #[inline]
    pub fn of_node(ty: Type) -> Self {
        Self {
            has_variable: ty.is_a(types::VariableNode),
            has_wildcard: ty == types::SignNode,
        }
    }

    /// For a link that is no scope.
    #[inline]
    pub fn of_link(ty: Type, members: &[&Atom]) -> Self {
        let mut blanks = Self {
            has_variable: false,
            has_wildcard: ty == types::ChoiceLink || ty == types::SignatureLink,
        };
        for member in members {
            blanks.has_variable |= member.is_open();
            blanks.has_wildcard |= member.0.has(Flag::Wildcard);
        }
        blanks
    }
}

impl Atom {
    #[inline]
    pub(super) fn blanks(&self) -> Blanks {
        Blanks {
            has_variable: self.is_open(),
            has_wildcard: self.0.has(Flag::Wildcard),
        }
    }

    /// A quick filter: `false` for nearly every fact, and `true` for every pattern.
    #[inline]
    pub(crate) fn may_be_pattern(&self) -> bool {
        self.is_open() || self.0.has(Flag::Wildcard)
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
        let mut waiting = vec![atom.clone()];
        let mut visited = foldhash::HashSet::default();
        while let Some(part) = waiting.pop() {
            for link in self.incoming(&part) {
                if link.is_a(types::ScopeLink) {
                    return true;
                }
                if visited.insert(link.clone()) {
                    waiting.push(link);
                }
            }
        }
        false
    }
}
