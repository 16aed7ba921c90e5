//! What can be told about a test before it runs.

use super::is_test;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::*;

/// The links that only read and compute, unless they are among `IMPURE`.
const PURE: &[Type] = &[
    NumericInputSig,
    CrispInputSig,
    BoolOpLink,
    ElementOfLink,
    ValueOfLink,
    ValueLiteralLink,
    ValueShimLink,
    EqualLink,
    IdenticalLink,
    ExclusiveLink,
    IsClosedLink,
    MemberLink,
    SubsetLink,
];
const IMPURE: &[Type] = &[SleepLink, StreamValueOfLink, RandomNumberLink];

/// The links that may give their result without executing all their members.
const SHORT_CIRCUITING: &[Type] = &[
    AndLink,
    OrLink,
    SequentialAndLink,
    SequentialOrLink,
    CondLink,
];

/// Whether a term does nothing but read and compute.
pub fn is_pure(term: &Atom) -> bool {
    Survey::of(term).is_pure
}

pub struct Survey<'a> {
    /// Links with variables that must be in the space for the test to pass, since it reads their values.
    pub links_read: Vec<&'a Atom>,
    /// The members of its `IsClosed` links.
    pub checked_for_variables: Vec<&'a Atom>,
    /// Whether it does nothing but read and compute.
    pub is_pure: bool,
    visited: foldhash::HashSet<&'a Atom>,
}

impl<'a> Survey<'a> {
    pub fn of(test: &'a Atom) -> Self {
        let mut survey = Self {
            links_read: Vec::new(),
            checked_for_variables: Vec::new(),
            is_pure: true,
            visited: foldhash::HashSet::default(),
        };
        survey.visit(test, true);
        survey
    }

    fn visit(&mut self, atom: &'a Atom, always_runs: bool) {
        if !atom.is_executable() || !self.visited.insert(atom) {
            return;
        }
        let ty = atom.atom_type();
        self.is_pure &= ty.is_any(PURE) && !ty.is_any(IMPURE);
        if ty.is_a(IsClosedLink) {
            self.checked_for_variables.extend(atom.members());
        }
        let has_default = atom.members().len() > 2;
        if ty.is_a(ValueOfLink)
            && always_runs
            && !has_default
            && let Some(holder) = atom.members().first()
            && holder.is_link()
            && holder.is_open()
            && !is_test(holder)
            && !holder.is_a(ExecutableLink)
        {
            self.links_read.push(holder);
        }
        let may_skip_members =
            ty.is_any(SHORT_CIRCUITING) || (ty.is_a(NotLink) && atom.members().len() > 1);
        for member in atom.members() {
            deep(|| self.visit(member, always_runs && !may_skip_members));
        }
    }
}
