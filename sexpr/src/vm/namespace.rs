//! Modules, their variables, and what each imports.
//!
//! A name is looked up in the module's own definitions, then in its imports from the latest to the
//! earliest, and last in the core module `(guile)`. Imported variables are cached once found.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::library::{Entry, Library};
use crate::compiler::Macro;
use crate::{Foreign, Symbol, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ModuleId {
    index: usize,
}

impl ModuleId {
    /// `(guile)`, whose names every module sees.
    pub const CORE: ModuleId = ModuleId { index: 0 };
    /// `(guile-user)`, where scripts start.
    pub const USER: ModuleId = ModuleId { index: 1 };
}

impl Foreign for ModuleId {
    fn describe(&self) -> String {
        "#<module>".into()
    }
}

/// The number by which compiled code refers to a name in a module.
#[derive(Clone, Copy)]
pub(crate) struct Slot(u32);

impl Slot {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A library's definition in Scheme, which is run when its name is first used.
#[derive(Clone, Copy)]
pub(crate) struct LazyDefinition {
    /// The library's text from the start of the definition on.
    pub text: &'static str,
    pub module: ModuleId,
    /// See [`crate::Native::reader`].
    pub is_reader: bool,
}

/// A global variable.
pub(crate) struct Variable {
    /// Incremented whenever threads must look the variable up again.
    pub version: AtomicU64,
    pub value: Mutex<Value>,
    /// Whether a library made it. Its procedures never change: a script can only shadow them.
    pub is_built_in: bool,
    pub definition: Option<LazyDefinition>,
}

impl Variable {
    fn new(value: Value, is_built_in: bool, definition: Option<LazyDefinition>) -> Arc<Variable> {
        Arc::new(Variable {
            version: 0.into(),
            value: value.into(),
            is_built_in,
            definition,
        })
    }

    /// A variable that belongs to no module yet.
    pub fn detached(value: Value) -> Arc<Variable> {
        Variable::new(value, false, None)
    }

    pub fn is_unbound(&self) -> bool {
        matches!(*self.value.lock(), Value::Unbound)
    }

    /// Assigns the variable. Returns the old value and the new version.
    pub fn replace(&self, value: Value) -> (Value, u64) {
        let mut slot = self.value.lock();
        let old = std::mem::replace(&mut *slot, value);
        let version = self.version.fetch_add(1, Ordering::Release) + 1;
        (old, version)
    }
}

/// An item of `#:select` or `export`. A plain name has `from` equal to `to`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Renaming {
    pub from: Symbol,
    pub to: Symbol,
}

/// One clause of `use-modules`.
#[derive(Clone, PartialEq)]
pub(crate) struct Import {
    pub module: ModuleId,
    pub prefix: String,
    /// The names of `#:select`. They are renamed before the prefix is added.
    pub only: Option<Vec<Renaming>>,
    pub hidden: Vec<Symbol>,
    /// Whether names that the module does not export are seen too.
    pub sees_private: bool,
}

impl Import {
    pub fn all(module: ModuleId) -> Import {
        Import {
            module,
            prefix: String::new(),
            only: None,
            hidden: Vec::new(),
            sees_private: false,
        }
    }

    /// The exported name that the importing module sees as `name`, if there is one.
    pub fn exported_name(&self, name: Symbol) -> Option<Symbol> {
        let bare = if self.prefix.is_empty() {
            name
        } else {
            Symbol::new(name.name().strip_prefix(&self.prefix)?)
        };
        match &self.only {
            Some(only) => Some(only.iter().find(|renaming| renaming.to == bare)?.from),
            None => (!self.hidden.contains(&bare)).then_some(bare),
        }
    }
}

#[derive(Default)]
struct Module {
    name: String,
    own: HashMap<Symbol, Arc<Variable>>,
    /// The imported variables that have been looked up.
    imported: HashMap<Symbol, Arc<Variable>>,
    /// From the public name to the inner one.
    exports: HashMap<Symbol, Symbol>,
    imports: Vec<Import>,
    slots: HashMap<Symbol, Slot>,
    /// The parts of a built-in module, which exports all its names. A script's module has none.
    libraries: Vec<Library>,
    /// Whether `resolve-module` made it up, and nothing has defined it since.
    is_placeholder: bool,
    /// The value that stands for the module in scripts.
    object: Option<Value>,
    /// The names that `libraries` define. It is built on the first lookup.
    index: Option<HashMap<&'static str, Entry>>,
}

impl Module {
    fn is_built_in(&self) -> bool {
        !self.libraries.is_empty()
    }
}

/// All modules of one interpreter.
#[derive(Default)]
pub(crate) struct Namespace {
    modules: Vec<Module>,
    /// What each slot in compiled code stands for.
    slots: Vec<(ModuleId, Symbol)>,
    /// Whether code that inlined a built-in procedure may now be wrong.
    pub inlining_is_stale: bool,
}

impl Namespace {
    pub fn find(&self, name: &str) -> Option<ModuleId> {
        self.modules
            .iter()
            .position(|module| module.name == name)
            .map(|index| ModuleId { index })
    }

    /// As [`Namespace::find`], but leaves out a placeholder that is still empty.
    pub fn find_defined(&self, name: &str) -> Option<ModuleId> {
        self.find(name).filter(|id| {
            let module = &self.modules[id.index];
            !module.is_placeholder || !module.exports.is_empty()
        })
    }

    pub fn set_placeholder(&mut self, module: ModuleId, is_placeholder: bool) {
        self.modules[module.index].is_placeholder = is_placeholder;
    }

    pub fn imports(&self, module: ModuleId) -> &[Import] {
        &self.modules[module.index].imports
    }

    fn ids(&self) -> impl Iterator<Item = ModuleId> + use<> {
        (0..self.modules.len()).map(|index| ModuleId { index })
    }

    pub fn find_or_make(&mut self, name: &str) -> ModuleId {
        self.find(name).unwrap_or_else(|| {
            self.modules.push(Module {
                name: name.into(),
                ..Module::default()
            });
            ModuleId {
                index: self.modules.len() - 1,
            }
        })
    }

    /// Makes a module that failed to load unknown again.
    pub fn forget(&mut self, module: ModuleId) {
        // No name that is looked up starts with a space.
        self.modules[module.index].name.insert(0, ' ');
    }

    pub fn name(&self, module: ModuleId) -> &str {
        &self.modules[module.index].name
    }

    pub fn object(&mut self, module: ModuleId) -> Value {
        self.modules[module.index]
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
        let module = &mut self.modules[id.index];
        module.libraries.push(library);
        module.imports.extend(imports);
        module.index = None;
    }

    pub fn slot(&mut self, module: ModuleId, name: Symbol) -> Slot {
        *self.modules[module.index]
            .slots
            .entry(name)
            .or_insert_with(|| {
                self.slots.push((module, name));
                Slot(self.slots.len() as u32 - 1)
            })
    }

    /// The module and name that a slot stands for.
    pub fn name_at(&self, slot: Slot) -> (ModuleId, Symbol) {
        self.slots[slot.index()]
    }

    fn index(&mut self, module: ModuleId) -> &HashMap<&'static str, Entry> {
        let Module {
            index, libraries, ..
        } = &mut self.modules[module.index];
        index.get_or_insert_with(|| {
            let mut index = HashMap::new();
            for library in libraries {
                library.index_into(&mut index);
            }
            index
        })
    }

    /// The variable that the module itself defines. A library's is made on first use.
    pub fn own(&mut self, id: ModuleId, name: Symbol) -> Option<Arc<Variable>> {
        if let Some(variable) = self.modules[id.index].own.get(&name) {
            return Some(variable.clone());
        }

        let variable = match self.index(id).get(name.name()).copied() {
            Some(Entry::Native(native)) => Variable::new(Value::Native(native), true, None),
            Some(Entry::Special(form)) => {
                Variable::new(Value::foreign(Macro::Special(form)), true, None)
            }
            Some(Entry::Scheme { text, is_reader }) => Variable::new(
                Value::Unbound,
                true,
                Some(LazyDefinition {
                    text,
                    module: id,
                    is_reader,
                }),
            ),
            None => {
                let libraries = &self.modules[id.index].libraries;
                let value = libraries
                    .iter()
                    .find_map(|library| (library.lazy?.resolve)(name.name()))?;
                Variable::new(value, true, None)
            }
        };
        self.modules[id.index].own.insert(name, variable.clone());
        Some(variable)
    }

    /// The inner name of what a module exports as `name`.
    pub fn exported_as(&mut self, id: ModuleId, name: Symbol) -> Option<Symbol> {
        let module = &self.modules[id.index];
        if module.is_built_in() {
            self.resolve(id, name).map(|_| name)
        } else {
            module.exports.get(&name).copied()
        }
    }

    /// The variable that `name` means in a module.
    pub fn resolve(&mut self, module: ModuleId, name: Symbol) -> Option<Arc<Variable>> {
        if let Some(variable) = self.own(module, name) {
            return Some(variable);
        }
        if let Some(variable) = self.modules[module.index].imported.get(&name) {
            return Some(variable.clone());
        }

        let variable = self
            .search(module, name, &mut Vec::new())
            .or_else(|| self.own(ModuleId::CORE, name))?;
        self.modules[module.index]
            .imported
            .insert(name, variable.clone());
        Some(variable)
    }

    /// Looks in a module and its imports, the latest first. `tried` ends cyclic imports.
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
        if let Some(variable) = self.own(module, name) {
            return Some(variable);
        }

        for position in (0..self.modules[module.index].imports.len()).rev() {
            let import = &self.modules[module.index].imports[position];
            let Some(public) = import.exported_name(name) else {
                continue;
            };
            let from = import.module;
            let exporter = &self.modules[from.index];
            let inner = match exporter.exports.get(&public) {
                _ if exporter.is_built_in() || import.sees_private => public,
                Some(inner) => *inner,
                None => continue,
            };
            // A name that is exported or selected explicitly may be one of the core's.
            let may_be_core =
                !(exporter.is_built_in() || import.sees_private) || import.only.is_some();

            if let Some(variable) = self.search(from, inner, tried) {
                return Some(variable);
            }
            if may_be_core && let Some(variable) = self.own(ModuleId::CORE, inner) {
                return Some(variable);
            }
        }
        None
    }

    /// Drops the cached import of a name that is now shadowed, and invalidates threads' copies.
    fn forget_import(&mut self, module: ModuleId, name: Symbol) {
        if let Some(variable) = self.modules[module.index].imported.remove(&name) {
            variable.version.fetch_add(1, Ordering::Release);
            self.inlining_is_stale |= variable.is_built_in;
        }
    }

    /// Binds a name in a module. Returns the old value, to be dropped outside the lock.
    pub fn define(&mut self, module: ModuleId, name: Symbol, value: Value) -> Value {
        self.forget_import(module, name);
        let variable = self.modules[module.index]
            .own
            .entry(name)
            .or_insert_with(|| Variable::new(Value::Unspecified, false, None));
        self.inlining_is_stale |= variable.is_built_in && variable.definition.is_none();
        let (old, _) = variable.replace(value);
        old
    }

    /// Binds a name to a variable, or with `None` unbinds it. Returns the variable that it had, to
    /// be dropped outside the lock.
    pub fn set_variable(
        &mut self,
        module: ModuleId,
        name: Symbol,
        variable: Option<Arc<Variable>>,
    ) -> Option<Arc<Variable>> {
        self.forget_import(module, name);
        let own = &mut self.modules[module.index].own;
        let old = match variable {
            Some(variable) => own.insert(name, variable),
            None => own.remove(&name),
        }?;
        for importer in &mut self.modules {
            importer
                .imported
                .retain(|_, cached| !Arc::ptr_eq(cached, &old));
        }
        old.version.fetch_add(1, Ordering::Release);
        self.inlining_is_stale |= old.is_built_in;
        Some(old)
    }

    /// The names that a module defines, or with `only_exported` those that it exports. They are
    /// sorted.
    pub fn names_of(&mut self, id: ModuleId, only_exported: bool) -> Vec<String> {
        let mut names = self.library_names(id);
        let module = &self.modules[id.index];
        if module.is_built_in() {
            for included in module.imports.clone() {
                names.extend(self.library_names(included.module));
            }
        } else if only_exported {
            names.extend(module.exports.keys().map(Symbol::to_string));
        } else {
            names.extend(module.own.keys().map(Symbol::to_string));
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn export(&mut self, module: ModuleId, inner: Symbol, public: Symbol) {
        self.modules[module.index].exports.insert(public, inner);
    }

    pub fn import(&mut self, module: ModuleId, import: Import) {
        if self.modules[module.index].imports.contains(&import) {
            return;
        }
        self.modules[module.index].imports.push(import);

        // The new import may shadow names that were found before.
        for (name, old) in self.modules[module.index].imported.clone() {
            if let Some(new) = self.search(module, name, &mut Vec::new())
                && !Arc::ptr_eq(&new, &old)
            {
                self.forget_import(module, name);
            }
        }
    }

    /// The built-in module that has `name`.
    pub fn provider(&mut self, name: Symbol) -> Option<&str> {
        let id = self
            .ids()
            .find(|&id| self.modules[id.index].is_built_in() && self.own(id, name).is_some())?;
        Some(self.name(id))
    }

    /// The comment on the first line of a library's definition. It is the help of a definition
    /// that cannot have a documentation string.
    pub fn help_comment(&mut self, module: ModuleId, name: Symbol) -> Option<&'static str> {
        let definition = self.resolve(module, name)?.definition?;
        let (_, comment) = definition.text.lines().next()?.rsplit_once(" ; ")?;
        Some(comment)
    }

    /// The built-in modules with their own names, both sorted.
    pub fn built_in_names(&mut self) -> Vec<(String, Vec<String>)> {
        let mut all = Vec::new();
        for id in self.ids() {
            if self.modules[id.index].is_built_in() {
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
        for library in &self.modules[id.index].libraries {
            if let Some(lazy) = library.lazy {
                names.extend((lazy.list)());
            }
        }
        names
    }

    /// Every name that has a meaning in a module, sorted.
    pub fn visible_names(&mut self, module: ModuleId) -> Vec<String> {
        let mut names = Vec::new();
        for id in self.ids() {
            names.extend(self.library_names(id));
            let other = &self.modules[id.index];
            if !other.is_built_in() {
                names.extend(other.own.keys().map(Symbol::to_string));
            }
            names.extend(other.exports.keys().map(Symbol::to_string));
        }
        names.sort_unstable();
        names.dedup();
        names.retain(|name| self.resolve(module, Symbol::new(name)).is_some());
        names
    }
}
