//! The forms that bind variables: `lambda`, bodies with definitions, and the `let` family.
//!
//! A body is expanded in two passes, as `letrec*` requires. The first finds its definitions, and
//! the second expands their values with all the names in scope.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::SpecialForm;
use super::expander::{Expander, Macro};
use super::scopes::{Meaning, Scope, name_of};
use super::tree::{Expr, Local, LoopVariable, Node, Parameters, Step, Var};
use crate::text::Span;
use crate::{Result, Symbol, Value};

/// The value of a definition, not yet expanded.
pub(super) enum DefinedValue {
    Expression(Value),
    Procedure {
        formals: Value,
        body: Vec<Value>,
        /// Whether it comes from `define*`.
        extended: bool,
    },
}

/// One form of a body, between the two passes.
struct PendingStep {
    var: Option<Var>,
    value: DefinedValue,
    span: Span,
}

/// The part of a parameter list that is being read.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Required,
    Optional,
    Keyword,
    Rest,
}

/// If `value` is a `lambda`, gives it its name and the variable that holds it, and returns `true`.
pub(super) fn name_procedure(value: &mut Expr, name: Symbol, own: Option<&Var>) -> bool {
    let Node::Lambda(lambda) = &mut value.node else {
        return false;
    };
    let Some(lambda) = Arc::get_mut(lambda) else {
        return false;
    };
    lambda.name = Some(name);
    lambda.own = own.cloned();
    if let Some(var) = own {
        var.recursive.store(true, Relaxed);
    }
    true
}

impl Expander<'_> {
    /// Expands a procedure. `extended` allows the `#:optional` and `#:key` of `lambda*`.
    pub(super) fn lambda(
        &mut self,
        formals: &Value,
        body: &[Value],
        extended: bool,
        outer: Scope,
    ) -> Result<Expr> {
        let scope = self.new_scope(outer);
        let (parameters, defaults) = self.parameters(formals, extended, scope)?;
        let help = match body {
            [Value::String(text), _, ..] => Some(text.as_str().into_owned()),
            _ => None,
        };
        let body = self.body(body, scope)?;

        let mut lambda = self.new_lambda(parameters, self.block(defaults, body));
        lambda.help = help;
        Ok(self.expr(Node::Lambda(Arc::new(lambda))))
    }

    /// Declares a procedure's parameters. Also returns the steps that fill in their defaults.
    fn parameters(
        &mut self,
        formals: &Value,
        extended: bool,
        scope: Scope,
    ) -> Result<(Parameters, Vec<Step>)> {
        let mut walk = formals.iter();
        let mut formals: Vec<_> = walk.by_ref().collect();
        let dotted_tail = formals.len();
        if !walk.rest().is_nil() {
            formals.push(walk.rest().clone());
        }

        let mut parameters = Parameters::default();
        let mut defaults = Vec::new();
        let mut section = Section::Required;
        for (index, formal) in formals.iter().enumerate() {
            if extended && let Value::Keyword(marker) = formal {
                match marker.name() {
                    "optional" if section == Section::Required => section = Section::Optional,
                    "key" if section != Section::Rest => section = Section::Keyword,
                    "rest" => section = Section::Rest,
                    "allow-other-keys" => parameters.other_keywords = true,
                    _ => {
                        return Err(self.error(format!("unexpected {formal} among the parameters")));
                    }
                }
                continue;
            }
            if index == dotted_tail {
                section = Section::Rest;
            }

            let may_default = matches!(section, Section::Optional | Section::Keyword);
            let (identifier, default) = match formal.list_items().as_deref() {
                Some([identifier, default]) if may_default => (identifier.clone(), default.clone()),
                _ => (formal.clone(), false.into()),
            };
            let name = self.name(&identifier)?;
            if parameters.rest || self.scopes.declared(&identifier, scope).is_some() {
                return Err(self.error(format!(
                    "the parameter `{name}` is repeated, or follows the rest"
                )));
            }

            match section {
                Section::Required => parameters.required += 1,
                Section::Optional => parameters.optional += 1,
                Section::Keyword => parameters.keywords.push(name),
                Section::Rest => parameters.rest = true,
            }
            if may_default {
                // The argument arrives in a hidden variable, and the name is bound after it.
                let given = Local::new(name);
                let is_missing = self.expr(Node::IsMissing(given.clone()));
                let default = self.expand(&default, scope)?;
                let value = self.conditional(is_missing, default, self.read_local(&given));
                defaults.push(Step::bind(self.declare_local(&identifier, scope)?, value));
                parameters.all.push(given);
            } else {
                parameters.all.push(self.declare_local(&identifier, scope)?);
            }
        }
        Ok((parameters, defaults))
    }

    pub(super) fn block(&self, steps: Vec<Step>, last: Expr) -> Expr {
        if steps.is_empty() {
            last
        } else {
            self.expr(Node::Block(steps, Box::new(last)))
        }
    }

    /// Splits the operands of `define` into the name and its value.
    pub(super) fn definition(
        &mut self,
        operands: &[Value],
        extended: bool,
    ) -> Result<(Value, DefinedValue)> {
        match operands {
            // `(define ((name a) b) body)` is `(define (name a) (lambda (b) body))`.
            [Value::Pair(head), body @ ..] if matches!(head.car(), Value::Pair(_)) => {
                let lambda = self.core_identifier(if extended { "lambda*" } else { "lambda" });
                let inner = Value::list_onto([lambda, head.cdr()], Value::list(body));
                self.nested(&inner, |this| {
                    this.definition(&[head.car(), inner.clone()], extended)
                })
            }
            [Value::Pair(head), body @ ..] => Ok((
                head.car(),
                DefinedValue::Procedure {
                    formals: head.cdr(),
                    body: body.to_vec(),
                    extended,
                },
            )),
            [name] => Ok((name.clone(), DefinedValue::Expression(Value::Unspecified))),
            [name, value] => Ok((name.clone(), DefinedValue::Expression(value.clone()))),
            _ => Err(self
                .error("`define` takes a name and one value")
                .with_help("for a procedure, write (define (name parameter ...) body ...)")),
        }
    }

    pub(super) fn defined_value(&mut self, value: &DefinedValue, scope: Scope) -> Result<Expr> {
        match value {
            DefinedValue::Expression(form) => self.expand(form, scope),
            DefinedValue::Procedure {
                formals,
                body,
                extended,
            } => self.nested(&Value::Nil, |this| {
                this.lambda(formals, body, *extended, scope)
            }),
        }
    }

    /// Expands forms among which there may be definitions.
    pub(super) fn body(&mut self, forms: &[Value], outer: Scope) -> Result<Expr> {
        let scope = self.new_scope(outer);
        let mut steps = Vec::new();
        self.scan(forms, scope, &mut steps)?;
        let last = steps
            .pop_if(|step| step.var.is_none())
            .ok_or_else(|| self.error("a body must end with an expression"))?;
        let steps = self.recursive_steps(steps, scope)?;
        let last = self.step_value(&last, scope)?;
        Ok(self.block(steps, last))
    }

    /// The first pass over a body: declares what `forms` define, and expands no more than that
    /// needs.
    fn scan(&mut self, forms: &[Value], scope: Scope, steps: &mut Vec<PendingStep>) -> Result<()> {
        for form in forms {
            self.nested(form, |this| this.scan_form(form, scope, steps))?;
        }
        Ok(())
    }

    fn scan_form(
        &mut self,
        form: &Value,
        scope: Scope,
        steps: &mut Vec<PendingStep>,
    ) -> Result<()> {
        let (form, special) = self.expand_head(form, scope)?;
        let span = self.span;
        match special.map(SpecialForm::name) {
            Some("begin") => self.scan(&self.operands(&form)?, scope, steps)?,
            Some("define-syntax" | "define-syntax-parameter" | "define-macro") => {
                self.expand(&form, scope)?;
            }
            Some(name @ ("define" | "define*")) => {
                let operands = self.operands(&form)?;
                let (identifier, value) = self.definition(&operands, name == "define*")?;
                let var = Some(self.declare_local(&identifier, scope)?);
                steps.push(PendingStep { var, value, span });
            }
            _ => steps.push(PendingStep {
                var: None,
                value: DefinedValue::Expression(form),
                span,
            }),
        }
        Ok(())
    }

    fn step_value(&mut self, step: &PendingStep, scope: Scope) -> Result<Expr> {
        let outer = std::mem::replace(&mut self.span, step.span);
        let value = self.defined_value(&step.value, scope);
        self.span = outer;
        value
    }

    /// The second pass: expands steps whose variables are all in scope already. A variable that is
    /// used before it has its value is marked as early.
    fn recursive_steps(&mut self, pending: Vec<PendingStep>, scope: Scope) -> Result<Vec<Step>> {
        let mut steps = Vec::with_capacity(pending.len());
        for step in pending {
            let Some(var) = &step.var else {
                steps.push(Step::effect(self.step_value(&step, scope)?));
                continue;
            };
            let is_used_before = var.uses.load(Relaxed) > 0;
            let mut value = self.step_value(&step, scope)?;
            let is_used_so_far = var.uses.load(Relaxed) > 0;
            // A procedure reaches itself through its own closure, and needs no cell for that.
            let is_procedure = name_procedure(&mut value, var.name, Some(var));
            var.early
                .store(is_used_before || (is_used_so_far && !is_procedure), Relaxed);
            steps.push(Step::bind(var.clone(), value));
        }
        Ok(steps)
    }

    /// The names and forms of `((name form) ...)`.
    pub(super) fn bindings(&self, list: &Value) -> Result<Vec<(Value, Value)>> {
        let mut bindings = Vec::new();
        for binding in self.items(list)? {
            match binding.list_items().as_deref() {
                Some([name, value]) if name_of(name).is_some() => {
                    bindings.push((name.clone(), value.clone()))
                }
                _ => {
                    let found = binding.brief();
                    return Err(self.error(format!(
                        "expected a binding (name value), but found {found}"
                    )));
                }
            }
        }
        Ok(bindings)
    }

    /// Binds each name in the new scope `inner` to a value expanded in `outer`.
    fn parallel_bindings(
        &mut self,
        list: &Value,
        outer: Scope,
        inner: Scope,
    ) -> Result<Vec<(Var, Expr)>> {
        let mut bound = Vec::new();
        for (name, form) in &self.bindings(list)? {
            if outer != inner && self.scopes.declared(name, inner).is_some() {
                return Err(self.error(format!("`{name}` is bound twice")));
            }
            let mut value = self.expand(form, outer)?;
            let var = self.declare_local(name, inner)?;
            name_procedure(&mut value, var.name, None);
            bound.push((var, value));
        }
        Ok(bound)
    }

    /// `let`, or `let*` if `sequential`.
    pub(super) fn plain_let(
        &mut self,
        operands: &[Value],
        sequential: bool,
        outer: Scope,
    ) -> Result<Expr> {
        let scope = self.new_scope(outer);
        let value_scope = if sequential { scope } else { outer };
        let bindings = self.parallel_bindings(&operands[0], value_scope, scope)?;
        let steps = bindings
            .into_iter()
            .map(|(var, value)| Step::bind(var, value))
            .collect();
        let body = self.body(&operands[1..], scope)?;
        Ok(self.block(steps, body))
    }

    /// A named `let` becomes a loop if its name is only called in tail position, and else a
    /// procedure.
    pub(super) fn named_let(&mut self, operands: &[Value], outer: Scope) -> Result<Expr> {
        let named = self.new_scope(outer);
        let label = self.declare_local(&operands[0], named)?;
        let scope = self.new_scope(named);
        let variables = self.parallel_bindings(&operands[1], outer, scope)?;
        let body = self.body(&operands[2..], scope)?;

        if label.uses.load(Relaxed) == body.tail_calls(&label, variables.len()) {
            let variables = variables
                .into_iter()
                .map(|(var, initial)| LoopVariable { var, initial })
                .collect();
            return Ok(self.expr(Node::Loop {
                label,
                variables,
                body: Box::new(body),
            }));
        }

        let (all, arguments): (Vec<_>, Vec<_>) = variables.into_iter().unzip();
        let parameters = Parameters {
            required: all.len(),
            all,
            ..Parameters::default()
        };
        let lambda = self.new_lambda(parameters, body);
        let mut procedure = self.expr(Node::Lambda(Arc::new(lambda)));
        name_procedure(&mut procedure, label.name, Some(&label));
        let mut call = vec![self.read_local(&label)];
        call.extend(arguments);
        Ok(self.block(
            vec![Step::bind(label, procedure)],
            self.expr(Node::Call(call)),
        ))
    }

    pub(super) fn letrec(&mut self, operands: &[Value], outer: Scope) -> Result<Expr> {
        let scope = self.new_scope(outer);
        let mut steps = Vec::new();
        for (name, form) in self.bindings(&operands[0])? {
            steps.push(PendingStep {
                var: Some(self.declare_local(&name, scope)?),
                value: DefinedValue::Expression(form),
                span: self.span,
            });
        }
        let steps = self.recursive_steps(steps, scope)?;
        let body = self.body(&operands[1..], scope)?;
        Ok(self.block(steps, body))
    }

    /// `set!`
    pub(super) fn assignment(&mut self, operands: &[Value], scope: Scope) -> Result<Expr> {
        let meaning = match operands[0].split() {
            None => self.meaning(&operands[0], scope)?,
            Some((head, path))
                if self.is_word(&head, "@", scope) || self.is_word(&head, "@@", scope) =>
            {
                let is_private = self.is_word(&head, "@@", scope);
                let (module, name) = self.name_in_module(&self.items(&path)?, is_private)?;
                Meaning::Global(module, name)
            }
            // `(set! (getter argument ...) value)` is `((setter getter) argument ... value)`.
            Some((getter, arguments)) => {
                let getter = self.expand(&getter, scope)?;
                let mut call = vec![self.call_built_in("setter", [getter])];
                call.extend(self.expand_all(&self.items(&arguments)?, scope)?);
                call.push(self.expand(&operands[1], scope)?);
                return Ok(self.expr(Node::Call(call)));
            }
        };
        if let Meaning::Macro(found) = &meaning
            && let Some(Macro::Transformer {
                procedure,
                is_variable: true,
            }) = found.downcast()
        {
            let form = Value::cons(self.core_identifier("set!"), Value::list(operands));
            let form = self.transform(procedure, &form, scope)?;
            return self.expand(&form, scope);
        }
        if let Meaning::Global(module, name) = meaning {
            self.vm.runtime.prepare_assignment(module, name);
        }
        let value = Box::new(self.expand(&operands[1], scope)?);
        Ok(self.expr(match meaning {
            Meaning::Local(var) => {
                var.uses.fetch_add(1, Relaxed);
                var.assigned.store(true, Relaxed);
                Node::SetLocal(var, value)
            }
            Meaning::Global(module, name) => {
                Node::SetGlobal(self.vm.runtime.slot(module, name), value)
            }
            Meaning::Macro(_) | Meaning::Pattern { .. } => {
                return Err(self.error(format!("`{}` is syntax, and cannot be set", operands[0])));
            }
        }))
    }
}
