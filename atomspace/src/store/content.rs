//! Comparing atoms by what they say, whichever spaces hold them.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{Atom, Id, scope};
use crate::stack::deep;
use crate::types;

impl Atom {
    /// Whether two atoms have the same type and the same name or members, whichever spaces hold
    /// them. Scopes may differ in the names of their bound variables.
    #[inline]
    pub fn same_content(&self, other: &Self) -> bool {
        self == other || (may_be_copies(self, other) && Comparison::default().same(self, other))
    }

    /// An arbitrary total order on contents, the same in every run. Unordered links use it.
    #[inline]
    pub fn content_order(&self, other: &Self) -> Ordering {
        self.content_hash()
            .cmp(&other.content_hash())
            .then_with(|| order_of_colliding(self, other))
    }
}

#[inline]
fn may_be_copies(a: &Atom, b: &Atom) -> bool {
    // A space holds each content once.
    a.content_hash() == b.content_hash()
        && a.atom_type() == b.atom_type()
        && a.home().is_none_or(|home| b.home() != Some(home))
}

pub(super) fn compare_numbers(a: &[f64], b: &[f64]) -> Ordering {
    a.iter()
        .map(|n| n.to_bits())
        .cmp(b.iter().map(|n| n.to_bits()))
}

#[derive(Default)]
struct Comparison {
    links_seen: usize,
    /// Pairs found equal, so that shared subtrees are compared once. Small atoms do without.
    equal: Option<foldhash::HashSet<(Id, Id)>>,
}

impl Comparison {
    fn same(&mut self, a: &Atom, b: &Atom) -> bool {
        if a == b || !may_be_copies(a, b) {
            return a == b;
        }
        if !a.is_link() || !b.is_link() {
            return match (a.numbers(), b.numbers()) {
                (Some(a), Some(b)) => compare_numbers(a, b).is_eq(),
                _ => a.frame().is_none() && a.shim_value().is_none() && a.name() == b.name(),
            };
        }
        let pair = (a.id(), b.id());
        if self
            .equal
            .as_ref()
            .is_some_and(|equal| equal.contains(&pair))
        {
            return true;
        }
        self.links_seen += 1;
        let (mine, theirs) = (a.members(), b.members());
        let same = deep(|| {
            (mine.len() == theirs.len() && mine.iter().zip(theirs).all(|(a, b)| self.same(a, b)))
                || (a.is_a(types::ScopeLink) && scope::alpha_equal(mine, b))
        });
        if same && self.links_seen > 32 {
            self.equal.get_or_insert_default().insert(pair);
        }
        same
    }
}

#[cold]
fn order_of_colliding(a: &Atom, b: &Atom) -> Ordering {
    if a.same_content(b) {
        return Ordering::Equal;
    }
    let by_members = || {
        let pairs = a.members().iter().zip(b.members());
        deep(|| {
            pairs
                .map(|(a, b)| a.content_order(b))
                .find(|order| order.is_ne())
        })
    };
    (a.atom_type().name(), a.name(), a.members().len())
        .cmp(&(b.atom_type().name(), b.name(), b.members().len()))
        .then_with(|| by_members().unwrap_or_else(|| a.id().cmp(&b.id())))
}

/// An atom as the key of a map that ignores spaces.
#[derive(Clone)]
pub(crate) struct ByContent(pub Atom);

impl PartialEq for ByContent {
    fn eq(&self, other: &Self) -> bool {
        self.0.same_content(&other.0)
    }
}

impl Eq for ByContent {}

impl Hash for ByContent {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0.content_hash());
    }
}
