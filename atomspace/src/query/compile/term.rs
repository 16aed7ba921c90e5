//! Terms: the trees that are matched against atoms.

use crate::query::ids::{ConstantId, VariableId};
use crate::store::Atom;
use crate::store::scope::Restriction;
use crate::types::Type;

/// A data clause or a part of one. Terms are at most `MAX_TERM_DEPTH` deep, so plain recursion
/// over them is safe.
pub(crate) enum Term {
    /// Matches one atom.
    Constant(ConstantId),
    /// Matches any atom that the variable admits, and grounds the variable.
    Variable(VariableId),
    /// Matches a run of a link's members, and grounds the variable by a list of them.
    Glob(VariableId),
    /// Matches any atom that the restriction admits, and grounds nothing.
    Wildcard(Restriction),
    /// Matches a link, member by member.
    Link(Box<LinkTerm>),
    /// Matches what any of the alternatives matches.
    Choice(Vec<Term>),
    /// Matches like the term, and grounds the variable by the whole match.
    Named(VariableId, Box<Term>),
    /// Matches like the term, if the match is alpha-equivalent to the filled-in `original`.
    Scope { term: Box<Term>, original: Atom },
    /// In a Filter: matches a value of this type with such members, or a string that is the name
    /// of the only member.
    Values(Type, Vec<Term>),
}

pub(crate) struct LinkTerm {
    pub ty: Type,
    pub members: Vec<Term>,
    pub is_unordered: bool,
    pub has_glob: bool,
    /// See [`Term::is_simple`].
    pub is_simple: bool,
}

impl Term {
    /// Whether it matches an atom in at most one way, so that matching needs no backtracking.
    #[inline]
    pub fn is_simple(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::Wildcard(_) => true,
            Self::Link(link) => link.is_simple,
            Self::Named(_, term) => term.is_simple(),
            _ => false,
        }
    }

    pub fn is_glob(&self) -> bool {
        matches!(self, Self::Glob(_))
    }

    /// The terms directly inside this one.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Link(link) => &link.members,
            Self::Choice(terms) | Self::Values(_, terms) => terms,
            Self::Named(_, term) | Self::Scope { term, .. } => std::slice::from_ref(term),
            _ => &[],
        }
    }

    /// The term without the names and scopes around it.
    pub fn unwrapped(&self) -> &Self {
        match self {
            Self::Named(_, term) | Self::Scope { term, .. } => term.unwrapped(),
            _ => self,
        }
    }

    /// Visits this term and all below it, in prefix order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        for part in self.parts() {
            part.walk(visit);
        }
    }

    /// The variable that this very term grounds.
    pub fn variable(&self) -> Option<VariableId> {
        match self {
            Self::Variable(variable) | Self::Glob(variable) | Self::Named(variable, _) => {
                Some(*variable)
            }
            _ => None,
        }
    }

    /// Each variable once, in order of appearance.
    pub fn variables(&self) -> Vec<VariableId> {
        let mut variables = Vec::new();
        self.walk(&mut |term| {
            if let Some(variable) = term.variable()
                && !variables.contains(&variable)
            {
                variables.push(variable);
            }
        });
        variables
    }

    /// The variables that every match grounds. One that only some alternatives have is not.
    pub fn certain_variables(&self) -> Vec<VariableId> {
        let mut variables = self.variables();
        variables.retain(|&variable| self.always_grounds(variable));
        variables
    }

    fn always_grounds(&self, variable: VariableId) -> bool {
        let mut parts = self.parts().iter();
        match self {
            Self::Choice(_) => parts.all(|part| part.always_grounds(variable)),
            _ if self.variable() == Some(variable) => true,
            _ => parts.any(|part| part.always_grounds(variable)),
        }
    }
}
