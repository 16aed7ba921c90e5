//! Built-in modules. A definition is made only when a script names it, so start-up costs little.

use hashbrown::HashMap;

use crate::compiler::{SPECIAL_FORMS, SpecialForm};
use crate::{Native, Value};

/// Part of a built-in module. Libraries with the same name add up to one module.
///
/// Names that start with `%` are left out of completion and help.
#[derive(Clone, Copy)]
pub struct Library {
    pub(crate) name: &'static str,
    natives: &'static [&'static [Native]],
    scheme: &'static [&'static str],
    readers: &'static [&'static str],
    pub(crate) lazy: Option<LazyNames>,
    pub(crate) imports: &'static [&'static str],
}

/// Names that a module works out on demand.
#[derive(Clone, Copy)]
pub struct LazyNames {
    /// The value of a name. A value is kept; a miss is asked about again.
    pub resolve: fn(&str) -> Option<Value>,
    /// All names, for completion and suggestions.
    pub list: fn() -> Vec<String>,
}

/// A definition that has not been made yet.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Native(&'static Native),
    Special(&'static SpecialForm),
    Scheme {
        /// Scheme text that starts with the definition.
        text: &'static str,
        is_reader: bool,
    },
}

impl Library {
    /// An empty library. `"opencog exec"` names the module `(opencog exec)`.
    pub const fn new(name: &'static str) -> Library {
        Library {
            name,
            natives: &[],
            scheme: &[],
            readers: &[],
            lazy: None,
            imports: &[],
        }
    }

    /// Sets the tables of native procedures.
    pub const fn natives(self, natives: &'static [&'static [Native]]) -> Library {
        Library { natives, ..self }
    }

    /// Sets the texts of definitions in Scheme. Each `(define...` starts a line, defines one name,
    /// and is compiled when that name is first used. It sees the core and its own module.
    /// Its help is its documentation string, or else a comment at the end of its first line.
    pub const fn scheme(self, scheme: &'static [&'static str]) -> Library {
        Library { scheme, ..self }
    }

    /// Names the definitions in Scheme that are readers. See [`Native::reader`].
    pub const fn readers(self, readers: &'static [&'static str]) -> Library {
        Library { readers, ..self }
    }

    /// Sets the names that are worked out on demand.
    pub const fn lazy(self, names: LazyNames) -> Library {
        Library {
            lazy: Some(names),
            ..self
        }
    }

    /// Sets the built-in modules whose names this one sees and passes on.
    pub const fn including(self, imports: &'static [&'static str]) -> Library {
        Library { imports, ..self }
    }

    /// Adds an entry for each name that the library defines.
    pub(crate) fn index_into(&self, index: &mut HashMap<&'static str, Entry>) {
        index.reserve(self.natives.iter().map(|table| table.len()).sum());
        for native in self.natives.iter().copied().flatten() {
            index.insert(native.name(), Entry::Native(native));
        }

        for text in self.scheme {
            for start in memchr::memmem::find_iter(text.as_bytes(), "\n(define") {
                let form = &text[start + 1..];
                let name = form
                    .split([' ', '\n', '(', ')'])
                    .filter(|word| !word.is_empty())
                    .nth(1);
                if let Some(name) = name {
                    let is_reader = self.readers.contains(&name);
                    index.insert(
                        name,
                        Entry::Scheme {
                            text: form,
                            is_reader,
                        },
                    );
                }
            }
        }

        if self.name == "guile" {
            for form in SPECIAL_FORMS {
                index.insert(form.name(), Entry::Special(form));
            }
        }
    }
}
