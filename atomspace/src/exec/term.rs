//! The result of executing one atom, as the link around it sees it.

use tensor::{Literal, Tensor};

use super::Context;
use crate::error::{Error, Result, with_article};
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::Value;
use crate::value::tensor::{TensorValue, value_type_of};

/// A value, or something cheaper that becomes one only if it must.
#[derive(Clone)]
pub(crate) enum Term {
    Value(Value),
    /// Numbers or bits that may not be computed yet. A weak literal stands for a `NumberNode`.
    Numeric(Tensor),
    /// A `BoolValue` of one bit.
    Truth(bool),
}

impl Term {
    /// A `FloatValue` of a few numbers.
    #[inline]
    pub fn floats(numbers: &[f64]) -> Self {
        Self::Numeric(Literal::new(numbers).into())
    }

    pub fn value_type(&self) -> Type {
        match self {
            Self::Value(value) => value.value_type(),
            Self::Numeric(tensor) if tensor.is_weak() => types::NumberNode,
            Self::Numeric(tensor) => value_type_of(tensor.element()),
            Self::Truth(_) => types::BoolValue,
        }
    }

    /// Says that `link` cannot work on this. Nothing is computed for the message.
    #[cold]
    pub fn refused_by(&self, link: &Atom, expected: &'static str) -> Error {
        let is_complex = self
            .value_type()
            .is_any(&[types::OpenclComplexValue, types::OpenclComplex32Value]);
        let got = match self {
            _ if is_complex => "complex ones, which only kernels take".into(),
            Self::Value(value) => value.excerpt(),
            other => with_article(other.value_type()),
        };
        Error::WrongOperand {
            operation: link.atom_type().short_name(),
            expected,
            got,
        }
    }

    /// Makes it a value. A formula is launched, so nothing more fuses with it.
    #[inline]
    pub fn into_value(self, context: &Context) -> Result<Value> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Truth(holds) => Ok([holds].into()),
            Self::Numeric(tensor) => match tensor.into_literal() {
                Ok(literal) if literal.is_weak() => {
                    Atom::number(literal.into_vector()).map(Value::Atom)
                }
                Ok(literal) => Ok(literal.into_vector().into()),
                Err(graph) => TensorValue::launch(graph, &context.options, context.monitor()),
            },
        }
    }
}

impl<T: Into<Value>> From<T> for Term {
    #[inline]
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

/// Says that `link` cannot work on `got`.
#[cold]
pub(super) fn wrong_operand(link: &Atom, expected: &'static str, got: &Value) -> Error {
    Error::wrong_operand(link.atom_type().short_name(), expected, got)
}

/// The members of a link that takes exactly `N`. A call can make a link that has another number.
#[inline]
pub(super) fn exactly<const N: usize>(link: &Atom) -> Result<&[Atom; N]> {
    let expected = ["no members", "one member", "two members", "three members"][N];
    link.members()
        .try_into()
        .map_err(|_| wrong_arity(link, expected))
}

/// Says that `link` has too few members, or too many.
#[cold]
pub(super) fn wrong_arity(link: &Atom, expected: &'static str) -> Error {
    Error::WrongOperand {
        operation: link.atom_type().short_name(),
        expected,
        got: link.excerpt(),
    }
}
