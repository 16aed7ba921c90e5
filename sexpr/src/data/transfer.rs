//! Copies and moves of values, as fast as the machine's loop needs them.
//!
//! A value is written as two words and copied as one block. A processor stalls on reading a block
//! that it has just written in halves, so these never build a value and then copy it: each common
//! kind travels as its payload, and is put together where it will stay.

use super::{Pair, Value};

/// Gives `$sink` a closure that makes a copy of `$source`, which is no longer borrowed by then.
macro_rules! copy_with {
    ($source:expr, |$make:ident| $sink:expr) => {
        copy_with!($source, $make, $sink, Pair Float Closure Native Bool Symbol Compound String Atom)
    };
    ($source:expr, $make:ident, $sink:expr, $($kind:ident)*) => {{
        let source: &Value = $source;
        if let &Value::Int(n) = source {
            let $make = move || Value::Int(n);
            $sink
        } else {
            match source {
                $(Value::$kind(payload) => {
                    let payload = Clone::clone(payload);
                    let $make = move || Value::$kind(payload);
                    $sink
                })*
                Value::Nil => {
                    let $make = || Value::Nil;
                    $sink
                }
                other => {
                    let value = other.clone();
                    let $make = move || value;
                    $sink
                }
            }
        }
    }};
}

/// As `copy_with`, and leaves nothing in `$source` that needs dropping.
macro_rules! move_with {
    ($source:expr, |$make:ident| $sink:expr) => {
        move_with!($source, $make, $sink, Pair Float Closure Bool Compound String Atom)
    };
    ($source:expr, $make:ident, $sink:expr, $($kind:ident)*) => {{
        let source: &mut Value = $source;
        if let &mut Value::Int(n) = source {
            let $make = move || Value::Int(n);
            $sink
        } else {
            match source {
                $(Value::$kind(_) => {
                    let Value::$kind(payload) = std::mem::take(source) else { unreachable!() };
                    let $make = move || Value::$kind(payload);
                    $sink
                })*
                Value::Nil => {
                    let $make = || Value::Nil;
                    $sink
                }
                _ => {
                    let value = std::mem::take(source);
                    let $make = move || value;
                    $sink
                }
            }
        }
    }};
}

pub(crate) use {copy_with, move_with};

impl Value {
    /// Assigns what `make` gives.
    #[inline(always)]
    pub(crate) fn put(&mut self, make: impl FnOnce() -> Value) {
        self.clear();
        self.fill(make);
    }

    /// As [`Value::put`], where there is nothing to drop.
    #[inline(always)]
    pub(crate) fn fill(&mut self, make: impl FnOnce() -> Value) {
        std::mem::forget(std::mem::replace(self, make()));
    }

    /// Leaves nothing that needs dropping.
    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        if !self.is_immediate() {
            self.discard();
        }
    }

    #[inline(never)]
    fn discard(&mut self) {
        if let Value::Pair(_) = self {
            Pair::recycle(self);
        } else {
            *self = Value::Unspecified;
        }
    }

    /// `clone`, with the commonest cases in line.
    #[inline(always)]
    pub(crate) fn copy(&self) -> Value {
        match self {
            Value::Int(n) => Value::Int(*n),
            Value::Pair(pair) => Value::Pair(pair.clone()),
            other => other.clone(),
        }
    }
}
