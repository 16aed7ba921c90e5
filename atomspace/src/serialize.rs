//! Serde for types, atoms and values.
//!
//! The forms hold type names and content, never ids. An atom is read back outside any space and
//! without its values; an array keeps its shape and element type, and a matrix its atoms. Any other
//! foreign value is written as its present contents.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Error;
use crate::matrix::MatrixParts;
use crate::stack::deep;
use crate::store::{Atom, AtomSpace};
use crate::types::{self, Type};
use crate::value::tensor::{TensorValue, to_tensor};
use crate::value::{ArrayParts, Elements, TruthValue, Value};

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(D::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Atom", rename_all = "lowercase")]
enum AtomForm<'a> {
    Node(Type, Cow<'a, str>),
    Link(Type, Cow<'a, [Atom]>),
}

impl Serialize for Atom {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let form = if self.is_link() {
            AtomForm::Link(self.atom_type(), self.members().into())
        } else {
            AtomForm::Node(self.atom_type(), self.name().into())
        };
        deep(|| form.serialize(serializer))
    }
}

impl<'de> Deserialize<'de> for Atom {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deep(|| AtomForm::deserialize(deserializer))? {
            AtomForm::Node(types::AtomSpace, name) => {
                AtomSpace::with_parents(Some(&name), &[]).map(|space| space.as_atom().clone())
            }
            AtomForm::Node(ty, name) => Self::node(ty, &name),
            AtomForm::Link(ty, members) => Self::link(ty, &members),
        }
        .map_err(D::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Value", rename_all = "lowercase")]
enum ValueForm<'a> {
    Void,
    Atom(Cow<'a, Atom>),
    Float(Vec<Float<f64>>),
    Float32(Vec<Float<f32>>),
    Bool(Cow<'a, [bool]>),
    String(Cow<'a, [String]>),
    Link(Cow<'a, [Value]>),
    Section(Cow<'a, Value>, Cow<'a, Value>),
    Array(Box<ArrayParts>),
    Matrix(Box<MatrixParts>),
    Truth(Vec<Float<f64>>),
}

impl ValueForm<'_> {
    /// The form of a foreign value that is more than its contents.
    fn of_foreign(value: &Value) -> crate::Result<Option<Self>> {
        let Value::Foreign(foreign) = value else {
            return Ok(None);
        };
        if value.downcast_ref::<TruthValue>().is_some() {
            return Ok(Some(Self::Truth(
                value.to_floats()?.iter().copied().map(Float).collect(),
            )));
        }
        if let Some(matrix) = MatrixParts::of(value)? {
            return Ok(Some(Self::Matrix(matrix.into())));
        }
        Ok(foreign
            .array_parts()?
            .map(|array| Self::Array(array.into())))
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(form) = ValueForm::of_foreign(self).map_err(S::Error::custom)? {
            return form.serialize(serializer);
        }
        let contents = self.contents().map_err(S::Error::custom)?;
        let form = match &*contents {
            Self::Void => ValueForm::Void,
            Self::Atom(atom) => ValueForm::Atom(Cow::Borrowed(atom)),
            Self::Float(floats) => ValueForm::Float(floats.iter().copied().map(Float).collect()),
            Self::Float32(floats) => {
                ValueForm::Float32(floats.iter().copied().map(Float).collect())
            }
            Self::Bool(bits) => ValueForm::Bool(bits[..].into()),
            Self::String(texts) => ValueForm::String(texts[..].into()),
            Self::Section(pair) if pair.len() == 2 => {
                ValueForm::Section(Cow::Borrowed(&pair[0]), Cow::Borrowed(&pair[1]))
            }
            Self::Link(members) | Self::Section(members) => ValueForm::Link(members[..].into()),
            Self::Foreign(_) => return contents.serialize(serializer),
        };
        deep(|| form.serialize(serializer))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match deep(|| ValueForm::deserialize(deserializer))? {
            ValueForm::Void => Self::Void,
            ValueForm::Atom(atom) => atom.into_owned().into(),
            ValueForm::Float(floats) => {
                Self::Float(floats.iter().map(|&Float(number)| number).collect())
            }
            ValueForm::Float32(floats) => {
                Self::Float32(floats.iter().map(|&Float(number)| number).collect())
            }
            ValueForm::Bool(bits) => bits.into_owned().into(),
            ValueForm::String(texts) => texts.into_owned().into(),
            ValueForm::Link(members) => members.into_owned().into(),
            ValueForm::Array(array) => array_value(*array).map_err(D::Error::custom)?,
            ValueForm::Matrix(matrix) => matrix.into_value().map_err(D::Error::custom)?,
            ValueForm::Truth(numbers) => {
                let truth = TruthValue::read(&Self::Float(
                    numbers.iter().map(|&Float(number)| number).collect(),
                ));
                truth
                    .ok_or_else(|| D::Error::custom("a truth value has two or three numbers"))?
                    .into()
            }
            ValueForm::Section(head, body) => {
                Self::Section([head.into_owned(), body.into_owned()].into())
            }
        })
    }
}

/// Puts an array together: as a lazy value if its type is a plain one, and else on a device.
fn array_value(parts: ArrayParts) -> crate::Result<Value> {
    let is_plain = [types::FloatValue, types::Float32Value, types::BoolValue].contains(&parts.ty);
    let flat = match &parts.elements {
        Elements::Plain(flat) if is_plain => flat,
        _ => return parts.into_device_array(),
    };
    let tensor = to_tensor(flat)?
        .filter(|_| flat.value_type() == parts.ty)
        .ok_or_else(|| Error::malformed(parts.ty, "its elements are of another type"))?;
    Ok(TensorValue::wrap(
        tensor.reshape(&parts.shape)?,
        tensor::Options::of_process(),
    ))
}

/// A float that is written as a word where a text format, such as JSON, has no number for it.
struct Float<T>(T);

impl<T: Serialize + Copy + Into<f64>> Serialize for Float<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(float) = *self;
        let number: f64 = float.into();
        if serializer.is_human_readable() && !number.is_finite() {
            serializer.collect_str(&number)
        } else {
            float.serialize(serializer)
        }
    }
}

impl<'de, T: Deserialize<'de> + std::str::FromStr> Deserialize<'de> for Float<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a number, \"inf\", \"-inf\" or \"NaN\"")]
        enum Written<T> {
            Number(T),
            Word(String),
        }
        if !deserializer.is_human_readable() {
            return T::deserialize(deserializer).map(Self);
        }
        match Written::deserialize(deserializer)? {
            Written::Number(number) => Ok(Self(number)),
            Written::Word(word) => word
                .parse()
                .map(Self)
                .map_err(|_| D::Error::custom(format!("`{word}` is not a number"))),
        }
    }
}
