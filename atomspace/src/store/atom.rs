//! [`Atom`], the handle to a node, a link or a space, and what can be read through it.

use std::borrow::Borrow;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::arena::{Content, Flag, Handle, Id};
use super::draft::{LinkDraft, NodeDraft, names_a_type};
use super::frame::Frame;
use super::patterns::PatternFlags;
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
pub struct Atom {
    pub(super) handle: Handle,
}

/// The content of an atom that is more than a name or members.
pub(super) enum Extra {
    Number {
        numbers: Vector<f64>,
        /// Made when it is first read.
        name: OnceLock<Box<str>>,
    },
    Object {
        name: Box<str>,
        object: Arc<dyn Object>,
    },
    Space(Frame),
    /// A `ValueShimLink`, which lets a value stand where an atom must. It is in no space.
    Shim(Value),
}

impl Extra {
    pub fn number(numbers: &Vector<f64>) -> Self {
        Self::Number {
            numbers: numbers.clone(),
            name: OnceLock::new(),
        }
    }

    /// Cleans up after the last handle to the atom `id` was dropped.
    pub fn dispose(self, id: Id) {
        if let Self::Space(frame) = &self {
            frame.dispose(id);
        }
    }
}

/// Making atoms that belong to no space.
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
        Self::allocate(types::ValueShimLink, 0, PatternFlags::default(), content)
    }

    /// The atom that a value is, or else a shim for it.
    pub(crate) fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Atom(atom) => Ok(atom),
            value => Self::shim(value),
        }
    }

    /// This atom, or in place of a stale one, a usable copy that belongs to no space.
    pub(crate) fn revived(&self) -> Result<Self> {
        if self.is_stale() {
            self.copy_with_members(self.members())
        } else {
            Ok(self.clone())
        }
    }

    /// A copy that is stale, as if it had been extracted.
    pub(crate) fn stale_copy(&self) -> Result<Self> {
        let copy = self.copy_with_members(self.members())?;
        copy.handle.set(Flag::Stale);
        Ok(copy)
    }

    /// A new atom with this one's content, over the given copies of its members.
    /// The copy of an object node shares the object. A space is its own copy.
    pub(super) fn copy_with_members<M: Borrow<Self>>(&self, members: &[M]) -> Result<Self> {
        let members: SmallVec<[&Self; 4]> = members.iter().map(Borrow::borrow).collect();
        let content = match self.handle.extra() {
            Some(Extra::Space(_)) => return Ok(self.clone()),
            Some(Extra::Shim(value)) => {
                return Err(Error::wrong_operand(
                    "a link in a space",
                    "atoms as its members",
                    value,
                ));
            }
            Some(Extra::Number { numbers, .. }) => Content::Extra(Extra::number(numbers)),
            Some(Extra::Object { name, object }) => Content::Extra(Extra::Object {
                name: name.clone(),
                object: object.clone(),
            }),
            None if self.is_link() => Content::Members(&members),
            None => Content::Name(self.name()),
        };
        Self::allocate(
            self.atom_type(),
            self.content_hash(),
            self.pattern_flags(),
            content,
        )
    }

    #[inline]
    pub(super) fn allocate(
        ty: Type,
        hash: u32,
        pattern: PatternFlags,
        content: Content<'_>,
    ) -> Result<Self> {
        let handle = Handle::new(ty, hash, pattern, content)?;
        Ok(Self { handle })
    }

    /// A handle to whatever has this id now. Unless the atom is kept alive, that may be another.
    #[inline]
    pub(crate) fn from_id(id: Id) -> Option<Self> {
        id.upgrade().map(|handle| Self { handle })
    }

    /// The atom whose id has this number. It is the intended one only if that was kept alive.
    #[inline]
    pub(crate) fn from_number(number: u32) -> Option<Self> {
        Self::from_id(Id::checked(number)?)
    }
}

/// Reading an atom's content.
impl Atom {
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
        if let Some(name) = self.handle.name() {
            return name;
        }
        match self.handle.extra() {
            Some(Extra::Number { numbers, name }) => name.get_or_init(|| number::name(numbers)),
            Some(Extra::Object { name, .. }) => name,
            Some(Extra::Space(frame)) => &frame.name,
            Some(Extra::Shim(_)) | None => "",
        }
    }

    /// The members of a link; empty for anything else.
    #[inline]
    pub fn members(&self) -> &[Self] {
        self.handle.members().unwrap_or_default()
    }

    /// The numbers of a `NumberNode`.
    #[inline]
    pub fn numbers(&self) -> Option<&Vector<f64>> {
        match self.handle.extra() {
            Some(Extra::Number { numbers, .. }) => Some(numbers),
            _ => None,
        }
    }

    /// What answers this node's messages, if its type was given to [`register_object`].
    ///
    /// [`register_object`]: crate::register_object
    #[inline]
    pub fn object(&self) -> Option<&Arc<dyn Object>> {
        match self.handle.extra() {
            Some(Extra::Object { object, .. }) => Some(object),
            _ => None,
        }
    }

    /// The type that a `TypeNode`, or a node of a subtype, names.
    #[inline]
    pub fn named_type(&self) -> Option<Type> {
        if !names_a_type(self.atom_type()) {
            return None;
        }
        Type::named(self.name())
    }

    /// The space that this atom is, if it is one.
    pub fn to_space(&self) -> Option<AtomSpace> {
        self.is_space().then(|| AtomSpace { atom: self.clone() })
    }

    /// Whether executing the atom can give anything but the atom itself.
    #[inline]
    pub fn is_executable(&self) -> bool {
        const EXECUTABLE: &[Type] = &[
            types::ExecutableLink,
            types::EvaluatableLink,
            types::NameNode,
            types::DefinedProcedureNode,
        ];
        let ty = self.atom_type();
        ty.is_any(EXECUTABLE) && !ty.is_a(types::ChoiceLink)
    }

    /// A hash of the content, equal for atoms that are [`Atom::same_content`].
    #[inline]
    pub fn content_hash(&self) -> u32 {
        self.handle.hash()
    }

    #[inline]
    pub(crate) fn id(&self) -> Id {
        self.handle.id()
    }

    #[inline]
    pub(crate) fn is_link(&self) -> bool {
        self.handle.members().is_some()
    }

    /// The value that a shim stands for.
    #[inline]
    pub(crate) fn shim_value(&self) -> Option<&Value> {
        match self.handle.extra() {
            Some(Extra::Shim(value)) => Some(value),
            _ => None,
        }
    }

    /// The inverse of `from_value`.
    pub(crate) fn to_value(&self) -> Value {
        match self.shim_value() {
            Some(value) => value.clone(),
            None => self.into(),
        }
    }

    #[inline]
    pub(super) fn frame(&self) -> Option<&Frame> {
        match self.handle.extra() {
            Some(Extra::Space(frame)) => Some(frame),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn is_space(&self) -> bool {
        self.frame().is_some()
    }

    /// The start of the atom's text on one line, for messages.
    pub(crate) fn excerpt(&self) -> String {
        excerpt(format_args!("{self:?}"))
    }
}

/// Where an atom lives.
impl Atom {
    /// The space that holds this atom.
    pub fn space(&self) -> Option<AtomSpace> {
        let home = self.home()?;
        let atom = Self::from_id(home)?;
        // A space lets go of its atoms before its slot is reused. If this atom still has the same
        // home, the slot is therefore still that space's.
        (self.home() == Some(home)).then_some(AtomSpace { atom })
    }

    /// Whether the atom was extracted, or its space cleared or dropped. That is for good, unless a
    /// transaction is rolled back: [`AtomSpace::add`] makes a new atom with the same content.
    #[inline]
    pub fn is_stale(&self) -> bool {
        self.handle.has(Flag::Stale)
    }

    /// Whether any space holds this atom.
    #[inline]
    pub(crate) fn is_stored(&self) -> bool {
        self.home().is_some()
    }

    #[inline]
    pub(super) fn home(&self) -> Option<Id> {
        self.id().home()
    }

    #[inline]
    pub(super) fn ensure_fresh(&self) -> Result<()> {
        if self.is_stale() {
            return Err(self.stale_error());
        }
        Ok(())
    }

    #[cold]
    pub(super) fn stale_error(&self) -> Error {
        Error::Stale {
            atom: self.excerpt(),
        }
    }
}
