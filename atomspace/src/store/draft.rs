//! Content in canonical form, ready to be looked up or made into an atom.

use std::borrow::Borrow;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::arena::{Content, Handle};
use super::atom::Extra;
use super::patterns::Blanks;
use super::{Atom, checks, number, object, scope};
use crate::error::{Error, Result};
use crate::hash::{finish, mix, mix_bytes};
use crate::limits::ATOM_SIZE;
use crate::types::{self, Type};
use crate::value::Vector;

/// Something that an atom can be looked up by.
pub(super) trait Probe {
    fn ty(&self) -> Type;
    fn hash(&self) -> u32;
    /// Whether `atom`, which has this type and hash, has this content.
    fn matches(&self, atom: &Atom) -> bool;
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
}

pub(super) fn names_a_type(ty: Type) -> bool {
    ty.is_a(types::TypeNode) && !ty.is_a(types::DefinedTypeNode)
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
        match ty {
            _ if ty.is_a(types::Node) => {}
            types::SexprAst => super::syntax::check_word(name)?,
            _ => {
                return Err(Error::WrongType {
                    expected: "a node type",
                    got: ty,
                });
            }
        }
        if name.len() > ATOM_SIZE {
            return Err(Error::Limit {
                what: "bytes in a name",
                limit: ATOM_SIZE,
            });
        }
        if ty.is_a(types::NumberNode) {
            let numbers = number::parse(name).map_err(|reason| Error::malformed(ty, reason))?;
            return Ok(Self::number(ty, numbers.into()));
        }
        if ty.is_a(types::StorageNode) {
            return Ok(Self::named(ty, crate::passwords::remove(ty, name)));
        }
        let long_name = if names_a_type(ty) {
            name.parse::<Type>()?.name()
        } else {
            name
        };
        // The reference keeps the spelling of this one type.
        Ok(Self::named(
            ty,
            if ty == types::TypeCoInhNode {
                name
            } else {
                long_name
            },
        ))
    }

    /// Storage adds a mark to the number in the name of an unnamed space. The hash ignores that.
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
            hash: Self::hash_of(ty, name),
            name,
            numbers: None,
        }
    }

    #[inline]
    pub fn hash_of(ty: Type, name: &str) -> u32 {
        finish(mix_bytes(ty.name_hash(), name.as_bytes()))
    }

    pub fn number(ty: Type, mut numbers: Vector<f64>) -> Self {
        if numbers.iter().any(|n| n.is_nan()) {
            // All NaNs have one name, so they must be one atom.
            numbers = numbers
                .iter()
                .map(|&n| if n.is_nan() { f64::NAN } else { n })
                .collect();
        }
        let hash = finish(
            numbers
                .iter()
                .fold(ty.name_hash(), |hash, n| mix(hash, n.to_bits())),
        );
        Self {
            ty,
            hash,
            name: "",
            numbers: Some(numbers),
        }
    }

    pub fn build(&self) -> Result<Atom> {
        let content = if let Some(numbers) = &self.numbers {
            Content::Extra(Extra::Number {
                numbers: numbers.clone(),
                name: OnceLock::new(),
            })
        } else if let Some(make) = object::factory(self.ty) {
            Content::Extra(Extra::Object {
                name: self.name.into(),
                object: make(self.name)?,
            })
        } else {
            Content::Name(self.name)
        };
        Handle::new(self.ty, self.hash, Blanks::of_node(self.ty), content).map(Atom)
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
            (Some(mine), Some(theirs)) => super::content::compare_numbers(mine, theirs).is_eq(),
            _ => self.name == atom.name(),
        }
    }
}

pub(super) struct LinkDraft<'a> {
    ty: Type,
    hash: u32,
    blanks: Blanks,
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
        if members.len() > ATOM_SIZE {
            return Err(Error::Limit {
                what: "members of a link",
                limit: ATOM_SIZE,
            });
        }
        let unit;
        let mut members: SmallVec<[&Atom; 4]> = members.iter().map(Borrow::borrow).collect();
        if members.len() == 1 && ty.is_any(&[types::MinusLink, types::DivideLink]) {
            unit = Atom::number([if ty.is_a(types::MinusLink) { 0.0 } else { 1.0 }])?;
            members.insert(0, &unit);
        }
        if ty.is_a(types::UnorderedSig) {
            members.sort_unstable_by(|a, b| a.content_order(b));
        }
        let (hash, blanks) = if ty.is_a(types::ScopeLink) {
            let (hash, has_variable) = scope::hash_and_openness(ty, &members)?;
            (
                hash,
                Blanks {
                    has_variable,
                    has_wildcard: false,
                },
            )
        } else {
            let mix_in = |hash, member: &&Atom| mix(hash, member.content_hash().into());
            let hash = finish(members.iter().fold(ty.name_hash(), mix_in));
            (hash, Blanks::of_link(ty, &members))
        };
        then(&LinkDraft {
            ty,
            hash,
            blanks,
            members: &members,
        })
    }

    /// Hands `then` the draft of a link that exists.
    pub fn of<T>(link: &Atom, then: impl FnOnce(&LinkDraft<'_>) -> T) -> T {
        let members: SmallVec<[&Atom; 4]> = link.members().iter().collect();
        let (ty, hash) = (link.atom_type(), link.content_hash());
        then(&LinkDraft {
            ty,
            hash,
            blanks: link.blanks(),
            members: &members,
        })
    }

    /// The same content, over other copies of the members.
    pub fn over<'b>(&self, members: &'b [&'b Atom]) -> LinkDraft<'b> {
        LinkDraft {
            ty: self.ty,
            hash: self.hash,
            blanks: self.blanks,
            members,
        }
    }

    pub fn build(&self) -> Result<Atom> {
        Handle::new(
            self.ty,
            self.hash,
            self.blanks,
            Content::Members(self.members),
        )
        .map(Atom)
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
        let alike = theirs.len() == self.members.len()
            && (!theirs.is_empty() || atom.is_link())
            && self
                .members
                .iter()
                .zip(theirs)
                .all(|(mine, theirs)| mine.same_content(theirs));
        alike || (self.ty.is_a(types::ScopeLink) && scope::alpha_equal(self.members, atom))
    }
}

impl Atom {
    /// A new atom in no space with this one's content, over other copies of its members.
    /// The copy of an object node shares the object.
    pub(super) fn copy_over<M: Borrow<Self>>(&self, members: &[M]) -> Result<Self> {
        let members: SmallVec<[&Self; 4]> = members.iter().map(Borrow::borrow).collect();
        let content = match self.0.extra() {
            Some(Extra::Space(_)) => return Ok(self.clone()),
            Some(Extra::Shim(value)) => {
                return Err(Error::wrong_operand(
                    "a link in a space",
                    "atoms as its members",
                    value,
                ));
            }
            Some(Extra::Number { numbers, .. }) => Content::Extra(Extra::Number {
                numbers: numbers.clone(),
                name: OnceLock::new(),
            }),
            Some(Extra::Object { name, object }) => Content::Extra(Extra::Object {
                name: name.clone(),
                object: object.clone(),
            }),
            None if self.is_link() => Content::Members(&members),
            None => Content::Name(self.name()),
        };
        Handle::new(
            self.atom_type(),
            self.content_hash(),
            self.blanks(),
            content,
        )
        .map(Self)
    }
}
