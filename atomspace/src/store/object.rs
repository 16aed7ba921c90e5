//! Nodes that answer messages, such as devices and files.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use dashmap::DashMap;

use super::Atom;
use crate::Context;
use crate::error::Result;
use crate::types::{self, Type};
use crate::value::Value;

/// The state behind a node that acts when certain keys are set or read.
///
/// A message is a `PredicateNode` key whose name is in [`Object::messages`]; every other key holds
/// an ordinary value. [`Context::set_value`] sends, and [`Context::value`] asks.
pub trait Object: Any + Send + Sync {
    /// The names of the messages, such as `*-open-*`.
    fn messages(&self) -> &[&str];

    /// Acts on `value`, which was sent to `node`.
    fn send(&self, context: &mut Context, node: &Atom, message: &str, value: Value) -> Result<()>;

    /// Answers a question put to `node`. `None` reads as a key without a value.
    fn ask(&self, context: &mut Context, node: &Atom, message: &str) -> Result<Option<Value>>;
}

type Factory = fn(name: &str) -> Result<Arc<dyn Object>>;

/// Like types, factories belong to the process: a node can be made outside any space or session.
static FACTORIES: LazyLock<DashMap<Type, Factory>> = LazyLock::new(DashMap::new);

/// Gives every node of type `ty` made from now on an object, made from the node's name.
/// An error refuses the name. `ty` must descend from `ObjectNode`; its subtypes inherit `factory`.
pub fn register_object(ty: Type, factory: fn(name: &str) -> Result<Arc<dyn Object>>) {
    FACTORIES.insert(ty, factory);
}

/// The factory of the nearest ancestor that has one.
pub(super) fn factory(ty: Type) -> Option<Factory> {
    if !ty.is_a(types::ObjectNode) {
        return None;
    }
    // Types are numbered after their parents.
    let (_, factory) = FACTORIES
        .iter()
        .map(|entry| (*entry.key(), *entry.value()))
        .filter(|&(ancestor, _)| ty.is_a(ancestor))
        .max_by_key(|&(ancestor, _)| ancestor)?;
    Some(factory)
}
