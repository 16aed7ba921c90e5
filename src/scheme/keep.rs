//! Gives an interpreter a database that keeps its space between runs, as `--db` does.

#[cfg(feature = "redb")]
use std::path::Path;
use std::sync::OnceLock;

use atomspace::{Atom, Result};
#[cfg(feature = "redb")]
use sexpr::Interpreter;
use sexpr::Vm;
use storage::internal::StorageNode;

/// The interpreter's state.
#[derive(Default)]
struct Database {
    node: OnceLock<Atom>,
}

/// The storage node of the interpreter's database, if it has one.
pub fn database_node(vm: &Vm) -> Option<Atom> {
    vm.state::<Database>().node.get().cloned()
}

/// Loads a database into an interpreter's space, and makes it the default storage node.
///
/// From then on each `(barrier)` saves all that has changed. So does dropping the interpreter.
#[cfg(feature = "redb")]
pub fn keep(interpreter: &mut Interpreter, path: impl AsRef<Path>) -> Result<()> {
    attach(interpreter.vm(), path.as_ref(), false)
}

/// Like [`keep`], for a database that other readers may share. Saving a change is an error.
#[cfg(feature = "redb")]
pub fn keep_read_only(interpreter: &mut Interpreter, path: impl AsRef<Path>) -> Result<()> {
    attach(interpreter.vm(), path.as_ref(), true)
}

#[cfg(feature = "redb")]
fn attach(vm: &mut Vm, path: &Path, is_read_only: bool) -> Result<()> {
    let node = storage::internal::attach_database(vm.context(), path, is_read_only)?;
    vm.state::<Database>().node.get_or_init(|| node);
    Ok(())
}

/// Saves what has changed, if `keep` has given the interpreter a database.
pub fn commit(vm: &mut Vm) -> Result<()> {
    match database_node(vm) {
        Some(node) => StorageNode::of(&node)?.barrier(vm.context().space()),
        None => Ok(()),
    }
}

/// Has the next commit include the script's current space, even if no other space lists it.
#[cfg(feature = "redb")]
pub fn note_current_space(vm: &mut Vm) {
    if let Some(node) = database_node(vm)
        && let Ok(node) = StorageNode::of(&node)
    {
        node.note_current(vm.context().space());
    }
}
