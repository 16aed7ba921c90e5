//! Structural equality and order of atoms, whichever spaces hold them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{Atom, Id, scope};
use crate::stack::deep;
use crate::tuning::LINKS_BEFORE_MEMOISING;
use crate::types::{self, Type};

impl Atom {
    /// Whether two atoms have the same type and the same name or members, whichever spaces hold
    /// them. Scopes may differ in the names of their bound variables.
    #[inline]
    pub fn same_content(&self, other: &Self) -> bool {
        self == other || (may_be_copies(self, other) && Comparison::default().same(self, other))
    }

    /// An arbitrary total order on contents, the same in every run. Within an unordered link, the
    /// nodes are in this order, and so are the links after them.
    #[inline]
    pub fn content_order(&self, other: &Self) -> Ordering {
        self.content_hash()
            .cmp(&other.content_hash())
            .then_with(|| order_of_colliding(self, other))
    }

    /// The members in the order in which they are hashed and stored. For an unordered link that is
    /// [`Self::content_order`], with nodes and links mixed.
    #[inline]
    pub(crate) fn members_in_hash_order(&self) -> Cow<'_, [Self]> {
        let members = self.members();
        if let [first, .., last] = members
            && lists_nodes_first(self.atom_type())
            && first.is_link() != last.is_link()
        {
            let mut sorted = members.to_vec();
            sorted.sort_by(Self::content_order);
            return Cow::Owned(sorted);
        }
        Cow::Borrowed(members)
    }
}

/// Whether a link of this type moves its nodes before its links, once its hash is known. A scope
/// does not, since the position of a member decides its role.
#[inline]
pub(super) fn lists_nodes_first(ty: Type) -> bool {
    ty.is_a(types::UnorderedSig) && !ty.is_a(types::ScopeLink)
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
    let members_of_a = a.members_in_hash_order();
    let members_of_b = b.members_in_hash_order();
    for (a, b) in members_of_a.iter().zip(members_of_b.iter()) {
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
