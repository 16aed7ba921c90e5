//! Expands macros and resolves names.
//!
//! Hygiene is by renaming. Each name that a macro's template inserts becomes a fresh [`Alias`].
//! An alias that nothing binds means what its name meant where the macro was defined.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::rules::Rules;
use super::tree::{Expr, Lambda, Local, Node, Parameters, Var};
use super::with_stack;
use crate::data::{Closure, Kind, Shared};
use crate::text::reader::Spans;
use crate::text::{Location, Source, Span};
use crate::vm::ModuleId;
use crate::{Error, Foreign, Result, Symbol, Value, Vm};

/// How deep code may nest, macro steps included.
const MAX_DEPTH: usize = 10_000;

/// An index into [`Expander::scopes`].
pub(super) type Scope = usize;
pub(super) const TOP: Scope = 0;

/// Expands a form, given its operands.
pub(crate) type Special = fn(&mut Expander<'_>, &[Value], Scope) -> Result<Expr>;

pub(crate) enum Macro {
    /// A form that the expander knows, with its usage, whose first word is its name.
    Special(&'static str, Special),
    Rules(Rules),
    /// From `define-macro`.
    Procedure(Value),
}

impl Foreign for Macro {
    fn describe(&self) -> String {
        "#<syntax>".into()
    }
}

/// Where a macro was defined. The scope has a meaning only in its own expansion.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    module: ModuleId,
    expansion: u64,
    scope: Scope,
}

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
    /// Each scope's parent and names.
    scopes: Vec<(Scope, Vec<(Value, Meaning)>)>,
    id: u64,
    depth: usize,
    /// The innermost form that has a place in the source.
    pub(super) span: Span,
    /// Whether any alias has been made.
    pub(super) has_aliases: bool,
}

impl<'a> Expander<'a> {
    pub fn new(vm: &'a mut Vm, source: Option<Arc<Source>>, spans: Spans, span: Span) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Expander {
            vm,
            source,
            spans,
            scopes: vec![(TOP, Vec::new())],
            id,
            depth: 0,
            span,
            has_aliases: false,
        }
    }

    /// Runs a top-level form. Each part of a `begin` runs before the next is expanded.
    pub fn run(&mut self, form: &Value) -> Result<Value> {
        self.inside(form, |this| {
            let (form, special) = this.expand_head(form, TOP)?;
            if special == Some("begin") {
                return this
                    .operands(&form)?
                    .iter()
                    .try_fold(Value::Unspecified, |_, part| this.run(part));
            }
            let body = this.expand(&form, TOP)?;
            this.execute(body)
        })
    }

    pub(super) fn execute(&mut self, body: Expr) -> Result<Value> {
        let lambda = Arc::new(self.new_lambda(Parameters::default(), body));
        if !lambda.free.is_empty() {
            return Err(self.error("a macro's body cannot use a local variable"));
        }
        let id = lambda.id;
        let result = self.vm.call_for_values(
            &Value::Closure(Shared::new(Closure {
                lambda,
                captured: Default::default(),
            })),
            &[],
        );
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

    pub(super) fn at(&self, node: Node) -> Expr {
        Expr {
            node,
            span: self.span,
        }
    }

    pub(super) fn constant(&self, value: impl Into<Value>) -> Expr {
        self.at(Node::Constant(value.into()))
    }

    pub(super) fn call_built_in(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = Expr>,
    ) -> Expr {
        let callee = self.at(Node::Global(
            self.vm.runtime.slot(ModuleId::CORE, Symbol::new(name)),
        ));
        self.at(Node::Call([callee].into_iter().chain(arguments).collect()))
    }

    /// Does `work` one level deeper, at the place of `form`.
    pub(super) fn inside<T>(
        &mut self,
        form: &Value,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let saved = (self.span, self.depth);
        let result = self.descend(form).and_then(|()| with_stack(|| work(self)));
        let result = result.map_err(|error| error.at(self.location()));
        (self.span, self.depth) = saved;
        result
    }

    pub(super) fn descend(&mut self, form: &Value) -> Result<()> {
        if let Some(ref span) = self.spans.get(form) {
            self.span = *span;
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(format!(
                "code nests more than {MAX_DEPTH} deep, or a macro expands for ever"
            )));
        }
        self.vm.check_interrupt()
    }

    pub(super) fn new_scope(&mut self, parent: Scope) -> Scope {
        self.scopes.push((parent, Vec::new()));
        self.scopes.len() - 1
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
        self.scopes[scope].1.push((identifier.clone(), meaning));
    }

    pub(super) fn declare_local(&mut self, identifier: &Value, scope: Scope) -> Result<Var> {
        let var = Local::new(self.name(identifier)?);
        self.declare(identifier, Meaning::Local(var.clone()), scope);
        Ok(var)
    }

    /// What `scope` itself, leaving out its parents, binds the identifier to.
    pub(super) fn declared(&self, identifier: &Value, scope: Scope) -> Option<&Meaning> {
        self.scopes[scope]
            .1
            .iter()
            .rfind(|it| it.0.is_eqv(identifier))
            .map(|it| &it.1)
    }

    /// Resolves an identifier, but does not look whether a global is a macro.
    pub(super) fn lexical_meaning(
        &self,
        mut identifier: &Value,
        mut scope: Scope,
    ) -> Result<Meaning> {
        let mut module = self.vm.module;
        loop {
            while scope != TOP {
                if let Some(meaning) = self.declared(identifier, scope) {
                    return Ok(meaning.clone());
                }
                scope = self.scopes[scope].0;
            }
            let Some(Alias { name, origin }) = identifier.downcast() else {
                return Ok(Meaning::Global(module, self.name(identifier)?));
            };
            (identifier, module) = (name, origin.module);
            scope = if origin.expansion == self.id {
                origin.scope
            } else {
                TOP
            };
        }
    }

    pub(super) fn meaning(&mut self, identifier: &Value, scope: Scope) -> Result<Meaning> {
        Ok(match self.lexical_meaning(identifier, scope)? {
            global @ Meaning::Global(module, name) => self
                .vm
                .find_macro(module, name)?
                .map_or(global, Meaning::Macro),
            local => local,
        })
    }

    /// Whether `form` is the word `name`, such as `else`, with no local meaning.
    pub(super) fn is_word(&self, form: &Value, name: &str, scope: Scope) -> bool {
        name_of(form).is_some_and(|it| it.name() == name)
            && !matches!(self.lexical_meaning(form, scope), Ok(Meaning::Local(_)))
    }

    pub(super) fn items(&self, list: &Value) -> Result<Vec<Value>> {
        list.list_items()
            .ok_or_else(|| self.error(format!("expected a list, but found {}", list.brief())))
    }

    pub(super) fn operands(&self, form: &Value) -> Result<Vec<Value>> {
        Ok(self.items(form)?.split_off(1))
    }

    /// Expands `form` until it is not a use of a macro. Also gives the macro of a special form.
    fn expand_uses(
        &mut self,
        form: &Value,
        scope: Scope,
    ) -> Result<(Value, Option<(&'static str, Special)>)> {
        let mut form = form.clone();
        loop {
            let Some((head, _)) = form.split().filter(|it| name_of(&it.0).is_some()) else {
                return Ok((form, None));
            };
            let Meaning::Macro(found) = self.meaning(&head, scope)? else {
                return Ok((form, None));
            };
            form = match found.downcast::<Macro>() {
                Some(Macro::Special(usage, expand)) => return Ok((form, Some((usage, *expand)))),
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

    /// As `expand_uses`, but gives a special form's name.
    pub(super) fn expand_head(
        &mut self,
        form: &Value,
        scope: Scope,
    ) -> Result<(Value, Option<&'static str>)> {
        let (form, special) = self.expand_uses(form, scope)?;
        Ok((form, special.and_then(|it| it.0.split(' ').next())))
    }

    pub(super) fn expand(&mut self, form: &Value, scope: Scope) -> Result<Expr> {
        self.inside(form, |this| {
            let (form, special) = this.expand_uses(form, scope)?;
            match (&form, special) {
                (_, Some((usage, expand))) => {
                    let operands = this.operands(&form)?;
                    if !crate::data::Arity::of(usage).admits(operands.len()) {
                        return Err(this
                            .error(format!("bad syntax in {}", form.brief()))
                            .with_help(format!("the form is ({usage})")));
                    }
                    expand(this, &operands, scope)
                }
                (Value::Pair(_), _) => {
                    let parts = this.expand_all(&this.items(&form)?, scope)?;
                    Ok(this.at(Node::Call(parts)))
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
                Ok(self.at(Node::Global(self.vm.runtime.slot(module, name))))
            }
            Meaning::Macro(found) => match found.downcast() {
                // `load` is syntax only so as to know its file.
                Some(Macro::Special("load file", _)) => {
                    Ok(self.call_built_in("%loader", [self.constant(self.file_name())]))
                }
                _ => Err(self.error(format!("`{identifier}` is syntax, and has no value"))),
            },
        }
    }

    pub(super) fn read_local(&self, var: &Var) -> Expr {
        var.uses.fetch_add(1, Relaxed);
        self.at(Node::Local(var.clone()))
    }

    /// The absolute path of the file being expanded.
    pub(super) fn file_name(&self) -> Option<String> {
        let source = self.source.as_ref().filter(|source| source.is_file)?;
        Some(
            std::path::absolute(&source.name)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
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
            _ => return Ok(name_of(datum).map_or_else(|| datum.clone(), Value::Symbol)),
        };
        let mut plain = self.inside(datum, |this| {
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
