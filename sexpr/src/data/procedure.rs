//! The three kinds of procedure: natives from a table, native closures and Scheme closures.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Value;
use super::release::release;
use crate::compiler::Lambda;
use crate::{Args, Result, Vm};

/// How many arguments a procedure takes.
#[derive(Clone, Copy)]
pub(crate) struct Arity {
    min: usize,
    max: usize,
}

impl Arity {
    /// Reads a signature such as `pad text width [char]` or `list item ...`. This runs at compile
    /// time, so it cannot use iterators.
    pub const fn of(signature: &str) -> Arity {
        let text = signature.as_bytes();
        let mut arity = Arity { min: 0, max: 0 };
        let mut is_optional = false;
        let mut offset = 1;
        while offset < text.len() {
            let starts_word = text[offset - 1] == b' ';
            if starts_word && text[offset] == b'.' {
                // The name before `...` stands for any number of arguments, even none.
                if !is_optional {
                    arity.min = arity.min.saturating_sub(1);
                }
                arity.max = usize::MAX;
                break;
            }
            if starts_word {
                is_optional |= text[offset] == b'[';
                arity.max += 1;
                if !is_optional {
                    arity.min += 1;
                }
            }
            offset += 1;
        }
        arity
    }

    /// The required and the optional arguments, and whether any number may follow.
    pub fn counts(self) -> (usize, usize, bool) {
        match self.max {
            usize::MAX => (self.min, 0, true),
            max => (self.min, max - self.min, false),
        }
    }

    #[inline]
    pub fn admits(self, count: usize) -> bool {
        self.min <= count && count <= self.max
    }
}

fn first_word(signature: &str) -> &str {
    signature.split(' ').next().unwrap_or_default()
}

/// A procedure written in Rust, as a row of a static table.
pub struct Native {
    pub(crate) signature: &'static str,
    pub(crate) help: &'static str,
    pub(crate) arity: Arity,
    /// See [`Native::reader`].
    pub(crate) has_implicit_operands: bool,
    pub(crate) run: fn(&mut Vm, Args<'_>) -> Result<Value>,
}

impl Native {
    /// Describes a procedure. The signature gives its name and arity. In `string-pad text width
    /// [char]`, the last argument is optional. In `max first rest ...`, `rest` stands for none or
    /// more. The number of arguments is checked before `run` is called.
    pub const fn new(
        signature: &'static str,
        help: &'static str,
        run: fn(&mut Vm, Args<'_>) -> Result<Value>,
    ) -> Native {
        Native {
            signature,
            help,
            arity: Arity::of(signature),
            has_implicit_operands: false,
            run,
        }
    }

    /// Marks a procedure that only reads through the atoms that it is given.
    ///
    /// In `(cog-execute! (Meet ...))`, the script adds atoms only in order to ask a question. Atoms
    /// that are written among a reader's operands, at any depth, are added *implicitly*: they are
    /// not stated as facts, so storage can leave them out.
    pub const fn reader(self) -> Native {
        Native {
            has_implicit_operands: true,
            ..self
        }
    }

    /// The procedure's name.
    pub fn name(&self) -> &'static str {
        first_word(self.signature)
    }
}

type Body = dyn Fn(&mut Vm, Args<'_>) -> Result<Value> + Send + Sync;

/// A procedure written in Rust that carries data. Turn it into a [`Value`] with `into`.
pub struct NativeClosure {
    pub(crate) signature: String,
    pub(crate) help: String,
    pub(crate) arity: Arity,
    /// Whether it adds an atom, and does nothing else.
    pub(crate) is_constructor: bool,
    /// Whether atoms among its operands are added implicitly, as a link's are.
    pub(crate) has_implicit_operands: bool,
    pub(crate) run: Box<Body>,
}

impl NativeClosure {
    /// As [`Native::new`], for a closure.
    pub fn new(
        signature: impl Into<String>,
        help: impl Into<String>,
        run: impl Fn(&mut Vm, Args<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> NativeClosure {
        let signature = signature.into();
        NativeClosure {
            is_constructor: false,
            has_implicit_operands: false,
            arity: Arity::of(&signature),
            signature,
            help: help.into(),
            run: Box::new(run),
        }
    }

    /// The procedure's name.
    pub fn name(&self) -> &str {
        first_word(&self.signature)
    }
}

/// A procedure written in Scheme, with the variables that it captured.
pub struct Closure {
    pub(crate) lambda: Arc<Lambda>,
    pub(crate) captured: SmallVec<[Value; 2]>,
}

impl Drop for Closure {
    fn drop(&mut self) {
        for value in &mut self.captured {
            release(value);
        }
    }
}

impl Value {
    /// A procedure's name, if it has one.
    pub(crate) fn procedure_name(&self) -> Option<&str> {
        match self {
            Value::Native(native) => Some(native.name()),
            Value::NativeClosure(native) => Some(native.name()),
            Value::Closure(closure) => closure.lambda.name.map(|name| name.name()),
            _ => None,
        }
    }

    /// A procedure's signature and its help text.
    pub(crate) fn documentation(&self) -> Option<(String, &str)> {
        match self {
            Value::Native(native) => Some((native.signature.into(), native.help)),
            Value::NativeClosure(native) => Some((native.signature.clone(), &native.help)),
            Value::Closure(closure) => Some((
                closure.lambda.signature(),
                closure.lambda.help.as_deref().unwrap_or(""),
            )),
            _ => None,
        }
    }
}
