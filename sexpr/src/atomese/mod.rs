//! `(opencog)` and its submodules: the store and execution, as scripts see them.
//!
//! To add a procedure, add a row to the `NATIVES` table of the file for its subject.

mod arguments;
mod atoms;
mod callbacks;
mod constructors;
mod data_files;
mod execution;
mod legacy;
mod members;
mod random;
mod spaces;
mod trees;
mod types;
mod values;

pub(crate) use callbacks::Callbacks;
pub use data_files::{load_file, load_text, read_atom};
pub(crate) use spaces::FirstSpace;

use crate::{LazyNames, Library};

pub(crate) static LIBRARIES: &[Library] = &[
    Library::new("opencog")
        .natives(&[
            atoms::NATIVES,
            constructors::NATIVES,
            execution::NATIVES,
            members::NATIVES,
            members::PATHS,
            legacy::NATIVES,
            spaces::NATIVES,
            types::NATIVES,
            values::NATIVES,
        ])
        .scheme(&[include_str!("atom-lists.scm"), include_str!("legacy.scm")])
        .lazy(LazyNames {
            resolve: constructors::resolve,
            list: constructors::names,
        }),
    Library::new("opencog persist-file").natives(&[data_files::NATIVES]),
    Library::new("opencog python").natives(&[execution::PYTHON]),
    Library::new("opencog query")
        .scheme(&[include_str!("query.scm")])
        .including(&["opencog"]),
    Library::new("opencog randgen").natives(&[random::NATIVES]),
    Library::new("opencog type-utils")
        .natives(&[types::UTILITIES])
        .scheme(&[include_str!("type-utils.scm")])
        .including(&["opencog"]),
    // These modules exist so that scripts can import them. Their names are in `(opencog)`.
    Library::new("opencog bioscience"),
    Library::new("opencog lg"),
    Library::new("opencog spacetime"),
    Library::new("opencog exec"),
    Library::new("opencog nlp"),
    Library::new("opencog nlp types"),
    Library::new("opencog persist"),
    Library::new("opencog sensory"),
];
