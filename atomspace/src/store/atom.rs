//! The handle to a node, a link or a space.

use std::borrow::Borrow;
use std::sync::{Arc, OnceLock};

use super::arena::{Content, Flag, Handle, Id};
use super::draft::{LinkDraft, NodeDraft};
use super::frame::Frame;
use super::patterns::Blanks;
use super::{AtomSpace, Object, number};
use crate::error::{Error, Result, excerpt};
use crate::types::{self, Type};
use crate::value::{Value, Vector};

/// A node, a link or a space: a four-byte counted handle that is cheap to clone.
///
/// The content stays readable for as long as the handle lives, even after the atom was extracted,
/// and a handle never comes to name another atom. `==` tells whether two handles name the same
/// atom in the same space; [`Atom::same_content`] ignores spaces.
#[derive(Clone, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Atom(pub(super) Handle);

/// The content of an atom that is more than a name or members.
pub(super) enum Extra {
    Number {
        numbers: Vector<f64>,
        name: OnceLock<Box<str>>,
    },
    Object {
        name: Box<str>,
        object: Arc<dyn Object>,
    },
    Space(Frame),
    /// A ValueShimLink: a value that stands where an atom must. It is in no space.
    Shim(Value),
}

impl Extra {
    /// Cleans up after the last handle to the atom `id` was dropped.
    pub fn dispose(self, id: Id) {
        if let Self::Space(frame) = &self {
            frame.dissolve(id);
        }
    }
}

impl Atom {
    /// Makes a node that belongs to no space. [`AtomSpace::node`] makes one that does.
    pub fn node(ty: Type, name: &str) -> Result<Self> {
        NodeDraft::new(ty, name)?.build()
    }

    /// Makes a `NumberNode` that belongs to no space.
    pub fn number(numbers: impl Into<Vector<f64>>) -> Result<Self> {
        NodeDraft::number(types::NumberNode, numbers.into()).build()
    }

    /// Makes a link that belongs to no space. [`AtomSpace::link`] makes one that does.
    pub fn link<M: Borrow<Self>>(ty: Type, members: &[M]) -> Result<Self> {
        LinkDraft::with(ty, members, |draft| draft.build())
    }

    /// Like `link`, but takes any members. Filling in variables makes links that scripts cannot.
    pub(crate) fn unchecked_link<M: Borrow<Self>>(ty: Type, members: &[M]) -> Result<Self> {
        LinkDraft::unchecked(ty, members, |draft| draft.build())
    }

    /// An atom that executes to `value`. It equals only itself, and cannot be added to a space.
    pub(crate) fn shim(value: Value) -> Result<Self> {
        let content = Content::Extra(Extra::Shim(value));
        Handle::new(types::ValueShimLink, 0, Blanks::default(), content).map(Self)
    }

    #[inline]
    pub(crate) fn shim_value(&self) -> Option<&Value> {
        match self.0.extra() {
            Some(Extra::Shim(value)) => Some(value),
            _ => None,
        }
    }

    /// The atom that a value is, or a shim for it.
    pub(crate) fn from_value(value: Value) -> Result<Self> {
        if let Value::Atom(atom) = value {
            Ok(atom)
        } else {
            Self::shim(value)
        }
    }

    /// The inverse of `from_value`.
    pub(crate) fn to_value(&self) -> Value {
        self.shim_value().map_or_else(|| self.into(), Value::clone)
    }

    /// A handle to the atom with this id, which someone else is keeping alive.
    #[inline]
    pub(crate) fn from_id(id: Id) -> Option<Self> {
        id.upgrade().map(Self)
    }

    #[inline]
    pub(crate) fn is_stored(&self) -> bool {
        self.home().is_some()
    }

    /// The atom's exact type.
    #[inline]
    pub fn atom_type(&self) -> Type {
        self.id().ty()
    }

    /// Whether the atom's type is `ty` or descends from it.
    #[inline]
    pub fn is_a(&self, ty: Type) -> bool {
        self.atom_type().is_a(ty)
    }

    /// The name of a node or space; empty for a link.
    #[inline]
    pub fn name(&self) -> &str {
        self.0.name().unwrap_or_else(|| match self.0.extra() {
            Some(Extra::Number { numbers, name }) => name.get_or_init(|| number::name(numbers)),
            Some(Extra::Object { name, .. }) => name,
            Some(Extra::Space(frame)) => &frame.name,
            Some(Extra::Shim(_)) | None => "",
        })
    }

    /// The members of a link; empty for anything else.
    #[inline]
    pub fn members(&self) -> &[Self] {
        self.0.members().unwrap_or_default()
    }

    /// The numbers of a `NumberNode`.
    #[inline]
    pub fn numbers(&self) -> Option<&Vector<f64>> {
        match self.0.extra() {
            Some(Extra::Number { numbers, .. }) => Some(numbers),
            _ => None,
        }
    }

    /// What answers this node's messages, if its type was given to [`register_object`].
    ///
    /// [`register_object`]: crate::register_object
    #[inline]
    pub fn object(&self) -> Option<&Arc<dyn Object>> {
        match self.0.extra() {
            Some(Extra::Object { object, .. }) => Some(object),
            _ => None,
        }
    }

    /// The type that a `TypeNode` or one of its kin names.
    pub fn named_type(&self) -> Option<Type> {
        super::draft::names_a_type(self.atom_type()).then(|| Type::named(self.name()))?
    }

    /// The space that this atom is, if it is one.
    pub fn to_space(&self) -> Option<AtomSpace> {
        self.frame().map(|_| AtomSpace(self.clone()))
    }

    /// The space that holds this atom.
    pub fn space(&self) -> Option<AtomSpace> {
        let home = self.home()?;
        let space = Self(home.upgrade()?);
        // A space lets go of its atoms before its slot is reused, so this rules out a stranger.
        (self.home() == Some(home)).then_some(AtomSpace(space))
    }

    /// Whether the atom was extracted, or its space cleared or dropped. That is for good, unless a
    /// transaction is taken back: [`AtomSpace::add`] makes a new atom with the same content.
    #[inline]
    pub fn is_stale(&self) -> bool {
        self.0.has(Flag::Stale)
    }

    /// This atom, or in place of a stale one, a usable copy that belongs to no space.
    pub(crate) fn revived(&self) -> Result<Self> {
        if self.is_stale() {
            self.copy_over(self.members())
        } else {
            Ok(self.clone())
        }
    }

    /// A copy that is stale, as if it had been extracted.
    pub(crate) fn stale_copy(&self) -> Result<Self> {
        self.copy_over(self.members())
            .inspect(|copy| copy.0.set(Flag::Stale))
    }

    /// A hash of the content, equal for atoms that are [`Atom::same_content`].
    #[inline]
    pub fn content_hash(&self) -> u32 {
        self.0.hash()
    }

    #[inline]
    pub(crate) fn id(&self) -> Id {
        self.0.id()
    }

    #[inline]
    pub(crate) fn is_link(&self) -> bool {
        self.0.members().is_some()
    }

    /// Whether the atom may hold a variable that a scope around it could bind.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.0.has(Flag::Open)
    }

    #[inline]
    pub(super) fn home(&self) -> Option<Id> {
        self.id().home()
    }

    #[inline]
    pub(super) fn frame(&self) -> Option<&Frame> {
        match self.0.extra() {
            Some(Extra::Space(frame)) => Some(frame),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn ensure_fresh(&self) -> Result<()> {
        if self.is_stale() {
            Err(self.stale_error())
        } else {
            Ok(())
        }
    }

    #[cold]
    pub(super) fn stale_error(&self) -> Error {
        Error::Stale {
            atom: self.excerpt(),
        }
    }

    /// The start of the atom's text on one line, for messages.
    pub(crate) fn excerpt(&self) -> String {
        excerpt(format_args!("{self:?}"))
    }
}
