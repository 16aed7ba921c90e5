//! The registry of constructors and executors that other crates supply for their own types.

use std::sync::LazyLock;

use dashmap::DashMap;

use super::Context;
use crate::error::Result;
use crate::store::Atom;
use crate::types::Type;
use crate::value::Value;

/// Makes a value of a type from the arguments of a script.
pub(super) type Constructor = fn(&mut Context, Type, &[Value]) -> Result<Value>;
/// Executes a link.
type Executor = fn(&mut Context, &Atom) -> Result<Value>;

// These belong to the process, because the types that they give a meaning to do.
static CONSTRUCTORS: LazyLock<DashMap<Type, Constructor>> = LazyLock::new(DashMap::new);
static EXECUTORS: LazyLock<DashMap<Type, Executor>> = LazyLock::new(DashMap::new);

/// Lets scripts and [`Context::make_value`] make values of type `ty`.
/// The numbers that a script passes arrive together, as one `FloatValue`.
pub fn register_value(
    ty: Type,
    make: fn(&mut Context, Type, arguments: &[Value]) -> Result<Value>,
) {
    CONSTRUCTORS.insert(ty, make);
}

/// Gives links of type `ty`, which must descend from `ExecutableLink`, their meaning.
/// Types that the store executes itself keep theirs.
pub fn register_executor(ty: Type, execute: fn(&mut Context, link: &Atom) -> Result<Value>) {
    EXECUTORS.insert(ty, execute);
}

pub(super) fn constructor(ty: Type) -> Option<Constructor> {
    CONSTRUCTORS.get(&ty).map(|entry| *entry)
}

pub(super) fn executor(ty: Type) -> Option<Executor> {
    EXECUTORS.get(&ty).map(|entry| *entry)
}
