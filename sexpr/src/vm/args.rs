//! The arguments of a native procedure, with checked access.

use std::borrow::Cow;

use crate::data::Text;
use crate::limits::MAX_LENGTH;
use crate::{Error, Foreign, Result, Symbol, Value};

/// The arguments of a native procedure: a slice whose length has been checked against the
/// signature.
///
/// Each accessor takes a position from 0, and fails with `wrong-type-arg`.
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl std::ops::Deref for Args<'_> {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        self.0
    }
}

impl<'a> Args<'a> {
    /// The arguments, borrowed for the whole call.
    #[inline]
    pub fn as_slice(self) -> &'a [Value] {
        self.0
    }

    /// The error for an argument that is not what was `expected`, such as "a string".
    #[cold]
    pub fn wrong(self, position: usize, expected: &str) -> Error {
        Error::wrong_type(
            position,
            expected,
            self.get(position).unwrap_or(&Value::Unspecified),
        )
    }

    /// Converts an argument. If `convert` returns `None`, the error says what was `expected`.
    #[inline]
    pub fn expect<T>(
        self,
        position: usize,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T> {
        self.as_slice()
            .get(position)
            .and_then(convert)
            .ok_or_else(|| self.wrong(position, expected))
    }

    /// An optional argument, read by an accessor: `args.optional(2, Args::int)`.
    pub fn optional<T>(
        self,
        position: usize,
        read: impl FnOnce(Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        if position < self.len() {
            read(self, position).map(Some)
        } else {
            Ok(None)
        }
    }

    /// An exact integer of 64 bits.
    #[inline]
    pub fn int(self, position: usize) -> Result<i64> {
        match self.get(position) {
            Some(Value::Int(n)) => Ok(*n),
            Some(big @ Value::Big(_)) => Err(Error::out_of_range(position, big)),
            _ => Err(self.wrong(position, "an exact integer")),
        }
    }

    /// An exact integer that is not negative.
    #[inline]
    pub fn index(self, position: usize) -> Result<usize> {
        self.int(position)?
            .try_into()
            .map_err(|_| Error::out_of_range(position, &self[position]))
    }

    /// The length of a list, vector or string to make. One past the limit is refused.
    pub fn length(self, position: usize) -> Result<usize> {
        match self.index(position)? {
            length @ ..=MAX_LENGTH => Ok(length),
            _ => Err(Error::out_of_range(position, &self[position])
                .with_help(format!("the limit is {MAX_LENGTH} items"))),
        }
    }

    /// A real number, as a double.
    #[inline]
    pub fn float(self, position: usize) -> Result<f64> {
        self.expect(position, "a number", Value::to_f64)
    }

    /// Any number, as two doubles.
    pub(crate) fn complex(self, position: usize) -> Result<num_complex::Complex64> {
        self.expect(position, "a number", Value::to_complex)
    }

    /// A string. It is borrowed, unless the script has changed it in place.
    #[inline]
    pub fn string(self, position: usize) -> Result<Cow<'a, str>> {
        self.text(position).map(Text::as_str)
    }

    #[inline]
    pub(crate) fn text(self, position: usize) -> Result<&'a Text> {
        self.expect(position, "a string", |value| match value {
            Value::String(text) => Some(&**text),
            _ => None,
        })
    }

    /// A symbol.
    pub fn symbol(self, position: usize) -> Result<Symbol> {
        self.expect(position, "a symbol", |value| match value {
            Value::Symbol(name) => Some(*name),
            _ => None,
        })
    }

    /// A character.
    pub fn char(self, position: usize) -> Result<char> {
        self.expect(position, "a character", |value| match value {
            Value::Char(character) => Some(*character),
            _ => None,
        })
    }

    /// The items of a proper list.
    pub fn list(self, position: usize) -> Result<Vec<Value>> {
        self.expect(position, "a list", Value::list_items)
    }

    /// Something that can be called.
    pub fn procedure(self, position: usize) -> Result<&'a Value> {
        self.expect(position, "a procedure", |value| {
            value.is_procedure().then_some(value)
        })
    }

    /// A wrapped Rust object.
    pub fn foreign<T: Foreign>(self, position: usize, expected: &str) -> Result<&'a T> {
        self.expect(position, expected, Value::downcast)
    }

    /// The range within `0..length` that two optional arguments give, the first at `position`.
    pub(crate) fn range(self, position: usize, length: usize) -> Result<std::ops::Range<usize>> {
        let start = self.optional(position, Args::index)?.unwrap_or(0);
        let end = self.optional(position + 1, Args::index)?.unwrap_or(length);
        if start > length {
            return Err(Error::out_of_range(position, &self[position]));
        }
        if start > end || end > length {
            return Err(Error::out_of_range(position + 1, &self[position + 1]));
        }
        Ok(start..end)
    }
}
