//! Foreign values in a form that can be saved. Text and binary formats share these steps.

use std::sync::Arc;

use super::{ArrayBytes, ForeignValue, Value};
use crate::error::{Error, Result};
use crate::stack::deep;
use crate::types::Type;

/// What is saved of a stream, a container or a value on a device.
pub enum Recipe {
    /// Its present contents.
    Plain(Value),
    /// A type, and the arguments from which its constructor makes the value again.
    Made(Type, Vec<Value>),
    /// A typed array.
    Array(ArrayBytes),
}

/// Takes a foreign value apart. Storage supplies this, since it must know matrices too.
pub type RecipeOf = fn(&Arc<dyn ForeignValue>) -> Result<Recipe>;

/// The foreign values that are being saved, one inside the other.
#[derive(Default)]
pub struct Enclosing {
    addresses: foldhash::HashSet<usize>,
}

/// Hands `write` the recipe of a value. A container that holds itself is an error.
pub fn save<W: AsMut<Enclosing>>(
    writer: &mut W,
    foreign: &Arc<dyn ForeignValue>,
    recipe_of: RecipeOf,
    write: impl FnOnce(&mut W, Recipe) -> Result<()>,
) -> Result<()> {
    let address = Arc::as_ptr(foreign).addr();
    if !writer.as_mut().addresses.insert(address) {
        return Err(Error::HoldsItself {
            ty: foreign.value_type(),
        });
    }
    let saved = recipe_of(foreign).and_then(|recipe| deep(|| write(writer, recipe)));
    writer.as_mut().addresses.remove(&address);
    saved
}

/// Whether a value holds more than `limit` others, each counted as often as it is held. Sharing
/// lets a small value have a vast stored form, which can then be refused without being written.
pub fn holds_more_than(value: &Value, limit: usize) -> bool {
    expanded_size(value, &mut Default::default()) > limit
}

/// `known` holds the sizes of the LinkValues seen so far, by the address of their members.
fn expanded_size(value: &Value, known: &mut foldhash::HashMap<usize, usize>) -> usize {
    let Some(members) = value.as_values() else {
        return 1;
    };
    if members.iter().all(|member| member.as_values().is_none()) {
        return 1 + members.len();
    }
    let address = members.as_ptr().addr();
    if let Some(&size) = known.get(&address) {
        return size;
    }

    let mut size: usize = 1;
    for member in members {
        size = size.saturating_add(deep(|| expanded_size(member, known)));
    }
    known.insert(address, size);
    size
}
