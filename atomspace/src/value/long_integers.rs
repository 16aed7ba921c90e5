//! Arrays of 64-bit integers, which doubles cannot stand in for.

use super::{ArrayParts, Elements, Value};
use crate::error::{Error, Result};
use crate::types::{OpenclInt64Value, OpenclUint64Value, Type};

impl Type {
    /// Whether it is a type of arrays of 64-bit integers.
    pub(crate) fn has_long_integers(self) -> bool {
        self == OpenclInt64Value || self == OpenclUint64Value
    }
}

impl Value {
    /// An array of a type that `has_long_integers`, with exactly these elements.
    pub(crate) fn long_integers(ty: Type, integers: &[i128]) -> Result<Self> {
        let elements = if ty == OpenclInt64Value {
            Elements::Signed(narrowed(ty, "i64", integers)?)
        } else {
            Elements::Unsigned(narrowed(ty, "u64", integers)?)
        };
        ArrayParts {
            ty,
            shape: vec![integers.len()],
            elements,
        }
        .into_device_array()
    }

    #[inline]
    pub(crate) fn has_long_integers(&self) -> bool {
        matches!(self, Self::Foreign(foreign) if foreign.value_type().has_long_integers())
    }

    /// Whether both are vectors of the same whole numbers, whatever their types.
    pub(crate) fn has_same_integers(&self, other: &Self) -> bool {
        self.integers()
            .is_some_and(|mine| Some(mine) == other.integers())
    }

    /// The elements, if the value is a vector of whole numbers.
    fn integers(&self) -> Option<Vec<i128>> {
        if let Self::Foreign(array) = self
            && self.has_long_integers()
        {
            return match array.array_parts().ok()??.elements {
                Elements::Signed(integers) => Some(integers.into_iter().map(i128::from).collect()),
                Elements::Unsigned(integers) => {
                    Some(integers.into_iter().map(i128::from).collect())
                }
                Elements::Plain(_) => None,
            };
        }
        let whole = |number: &f64| (number.fract() == 0.0).then_some(*number as i128);
        self.to_floats().ok()?.iter().map(whole).collect()
    }
}

fn narrowed<T: TryFrom<i128>>(ty: Type, element: &str, integers: &[i128]) -> Result<Vec<T>> {
    let mut elements = Vec::with_capacity(integers.len());
    for &integer in integers {
        let Ok(narrow) = T::try_from(integer) else {
            return Err(Error::malformed(
                ty,
                format!("{integer} is not a value of type {element}"),
            ));
        };
        elements.push(narrow);
    }
    Ok(elements)
}
