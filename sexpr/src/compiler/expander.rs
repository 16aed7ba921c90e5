//! Expands macros and resolves names.
//!
//! Macros are hygienic by renaming (Clinger and Rees, "Macros that work"). Each name that a
//! template inserts becomes a fresh [`Alias`]. An alias that nothing binds means what its name
//! meant where the macro was defined.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::SpecialForm;
use super::rules::Rules;
use super::tree::{Conditional, Expr, Lambda, Local, Node, Parameters, Var};
use crate::data::{Arity, Closure, Kind, Shared};
use crate::id::ExpansionId;
use crate::limits::MAX_CODE_DEPTH;
use crate::stack::grow_stack;
use crate::text::reader::Spans;
use crate::text::{Location, Source, Span};
use crate::vm::ModuleId;
use crate::{Error, Foreign, Result, Symbol, Value, Vm};

/// A lexical scope, by its index in [`Expander::scopes`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scope {
    index: usize,
}

impl Scope {
    /// The top level, whose names are in the module.
    pub const TOP: Scope = Scope { index: 0 };
}

struct ScopeData {
    parent: Scope,
    declarations: Vec<Declaration>,
}

struct Declaration {
    identifier: Value,
    meaning: Meaning,
}

/// The value of a name that is syntax.
pub(crate) enum Macro {
    /// A form that is built into the expander.
    Special(&'static SpecialForm),
    /// From `syntax-rules`.
    Rules(Rules),
    /// From `define-macro`.
    Procedure(Value),
}

impl Foreign for Macro {
    fn describe(&self) -> String {
        "#<syntax>".into()
    }
}

/// Where a macro was defined. `scope` is valid only during `expansion`.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    module: ModuleId,
    expansion: ExpansionId,
    scope: Scope,
}

/// An identifier that a macro's template inserted. Aliases are compared by identity.
pub(super) struct Alias {
    pub name: Value,
    pub origin: Origin,
}

impl Foreign for Alias {
    fn describe(&self) -> String {
        self.name.to_string()
    }
}

/// The symbol under an identifier's aliases.
pub(super) fn name_of(mut identifier: &Value) -> Option<Symbol> {
    while let Some(alias) = identifier.downcast::<Alias>() {
        identifier = &alias.name;
    }
    if let Value::Symbol(name) = identifier {
        Some(*name)
    } else {
        None
    }
}

/// What an identifier refers to.
#[derive(Clone)]
pub(super) enum Meaning {
    Local(Var),
    Global(ModuleId, Symbol),
    /// Holds a [`Macro`].
    Macro(Value),
}

/// The expansion of one top-level form.
pub(crate) struct Expander<'a> {
    pub(super) vm: &'a mut Vm,
    pub(super) source: Option<Arc<Source>>,
    spans: Spans,
    scopes: Vec<ScopeData>,
    id: ExpansionId,
    depth: usize,
    /// The innermost form that has a place in the source.
    pub(super) span: Span,
    /// Whether any alias has been made.
    pub(super) has_aliases: bool,
}

impl<'a> Expander<'a> {
    pub fn new(vm: &'a mut Vm, source: Option<Arc<Source>>, spans: Spans, span: Span) -> Self {
        Expander {
            vm,
            source,
            spans,
            scopes: vec![ScopeData {
                parent: Scope::TOP,
                declarations: Vec::new(),
            }],
            id: ExpansionId::fresh(),
            depth: 0,
            span,
            has_aliases: false,
        }
    }

    /// Runs a top-level form. Each part of a `begin` runs before the next is expanded.
    pub fn run(&mut self, form: &Value) -> Result<Value> {
        self.nested(form, |this| {
            let (form, special) = this.expand_head(form, Scope::TOP)?;
            if special.map(SpecialForm::name) == Some("begin") {
                let mut last = Value::Unspecified;
                for part in this.operands(&form)? {
                    last = this.run(&part)?;
                }
                return Ok(last);
            }
            let body = this.expand(&form, Scope::TOP)?;
            this.execute(body)
        })
    }

    /// Runs an expression now, as the body of a procedure that is called once.
    pub(super) fn execute(&mut self, body: Expr) -> Result<Value> {
        let lambda = Arc::new(self.new_lambda(Parameters::default(), body));
        if !lambda.free.is_empty() {
            return Err(self.error("a macro's body cannot use a local variable"));
        }
        let id = lambda.id;
        let closure = Closure {
            lambda,
            captured: Default::default(),
        };
        let result = self
            .vm
            .call_for_values(&Value::Closure(Shared::new(closure)), &[]);
        self.vm.forget_code(id);
        result
    }

    pub(super) fn new_lambda(&self, parameters: Parameters, body: Expr) -> Lambda {
        Lambda::new(self.vm.runtime.id, self.source.clone(), parameters, body)
    }

    pub(super) fn location(&self) -> Option<Location> {
        Location::new(self.source.as_ref(), self.span)
    }

    pub(super) fn error(&self, message: impl Into<String>) -> Error {
        Error::new("syntax-error", message).at(self.location())
    }

    /// An expression at the current place in the source.
    pub(super) fn expr(&self, node: Node) -> Expr {
        Expr {
            node,
            span: self.span,
        }
    }

    pub(super) fn constant(&self, value: impl Into<Value>) -> Expr {
        self.expr(Node::Constant(value.into()))
    }

    pub(super) fn conditional(&self, test: Expr, consequent: Expr, alternative: Expr) -> Expr {
        self.expr(Node::If(Box::new(Conditional {
            test,
            consequent,
            alternative,
        })))
    }

    /// A call of a procedure of the core, whatever the script has bound its name to.
    pub(super) fn call_built_in(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = Expr>,
    ) -> Expr {
        let callee = self.expr(Node::Global(
            self.vm.runtime.slot(ModuleId::CORE, Symbol::new(name)),
        ));
        self.expr(Node::Call([callee].into_iter().chain(arguments).collect()))
    }

    /// Runs `work` one level deeper. Errors and new expressions get the place of `form`.
    pub(super) fn nested<T>(
        &mut self,
        form: &Value,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer_span = self.span;
        let outer_depth = self.depth;
        let result = self.descend(form).and_then(|()| grow_stack(|| work(self)));
        let result = result.map_err(|error| error.at(self.location()));
        self.span = outer_span;
        self.depth = outer_depth;
        result
    }

    fn descend(&mut self, form: &Value) -> Result<()> {
        if let Some(span) = self.spans.get(form) {
            self.span = span;
        }
        self.depth += 1;
        if self.depth > MAX_CODE_DEPTH {
            return Err(self.error(format!(
                "code nests more than {MAX_CODE_DEPTH} deep, or a macro expands for ever"
            )));
        }
        self.vm.check_interrupt()
    }

    pub(super) fn new_scope(&mut self, parent: Scope) -> Scope {
        let index = self.scopes.len();
        self.scopes.push(ScopeData {
            parent,
            declarations: Vec::new(),
        });
        Scope { index }
    }

    pub(super) fn origin(&self, scope: Scope) -> Origin {
        Origin {
            module: self.vm.module,
            expansion: self.id,
            scope,
        }
    }

    pub(super) fn name(&self, identifier: &Value) -> Result<Symbol> {
        name_of(identifier)
            .ok_or_else(|| self.error(format!("expected a name, but found {}", identifier.brief())))
    }

    pub(super) fn declare(&mut self, identifier: &Value, meaning: Meaning, scope: Scope) {
        self.scopes[scope.index].declarations.push(Declaration {
            identifier: identifier.clone(),
            meaning,
        });
    }

    pub(super) fn declare_local(&mut self, identifier: &Value, scope: Scope) -> Result<Var> {
        let var = Local::new(self.name(identifier)?);
        self.declare(identifier, Meaning::Local(var.clone()), scope);
        Ok(var)
    }

    /// What `scope` itself, leaving out its parents, binds the identifier to.
    pub(super) fn declared(&self, identifier: &Value, scope: Scope) -> Option<&Meaning> {
        let declarations = &self.scopes[scope.index].declarations;
        let latest = declarations
            .iter()
            .rfind(|declaration| declaration.identifier.is_eqv(identifier))?;
        Some(&latest.meaning)
    }

    /// Resolves an identifier, but does not check whether a global is a macro.
    pub(super) fn lexical_meaning(
        &self,
        mut identifier: &Value,
        mut scope: Scope,
    ) -> Result<Meaning> {
        let mut module = self.vm.module;
        loop {
            while scope != Scope::TOP {
                if let Some(meaning) = self.declared(identifier, scope) {
                    return Ok(meaning.clone());
                }
                scope = self.scopes[scope.index].parent;
            }
            let Some(Alias { name, origin }) = identifier.downcast() else {
                return Ok(Meaning::Global(module, self.name(identifier)?));
            };
            // Nothing binds the alias, so its name is resolved where its macro was defined.
            identifier = name;
            module = origin.module;
            scope = if origin.expansion == self.id {
                origin.scope
            } else {
                Scope::TOP
            };
        }
    }

    pub(super) fn meaning(&mut self, identifier: &Value, scope: Scope) -> Result<Meaning> {
        let meaning = self.lexical_meaning(identifier, scope)?;
        if let Meaning::Global(module, name) = meaning
            && let Some(found) = self.vm.find_macro(module, name)?
        {
            return Ok(Meaning::Macro(found));
        }
        Ok(meaning)
    }

    /// Whether `form` is the word `name`, such as `else`, with no local meaning.
    pub(super) fn is_word(&self, form: &Value, name: &str, scope: Scope) -> bool {
        name_of(form).is_some_and(|symbol| symbol.name() == name)
            && !matches!(self.lexical_meaning(form, scope), Ok(Meaning::Local(_)))
    }

    pub(super) fn items(&self, list: &Value) -> Result<Vec<Value>> {
        list.list_items()
            .ok_or_else(|| self.error(format!("expected a list, but found {}", list.brief())))
    }

    pub(super) fn operands(&self, form: &Value) -> Result<Vec<Value>> {
        Ok(self.items(form)?.split_off(1))
    }

    /// Expands `form` until it is no use of a script's macro. If it is then a special form, also
    /// returns that form's entry.
    pub(super) fn expand_head(
        &mut self,
        form: &Value,
        scope: Scope,
    ) -> Result<(Value, Option<&'static SpecialForm>)> {
        let mut form = form.clone();
        loop {
            let head = match &form {
                Value::Pair(pair) => pair.car(),
                _ => return Ok((form, None)),
            };
            if name_of(&head).is_none() {
                return Ok((form, None));
            }
            let Meaning::Macro(found) = self.meaning(&head, scope)? else {
                return Ok((form, None));
            };
            form = match found.downcast::<Macro>() {
                Some(Macro::Special(special)) => return Ok((form, Some(special))),
                Some(Macro::Rules(rules)) => rules.expand(self, &form, scope)?,
                Some(Macro::Procedure(procedure)) => {
                    let plain = self.strip(&form)?;
                    let operands = self.operands(&plain)?;
                    self.vm.call(procedure, &operands)?
                }
                None => return Ok((form, None)),
            };
            self.descend(&form)?;
        }
    }

    pub(super) fn expand(&mut self, form: &Value, scope: Scope) -> Result<Expr> {
        self.nested(form, |this| {
            let (form, special) = this.expand_head(form, scope)?;
            match (&form, special) {
                (_, Some(special)) => {
                    let operands = this.operands(&form)?;
                    if !Arity::of(special.usage).admits(operands.len()) {
                        let error = this.error(format!("bad syntax in {}", form.brief()));
                        return Err(error.with_help(format!("the form is ({})", special.usage)));
                    }
                    (special.expand)(this, &operands, scope)
                }
                (Value::Pair(_), _) => {
                    let parts = this.expand_all(&this.items(&form)?, scope)?;
                    Ok(this.expr(Node::Call(parts)))
                }
                (Value::Nil, _) => Err(this
                    .error("`()` is not an expression")
                    .with_help("write '() for the empty list")),
                _ if name_of(&form).is_some() => this.reference(&form, scope),
                _ => this.quote(&form),
            }
        })
    }

    pub(super) fn expand_all(&mut self, forms: &[Value], scope: Scope) -> Result<Vec<Expr>> {
        forms.iter().map(|form| self.expand(form, scope)).collect()
    }

    fn reference(&mut self, identifier: &Value, scope: Scope) -> Result<Expr> {
        match self.meaning(identifier, scope)? {
            Meaning::Local(var) => Ok(self.read_local(&var)),
            Meaning::Global(module, name) => {
                Ok(self.expr(Node::Global(self.vm.runtime.slot(module, name))))
            }
            Meaning::Macro(found) => match found.downcast() {
                // `load` is syntax only so that it knows its file, and may be used as a value.
                Some(Macro::Special(special)) if special.name() == "load" => {
                    Ok(self.call_built_in("%loader", [self.constant(self.file_name())]))
                }
                _ => Err(self.error(format!("`{identifier}` is syntax, and has no value"))),
            },
        }
    }

    pub(super) fn read_local(&self, var: &Var) -> Expr {
        var.uses.fetch_add(1, Relaxed);
        self.expr(Node::Local(var.clone()))
    }

    /// The absolute path of the file being expanded.
    pub(super) fn file_name(&self) -> Option<String> {
        let source = self.source.as_ref().filter(|source| source.is_file)?;
        let path = std::path::absolute(&source.name).ok()?;
        Some(path.to_string_lossy().into_owned())
    }

    pub(super) fn quote(&mut self, datum: &Value) -> Result<Expr> {
        self.strip(datum).map(|plain| self.constant(plain))
    }

    /// Turns aliases back into symbols. Data that hold none are not copied.
    pub(super) fn strip(&mut self, datum: &Value) -> Result<Value> {
        if !self.has_aliases {
            return Ok(datum.clone());
        }
        let mut walk = datum.iter();
        let parts = match datum {
            Value::Pair(_) => {
                let mut parts: Vec<_> = walk.by_ref().collect();
                parts.push(walk.rest().clone());
                parts
            }
            Value::Compound(vector) if vector.kind == Kind::Vector => vector.to_vec(),
            _ => {
                return Ok(match name_of(datum) {
                    Some(name) => Value::Symbol(name),
                    None => datum.clone(),
                });
            }
        };
        let mut plain = self.nested(datum, |this| {
            parts
                .iter()
                .map(|part| this.strip(part))
                .collect::<Result<Vec<_>>>()
        })?;
        Ok(match datum {
            _ if plain.iter().zip(&parts).all(|(new, old)| new.is_eqv(old)) => datum.clone(),
            Value::Pair(_) => {
                let tail = plain.pop().unwrap_or_default();
                Value::list_onto(plain, tail)
            }
            _ => Value::vector(plain),
        })
    }
}
