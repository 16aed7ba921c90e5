//! The forms that bind variables: `lambda`, bodies with definitions, and the `let` family.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::expander::{Expander, Meaning, Scope, name_of};
use super::tree::{Expr, Local, Node, Parameters, Var};
use crate::text::Span;
use crate::{Result, Symbol, Value};

/// What a definition gives its name, not yet expanded.
pub(super) enum Definiens {
    Expression(Value),
    Procedure {
        formals: Value,
        body: Vec<Value>,
        extended: bool,
    },
}

/// One form of a body.
struct Step {
    var: Option<Var>,
    value: Definiens,
    span: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Required,
    Optional,
    Keyword,
    Rest,
}

/// Names the procedure that `value` makes, if it makes one. Says whether it does.
pub(super) fn christen(value: &mut Expr, name: Symbol, own: Option<&Var>) -> bool {
    let Node::Lambda(lambda) = &mut value.node else {
        return false;
    };
    let Some(lambda) = Arc::get_mut(lambda) else {
        return false;
    };
    (lambda.name, lambda.own) = (Some(name), own.cloned());
    own.inspect(|var| var.recursive.store(true, Relaxed));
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
        let (mut parameters, mut defaults, mut section) =
            (Parameters::default(), Vec::new(), Section::Required);
        let mut walk = formals.iter();
        let mut formals: Vec<_> = walk.by_ref().collect();
        let dotted = (!walk.rest().is_nil()).then_some(formals.len());
        formals.extend(dotted.map(|_| walk.rest().clone()));
        for (index, formal) in formals.iter().enumerate() {
            if let (Value::Keyword(marker), true) = (formal, extended) {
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
            section = if dotted == Some(index) {
                Section::Rest
            } else {
                section
            };
            let may_default = matches!(section, Section::Optional | Section::Keyword);
            let (identifier, default) = match formal.list_items().as_deref() {
                Some([identifier, default]) if may_default => (identifier.clone(), default.clone()),
                _ => (formal.clone(), false.into()),
            };
            let name = self.name(&identifier)?;
            if parameters.rest || self.declared(&identifier, scope).is_some() {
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
                let given = Local::new(name);
                let choice = [
                    self.at(Node::IsMissing(given.clone())),
                    self.expand(&default, scope)?,
                    self.read_local(&given),
                ];
                defaults.push((
                    Some(self.declare_local(&identifier, scope)?),
                    self.at(Node::If(Box::new(choice))),
                ));
                parameters.all.push(given);
            } else {
                parameters.all.push(self.declare_local(&identifier, scope)?);
            }
        }
        let help = if let [Value::String(text), _, ..] = body {
            Some(text.as_str().into_owned())
        } else {
            None
        };
        let body = self.body(body, scope)?;
        let mut lambda = self.new_lambda(parameters, self.block(defaults, body));
        lambda.help = help;
        Ok(self.at(Node::Lambda(Arc::new(lambda))))
    }

    pub(super) fn block(&self, steps: Vec<(Option<Var>, Expr)>, last: Expr) -> Expr {
        if steps.is_empty() {
            last
        } else {
            self.at(Node::Block(steps, Box::new(last)))
        }
    }

    /// Splits the operands of `define` into the name and what it is given.
    pub(super) fn definition(
        &self,
        operands: &[Value],
        extended: bool,
    ) -> Result<(Value, Definiens)> {
        match operands {
            [Value::Pair(head), body @ ..] => Ok((
                head.car(),
                Definiens::Procedure {
                    formals: head.cdr(),
                    body: body.to_vec(),
                    extended,
                },
            )),
            [name] => Ok((name.clone(), Definiens::Expression(Value::Unspecified))),
            [name, value] => Ok((name.clone(), Definiens::Expression(value.clone()))),
            _ => Err(self
                .error("`define` takes a name and one value")
                .with_help("for a procedure, write (define (name parameter ...) body ...)")),
        }
    }

    pub(super) fn definiens(&mut self, value: &Definiens, scope: Scope) -> Result<Expr> {
        match value {
            Definiens::Expression(form) => self.expand(form, scope),
            Definiens::Procedure {
                formals,
                body,
                extended,
            } => self.inside(&Value::Nil, |this| {
                this.lambda(formals, body, *extended, scope)
            }),
        }
    }

    /// Expands forms among which there may be definitions.
    pub(super) fn body(&mut self, forms: &[Value], outer: Scope) -> Result<Expr> {
        let (scope, mut steps) = (self.new_scope(outer), Vec::new());
        self.scan(forms, scope, &mut steps)?;
        let last = steps
            .pop_if(|step| step.var.is_none())
            .ok_or_else(|| self.error("a body must end with an expression"))?;
        let steps = self.recursive_steps(steps, scope)?;
        let last = self.step_value(&last, scope)?;
        Ok(self.block(steps, last))
    }

    /// Declares what `forms` define, and leaves the rest of their expansion for later.
    fn scan(&mut self, forms: &[Value], scope: Scope, steps: &mut Vec<Step>) -> Result<()> {
        forms.iter().try_for_each(|form| {
            self.inside(form, |this| {
                let (form, special) = this.expand_head(form, scope)?;
                let (var, value) = match special {
                    Some("begin") => return this.scan(&this.operands(&form)?, scope, steps),
                    Some("define-syntax" | "define-macro") => {
                        return this.expand(&form, scope).map(drop);
                    }
                    Some(name @ ("define" | "define*")) => {
                        let (identifier, value) =
                            this.definition(&this.operands(&form)?, name == "define*")?;
                        (Some(this.declare_local(&identifier, scope)?), value)
                    }
                    _ => (None, Definiens::Expression(form)),
                };
                steps.push(Step {
                    var,
                    value,
                    span: this.span,
                });
                Ok(())
            })
        })
    }

    fn step_value(&mut self, step: &Step, scope: Scope) -> Result<Expr> {
        let outer = std::mem::replace(&mut self.span, step.span);
        let value = self.definiens(&step.value, scope);
        self.span = outer;
        value
    }

    /// Expands steps whose variables are all in scope already.
    fn recursive_steps(
        &mut self,
        steps: Vec<Step>,
        scope: Scope,
    ) -> Result<Vec<(Option<Var>, Expr)>> {
        let is_used = |var: &Var| var.uses.load(Relaxed) > 0;
        let expand = |step: Step| {
            let used_before = step.var.as_ref().is_some_and(is_used);
            let mut value = self.step_value(&step, scope)?;
            if let Some(var) = &step.var {
                let reaches_itself = christen(&mut value, var.name, Some(var));
                let needs_cell = used_before || (is_used(var) && !reaches_itself);
                var.early.store(needs_cell, Relaxed);
            }
            Ok((step.var, value))
        };
        steps.into_iter().map(expand).collect()
    }

    /// The names and forms of `((name form) ...)`.
    pub(super) fn bindings(&self, list: &Value) -> Result<Vec<(Value, Value)>> {
        let split = |binding: &Value| match binding.list_items().as_deref() {
            Some([name, value]) if name_of(name).is_some() => Ok((name.clone(), value.clone())),
            _ => Err(self.error(format!(
                "expected a binding (name value), but found {}",
                binding.brief()
            ))),
        };
        self.items(list)?.iter().map(split).collect()
    }

    /// Binds each name in the new scope `inner` to a value expanded in `outer`.
    fn parallel_bindings(
        &mut self,
        list: &Value,
        outer: Scope,
        inner: Scope,
    ) -> Result<Vec<(Var, Expr)>> {
        let bindings = self.bindings(list)?;
        let bind = |(name, form): &(Value, Value)| {
            if outer != inner && self.declared(name, inner).is_some() {
                return Err(self.error(format!("`{name}` is bound twice")));
            }
            let mut value = self.expand(form, outer)?;
            let var = self.declare_local(name, inner)?;
            christen(&mut value, var.name, None);
            Ok((var, value))
        };
        bindings.iter().map(bind).collect()
    }

    /// `let`, or `let*` if `sequential`.
    pub(super) fn plain_let(
        &mut self,
        operands: &[Value],
        sequential: bool,
        outer: Scope,
    ) -> Result<Expr> {
        let scope = self.new_scope(outer);
        let bindings =
            self.parallel_bindings(&operands[0], if sequential { scope } else { outer }, scope)?;
        let body = self.body(&operands[1..], scope)?;
        Ok(self.block(
            bindings
                .into_iter()
                .map(|(var, value)| (Some(var), value))
                .collect(),
            body,
        ))
    }

    pub(super) fn named_let(&mut self, operands: &[Value], outer: Scope) -> Result<Expr> {
        let named = self.new_scope(outer);
        let (label, scope) = (
            self.declare_local(&operands[0], named)?,
            self.new_scope(named),
        );
        let variables = self.parallel_bindings(&operands[1], outer, scope)?;
        let body = self.body(&operands[2..], scope)?;
        if label.uses.load(Relaxed) == body.tail_calls(&label, variables.len()) {
            return Ok(self.at(Node::Loop {
                label,
                variables,
                body: Box::new(body),
            }));
        }
        let (all, arguments): (Vec<_>, Vec<_>) = variables.into_iter().unzip();
        let lambda = self.new_lambda(
            Parameters {
                required: all.len(),
                all,
                ..Parameters::default()
            },
            body,
        );
        let mut procedure = self.at(Node::Lambda(Arc::new(lambda)));
        christen(&mut procedure, label.name, Some(&label));
        let call = self.at(Node::Call(
            [self.read_local(&label)]
                .into_iter()
                .chain(arguments)
                .collect(),
        ));
        Ok(self.block(vec![(Some(label), procedure)], call))
    }

    pub(super) fn letrec(&mut self, operands: &[Value], outer: Scope) -> Result<Expr> {
        let (scope, mut steps) = (self.new_scope(outer), Vec::new());
        for (name, form) in self.bindings(&operands[0])? {
            steps.push(Step {
                var: Some(self.declare_local(&name, scope)?),
                value: Definiens::Expression(form),
                span: self.span,
            });
        }
        let steps = self.recursive_steps(steps, scope)?;
        let body = self.body(&operands[1..], scope)?;
        Ok(self.block(steps, body))
    }

    pub(super) fn assignment(&mut self, operands: &[Value], scope: Scope) -> Result<Expr> {
        let meaning = self.meaning(&operands[0], scope)?;
        if let Meaning::Global(module, name) = meaning {
            self.vm.runtime.prepare_assignment(module, name);
        }
        let value = Box::new(self.expand(&operands[1], scope)?);
        Ok(self.at(match meaning {
            Meaning::Local(var) => {
                var.uses.fetch_add(1, Relaxed);
                var.assigned.store(true, Relaxed);
                Node::SetLocal(var, value)
            }
            Meaning::Global(module, name) => {
                Node::SetGlobal(self.vm.runtime.slot(module, name), value)
            }
            Meaning::Macro(_) => {
                return Err(self.error(format!("`{}` is syntax, and cannot be set", operands[0])));
            }
        }))
    }
}
