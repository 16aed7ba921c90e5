//! Reads the arguments of a command.

use atomspace::internal::AtomExt;
use atomspace::internal::text::items;
use atomspace::{Atom, Context, Error, Result, Type, Value};

use crate::backend::within;

fn refusal(expected: &str, text: &str) -> Error {
    let start: String = text.chars().take(60).collect();
    Error::foreign(format!("expected {expected}, but found `{start}`"))
}

/// A value, whose atoms are added to the context's space.
pub fn value(context: &mut Context, text: &str) -> Result<Value> {
    atomspace::text::read_value(context, text).map_err(|error| Error::foreign(error.to_string()))
}

/// The same, or nothing for `#f`.
pub fn optional_value(context: &mut Context, text: &str) -> Result<Option<Value>> {
    (text != "#f").then(|| value(context, text)).transpose()
}

/// An atom that is added to the context's space.
pub fn atom(context: &mut Context, text: &str) -> Result<Atom> {
    value(context, text)?
        .as_atom()
        .cloned()
        .ok_or_else(|| refusal("an atom", text))
}

/// An atom to look for, or a key. It is not added.
pub fn content(context: &mut Context, text: &str) -> Result<Atom> {
    atomspace::text::read_atom(text).or_else(|error| {
        match text.contains("(AtomSpace") || text.contains("(alist") {
            true => within(context, &context.space().child()?, |context| {
                atom(context, text)
            })
            .and_then(|it| it.revived()),
            false => Err(Error::foreign(error.to_string())),
        }
    })
}

pub fn string(text: &str) -> Result<String> {
    let node = text
        .starts_with('"')
        .then(|| atomspace::text::read_atom(&format!("(Node {text})")).ok())
        .flatten();
    node.map(|node| node.name().into())
        .ok_or_else(|| refusal("a string", text))
}

pub fn type_name(text: &str) -> Result<String> {
    text.strip_prefix('\'').map(String::from).map_or_else(
        || string(text).map_err(|_| refusal("a type's name after `'`", text)),
        Ok,
    )
}

pub fn ty(text: &str) -> Result<Type> {
    type_name(text)?.parse()
}

/// The keys and values of `(alist (cons key value)…)`, or of `((key . value)…)`.
pub fn pairs(text: &str) -> Result<Vec<(&str, &str)>> {
    let all = items(text).ok_or_else(|| refusal("an alist", text))?;
    let pairs = all
        .strip_prefix(&["alist"])
        .unwrap_or(&all)
        .iter()
        .map(|&pair| match items(pair).as_deref() {
            Some(&(["cons", key, value] | [key, ".", value])) => Ok((key, value)),
            _ => Err(refusal("(cons KEY VALUE)", pair)),
        });
    pairs.collect()
}
