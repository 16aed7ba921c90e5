//! The module `(opencog)` and its kin: the store and execution, as scripts see them.

mod arguments;
mod atoms;
mod callbacks;
mod constructors;
mod execution;
mod members;
mod spaces;
mod types;
mod values;

pub(crate) use callbacks::Callbacks;

use crate::{LazyNames, Library};

pub(crate) static LIBRARIES: &[Library] = &[
    Library::new("opencog")
        .natives(&[
            atoms::NATIVES,
            constructors::NATIVES,
            execution::NATIVES,
            members::NATIVES,
            spaces::NATIVES,
            types::NATIVES,
            values::NATIVES,
        ])
        .scheme(&[include_str!("atom-lists.scm")])
        .lazy(LazyNames { resolve: constructors::resolve, list: constructors::names }),
    Library::new("opencog persist-file").natives(&[crate::loader::NATIVES]),
    Library::new("opencog python").natives(&[execution::PYTHON]),
    // What these offer so far is in `(opencog)`.
    Library::new("opencog exec"),
    Library::new("opencog persist"),
    Library::new("opencog sensory"),
];
