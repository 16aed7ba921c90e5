//! The arguments of a native procedure, with checked access.

use std::borrow::Cow;

use crate::data::Text;
use crate::{Error, Foreign, Result, Symbol, Value};

/// The most items that one request may put in a list, vector or string.
pub(crate) const MAX_LENGTH: usize = 1 << 27;

/// The arguments of a native procedure. It is a slice, whose length suits the signature.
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
    /// The error for an argument that is not what was `expected`, such as "a string".
    #[cold]
    pub fn wrong(self, at: usize, expected: &str) -> Error {
        Error::wrong_type(at, expected, self.0.get(at).unwrap_or(&Value::Unspecified))
    }

    /// An argument as `convert` takes it.
    #[inline]
    pub fn expect<T>(
        self,
        at: usize,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T> {
        self.0
            .get(at)
            .and_then(convert)
            .ok_or_else(|| self.wrong(at, expected))
    }

    /// An optional argument, read by an accessor: `args.optional(2, Args::int)`.
    pub fn optional<T>(
        self,
        at: usize,
        read: impl FnOnce(Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        (at < self.len()).then(|| read(self, at)).transpose()
    }

    /// An exact integer of 64 bits.
    #[inline]
    pub fn int(self, at: usize) -> Result<i64> {
        match self.0.get(at) {
            Some(Value::Int(n)) => Ok(*n),
            Some(big @ Value::Big(_)) => Err(Error::out_of_range(at, big)),
            _ => Err(self.wrong(at, "an exact integer")),
        }
    }

    /// An exact integer that is not negative.
    #[inline]
    pub fn index(self, at: usize) -> Result<usize> {
        self.int(at)?
            .try_into()
            .map_err(|_| Error::out_of_range(at, &self[at]))
    }

    /// The length of something to make. Absurd ones are refused.
    pub fn length(self, at: usize) -> Result<usize> {
        match self.index(at)? {
            length @ ..=MAX_LENGTH => Ok(length),
            _ => Err(Error::out_of_range(at, &self[at])
                .with_help(format!("the limit is {MAX_LENGTH} items"))),
        }
    }

    /// Any number, as a double.
    #[inline]
    pub fn float(self, at: usize) -> Result<f64> {
        self.expect(at, "a number", Value::to_f64)
    }

    /// A string. It is borrowed, unless the script has changed it in place.
    #[inline]
    pub fn string(self, at: usize) -> Result<Cow<'a, str>> {
        self.text(at).map(Text::as_str)
    }

    #[inline]
    pub(crate) fn text(self, at: usize) -> Result<&'a Text> {
        self.expect(at, "a string", |it| {
            if let Value::String(text) = it {
                Some(&**text)
            } else {
                None
            }
        })
    }

    /// A symbol.
    pub fn symbol(self, at: usize) -> Result<Symbol> {
        self.expect(at, "a symbol", |it| {
            if let Value::Symbol(name) = it {
                Some(*name)
            } else {
                None
            }
        })
    }

    /// A character.
    pub fn char(self, at: usize) -> Result<char> {
        self.expect(at, "a character", |it| {
            if let Value::Char(c) = it {
                Some(*c)
            } else {
                None
            }
        })
    }

    /// The items of a proper list.
    pub fn list(self, at: usize) -> Result<Vec<Value>> {
        self.expect(at, "a list", Value::list_items)
    }

    /// Something that can be called.
    pub fn procedure(self, at: usize) -> Result<&'a Value> {
        self.expect(at, "a procedure", |it| it.is_procedure().then_some(it))
    }

    /// A wrapped Rust object.
    pub fn foreign<T: Foreign>(self, at: usize, expected: &str) -> Result<&'a T> {
        self.expect(at, expected, Value::downcast)
    }

    /// The optional start and end at `at` and after it, within `length`.
    pub(crate) fn range(self, at: usize, length: usize) -> Result<std::ops::Range<usize>> {
        let start = self.optional(at, Args::index)?.unwrap_or(0);
        let end = self.optional(at + 1, Args::index)?.unwrap_or(length);
        match (start > length, start > end || end > length) {
            (true, _) => Err(Error::out_of_range(at, &self[at])),
            (_, true) => Err(Error::out_of_range(at + 1, &self[at + 1])),
            _ => Ok(start..end),
        }
    }
}
