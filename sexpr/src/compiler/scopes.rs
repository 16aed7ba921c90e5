//! Identifiers, lexical scopes, and what an identifier means in a scope.
//!
//! Macros are hygienic by renaming (Clinger and Rees, "Macros that work"). Each name that a
//! template inserts becomes an [`Alias`], which carries the [`Mark`] of that use of the macro. A
//! binding captures only identifiers with the same name and marks. An alias that nothing binds
//! means what its name meant where the template was written.

use std::sync::Arc;

use parking_lot::Mutex;

use super::tree::Var;
use crate::id::ExpansionId;
use crate::vm::ModuleId;
use crate::{Foreign, Symbol, Value};

/// A lexical scope, by its index in [`Scopes`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scope {
    index: usize,
}

impl Scope {
    /// The top level, whose names are in the module.
    pub const TOP: Scope = Scope { index: 0 };
}

/// Where a template was written. `scope` is valid only during `expansion`.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    module: ModuleId,
    expansion: ExpansionId,
    scope: Scope,
}

/// One use of a macro. Marks are compared by identity.
#[derive(Default)]
pub(super) struct Mark {
    /// The inserted names that this use defines at the top level.
    definitions: Mutex<Vec<Definition>>,
}

struct Definition {
    name: Value,
    module: ModuleId,
    renamed: Symbol,
}

/// An identifier that a template inserted.
pub(super) struct Alias {
    /// A symbol, or an alias from an earlier step.
    name: Value,
    origin: Origin,
    /// `None` if no use of a macro was being expanded.
    mark: Option<Arc<Mark>>,
}

impl Foreign for Alias {
    fn describe(&self) -> String {
        self.name.to_string()
    }
}

impl Alias {
    pub fn wrap(name: Value, origin: Origin, mark: Option<Arc<Mark>>) -> Value {
        Value::foreign(Alias { name, origin, mark })
    }

    /// The global that the alias's own use of a macro has defined for it.
    fn definition(&self) -> Option<(ModuleId, Symbol)> {
        let definitions = self.mark.as_ref()?.definitions.lock();
        let found = definitions
            .iter()
            .find(|known| is_same_identifier(&known.name, &self.name))?;
        Some((found.module, found.renamed))
    }

    /// The new name under which a top-level definition binds the alias, so that it replaces none of
    /// the script's own.
    pub fn top_level_name(&self, module: ModuleId) -> Option<Symbol> {
        if let Some((_, renamed)) = self.definition() {
            return Some(renamed);
        }
        let mark = self.mark.as_ref()?;
        let renamed = Symbol::generate(&format!("{}-", name_of(&self.name)?));
        let name = self.name.clone();
        mark.definitions.lock().push(Definition {
            name,
            module,
            renamed,
        });
        Some(renamed)
    }
}

/// The symbol under an identifier's aliases.
pub(crate) fn name_of(mut identifier: &Value) -> Option<Symbol> {
    while let Some(alias) = identifier.downcast::<Alias>() {
        identifier = &alias.name;
    }
    if let Value::Symbol(name) = identifier {
        Some(*name)
    } else {
        None
    }
}

/// Whether a binding of one identifier would capture the other: `bound-identifier=?`.
pub(crate) fn is_same_identifier(mut a: &Value, mut b: &Value) -> bool {
    while let Some(left) = a.downcast::<Alias>()
        && let Some(right) = b.downcast::<Alias>()
    {
        if left.mark.as_ref().map(Arc::as_ptr) != right.mark.as_ref().map(Arc::as_ptr) {
            return false;
        }
        a = &left.name;
        b = &right.name;
    }
    a.is_eqv(b)
}

/// The identifier that `name` would be, had it been written beside `context`.
pub(super) fn written_beside(context: &Value, name: &Value) -> Value {
    let mut aliases = Vec::new();
    let mut inner = context;
    while let Some(alias) = inner.downcast::<Alias>() {
        aliases.push(alias);
        inner = &alias.name;
    }
    let mut identifier = name.clone();
    for alias in aliases.into_iter().rev() {
        identifier = Alias::wrap(identifier, alias.origin, alias.mark.clone());
    }
    identifier
}

/// What an identifier refers to.
#[derive(Clone)]
pub(super) enum Meaning {
    Local(Var),
    Global(ModuleId, Symbol),
    /// Holds a [`Macro`](super::Macro).
    Macro(Value),
    /// A variable of a `syntax-case` pattern. `var` holds its matches, in lists `depth` deep.
    Pattern {
        var: Var,
        depth: usize,
    },
}

/// All scopes of one top-level form.
pub(super) struct Scopes {
    id: ExpansionId,
    all: Vec<ScopeData>,
}

struct ScopeData {
    parent: Scope,
    declarations: Vec<Declaration>,
}

struct Declaration {
    identifier: Value,
    meaning: Meaning,
}

impl Default for Scopes {
    fn default() -> Self {
        let top = ScopeData {
            parent: Scope::TOP,
            declarations: Vec::new(),
        };
        Scopes {
            id: ExpansionId::fresh(),
            all: vec![top],
        }
    }
}

impl Scopes {
    pub fn add(&mut self, parent: Scope) -> Scope {
        let index = self.all.len();
        self.all.push(ScopeData {
            parent,
            declarations: Vec::new(),
        });
        Scope { index }
    }

    pub fn origin(&self, module: ModuleId, scope: Scope) -> Origin {
        Origin {
            module,
            expansion: self.id,
            scope,
        }
    }

    pub fn declare(&mut self, identifier: &Value, meaning: Meaning, scope: Scope) {
        let identifier = identifier.clone();
        self.all[scope.index].declarations.push(Declaration {
            identifier,
            meaning,
        });
    }

    /// What `scope` itself, leaving out its parents, binds the identifier to.
    pub fn declared(&self, identifier: &Value, scope: Scope) -> Option<&Meaning> {
        let declarations = &self.all[scope.index].declarations;
        let latest = declarations
            .iter()
            .rfind(|declaration| is_same_identifier(&declaration.identifier, identifier))?;
        Some(&latest.meaning)
    }

    /// Resolves an identifier that stands in `module`. Returns `None` for any other form.
    pub fn resolve(
        &self,
        mut identifier: &Value,
        mut scope: Scope,
        mut module: ModuleId,
    ) -> Option<Meaning> {
        loop {
            while scope != Scope::TOP {
                if let Some(meaning) = self.declared(identifier, scope) {
                    return Some(meaning.clone());
                }
                scope = self.all[scope.index].parent;
            }
            let Some(alias) = identifier.downcast::<Alias>() else {
                return Some(Meaning::Global(module, name_of(identifier)?));
            };
            if let Some((module, renamed)) = alias.definition() {
                return Some(Meaning::Global(module, renamed));
            }
            // Nothing binds the alias, so its name is resolved where its template was written.
            identifier = &alias.name;
            module = alias.origin.module;
            scope = if alias.origin.expansion == self.id {
                alias.origin.scope
            } else {
                Scope::TOP
            };
        }
    }
}
