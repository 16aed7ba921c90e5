//! Cells: what a variable, a parameter or an output holds. They have a total order.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::error::Result;
use crate::float_text::Shortest;
use crate::store::Atom;
use crate::types::{BoolValue, Float32Value, FloatValue, StringValue};
use crate::value::tensor::TensorValue;
use crate::value::{NarrowValue, Value};

/// One entry of a [`Table`](super::Table), or a parameter.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Cell {
    /// What an `optional` clause did not find.
    #[default]
    Missing,
    /// A node or a link.
    Atom(Atom),
    /// A count, or a whole number of the query's text.
    Integer(i64),
    /// Any other number.
    Number(f64),
    /// A string.
    Text(Arc<str>),
    /// A Boolean.
    Bool(bool),
    /// A value that is not one number, string or Boolean, such as an embedding.
    Value(Value),
    /// What `collect` or `shortest-path` gives.
    List(Arc<[Cell]>),
}

/// The kinds of cell that can be compared with each other, in the order in which they are sorted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Number,
    Text,
    Bool,
    Atom,
    Value,
    List,
    Missing,
}

impl Cell {
    /// A value as a query sees it: a lone number, string or Boolean is that, and not a vector.
    pub fn of_value(value: Value) -> Result<Self> {
        Ok(match &value {
            Value::Atom(atom) => Self::Atom(atom.clone()),
            Value::Float(floats) if floats.len() == 1 => Self::Number(floats[0]),
            Value::Float32(floats) if floats.len() == 1 => Self::Number(floats[0].into()),
            Value::String(texts) if texts.len() == 1 => texts[0].as_str().into(),
            Value::Bool(bits) if bits.len() == 1 => Self::Bool(bits[0]),
            Value::Foreign(foreign)
                if value.downcast_ref::<NarrowValue>().is_some()
                    || foreign.known_len() == Some(1)
                        && !value.downcast_ref().is_some_and(TensorValue::has_labels)
                        && foreign.value_type().is_any(&[
                            FloatValue,
                            Float32Value,
                            BoolValue,
                            StringValue,
                        ]) =>
            {
                return Self::of_value(value.contents()?.into_owned());
            }
            _ => Self::Value(value),
        })
    }

    /// The cell as an Atomese value. What is missing is `VoidValue`.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Missing => Value::Void,
            Self::Atom(atom) => atom.into(),
            Self::Integer(integer) => [*integer as f64].into(),
            Self::Number(number) => [*number].into(),
            Self::Text(text) => (**text).into(),
            Self::Bool(bit) => [*bit].into(),
            Self::Value(value) => value.clone(),
            Self::List(cells) => Value::Link(cells.iter().map(Self::to_value).collect()),
        }
    }

    /// Its number. A `NumberNode` of one number has that.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(*integer as f64),
            Self::Number(number) => Some(*number),
            Self::Atom(atom) => match **atom.numbers()? {
                [number] => Some(number),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether it is [`Cell::Missing`].
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Missing => Kind::Missing,
            Self::Integer(_) | Self::Number(_) => Kind::Number,
            Self::Atom(_) if self.as_number().is_some() => Kind::Number,
            Self::Atom(_) => Kind::Atom,
            Self::Text(_) => Kind::Text,
            Self::Bool(_) => Kind::Bool,
            Self::Value(_) => Kind::Value,
            Self::List(_) => Kind::List,
        }
    }

    /// The cell with its kind, for messages.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Missing => "nothing".into(),
            Self::Atom(atom) => format!("the atom {}", atom.excerpt()),
            Self::Integer(_) | Self::Number(_) => format!("the number {self}"),
            Self::Text(text) => format!("the text {:?}", String::from_iter(text.chars().take(40))),
            Self::Bool(_) => format!("the Boolean {self}"),
            Self::Value(value) => format!("a value of the type {}", value.value_type()),
            Self::List(_) => "a list".into(),
        }
    }

    /// The order of `#:order-by`. Nodes go by name, and come before links. NaN is the last number.
    pub(super) fn sort_order(&self, other: &Self) -> Ordering {
        if let (Self::Integer(left), Self::Integer(right)) = (self, other) {
            return left.cmp(right);
        }
        if let (Some(left), Some(right)) = (self.as_number(), other.as_number()) {
            return number_order(left, right);
        }
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Atom(left), Self::Atom(right)) if self.kind() == other.kind() => {
                atom_order(left, right)
            }
            (Self::List(left), Self::List(right)) => sequence_order(left, right, Self::sort_order),
            (Self::Value(Value::Float(left)), Self::Value(Value::Float(right))) => {
                sequence_order(left, right, |left, right| number_order(*left, *right))
            }
            (Self::Value(left), Self::Value(right)) => {
                let is_other = |value| !matches!(value, &Value::Float(_));
                is_other(left)
                    .cmp(&is_other(right))
                    .then_with(|| left.to_string().cmp(&right.to_string()))
            }
            _ => self.kind().cmp(&other.kind()),
        }
    }
}

fn number_order(left: f64, right: f64) -> Ordering {
    left.partial_cmp(&right)
        .unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
}

fn atom_order(left: &Atom, right: &Atom) -> Ordering {
    if left == right {
        return Ordering::Equal;
    }
    let by_name = (left.is_link(), left.name()).cmp(&(right.is_link(), right.name()));
    by_name.then_with(|| left.content_order(right))
}

fn sequence_order<T>(left: &[T], right: &[T], order: impl Fn(&T, &T) -> Ordering) -> Ordering {
    let mut orders = left
        .iter()
        .zip(right)
        .map(|(left, right)| order(left, right));
    orders
        .find(|order| order.is_ne())
        .unwrap_or(left.len().cmp(&right.len()))
}

/// Cells are equal if they fall into one group. Then 7 is 7.0, and NaN is NaN.
impl PartialEq for Cell {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Atom(left), Self::Atom(right)) => left.same_content(right),
            (Self::Atom(_), _) | (_, Self::Atom(_)) => false,
            (Self::Value(Value::Float32(left)), Self::Value(Value::Float32(right))) => {
                sequence_order(left, right, |left, right| {
                    number_order((*left).into(), (*right).into())
                })
                .is_eq()
            }
            (Self::Value(Value::Float(_)), Self::Value(Value::Float(_))) => {
                self.sort_order(other).is_eq()
            }
            (Self::Value(left), Self::Value(right)) => left == right,
            (Self::List(left), Self::List(right)) => left == right,
            _ => self.sort_order(other).is_eq(),
        }
    }
}

impl Eq for Cell {}

impl Hash for Cell {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mut hash_number = |number: f64| {
            // Adding 0 turns -0 into 0.
            state.write_u64(if number.is_nan() {
                0
            } else {
                (number + 0.0).to_bits()
            });
        };
        match self {
            Self::Integer(integer) => hash_number(*integer as f64),
            Self::Number(number) => hash_number(*number),
            Self::Value(Value::Float(floats)) => floats.iter().copied().for_each(hash_number),
            Self::Value(Value::Float32(floats)) => {
                floats.iter().copied().map(f64::from).for_each(hash_number)
            }
            Self::Value(Value::String(texts)) => texts.hash(state),
            Self::Atom(atom) => atom.content_hash().hash(state),
            Self::Text(text) => text.hash(state),
            Self::Bool(bit) => bit.hash(state),
            Self::List(cells) => cells.hash(state),
            Self::Missing | Self::Value(_) => {}
        }
    }
}

/// As a table shows it: a node by its name, a text without quotes, and what is missing as nothing.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => Ok(()),
            Self::Atom(atom) if atom.is_link() => write!(f, "{atom:?}"),
            Self::Atom(atom) => f.write_str(atom.name()),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Number(number) => write!(f, "{}", Shortest(*number)),
            Self::Text(text) => f.write_str(text),
            Self::Bool(bit) => f.write_str(if *bit { "#t" } else { "#f" }),
            Self::Value(value) => write!(f, "{value:?}"),
            Self::List(cells) => {
                let items: Vec<String> = cells.iter().map(Self::to_string).collect();
                write!(f, "({})", items.join(", "))
            }
        }
    }
}

macro_rules! cell_from {
    ($($ty:ty => $variant:ident,)*) => {$(
        impl From<$ty> for Cell {
            fn from(item: $ty) -> Self {
                Self::$variant(item.into())
            }
        }
    )*};
}

cell_from! {
    Atom => Atom,
    i32 => Integer,
    i64 => Integer,
    f64 => Number,
    &str => Text,
    String => Text,
    bool => Bool,
    Vec<f64> => Value,
    Vec<f32> => Value,
    super::Table => Value,
}

impl From<&Atom> for Cell {
    fn from(atom: &Atom) -> Self {
        Self::Atom(atom.clone())
    }
}
