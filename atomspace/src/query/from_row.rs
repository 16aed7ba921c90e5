//! Reads the rows of a query as Rust types.

use crate::error::{Error, Result};
use crate::store::Atom;

/// What one grounding can be read as: the `Atom`, a node's name as a `String`, or a Number's `f64`.
pub trait FromAtom: Sized {
    /// Reads the grounding.
    fn from_atom(atom: &Atom) -> Result<Self>;
}

impl FromAtom for Atom {
    fn from_atom(atom: &Atom) -> Result<Self> {
        Ok(atom.clone())
    }
}

impl FromAtom for String {
    fn from_atom(atom: &Atom) -> Result<Self> {
        if atom.is_link() {
            Err(Error::wrong_operand(
                "a String in a row",
                "a node",
                &atom.into(),
            ))
        } else {
            Ok(atom.name().into())
        }
    }
}

impl FromAtom for f64 {
    fn from_atom(atom: &Atom) -> Result<Self> {
        match atom.numbers() {
            Some(numbers) if numbers.len() == 1 => Ok(numbers[0]),
            _ => Err(Error::wrong_operand(
                "an f64 in a row",
                "a single Number",
                &atom.into(),
            )),
        }
    }
}

/// What a row can be read as: a tuple, an array or a `Vec` of groundings, in the variables' order.
pub trait FromRow: Sized {
    /// Reads the row.
    fn from_row(row: &[Atom]) -> Result<Self>;
}

impl<T: FromAtom> FromRow for Vec<T> {
    fn from_row(row: &[Atom]) -> Result<Self> {
        row.iter().map(T::from_atom).collect()
    }
}

impl<T: FromAtom, const N: usize> FromRow for [T; N] {
    fn from_row(row: &[Atom]) -> Result<Self> {
        Vec::from_row(row)?.try_into().map_err(|_| wrong_width(row))
    }
}

#[cold]
fn wrong_width(row: &[Atom]) -> Error {
    Error::WrongOperand {
        operation: "a row's type",
        expected: "a place for each variable",
        got: format!("a row of {}", row.len()),
    }
}

macro_rules! from_row_for_tuple {
    ($($name:ident: $ty:ident),+) => {
        impl<$($ty: FromAtom),+> FromRow for ($($ty,)+) {
            fn from_row(row: &[Atom]) -> Result<Self> {
                let [$($name),+] = row else { return Err(wrong_width(row)) };
                Ok(($($ty::from_atom($name)?,)+))
            }
        }
    };
}

from_row_for_tuple!(a: A);
from_row_for_tuple!(a: A, b: B);
from_row_for_tuple!(a: A, b: B, c: C);
from_row_for_tuple!(a: A, b: B, c: C, d: D);
from_row_for_tuple!(a: A, b: B, c: C, d: D, e: E);
from_row_for_tuple!(a: A, b: B, c: C, d: D, e: E, f: F);
