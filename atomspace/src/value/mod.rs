//! Values: what atoms carry, and what execution gives.
//!
//! A *plain* value is an immutable, shared vector. A *foreign* value implements [`ForeignValue`],
//! and gives a plain one when it is read.

mod array_bytes;
pub(crate) mod array_parts;
mod equality;
mod long_integers;
pub(crate) mod narrow;
mod queue;
pub(crate) mod recipe;
pub(crate) mod tensor;
mod truth;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub use ::tensor::Vector;
pub use array_bytes::{ArrayBytes, ArrayPlugin};
pub use array_parts::{ArrayParts, Elements};
pub use narrow::NarrowValue;
pub use queue::Queue;
pub(crate) use queue::distinct;
pub use truth::TruthValue;

use crate::Context;
use crate::error::{Error, Result, excerpt};
use crate::store::{Atom, AtomSpace};
use crate::types::{self, Type};

/// Data that an atom carries under a key, or that execution gives. Cloning one is cheap.
///
/// `==` compares contents: atoms whichever space holds them, and doubles within 49 units in the
/// last place. `Display` prints as scripts do, and a precision (`{:.8}`) abbreviates longer
/// vectors.
#[derive(Clone)]
#[non_exhaustive]
pub enum Value {
    /// `VoidValue`.
    Void,
    /// A node, a link or a space.
    Atom(Atom),
    /// `FloatValue`.
    Float(Vector<f64>),
    /// `Float32Value`.
    Float32(Vector<f32>),
    /// `BoolValue`.
    Bool(Vector<bool>),
    /// `StringValue`.
    String(Vector<String>),
    /// `LinkValue`.
    Link(Vector<Value>),
    /// `SectionValue`, of two members.
    Section(Vector<Value>),
    /// A stream, a container or a value on a device. [`Value::contents`] reads it.
    Foreign(Arc<dyn ForeignValue>),
}

/// A value whose contents are computed, awaited or fetched when they are read.
pub trait ForeignValue: Any + Send + Sync {
    /// Its type, which it also prints under.
    fn value_type(&self) -> Type;

    /// The present contents as a plain value. A stream takes a new sample.
    /// With a `caller`, an interrupt of its session ends a wait.
    fn contents(&self, caller: Option<&mut Context>) -> Result<Value>;

    /// The contents that `==` compares. `None` makes the value equal to itself alone.
    fn compared_contents(&self) -> Option<Value> {
        self.contents(None).ok()
    }

    /// Whether the value equals `other`, if that can be decided without reading their contents.
    fn equals(&self, _other: &Value) -> Option<bool> {
        None
    }

    /// The number of members, if that is known without reading the contents.
    fn known_len(&self) -> Option<usize> {
        None
    }

    /// Prints the value in a form of its own. By default, the contents are printed.
    fn print(&self, _f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        None
    }

    /// The extent along each axis, if the value is an array with two axes or more.
    fn shape(&self) -> Option<Vec<usize>> {
        None
    }

    /// The rows as arrays, if the value is a list of arrays whose contents would lose their type.
    fn typed_rows(&self) -> Result<Option<Vec<Value>>> {
        Ok(None)
    }

    /// The arguments from which [`Context::make_value`] makes such a value again. Storage saves
    /// these if there are any, and otherwise the contents.
    fn recipe(&self) -> Option<Vec<Value>> {
        None
    }

    /// The elements as bytes, if the value is a typed array. Storage saves these in place of a
    /// recipe.
    fn array_bytes(&self) -> Result<Option<ArrayBytes>> {
        Ok(None)
    }

    /// For a value that can change in place, a number that each change replaces with a new one.
    /// A database saves the value again when it differs.
    fn revision(&self) -> Option<u64> {
        None
    }

    /// What serde writes of an array, if its contents would not tell its shape and its element
    /// type.
    #[doc(hidden)]
    fn array_parts(&self) -> Result<Option<ArrayParts>> {
        let Some(shape) = self.shape() else {
            return Ok(None);
        };
        let flat = self.contents(None)?;
        Ok(Some(ArrayParts {
            ty: flat.value_type(),
            shape,
            elements: Elements::Plain(flat),
        }))
    }

    /// The present elements, if a device holds them. Later changes do not reach the result.
    #[doc(hidden)]
    fn device_data(&self) -> Result<Option<Arc<dyn ::tensor::backend::DeviceData>>> {
        Ok(None)
    }
}

impl Value {
    /// Wraps a value of a plug-in.
    pub fn foreign(value: impl ForeignValue) -> Self {
        Self::Foreign(Arc::new(value))
    }

    /// The foreign value inside, if it is a `T`.
    #[inline]
    pub fn downcast_ref<T: ForeignValue>(&self) -> Option<&T> {
        match self {
            Self::Foreign(foreign) => (&**foreign as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// The value's exact type.
    pub fn value_type(&self) -> Type {
        match self {
            Self::Void => types::VoidValue,
            Self::Atom(atom) => atom.atom_type(),
            Self::Float(_) => types::FloatValue,
            Self::Float32(_) => types::Float32Value,
            Self::Bool(_) => types::BoolValue,
            Self::String(_) => types::StringValue,
            Self::Link(_) => types::LinkValue,
            Self::Section(_) => types::SectionValue,
            Self::Foreign(foreign) => foreign.value_type(),
        }
    }

    /// Whether the value's type is `ty` or descends from it.
    pub fn is_a(&self, ty: Type) -> bool {
        self.value_type().is_a(ty)
    }

    /// The atom, if the value is one.
    #[inline]
    pub fn as_atom(&self) -> Option<&Atom> {
        match self {
            Self::Atom(atom) => Some(atom),
            _ => None,
        }
    }

    /// The doubles of a plain `FloatValue` or of a `NumberNode`.
    #[inline]
    pub fn as_floats(&self) -> Option<&[f64]> {
        match self {
            Self::Float(floats) => Some(floats),
            Self::Atom(atom) => atom.numbers().map(|numbers| &numbers[..]),
            _ => None,
        }
    }

    /// The text of a plain `StringValue` that has one string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(strings) if strings.len() == 1 => Some(&strings[0]),
            _ => None,
        }
    }

    /// The members of a plain `LinkValue` or `SectionValue`.
    pub fn as_values(&self) -> Option<&[Self]> {
        match self {
            Self::Link(members) | Self::Section(members) => Some(members),
            _ => None,
        }
    }

    /// A plain value with the present contents: a device vector is downloaded, a stream sampled,
    /// and an open queue awaited. [`Context::contents`] does the same and can be interrupted.
    pub fn contents(&self) -> Result<Cow<'_, Self>> {
        match self {
            Self::Foreign(foreign) => foreign.contents(None).map(Cow::Owned),
            plain => Ok(Cow::Borrowed(plain)),
        }
    }

    /// The numbers of any numeric vector or `NumberNode`, read as by [`Value::contents`].
    pub fn to_floats(&self) -> Result<Vector<f64>> {
        match &*self.contents()? {
            Self::Float(floats) => Some(floats.clone()),
            Self::Float32(floats) => Some(floats.iter().map(|&float| f64::from(float)).collect()),
            Self::Atom(atom) => atom.numbers().cloned(),
            _ => None,
        }
        .ok_or_else(|| Error::wrong_operand("reading numbers", "a numeric vector", self))
    }

    /// The members of any kind of `LinkValue`, such as a query's results, read as by
    /// [`Value::contents`].
    pub fn to_values(&self) -> Result<Vector<Self>> {
        match self.contents()?.into_owned() {
            Self::Link(members) | Self::Section(members) => Ok(members),
            _ => Err(Error::wrong_operand("reading members", "a LinkValue", self)),
        }
    }

    /// The start of the value's text on one line, for messages. Nothing is sampled or fetched.
    pub(crate) fn excerpt(&self) -> String {
        excerpt(format_args!("{self:?}"))
    }
}

impl From<Atom> for Value {
    fn from(atom: Atom) -> Self {
        Self::Atom(atom)
    }
}

impl From<&Atom> for Value {
    fn from(atom: &Atom) -> Self {
        Self::Atom(atom.clone())
    }
}

impl From<&AtomSpace> for Value {
    fn from(space: &AtomSpace) -> Self {
        space.as_atom().into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String([text.into()].into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        [text].into()
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        [number].into()
    }
}

impl From<bool> for Value {
    fn from(bit: bool) -> Self {
        [bit].into()
    }
}

macro_rules! vectors {
    ($($variant:ident($item:ty)),*) => {$(
        impl From<Vector<$item>> for Value {
            fn from(items: Vector<$item>) -> Self {
                Self::$variant(items)
            }
        }

        impl From<Vec<$item>> for Value {
            fn from(items: Vec<$item>) -> Self {
                Self::$variant(items.into())
            }
        }

        impl From<&[$item]> for Value {
            fn from(items: &[$item]) -> Self {
                Self::$variant(items.iter().cloned().collect())
            }
        }

        impl<const N: usize> From<[$item; N]> for Value {
            fn from(items: [$item; N]) -> Self {
                Self::$variant(items.into())
            }
        }
    )*};
}

vectors!(
    Float(f64),
    Float32(f32),
    Bool(bool),
    String(String),
    Link(Value)
);

/// The `FloatValue` or `Float32Value` that a vector of numbers reads as, such as a narrow value, a truth
/// value or an array of one axis. A stream is none.
pub fn plain_vector(value: &Value) -> Option<Value> {
    let has_numbers = value
        .value_type()
        .is_any(&[types::FloatValue, types::Float32Value]);
    let is_shaped = matches!(value, Value::Foreign(foreign) if foreign.shape().is_some_and(|shape| shape.len() > 1));
    if !has_numbers || is_shaped || value.is_a(types::StreamingSig) {
        return None;
    }
    Some(value.contents().ok()?.into_owned())
}
