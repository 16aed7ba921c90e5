//! Structural equality and order of atoms, whichever spaces hold them.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{Atom, Id, scope};
use crate::stack::deep;
use crate::tuning::LINKS_BEFORE_MEMOISING;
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

/// A quick filter for two different atoms. One space never holds two copies.
#[inline]
fn may_be_copies(a: &Atom, b: &Atom) -> bool {
    a.content_hash() == b.content_hash()
        && a.atom_type() == b.atom_type()
        && a.home().is_none_or(|home| b.home() != Some(home))
}

pub(super) fn same_bits(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.to_bits() == b.to_bits())
}

#[derive(Default)]
struct Comparison {
    links_seen: usize,
    /// Pairs found equal, so that shared subtrees are compared once. Small atoms do without.
    equal: Option<foldhash::HashSet<(Id, Id)>>,
}

impl Comparison {
    fn same(&mut self, a: &Atom, b: &Atom) -> bool {
        if a == b {
            return true;
        }
        if !may_be_copies(a, b) {
            return false;
        }
        if a.is_link() && b.is_link() {
            return self.same_links(a, b);
        }
        match (a.numbers(), b.numbers()) {
            (Some(a), Some(b)) => same_bits(a, b),
            // A space or a shim equals only itself.
            _ => !a.is_space() && a.shim_value().is_none() && a.name() == b.name(),
        }
    }

    fn same_links(&mut self, a: &Atom, b: &Atom) -> bool {
        let pair = (a.id(), b.id());
        if let Some(equal) = &self.equal
            && equal.contains(&pair)
        {
            return true;
        }

        self.links_seen += 1;
        let is_same = deep(|| {
            self.same_members(a.members(), b.members())
                || (a.is_a(types::ScopeLink) && scope::alpha_equal(a.members(), b))
        });
        if is_same && self.links_seen > LINKS_BEFORE_MEMOISING {
            self.equal.get_or_insert_default().insert(pair);
        }
        is_same
    }

    fn same_members(&mut self, a: &[Atom], b: &[Atom]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.same(a, b))
    }
}

/// Orders two atoms whose hashes are equal.
#[cold]
fn order_of_colliding(a: &Atom, b: &Atom) -> Ordering {
    if a.same_content(b) {
        return Ordering::Equal;
    }
    let [head_of_a, head_of_b] =
        [a, b].map(|atom| (atom.atom_type().name(), atom.name(), atom.members().len()));
    if head_of_a != head_of_b {
        return head_of_a.cmp(&head_of_b);
    }
    for (a, b) in a.members().iter().zip(b.members()) {
        let order = deep(|| a.content_order(b));
        if order.is_ne() {
            return order;
        }
    }
    a.id().cmp(&b.id())
}

/// An atom as the key of a map that ignores spaces.
#[derive(Clone)]
pub(crate) struct ByContent(pub Atom);

impl ByContent {
    #[inline]
    pub(super) fn of(atom: &Atom) -> Self {
        Self(atom.clone())
    }
}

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
