//! The `match` form of `(ice-9 match)`.
//!
//! Each pattern compiles to one test expression, which assigns the pattern's variables as it goes.
//! The clauses are tried in order, and share no tests.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::expander::Expander;
use super::scopes::{Meaning, Scope, is_same_identifier, name_of};
use super::tree::{Expr, Local, Node, Parameters, Step, Var};
use crate::{Result, Symbol, Value};

/// The variables of one pattern.
struct PatternVariables {
    scope: Scope,
    /// Each identifier and its variable.
    all: Vec<(Value, Var)>,
    /// The identifiers that are assigned on the path so far. A second use of one is a comparison.
    assigned: Vec<Value>,
}

impl PatternVariables {
    fn new(scope: Scope) -> Self {
        PatternVariables {
            scope,
            all: Vec::new(),
            assigned: Vec::new(),
        }
    }
}

fn temporary() -> Var {
    Local::new(Symbol::new("subject"))
}

/// The operand of `form`, if it is `(name operand ...)`.
fn operand_of(form: &Value, name: &str) -> Option<Value> {
    let (head, tail) = form.split()?;
    if word(&head) == name {
        tail.iter().next()
    } else {
        None
    }
}

/// The name of an identifier, or `""` for any other form.
fn word(form: &Value) -> &'static str {
    name_of(form).map_or("", Symbol::name)
}

impl Expander<'_> {
    pub(super) fn match_form(&mut self, operands: &[Value], scope: Scope) -> Result<Expr> {
        let subject = temporary();
        let value = self.expand(&operands[0], scope)?;
        let clauses = self.match_clauses(&operands[1..], &subject, scope)?;
        Ok(self.block(vec![Step::bind(subject, value)], clauses))
    }

    fn match_clauses(&mut self, clauses: &[Value], subject: &Var, outer: Scope) -> Result<Expr> {
        let Some((clause, later)) = clauses.split_first() else {
            let arguments = [
                self.constant(Value::symbol("match-error")),
                self.constant("match"),
                self.constant("no matching pattern"),
                self.read_local(subject),
            ];
            return Ok(self.call_built_in("throw", arguments));
        };
        let mut otherwise = self.nested(&Value::Nil, |this| {
            this.match_clauses(later, subject, outer)
        })?;
        self.nested(clause, |this| {
            let parts = this.items(clause)?;
            let [pattern, body @ ..] = &parts[..] else {
                return Err(this.error("a `match` clause needs a pattern"));
            };
            let mut variables = PatternVariables::new(this.new_scope(outer));
            let test = this.pattern(pattern, subject, &mut variables)?;
            let mut steps = this.initialise(&variables);

            // `(pattern (=> name) body ...)` binds a procedure that goes on to the next clause.
            let mut body = body;
            if let Some([arrow, name]) = body.first().and_then(Value::list_items).as_deref()
                && word(arrow) == "=>"
            {
                let give_up = this.declare_local(name, variables.scope)?;
                let thunk = this.new_lambda(Parameters::default(), otherwise);
                otherwise = this.expr(Node::Call(vec![this.read_local(&give_up)]));
                steps.push(Step::bind(
                    give_up,
                    this.expr(Node::Lambda(Arc::new(thunk))),
                ));
                body = &body[1..];
            }
            let body = this.body(body, variables.scope)?;
            Ok(this.block(steps, this.conditional(test, body, otherwise)))
        })
    }

    /// The steps that bind each of a pattern's variables to `#f`.
    fn initialise(&self, variables: &PatternVariables) -> Vec<Step> {
        variables
            .all
            .iter()
            .map(|(_, var)| Step::bind(var.clone(), self.constant(false)))
            .collect()
    }

    pub(super) fn both(&self, first: Expr, second: Expr) -> Expr {
        self.conditional(first, second, self.constant(false))
    }

    fn call_on(&self, procedure: &str, subject: &Var) -> Expr {
        self.call_built_in(procedure, [self.read_local(subject)])
    }

    /// Matches a pattern against the result of an expression.
    fn pattern_on(
        &mut self,
        pattern: &Value,
        value: Expr,
        variables: &mut PatternVariables,
    ) -> Result<Expr> {
        let subject = temporary();
        let test = self.pattern(pattern, &subject, variables)?;
        Ok(self.block(vec![Step::bind(subject, value)], test))
    }

    /// The test of whether the value of `subject` matches a pattern.
    fn pattern(
        &mut self,
        pattern: &Value,
        subject: &Var,
        variables: &mut PatternVariables,
    ) -> Result<Expr> {
        self.nested(pattern, |this| {
            if let Some(items) = pattern.vector_items() {
                let rest = this.pattern_on(
                    &Value::list(items),
                    this.call_on("vector->list", subject),
                    variables,
                )?;
                return Ok(this.both(this.call_on("vector?", subject), rest));
            }
            match pattern.split() {
                Some((head, tail)) => this.compound_pattern(&head, &tail, subject, variables),
                None if pattern.is_nil() => Ok(this.call_on("null?", subject)),
                None if word(pattern) == "_" => Ok(this.constant(true)),
                None if name_of(pattern).is_some() => {
                    this.bind_variable(pattern, this.read_local(subject), variables)
                }
                None => this.equals(pattern, subject),
            }
        })
    }

    fn equals(&mut self, datum: &Value, subject: &Var) -> Result<Expr> {
        let same = if name_of(datum).is_some() {
            "eq?"
        } else {
            "equal?"
        };
        let datum = self.quote(datum)?;
        Ok(self.call_built_in(same, [self.read_local(subject), datum]))
    }

    fn bind_variable(
        &mut self,
        name: &Value,
        value: Expr,
        variables: &mut PatternVariables,
    ) -> Result<Expr> {
        let var = match self.scopes.declared(name, variables.scope) {
            Some(Meaning::Local(var)) => var.clone(),
            _ => {
                let var = self.declare_local(name, variables.scope)?;
                variables.all.push((name.clone(), var.clone()));
                var
            }
        };
        if variables
            .assigned
            .iter()
            .any(|other| is_same_identifier(other, name))
        {
            return Ok(self.call_built_in("equal?", [self.read_local(&var), value]));
        }
        variables.assigned.push(name.clone());
        var.assigned.store(true, Relaxed);
        let assignment = self.expr(Node::SetLocal(var, Box::new(value)));
        Ok(self.block(vec![Step::effect(assignment)], self.constant(true)))
    }

    /// The test that `first` holds, and that all the patterns match.
    fn all_patterns(
        &mut self,
        first: Expr,
        patterns: &[Value],
        subject: &Var,
        variables: &mut PatternVariables,
    ) -> Result<Expr> {
        let mut test = first;
        for pattern in patterns {
            let next = self.pattern(pattern, subject, variables)?;
            test = self.both(test, next);
        }
        Ok(test)
    }

    fn compound_pattern(
        &mut self,
        head: &Value,
        tail: &Value,
        subject: &Var,
        variables: &mut PatternVariables,
    ) -> Result<Expr> {
        let operands = tail.list_items();
        match (word(head), operands.as_deref()) {
            ("quote", Some([datum])) => self.equals(datum, subject),
            ("quasiquote", Some([template])) => {
                let pattern = self.unquote_pattern(template)?;
                self.pattern(&pattern, subject, variables)
            }
            ("and", Some(all)) => self.all_patterns(self.constant(true), all, subject, variables),
            ("or" | "not", Some(all)) => {
                let count = variables.assigned.len();
                let mut tests = Vec::new();
                for pattern in all {
                    variables.assigned.truncate(count);
                    tests.push(self.pattern(pattern, subject, variables)?);
                }
                let any = self.expr(Node::Or(tests));
                Ok(if word(head) == "or" {
                    any
                } else {
                    self.call_built_in("not", [any])
                })
            }
            ("?", Some([predicate, all @ ..])) => {
                let call = Node::Call(vec![
                    self.expand(predicate, variables.scope)?,
                    self.read_local(subject),
                ]);
                self.all_patterns(self.expr(call), all, subject, variables)
            }
            ("=", Some([procedure, pattern])) => {
                let call = Node::Call(vec![
                    self.expand(procedure, variables.scope)?,
                    self.read_local(subject),
                ]);
                self.pattern_on(pattern, self.expr(call), variables)
            }
            ("$", Some([class, fields @ ..])) => {
                let class = self.expand(class, variables.scope)?;
                let items = self.call_built_in("%record-items", [class, self.read_local(subject)]);
                // `%record-items` gives `#t` and the fields. The pattern may leave out the last
                // ones.
                let fields = Value::list_onto(fields, Value::symbol("_"));
                self.pattern_on(&Value::cons(true.into(), fields), items, variables)
            }
            _ => match tail.split().map(|(next, rest)| (word(&next), rest)) {
                Some((mark @ ("..." | "___" | "..1"), rest)) => {
                    self.repeated_pattern(head, (mark == "..1").into(), &rest, subject, variables)
                }
                _ => {
                    let car = self.pattern_on(head, self.call_on("car", subject), variables)?;
                    let cdr = self.pattern_on(tail, self.call_on("cdr", subject), variables)?;
                    Ok(self.both(self.call_on("pair?", subject), self.both(car, cdr)))
                }
            },
        }
    }

    /// The test for `(pattern ... . rest)`. `%match-each` tries the pattern on each item. It
    /// returns the rest of the list, and then one list of matches for each variable.
    fn repeated_pattern(
        &mut self,
        pattern: &Value,
        min_items: i64,
        rest: &Value,
        subject: &Var,
        variables: &mut PatternVariables,
    ) -> Result<Expr> {
        let item = temporary();
        let mut inner = PatternVariables::new(self.new_scope(variables.scope));
        let test = self.pattern(pattern, &item, &mut inner)?;
        let row = self.call_built_in(
            "list",
            inner.all.iter().map(|(_, var)| self.read_local(var)),
        );
        let body = self.block(self.initialise(&inner), self.both(test, row));
        let try_item = self.new_lambda(
            Parameters {
                all: vec![item],
                required: 1,
                ..Parameters::default()
            },
            body,
        );

        let arguments = [
            self.read_local(subject),
            self.constant(min_items),
            self.constant(rest.iter().count()),
            self.constant(inner.all.len()),
            self.expr(Node::Lambda(Arc::new(try_item))),
        ];
        let call = self.call_built_in("%match-each", arguments);

        let found = temporary();
        let mut test = self.read_local(&found);
        for (index, (name, _)) in inner.all.iter().enumerate() {
            let column = self.call_built_in(
                "list-ref",
                [self.read_local(&found), self.constant(index + 1)],
            );
            let next = self.bind_variable(name, column, variables)?;
            test = self.both(test, next);
        }
        let rest = self.pattern_on(rest, self.call_on("car", &found), variables)?;
        Ok(self.block(vec![Step::bind(found, call)], self.both(test, rest)))
    }

    /// The plain pattern that a quasiquoted one stands for.
    fn unquote_pattern(&mut self, template: &Value) -> Result<Value> {
        self.nested(template, |this| {
            match (template.split(), operand_of(template, "unquote")) {
                (_, Some(pattern)) => Ok(pattern),
                (Some((head, tail)), _) => match operand_of(&head, "unquote-splicing") {
                    Some(pattern) if tail.is_nil() => Ok(pattern),
                    Some(pattern) => Ok(Value::list_onto(
                        [pattern, Value::symbol("...")],
                        this.unquote_pattern(&tail)?,
                    )),
                    None => Ok(Value::cons(
                        this.unquote_pattern(&head)?,
                        this.unquote_pattern(&tail)?,
                    )),
                },
                _ if matches!(word(template), "" | "...") => Ok(template.clone()),
                _ => Ok(Value::list([Value::symbol("quote"), template.clone()])),
            }
        })
    }
}
