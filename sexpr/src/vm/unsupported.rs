//! Errors for the names and modules that Guile or OpenCog has and Atomese lacks.
//!
//! `library/unsupported.txt` lists them. Such a name is still unbound, so a script may test for it
//! or define it.

use std::sync::LazyLock;

use hashbrown::{HashMap, HashSet};

use super::{ModuleId, Slot};
use crate::{Error, Symbol, Value, Vm};

pub(super) const NAME_TEMPLATE: &str = "`~A` of the module (~A) is not supported";
const HELP: &str = "docs/scheme.md lists the differences from Guile";

#[derive(Default)]
struct Unsupported {
    /// The modules that are absent as a whole.
    modules: HashSet<&'static str>,
    /// For each absent name, the modules that should have it.
    names: HashMap<&'static str, Vec<&'static str>>,
}

static UNSUPPORTED: LazyLock<Unsupported> = LazyLock::new(|| {
    let mut all = Unsupported::default();
    for entry in include_str!("../library/unsupported.txt")
        .split("\n(")
        .skip(1)
    {
        let (module, names) = entry.split_once(')').unwrap_or_default();
        if names.trim().is_empty() {
            all.modules.insert(module);
        }
        for name in names.split_ascii_whitespace() {
            all.names.entry(name).or_default().push(module);
        }
    }
    all
});

/// The error for importing a module that is known to be absent.
pub(super) fn module(name: &str, path: &Value) -> Option<Error> {
    let error = || {
        Error::formatted(
            "misc-error",
            "the module ~S is not supported",
            std::slice::from_ref(path),
        )
    };
    UNSUPPORTED
        .modules
        .contains(name)
        .then(|| error().with_help(HELP))
}

impl Vm {
    /// The error for a name that `module` lacks, if the core, it or one of its imports should have
    /// it.
    pub(crate) fn unsupported(&self, module: ModuleId, name: Symbol) -> Option<Error> {
        let owners = UNSUPPORTED.names.get(name.name())?;
        let namespace = self.runtime.namespace();
        let imports = namespace.imports(module).iter().map(|import| import.module);
        let mut visible = imports
            .chain([module, ModuleId::CORE])
            .map(|id| namespace.name(id));
        let owner = visible.find(|visible| owners.contains(visible))?;
        Some(
            Error::formatted(
                "unbound-variable",
                NAME_TEMPLATE,
                &[name.into(), owner.into()],
            )
            .with_help(HELP),
        )
    }

    /// As [`Vm::unsupported`], for a slot that may be bound.
    pub(crate) fn unsupported_at(&self, slot: Slot) -> Option<Error> {
        let mut namespace = self.runtime.namespace();
        let (module, name) = namespace.name_at(slot);
        if namespace.resolve(module, name).is_some() {
            return None;
        }
        drop(namespace);
        self.unsupported(module, name)
    }
}
