//! Expands macros and resolves names. `scopes` says how that is hygienic.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::SpecialForm;
use super::rules::Rules;
use super::scopes::{Alias, Meaning, Origin, Scope, Scopes, name_of};
use super::tree::{Conditional, Expr, Lambda, Local, Node, Parameters, Step, Var};
use crate::data::{Arity, Closure, Kind, Shared};
use crate::limits::MAX_CODE_DEPTH;
use crate::stack::grow_stack;
use crate::text::reader::Spans;
use crate::text::{Location, Source, Span};
use crate::vm::ModuleId;
use crate::{Error, Foreign, Result, Symbol, Value, Vm};

/// The forms at the head of which a top-level `begin` defines a name.
const DEFINERS: &[&str] = &[
    "define",
    "define*",
    "define-inlinable",
    "define-syntax",
    "define-syntax-rule",
];

/// The value of a name that is syntax.
pub(crate) enum Macro {
    /// A form that is built into the expander.
    Special(&'static SpecialForm),
    /// From `syntax-rules`.
    Rules(Rules),
    /// From `define-macro`.
    Procedure(Value),
    /// A procedure from syntax to syntax, such as one that uses `syntax-case`.
    Transformer {
        procedure: Value,
        /// Whether it also expands a `set!` of its name.
        is_variable: bool,
    },
}

impl Foreign for Macro {
    fn describe(&self) -> String {
        "#<syntax>".into()
    }
}

/// The expansion of one top-level form.
pub(crate) struct Expander<'a> {
    pub(super) vm: &'a mut Vm,
    pub(super) source: Option<Arc<Source>>,
    spans: Spans,
    pub(super) scopes: Scopes,
    /// Each macro that `syntax-parameterize` now replaces, and its replacement.
    pub(super) parameterized: Vec<(Value, Value)>,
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
            scopes: Scopes::default(),
            parameterized: Vec::new(),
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
                this.reserve_inserted_names(&form)?;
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

    /// Renames what a macro's `begin` defines, so that its earlier parts can refer to later ones.
    fn reserve_inserted_names(&mut self, begin: &Value) -> Result<()> {
        if !self.has_aliases {
            return Ok(());
        }
        for part in begin.iter().skip(1) {
            let mut items = part.iter();
            let (Some(head), Some(mut target)) = (items.next(), items.next()) else {
                continue;
            };
            if self.is_word(&head, "begin", Scope::TOP) {
                self.nested(&part, |this| this.reserve_inserted_names(&part))?;
            } else if DEFINERS
                .iter()
                .any(|word| self.is_word(&head, word, Scope::TOP))
            {
                if let Value::Pair(signature) = &target {
                    target = signature.car();
                }
                if let Some(alias) = target.downcast::<Alias>() {
                    alias.top_level_name(self.vm.module);
                }
            }
        }
        Ok(())
    }

    /// The name that a top-level definition of `identifier` binds.
    pub(super) fn top_level_name(&self, identifier: &Value) -> Result<Symbol> {
        let alias = identifier.downcast::<Alias>();
        match alias.and_then(|alias| alias.top_level_name(self.vm.module)) {
            Some(renamed) => Ok(renamed),
            None => self.name(identifier),
        }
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
        self.scopes.add(parent)
    }

    pub(super) fn origin(&self, scope: Scope) -> Origin {
        self.scopes.origin(self.vm.module, scope)
    }

    /// An identifier for a name of the core, whatever the script has bound that name to.
    pub(super) fn core_identifier(&self, name: &str) -> Value {
        let origin = self.scopes.origin(ModuleId::CORE, Scope::TOP);
        Alias::wrap(Value::symbol(name), origin, None)
    }

    pub(super) fn name(&self, identifier: &Value) -> Result<Symbol> {
        name_of(identifier).ok_or_else(|| self.not_a_name(identifier))
    }

    fn not_a_name(&self, form: &Value) -> Error {
        self.error(format!("expected a name, but found {}", form.brief()))
    }

    pub(super) fn declare_local(&mut self, identifier: &Value, scope: Scope) -> Result<Var> {
        let var = Local::new(self.name(identifier)?);
        self.scopes
            .declare(identifier, Meaning::Local(var.clone()), scope);
        Ok(var)
    }

    /// Resolves an identifier, but does not check whether a global is a macro.
    pub(super) fn lexical_meaning(&self, identifier: &Value, scope: Scope) -> Result<Meaning> {
        match self.scopes.resolve(identifier, scope, self.vm.module) {
            Some(meaning) => Ok(meaning),
            None => Err(self.not_a_name(identifier)),
        }
    }

    pub(super) fn meaning(&mut self, identifier: &Value, scope: Scope) -> Result<Meaning> {
        let mut meaning = self.lexical_meaning(identifier, scope)?;
        if let Meaning::Global(module, name) = meaning
            && let Some(found) = self.vm.find_macro(module, name)?
        {
            meaning = Meaning::Macro(found);
        }
        if let Meaning::Macro(found) = &meaning
            && let Some((_, replacement)) = self
                .parameterized
                .iter()
                .rfind(|(original, _)| original.is_eqv(found))
        {
            meaning = Meaning::Macro(replacement.clone());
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
                Some(Macro::Transformer { procedure, .. }) => {
                    self.transform(procedure, &form, scope)?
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
                (Value::Pair(_), _) => this.call(&form, scope),
                (Value::Nil, _) => Err(this
                    .error("`()` is not an expression")
                    .with_help("write '() for the empty list")),
                _ if name_of(&form).is_some() => this.reference(&form, scope),
                _ => this.quote(&form),
            }
        })
    }

    fn call(&mut self, form: &Value, scope: Scope) -> Result<Expr> {
        let items = self.items(form)?;
        let callee = self.expand(&items[0], scope)?;
        let unsupported = match callee.node {
            Node::Global(slot) => self.vm.unsupported_at(slot).map(|error| (slot, error)),
            _ => None,
        };
        let operands = self.expand_all(&items[1..], scope);
        let Some((slot, error)) = unsupported else {
            return Ok(self.expr(Node::Call([callee].into_iter().chain(operands?).collect())));
        };

        // The name may be Guile's syntax, whose operands are no expressions. The script may also
        // define it later. So the name is looked up when the call runs, but before its operands.
        let operands = operands.map_err(|_| error)?;
        let call = self.expr(Node::Call([callee].into_iter().chain(operands).collect()));
        let lookup = Step::bind(
            Local::new(Symbol::new("callee")),
            self.expr(Node::Global(slot)),
        );
        Ok(self.block(vec![lookup], call))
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
            Meaning::Pattern { .. } => Err(self
                .error(format!(
                    "the pattern variable `{identifier}` is used outside a template"
                ))
                .with_help(format!("write #'{identifier}"))),
            Meaning::Macro(found) => match found.downcast() {
                Some(Macro::Transformer { procedure, .. }) => {
                    let form = self.transform(procedure, identifier, scope)?;
                    self.expand(&form, scope)
                }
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
        self.map_identifiers(datum, &mut |_, identifier| name_of(identifier).into())
    }

    /// Replaces each identifier in `datum`, at any depth. Parts that stay the same are not copied.
    pub(super) fn map_identifiers(
        &mut self,
        datum: &Value,
        replace: &mut dyn FnMut(&Self, &Value) -> Value,
    ) -> Result<Value> {
        let mut walk = datum.iter();
        let parts = match datum {
            Value::Pair(_) => {
                let mut parts: Vec<_> = walk.by_ref().collect();
                parts.push(walk.rest().clone());
                parts
            }
            Value::Compound(vector) if vector.kind == Kind::Vector => vector.to_vec(),
            _ if name_of(datum).is_some() => return Ok(replace(self, datum)),
            _ => return Ok(datum.clone()),
        };
        let mut plain = self.nested(datum, |this| {
            parts
                .iter()
                .map(|part| this.map_identifiers(part, replace))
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
