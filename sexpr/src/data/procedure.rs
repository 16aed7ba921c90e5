//! The three kinds of procedure: natives from a table, native closures and Scheme closures.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Value;
use super::release::release;
use crate::compiler::Lambda;
use crate::{Args, Result, Vm};

/// The least and the most arguments that a procedure takes.
#[derive(Clone, Copy)]
pub(crate) struct Arity(usize, usize);

impl Arity {
    /// Reads a signature such as `pad text width [char]` or `list item ...`.
    pub const fn of(signature: &str) -> Arity {
        let text = signature.as_bytes();
        let (mut at, mut required, mut all, mut optional) = (1, 0, 0, false);
        while at < text.len() {
            if text[at - 1] == b' ' {
                if text[at] == b'.' {
                    return Arity(
                        if optional || required == 0 {
                            required
                        } else {
                            required - 1
                        },
                        usize::MAX,
                    );
                }
                optional |= text[at] == b'[';
                all += 1;
                required += !optional as usize;
            }
            at += 1;
        }
        Arity(required, all)
    }

    #[inline]
    pub fn admits(self, count: usize) -> bool {
        self.0 <= count && count <= self.1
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
    pub(crate) run: fn(&mut Vm, Args<'_>) -> Result<Value>,
}

impl Native {
    /// Describes a procedure. The signature gives its name and arity: `string-pad text width [char]`
    /// has an optional argument, and in `max first rest ...` the last name stands for none or more.
    /// The number of arguments is checked before `run` is called.
    pub const fn new(
        signature: &'static str,
        help: &'static str,
        run: fn(&mut Vm, Args<'_>) -> Result<Value>,
    ) -> Native {
        Native {
            signature,
            help,
            arity: Arity::of(signature),
            run,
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
        self.captured.iter_mut().for_each(release);
    }
}

impl Value {
    /// A procedure's name, if it has one.
    pub(crate) fn procedure_name(&self) -> Option<&str> {
        match self {
            Value::Native(it) => Some(it.name()),
            Value::NativeClosure(it) => Some(it.name()),
            Value::Closure(it) => it.lambda.name.map(|name| name.name()),
            _ => None,
        }
    }

    /// How to call a procedure, without the parentheses, and its help.
    pub(crate) fn documentation(&self) -> Option<(String, &str)> {
        match self {
            Value::Native(it) => Some((it.signature.into(), it.help)),
            Value::NativeClosure(it) => Some((it.signature.clone(), &it.help)),
            Value::Closure(it) => Some((
                it.lambda.signature(),
                it.lambda.help.as_deref().unwrap_or(""),
            )),
            _ => None,
        }
    }
}
