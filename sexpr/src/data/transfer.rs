//! Copies and moves of values for the bytecode loop, which avoid store-forwarding stalls.
//!
//! A value is written as two words, its tag and its payload, but is copied as one 16-byte block. A
//! processor stalls when it reads a block that it has just written in halves. These macros
//! therefore never build a value and then copy it. Each common variant travels as its payload, in
//! a closure that builds the value in its final place.

use super::{Pair, Value};

/// Evaluates `$sink` with `$make` bound to a closure that makes a copy of `$source`. The source is
/// no longer borrowed by then, so the sink may write to a register beside it.
macro_rules! copy_with {
    ($source:expr, |$make:ident| $sink:expr) => {
        copy_with!(
            $source, $make, $sink,
            Pair Float Closure Native Bool Symbol Compound String Atom
        )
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

/// As `copy_with`, but moves the value. It leaves nothing in `$source` that needs dropping.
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
    /// Drops the old value, and builds the result of `make` in its place.
    #[inline(always)]
    pub(crate) fn assign_with(&mut self, make: impl FnOnce() -> Value) {
        self.clear();
        self.init_with(make);
    }

    /// As [`Value::assign_with`], when the old value is known to need no dropping.
    #[inline(always)]
    pub(crate) fn init_with(&mut self, make: impl FnOnce() -> Value) {
        std::mem::forget(std::mem::replace(self, make()));
    }

    /// Drops whatever this owns. An immediate value is left as it is.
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
