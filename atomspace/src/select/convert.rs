//! Reads a table's cells and rows as Rust types.

use super::Cell;
use crate::error::{Error, Result};
use crate::store::Atom;
use crate::value::Value;

/// A Rust type that a [`Cell`] can be read as. `Option` takes what is missing.
pub trait FromCell: Sized {
    /// What a message calls the cells that it takes.
    const EXPECTED: &'static str;

    /// `None` if the cell is of another kind.
    fn from_cell(cell: &Cell) -> Option<Self>;
}

/// A tuple of [`FromCell`] types, which reads a row.
pub trait FromCells: Sized {
    /// Reads a row of as many cells.
    fn from_cells(row: &[Cell]) -> Result<Self>;
}

macro_rules! from_cell {
    ($($ty:ty, $expected:literal, $pattern:pat => $read:expr;)*) => {$(
        impl FromCell for $ty {
            const EXPECTED: &'static str = $expected;

            #[allow(unreachable_patterns, reason = "some types read any cell")]
            fn from_cell(cell: &Cell) -> Option<Self> {
                match cell {
                    $pattern => $read,
                    _ => None,
                }
            }
        }
    )*};
}

from_cell! {
    Cell, "a cell", cell => Some(cell.clone());
    Value, "a value", cell => Some(cell.to_value());
    Atom, "an atom", Cell::Atom(atom) => Some(atom.clone());
    bool, "a Boolean", Cell::Bool(bit) => Some(*bit);
    f64, "a number", cell => cell.as_number();
    i64, "a whole number", cell => whole_number(cell);
    u64, "a whole number from 0", cell => whole_number(cell)?.try_into().ok();
    usize, "a whole number from 0", cell => whole_number(cell)?.try_into().ok();
    String, "a text or a node", cell => match cell {
        Cell::Text(text) => Some(text.to_string()),
        Cell::Atom(atom) if !atom.is_link() => Some(atom.name().into()),
        _ => None,
    };
}

pub(super) fn whole_number(cell: &Cell) -> Option<i64> {
    if let Cell::Integer(integer) = cell {
        return Some(*integer);
    }
    let number = cell.as_number()?;
    (number.fract() == 0.0 && number.abs() < i64::MAX as f64).then_some(number as i64)
}

impl<T: FromCell> FromCell for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn from_cell(cell: &Cell) -> Option<Self> {
        match cell {
            Cell::Missing => Some(None),
            _ => T::from_cell(cell).map(Some),
        }
    }
}

/// Reads a list, or a vector of numbers. A lone number is a vector of one.
impl<T: FromCell> FromCell for Vec<T> {
    const EXPECTED: &'static str = "a list or a vector";

    fn from_cell(cell: &Cell) -> Option<Self> {
        match cell {
            Cell::List(cells) => cells.iter().map(T::from_cell).collect(),
            Cell::Value(Value::String(texts)) => texts
                .iter()
                .map(|text| T::from_cell(&text.as_str().into()))
                .collect(),
            Cell::Value(value) => {
                let numbers = value.to_floats().ok()?;
                numbers
                    .iter()
                    .map(|number| T::from_cell(&Cell::Number(*number)))
                    .collect()
            }
            Cell::Number(_) | Cell::Text(_) => Some(vec![T::from_cell(cell)?]),
            _ => None,
        }
    }
}

pub(super) fn read<T: FromCell>(cell: &Cell) -> Result<T> {
    T::from_cell(cell).ok_or_else(|| Error::WrongOperand {
        operation: "reading a table",
        expected: T::EXPECTED,
        got: cell.describe(),
    })
}

macro_rules! tuples {
    ($(($($ty:ident $cell:ident),*))*) => {$(
        impl<$($ty: FromCell),*> FromCells for ($($ty,)*) {
            fn from_cells(row: &[Cell]) -> Result<Self> {
                let [$($cell),*] = row else {
                    return Err(Error::WrongOperand {
                        operation: "reading a table",
                        expected: "a column for each field of the tuple",
                        got: format!("{} columns", row.len()),
                    });
                };
                Ok(($(read($cell)?,)*))
            }
        }
    )*};
}

tuples! {
    (A a)
    (A a, B b)
    (A a, B b, C c)
    (A a, B b, C c, D d)
    (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f)
    (A a, B b, C c, D d, E e, F f, G g)
    (A a, B b, C c, D d, E e, F f, G g, H h)
}
