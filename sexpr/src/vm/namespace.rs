//! Modules, their variables, and what each imports.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::library::{Entry, Library};
use crate::{Foreign, Symbol, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ModuleId(usize);

impl ModuleId {
    pub const CORE: ModuleId = ModuleId(0);
    pub const USER: ModuleId = ModuleId(1);
}

impl Foreign for ModuleId {
    fn describe(&self) -> String {
        "#<module>".into()
    }
}

/// A global variable.
pub(crate) struct Variable {
    /// Moves on whenever threads must look the variable up again.
    pub version: AtomicU64,
    pub value: Mutex<Value>,
    /// Whether a library made it. Its procedures never change: a script can only shadow them.
    pub is_built_in: bool,
    /// For a library's Scheme: the definition to run on first use, and where.
    pub recipe: Option<(&'static str, ModuleId)>,
}

impl Variable {
    /// Returns the old value and the new version.
    pub fn replace(&self, value: Value) -> (Value, u64) {
        let mut slot = self.value.lock();
        (
            std::mem::replace(&mut slot, value),
            self.version.fetch_add(1, Ordering::Release) + 1,
        )
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Import {
    pub module: ModuleId,
    pub prefix: String,
    /// Each name as it is seen here before the prefix, and as it is exported.
    pub only: Option<Vec<(Symbol, Symbol)>>,
    pub hidden: Vec<Symbol>,
}

impl Import {
    pub fn all(module: ModuleId) -> Import {
        Import {
            module,
            prefix: String::new(),
            only: None,
            hidden: Vec::new(),
        }
    }

    fn exported_name(&self, name: Symbol) -> Option<Symbol> {
        let bare = if self.prefix.is_empty() {
            name
        } else {
            Symbol::new(name.name().strip_prefix(&self.prefix)?)
        };
        match &self.only {
            Some(only) => only.iter().find(|it| it.0 == bare).map(|it| it.1),
            None => (!self.hidden.contains(&bare)).then_some(bare),
        }
    }
}

#[derive(Default)]
struct Module {
    name: String,
    own: HashMap<Symbol, Arc<Variable>>,
    /// The imported variables that have been looked up.
    borrowed: HashMap<Symbol, Arc<Variable>>,
    /// From the public name to the inner one.
    exports: HashMap<Symbol, Symbol>,
    imports: Vec<Import>,
    slots: HashMap<Symbol, u32>,
    libraries: Vec<Library>,
    object: Option<Value>,
    index: Option<HashMap<&'static str, Entry>>,
}

#[derive(Default)]
pub(crate) struct Namespace {
    modules: Vec<Module>,
    /// What each slot in compiled code stands for.
    pub slots: Vec<(ModuleId, Symbol)>,
    /// Whether code that inlined a built-in procedure may now be wrong.
    pub inlining_is_stale: bool,
}

impl Namespace {
    pub fn find(&self, name: &str) -> Option<ModuleId> {
        self.modules
            .iter()
            .position(|module| module.name == name)
            .map(ModuleId)
    }

    pub fn find_or_make(&mut self, name: &str) -> ModuleId {
        self.find(name).unwrap_or_else(|| {
            self.modules.push(Module {
                name: name.into(),
                ..Module::default()
            });
            ModuleId(self.modules.len() - 1)
        })
    }

    /// Makes a module that failed to load unknown again.
    pub fn forget(&mut self, module: ModuleId) {
        self.modules[module.0].name.insert(0, ' ');
    }

    pub fn name(&self, module: ModuleId) -> &str {
        &self.modules[module.0].name
    }

    pub fn object(&mut self, module: ModuleId) -> Value {
        self.modules[module.0]
            .object
            .get_or_insert_with(|| Value::foreign(module))
            .clone()
    }

    pub fn add_library(&mut self, library: Library) {
        let id = self.find_or_make(library.name);
        let imports: Vec<_> = library
            .imports
            .iter()
            .map(|name| Import::all(self.find_or_make(name)))
            .collect();
        let module = &mut self.modules[id.0];
        module.libraries.push(library);
        module.imports.extend(imports);
        module.index = None;
    }

    pub fn slot(&mut self, module: ModuleId, name: Symbol) -> u32 {
        *self.modules[module.0].slots.entry(name).or_insert_with(|| {
            self.slots.push((module, name));
            self.slots.len() as u32 - 1
        })
    }

    fn index(&mut self, module: ModuleId) -> &HashMap<&'static str, Entry> {
        let Module {
            index, libraries, ..
        } = &mut self.modules[module.0];
        index.get_or_insert_with(|| {
            let mut index = HashMap::new();
            libraries
                .iter()
                .for_each(|library| library.index_into(&mut index));
            index
        })
    }

    fn own(&mut self, id: ModuleId, name: Symbol) -> Option<Arc<Variable>> {
        if let Some(variable) = self.modules[id.0].own.get(&name) {
            return Some(variable.clone());
        }
        let entry = self.index(id).get(name.name()).map(|entry| entry.realise());
        let module = &mut self.modules[id.0];
        let made = entry.or_else(|| {
            module
                .libraries
                .iter()
                .find_map(|it| (it.lazy?.resolve)(name.name()))
                .map(Ok)
        })?;
        let recipe = made.as_ref().err().map(|text| (*text, id));
        let variable = Arc::new(Variable {
            version: 0.into(),
            value: made.unwrap_or(Value::Unbound).into(),
            is_built_in: true,
            recipe,
        });
        module.own.insert(name, variable.clone());
        Some(variable)
    }

    /// The inner name of what a module exports as `name`.
    pub fn exported_as(&mut self, id: ModuleId, name: Symbol) -> Option<Symbol> {
        let module = &self.modules[id.0];
        if module.libraries.is_empty() {
            module.exports.get(&name).copied()
        } else {
            self.resolve(id, name).map(|_| name)
        }
    }

    /// The variable that `name` means in a module.
    pub fn resolve(&mut self, module: ModuleId, name: Symbol) -> Option<Arc<Variable>> {
        if let Some(variable) = self
            .own(module, name)
            .or_else(|| self.modules[module.0].borrowed.get(&name).cloned())
        {
            return Some(variable);
        }
        let variable = self
            .search(module, name, &mut Vec::new())
            .or_else(|| self.own(ModuleId::CORE, name))?;
        self.modules[module.0]
            .borrowed
            .insert(name, variable.clone());
        Some(variable)
    }

    /// Looks in a module and its imports, the latest first, but not in the core.
    fn search(
        &mut self,
        module: ModuleId,
        name: Symbol,
        tried: &mut Vec<(ModuleId, Symbol)>,
    ) -> Option<Arc<Variable>> {
        if tried.contains(&(module, name)) {
            return None;
        }
        tried.push((module, name));
        self.own(module, name).or_else(|| {
            (0..self.modules[module.0].imports.len())
                .rev()
                .find_map(|at| {
                    let import = &self.modules[module.0].imports[at];
                    let (from, public, is_chosen) = (
                        import.module,
                        import.exported_name(name)?,
                        import.only.is_some(),
                    );
                    let Module {
                        exports, libraries, ..
                    } = &self.modules[from.0];
                    let is_listed = libraries.is_empty();
                    let inner = if is_listed {
                        *exports.get(&public)?
                    } else {
                        public
                    };
                    // A module may pass on a name of the core.
                    self.search(from, inner, tried).or_else(|| {
                        (is_listed || is_chosen).then(|| self.own(ModuleId::CORE, inner))?
                    })
                })
        })
    }

    fn stop_borrowing(&mut self, module: ModuleId, name: Symbol) {
        if let Some(variable) = self.modules[module.0].borrowed.remove(&name) {
            variable.version.fetch_add(1, Ordering::Release);
            self.inlining_is_stale |= variable.is_built_in;
        }
    }

    /// Returns the old value, to be dropped outside the lock.
    pub fn define(&mut self, module: ModuleId, name: Symbol, value: Value) -> Value {
        self.stop_borrowing(module, name);
        let fresh = || {
            Arc::new(Variable {
                version: 0.into(),
                value: Mutex::default(),
                is_built_in: false,
                recipe: None,
            })
        };
        let variable = self.modules[module.0].own.entry(name).or_insert_with(fresh);
        self.inlining_is_stale |= variable.is_built_in && variable.recipe.is_none();
        variable.replace(value).0
    }

    pub fn export(&mut self, module: ModuleId, inner: Symbol, public: Symbol) {
        self.modules[module.0].exports.insert(public, inner);
    }

    pub fn import(&mut self, module: ModuleId, import: Import) {
        if self.modules[module.0].imports.contains(&import) {
            return;
        }
        self.modules[module.0].imports.push(import);
        for (name, old) in self.modules[module.0].borrowed.clone() {
            if self
                .search(module, name, &mut Vec::new())
                .is_some_and(|new| !Arc::ptr_eq(&new, &old))
            {
                self.stop_borrowing(module, name);
            }
        }
    }

    /// The built-in module that has `name`.
    pub fn provider(&mut self, name: Symbol) -> Option<&str> {
        let id = (0..self.modules.len())
            .map(ModuleId)
            .find(|&id| !self.modules[id.0].libraries.is_empty() && self.own(id, name).is_some())?;
        Some(self.name(id))
    }

    /// A library's definition that cannot hold documentation has it as a comment on its first line.
    pub fn remark(&mut self, module: ModuleId, name: Symbol) -> Option<&'static str> {
        let (text, _) = self.resolve(module, name)?.recipe?;
        Some(text.lines().next()?.rsplit_once(" ; ")?.1)
    }

    /// The built-in modules with their own names, both sorted.
    pub fn built_in_names(&mut self) -> Vec<(String, Vec<String>)> {
        let mut all = Vec::new();
        for id in (0..self.modules.len()).map(ModuleId) {
            if !self.modules[id.0].libraries.is_empty() {
                let mut names = self.library_names(id);
                names.sort_unstable();
                names.dedup();
                all.push((self.name(id).to_owned(), names));
            }
        }
        all.sort_unstable();
        all
    }

    fn library_names(&mut self, id: ModuleId) -> Vec<String> {
        let listed = self.index(id).keys().filter(|name| !name.starts_with('%'));
        let mut names: Vec<String> = listed.map(|name| name.to_string()).collect();
        let lazy = self.modules[id.0].libraries.iter().filter_map(|it| it.lazy);
        names.extend(lazy.flat_map(|lazy| (lazy.list)()));
        names
    }

    /// Every name that has a meaning in a module, sorted.
    pub fn visible_names(&mut self, module: ModuleId) -> Vec<String> {
        let mut names = Vec::new();
        for id in (0..self.modules.len()).map(ModuleId) {
            names.extend(self.library_names(id));
            let Module {
                own,
                exports,
                libraries,
                ..
            } = &self.modules[id.0];
            names.extend(
                own.keys()
                    .filter(|_| libraries.is_empty())
                    .chain(exports.keys())
                    .map(Symbol::to_string),
            );
        }
        names.sort_unstable();
        names.dedup();
        names.retain(|name| self.resolve(module, Symbol::new(name)).is_some());
        names
    }
}
