//! The result of executing one atom, as the link around it sees it.

use super::Context;
use super::numeric::Numeric;
use crate::error::{Error, Result};
use crate::formula;
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::Value;

/// A value, or something cheaper that becomes one if it must.
#[derive(Clone)]
pub(super) enum Term {
    Value(Value),
    Numeric(Numeric),
    /// A BoolValue of one bit.
    Truth(bool),
}

impl Term {
    pub fn value_type(&self) -> Type {
        match self {
            Self::Value(value) => value.value_type(),
            Self::Numeric(numeric) => numeric.value_type(),
            Self::Truth(_) => types::BoolValue,
        }
    }

    /// Says that `link` cannot work on this. Nothing is computed for the message.
    #[cold]
    pub fn refused_by(&self, link: &Atom, expected: &'static str) -> Error {
        let got = match self {
            Self::Value(value)
                if value
                    .value_type()
                    .is_any(&[types::OpenclComplexValue, types::OpenclComplex32Value]) =>
            {
                "complex ones, which only kernels take".into()
            }
            Self::Value(value) => value.excerpt(),
            other => crate::error::with_article(other.value_type()),
        };
        Error::WrongOperand {
            operation: link.atom_type().short_name(),
            expected,
            got,
        }
    }
}

impl<T: Into<Value>> From<T> for Term {
    #[inline]
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

impl Context {
    /// Computes a formula that nothing more will be fused with.
    #[inline]
    pub(super) fn settle(&self, term: Term) -> Result<Value> {
        match term {
            Term::Value(value) => Ok(value),
            Term::Truth(holds) => Ok([holds].into()),
            Term::Numeric(Numeric::Ready(ready)) => ready.into_value(),
            Term::Numeric(Numeric::Graph(graph)) => {
                formula::settle(graph, &self.settings, self.session())
            }
        }
    }
}

/// Says that `link` cannot work on `got`.
#[cold]
pub(super) fn refusal(link: &Atom, expected: &'static str, got: &Value) -> Error {
    Error::wrong_operand(link.atom_type().short_name(), expected, got)
}

/// The members of a link that takes exactly `N`. Calls can make links that have another number.
#[inline]
pub(super) fn exactly<const N: usize>(link: &Atom) -> Result<&[Atom; N]> {
    link.members().try_into().map_err(|_| {
        miscounted(
            link,
            ["no members", "one member", "two members", "three members"][N],
        )
    })
}

#[cold]
pub(super) fn miscounted(link: &Atom, expected: &'static str) -> Error {
    Error::WrongOperand {
        operation: link.atom_type().short_name(),
        expected,
        got: link.excerpt(),
    }
}
