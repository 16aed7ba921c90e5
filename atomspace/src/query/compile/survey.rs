//! Static analysis of a test: whether it is pure, and which links it reads values from.

use crate::query::is_test;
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

/// Whether executing a term has no side effects.
pub(crate) fn is_pure(term: &Atom) -> bool {
    Survey::of(term).is_pure
}

/// What one walk over the executable parts of a test finds.
pub(super) struct Survey<'a> {
    /// The links with variables whose values it always reads. It passes only if they are in the
    /// space, so searching for them can ground its variables.
    pub links_read: Vec<&'a Atom>,
    /// The members of its `IsClosed` links.
    pub checked_for_variables: Vec<&'a Atom>,
    /// Whether it has no side effects.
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
        if always_runs && let Some(link) = link_read_by(atom) {
            self.links_read.push(link);
        }
        let may_skip_members =
            ty.is_any(SHORT_CIRCUITING) || (ty.is_a(NotLink) && atom.members().len() > 1);
        for member in atom.members() {
            deep(|| self.visit(member, always_runs && !may_skip_members));
        }
    }
}

/// The data link with variables from which a `ValueOf` without a default reads.
fn link_read_by(atom: &Atom) -> Option<&Atom> {
    let ([owner] | [owner, _]) = atom.members() else {
        return None;
    };
    let is_read = atom.is_a(ValueOfLink)
        && owner.is_link()
        && owner.is_open()
        && !is_test(owner)
        && !owner.is_a(ExecutableLink);
    is_read.then_some(owner)
}
