//! `load-file`, and the loader's functions with the same error type as scripts have.

use std::io::Read;
use std::path::Path;

use atomspace::text::{self, Loader};
use atomspace::{Atom, AtomSpace};

use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[Native::new(
    "load-file path option ...",
    "Loads a file of atoms and values, on all cores. It may be packed with gzip, and hold no other \
     Scheme. With #:declare-types #t, an unknown type whose name ends in Node or Link is declared \
     on sight. With #:allow-truncated #t, a last record that is cut off is only a warning.",
    load_file_with_options,
)];

fn load_file_with_options(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let path = args.string(0)?;
    let mut loader = Loader::default();
    for position in (1..args.len()).step_by(2) {
        match &args[position..] {
            [Value::Keyword(name), value, ..] if name.name() == "declare-types" => {
                loader.declares_types = value.is_true();
            }
            [Value::Keyword(name), value, ..] if name.name() == "allow-truncated" => {
                loader.allows_truncated = value.is_true();
            }
            _ => {
                let expected = "#:declare-types or #:allow-truncated, and a boolean";
                return Err(args.wrong(position, expected));
            }
        }
    }

    let warning = vm.with_callbacks(|context| loader.load(context, Path::new(&*path)))?;
    if let Some(warning) = warning {
        vm.warn(&warning)?;
    }
    Ok(Value::Unspecified)
}

/// Reads one atom, which belongs to no space.
///
/// ```
/// let meet = atomese_sexpr::read_atom(r#"(Meet (Inheritance (Variable "$x") (Concept "pet")))"#)?;
/// assert!(atomspace::Query::new(&meet).is_ok());
/// # Ok::<(), atomese_sexpr::Error>(())
/// ```
pub fn read_atom(text: &str) -> Result<Atom> {
    Ok(text::read_atom(text)?)
}

/// Adds the atoms and values of a file to a space. After an error, the records before the faulty
/// one have been added, and no others.
pub fn load_file(space: &AtomSpace, path: impl AsRef<Path>) -> Result<()> {
    Ok(text::load_file(space, path)?)
}

/// Like [`load_file`], for text from anywhere. Errors call it `name`.
pub fn load_text(space: &AtomSpace, name: &str, text: impl Read) -> Result<()> {
    Ok(text::load_text(space, name, text)?)
}
