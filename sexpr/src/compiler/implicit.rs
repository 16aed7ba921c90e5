//! Which calls add their operands *implicitly*.
//!
//! In `(cog-execute! (Meet ...))`, the script adds atoms only in order to ask a question. An atom
//! that is added implicitly is not stated as a fact, so storage can leave it out. The generator
//! marks the calls among such operands, at any depth, and the machine passes the mark to the store.

use atomspace::Type;
use atomspace::types::Link;

/// The procedures that only read through the atoms that they are given.
const READERS: &[&str] = &[
    "cog-execute!",
    "cog-evaluate!",
    "cog-value",
    "cog-value-ref",
    "cog-keys",
    "cog-keys->alist",
    "cog-incoming-set",
    "cog-incoming-by-type",
    "cog-incoming-size",
    "cog-incoming-size-by-type",
    "cog-link",
    "fetch-query",
    "sparse-matrix",
    "gather",
    "nearest",
];

/// Whether the procedure with this name is a reader, or the constructor of a link.
pub(super) fn adds_operands_implicitly(name: &str) -> bool {
    READERS.contains(&name) || Type::named(name).is_some_and(|ty| ty.is_a(Link))
}
