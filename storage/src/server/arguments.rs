//! Parses the arguments of a command, each from its text.

use atomspace::internal::AtomExt;
use atomspace::internal::text::items;
use atomspace::text::{read_atom, read_value};
use atomspace::{Atom, Context, Error, Result, Type, Value};

use super::error::RequestError;
use crate::backend::in_space;
use crate::protocol::parse_string;

fn bad_argument(expected: &'static str, found: &str) -> Error {
    RequestError::BadArgument {
        expected,
        found: found.into(),
    }
    .into()
}

/// A value. Its atoms are added to the context's space.
pub fn value(context: &mut Context, text: &str) -> Result<Value> {
    read_value(context, text).map_err(Error::foreign)
}

/// A value, or none for `#f`.
pub fn optional_value(context: &mut Context, text: &str) -> Result<Option<Value>> {
    if text == "#f" {
        return Ok(None);
    }
    value(context, text).map(Some)
}

/// An atom, which is added to the context's space.
pub fn atom(context: &mut Context, text: &str) -> Result<Atom> {
    match value(context, text)? {
        Value::Atom(atom) => Ok(atom),
        _ => Err(bad_argument("an atom", text)),
    }
}

/// An atom to look for, or a key. It is not added to the space.
pub fn detached_atom(context: &mut Context, text: &str) -> Result<Atom> {
    match read_atom(text) {
        Ok(atom) => Ok(atom),
        // Frames and values can only be read into a space, so a temporary frame takes them.
        Err(_) if text.contains("(AtomSpace") || text.contains("(alist") => {
            let read = in_space(context, &context.space().child()?, |context| {
                atom(context, text)
            });
            read?.revived()
        }
        Err(error) => Err(Error::foreign(error)),
    }
}

pub fn string(text: &str) -> Result<String> {
    parse_string(text).ok_or_else(|| bad_argument("a string", text))
}

/// The name in `'Name` or `"Name"`.
pub fn type_name(text: &str) -> Result<String> {
    match text.strip_prefix('\'') {
        Some(name) => Ok(name.into()),
        None => parse_string(text).ok_or_else(|| bad_argument("a type's name after `'`", text)),
    }
}

pub fn ty(text: &str) -> Result<Type> {
    type_name(text)?.parse()
}

/// The keys and values of `(alist (cons key value)…)`, or of `((key . value)…)`.
pub fn pairs(text: &str) -> Result<Vec<(&str, &str)>> {
    let all = items(text).ok_or_else(|| bad_argument("an alist", text))?;
    let mut pairs = Vec::new();
    for &pair in all.strip_prefix(&["alist"]).unwrap_or(&all) {
        match items(pair).as_deref() {
            Some(&(["cons", key, value] | [key, ".", value])) => pairs.push((key, value)),
            _ => return Err(bad_argument("(cons KEY VALUE)", pair)),
        }
    }
    Ok(pairs)
}
