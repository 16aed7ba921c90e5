//! Drafts: the content of an atom in canonical form, with its hash.
//!
//! A draft borrows its name or members, so looking up an atom that exists allocates nothing.

use std::borrow::Borrow;

use smallvec::SmallVec;

use super::arena::Content;
use super::atom::Extra;
use super::content::{lists_nodes_first, same_bits};
use super::patterns::PatternFlags;
use super::{Atom, checks, number, object, scope, syntax};
use crate::error::{Error, Result};
use crate::hash::{finish, mix, mix_bytes};
use crate::limits::MAX_ATOM_SIZE;
use crate::passwords;
use crate::types::{self, Type};
use crate::value::Vector;

/// Something that an atom can be looked up by: a draft, or another atom.
pub(super) trait Probe {
    fn ty(&self) -> Type;
    fn hash(&self) -> u32;
    /// Whether `atom`, which has this type and hash, has this content.
    fn matches(&self, atom: &Atom) -> bool;
    /// The nodes that a lazy row for this content would have.
    fn node_members(&self) -> Option<NodeMembers<'_>> {
        None
    }
}

/// A link whose members are all nodes.
pub(super) struct NodeMembers<'a> {
    pub link_type: Type,
    pub nodes: SmallVec<[&'a Atom; 4]>,
}

impl<'a> NodeMembers<'a> {
    /// Of the link with these members, or of its `List` if it has a label and that.
    fn of(link_type: Type, members: impl Iterator<Item = &'a Atom>) -> Option<Self> {
        let mut link = Self {
            link_type,
            nodes: members.collect(),
        };
        if let [label, list] = link.nodes[..]
            && !label.is_link()
            && list.atom_type() == types::ListLink
        {
            link = Self {
                link_type: types::ListLink,
                nodes: list.members().iter().collect(),
            };
        }
        let are_nodes = !link.nodes.is_empty() && !link.nodes.iter().any(|member| member.is_link());
        are_nodes.then_some(link)
    }
}

impl Probe for Atom {
    fn ty(&self) -> Type {
        self.atom_type()
    }

    fn hash(&self) -> u32 {
        self.content_hash()
    }

    fn matches(&self, atom: &Atom) -> bool {
        self.same_content(atom)
    }

    fn node_members(&self) -> Option<NodeMembers<'_>> {
        NodeMembers::of(self.atom_type(), self.members().iter())
    }
}

#[inline]
pub(super) fn names_a_type(ty: Type) -> bool {
    ty.is_a(types::TypeNode) && !ty.is_a(types::DefinedTypeNode)
}

/// The content hash of a node whose name is canonical.
#[inline]
pub(super) fn node_hash(ty: Type, name: &str) -> u32 {
    finish(mix_bytes(ty.name_hash(), name.as_bytes()))
}

/// The content hash of a link that is no scope, from those of its members in hash order.
#[inline]
pub(super) fn link_hash(ty: Type, members: impl Iterator<Item = u32>) -> u32 {
    finish(members.map(u64::from).fold(ty.name_hash(), mix))
}

pub(super) struct NodeDraft<'a> {
    ty: Type,
    hash: u32,
    name: &'a str,
    /// Present for a NumberNode, whose `name` is then unused.
    numbers: Option<Vector<f64>>,
}

impl<'a> NodeDraft<'a> {
    #[inline]
    pub fn new(ty: Type, name: &'a str) -> Result<Self> {
        if ty == types::SexprAst {
            syntax::check_word(name)?;
        } else if !ty.is_a(types::Node) {
            return Err(Error::WrongType {
                expected: "a node type",
                got: ty,
            });
        }
        if name.len() > MAX_ATOM_SIZE {
            return Err(Error::Limit {
                what: "bytes in a name",
                limit: MAX_ATOM_SIZE,
            });
        }

        if ty.is_a(types::NumberNode) {
            return Ok(Self::number(ty, number::parse(ty, name)?.into()));
        }
        if ty.is_a(types::StorageNode) {
            return Ok(Self::named(ty, passwords::remove(ty, name)));
        }
        if names_a_type(ty) {
            let named: Type = name.parse()?;
            // OpenCog keeps the spelling of this one type of node.
            if ty != types::TypeCoInhNode {
                return Ok(Self::named(ty, named.name()));
            }
        }
        Ok(Self::named(ty, name))
    }

    /// An unnamed space is called `*-space-N-*`, and storage adds a mark after the number. The hash
    /// is that of the number alone.
    pub fn space(name: &'a str) -> Self {
        let number = name
            .strip_prefix("*-space-")
            .and_then(|rest| rest.split('-').next());
        Self {
            name,
            ..Self::named(types::AtomSpace, number.unwrap_or(name))
        }
    }

    /// A draft whose name is taken as it is.
    #[inline]
    fn named(ty: Type, name: &'a str) -> Self {
        Self {
            ty,
            hash: node_hash(ty, name),
            name,
            numbers: None,
        }
    }

    pub fn number(ty: Type, mut numbers: Vector<f64>) -> Self {
        // All NaNs have one name, so they must be one atom.
        if numbers.iter().any(|number| number.is_nan()) {
            numbers = numbers
                .iter()
                .map(|&number| if number.is_nan() { f64::NAN } else { number })
                .collect();
        }
        let bits = numbers.iter().map(|number| number.to_bits());
        Self {
            ty,
            hash: finish(bits.fold(ty.name_hash(), mix)),
            name: "",
            numbers: Some(numbers),
        }
    }

    pub fn build(&self) -> Result<Atom> {
        let content = if let Some(numbers) = &self.numbers {
            Content::Extra(Extra::number(numbers))
        } else if let Some(make_object) = object::factory(self.ty) {
            Content::Extra(Extra::Object {
                name: self.name.into(),
                object: make_object(self.name)?,
            })
        } else {
            Content::Name(self.name)
        };
        Atom::allocate(self.ty, self.hash, PatternFlags::of_node(self.ty), content)
    }
}

impl Probe for NodeDraft<'_> {
    fn ty(&self) -> Type {
        self.ty
    }

    fn hash(&self) -> u32 {
        self.hash
    }

    #[inline]
    fn matches(&self, atom: &Atom) -> bool {
        match (&self.numbers, atom.numbers()) {
            (Some(mine), Some(theirs)) => same_bits(mine, theirs),
            _ => self.name == atom.name(),
        }
    }
}

/// Its members lie on the stack of the function that makes it, so it is handed to a closure.
pub(super) struct LinkDraft<'a> {
    ty: Type,
    hash: u32,
    pattern: PatternFlags,
    pub members: &'a [&'a Atom],
}

impl LinkDraft<'_> {
    /// Checks the members, puts them in canonical form, and hands the draft to `then`.
    #[inline]
    pub fn with<M: Borrow<Atom>, T>(
        ty: Type,
        members: &[M],
        then: impl FnOnce(&LinkDraft<'_>) -> Result<T>,
    ) -> Result<T> {
        checks::check_members(ty, members)?;
        Self::unchecked(ty, members, then)
    }

    /// Like `with`, but takes any members.
    #[inline]
    pub fn unchecked<M: Borrow<Atom>, T>(
        ty: Type,
        members: &[M],
        then: impl FnOnce(&LinkDraft<'_>) -> Result<T>,
    ) -> Result<T> {
        if !ty.is_a(types::Link) {
            return Err(Error::WrongType {
                expected: "a link type",
                got: ty,
            });
        }
        if members.len() > MAX_ATOM_SIZE {
            return Err(Error::Limit {
                what: "members of a link",
                limit: MAX_ATOM_SIZE,
            });
        }

        let identity;
        let mut members: SmallVec<[&Atom; 4]> = members.iter().map(Borrow::borrow).collect();
        // `(Minus x)` is `(Minus 0 x)`, and `(Divide x)` is `(Divide 1 x)`.
        if members.len() == 1 && ty.is_any(&[types::MinusLink, types::DivideLink]) {
            identity = Atom::number([if ty.is_a(types::MinusLink) { 0.0 } else { 1.0 }])?;
            members.insert(0, &identity);
        }
        if ty.is_a(types::UnorderedSig) {
            members.sort_unstable_by(|a, b| a.content_order(b));
        }

        let (hash, pattern) = if ty.is_a(types::ScopeLink) {
            scope::hash_and_flags(ty, &members)?
        } else {
            let hash = link_hash(ty, members.iter().map(|member| member.content_hash()));
            (hash, PatternFlags::of_link(ty, &members))
        };
        if lists_nodes_first(ty) {
            members.sort_by_key(|member| member.is_link());
        }
        then(&LinkDraft {
            ty,
            hash,
            pattern,
            members: &members,
        })
    }

    /// For a link of plain data, whose members are in canonical order and no patterns.
    #[inline]
    pub fn plain<'a>(ty: Type, members: &'a [&'a Atom]) -> LinkDraft<'a> {
        LinkDraft {
            ty,
            hash: link_hash(ty, members.iter().map(|member| member.content_hash())),
            pattern: PatternFlags::default(),
            members,
        }
    }

    /// Hands `then` the draft of a link that exists.
    pub fn of<T>(link: &Atom, then: impl FnOnce(&LinkDraft<'_>) -> T) -> T {
        let members: SmallVec<[&Atom; 4]> = link.members().iter().collect();
        then(&LinkDraft {
            ty: link.atom_type(),
            hash: link.content_hash(),
            pattern: link.pattern_flags(),
            members: &members,
        })
    }

    /// The same content, over other copies of the members.
    pub fn with_members<'b>(&self, members: &'b [&'b Atom]) -> LinkDraft<'b> {
        LinkDraft {
            ty: self.ty,
            hash: self.hash,
            pattern: self.pattern,
            members,
        }
    }

    pub fn build(&self) -> Result<Atom> {
        Atom::allocate(
            self.ty,
            self.hash,
            self.pattern,
            Content::Members(self.members),
        )
    }

    /// Whether no member has a free variable.
    pub fn is_closed(&self) -> bool {
        self.members.iter().all(|member| member.is_closed())
    }
}

impl Probe for LinkDraft<'_> {
    fn ty(&self) -> Type {
        self.ty
    }

    fn hash(&self) -> u32 {
        self.hash
    }

    #[inline]
    fn matches(&self, atom: &Atom) -> bool {
        let theirs = atom.members();
        // A word of a syntax tree has no members either, but is no empty list.
        let has_same_members = theirs.len() == self.members.len()
            && (!theirs.is_empty() || atom.is_link())
            && std::iter::zip(self.members, theirs).all(|(mine, theirs)| mine.same_content(theirs));
        has_same_members
            || (self.ty.is_a(types::ScopeLink) && scope::alpha_equal(self.members, atom))
    }

    fn node_members(&self) -> Option<NodeMembers<'_>> {
        NodeMembers::of(self.ty, self.members.iter().copied())
    }
}
