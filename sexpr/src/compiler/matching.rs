//! `match`: each pattern becomes one test, which sets the pattern's variables as it goes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::expander::{Expander, Meaning, Scope, name_of};
use super::tree::{Expr, Local, Node, Parameters, Var};
use crate::{Result, Symbol, Value};

/// The variables of one pattern.
struct Variables {
    scope: Scope,
    all: Vec<(Value, Var)>,
    /// The names that have their value on the path so far. A second use compares.
    set: Vec<Value>,
}

fn temporary() -> Var {
    Local::new(Symbol::new("subject"))
}

fn word(form: &Value) -> &'static str {
    name_of(form).map_or("", Symbol::name)
}

impl Expander<'_> {
    pub(super) fn match_form(&mut self, operands: &[Value], scope: Scope) -> Result<Expr> {
        let (subject, value) = (temporary(), self.expand(&operands[0], scope)?);
        let clauses = self.match_clauses(&operands[1..], &subject, scope)?;
        Ok(self.block(vec![(Some(subject), value)], clauses))
    }

    fn match_clauses(&mut self, clauses: &[Value], subject: &Var, outer: Scope) -> Result<Expr> {
        let Some((clause, later)) = clauses.split_first() else {
            let fixed = [
                Value::symbol("match-error"),
                "match".into(),
                "no matching pattern".into(),
            ];
            return Ok(self.call_built_in(
                "throw",
                fixed
                    .map(|it| self.constant(it))
                    .into_iter()
                    .chain([self.read_local(subject)]),
            ));
        };
        let mut otherwise = self.inside(&Value::Nil, |this| {
            this.match_clauses(later, subject, outer)
        })?;
        self.inside(clause, |this| {
            let parts = this.items(clause)?;
            let [pattern, body @ ..] = &parts[..] else {
                return Err(this.error("a `match` clause needs a pattern"));
            };
            let mut variables = Variables {
                scope: this.new_scope(outer),
                all: Vec::new(),
                set: Vec::new(),
            };
            let test = this.pattern(pattern, subject, &mut variables)?;
            let (mut steps, mut body) = (this.blank(&variables), body);
            if let Some([arrow, name]) = body.first().and_then(Value::list_items).as_deref()
                && word(arrow) == "=>"
            {
                let give_up = this.declare_local(name, variables.scope)?;
                let thunk = this.at(Node::Lambda(Arc::new(
                    this.new_lambda(Parameters::default(), otherwise),
                )));
                otherwise = this.at(Node::Call(vec![this.read_local(&give_up)]));
                steps.push((Some(give_up), thunk));
                body = &body[1..];
            }
            let body = this.body(body, variables.scope)?;
            Ok(this.block(steps, this.at(Node::If(Box::new([test, body, otherwise])))))
        })
    }

    fn blank(&self, variables: &Variables) -> Vec<(Option<Var>, Expr)> {
        variables
            .all
            .iter()
            .map(|it| (Some(it.1.clone()), self.constant(false)))
            .collect()
    }

    fn both(&self, first: Expr, second: Expr) -> Expr {
        self.at(Node::If(Box::new([first, second, self.constant(false)])))
    }

    fn ask(&self, procedure: &str, subject: &Var) -> Expr {
        self.call_built_in(procedure, [self.read_local(subject)])
    }

    /// Matches a pattern against the result of an expression.
    fn pattern_on(
        &mut self,
        pattern: &Value,
        value: Expr,
        variables: &mut Variables,
    ) -> Result<Expr> {
        let subject = temporary();
        let test = self.pattern(pattern, &subject, variables)?;
        Ok(self.block(vec![(Some(subject), value)], test))
    }

    fn pattern(
        &mut self,
        pattern: &Value,
        subject: &Var,
        variables: &mut Variables,
    ) -> Result<Expr> {
        self.inside(pattern, |this| {
            if let Some(items) = pattern.vector_items() {
                let rest = this.pattern_on(
                    &Value::list(items),
                    this.ask("vector->list", subject),
                    variables,
                )?;
                return Ok(this.both(this.ask("vector?", subject), rest));
            }
            match pattern.split() {
                Some((head, tail)) => this.compound_pattern(&head, &tail, subject, variables),
                None if pattern.is_nil() => Ok(this.ask("null?", subject)),
                None if word(pattern) == "_" => Ok(this.constant(true)),
                None if name_of(pattern).is_some() => {
                    this.bind_variable(pattern, this.read_local(subject), variables)
                }
                None => this.equals(pattern, subject),
            }
        })
    }

    fn equals(&mut self, datum: &Value, subject: &Var) -> Result<Expr> {
        let (same, datum) = (
            if name_of(datum).is_some() {
                "eq?"
            } else {
                "equal?"
            },
            self.quote(datum)?,
        );
        Ok(self.call_built_in(same, [self.read_local(subject), datum]))
    }

    fn bind_variable(
        &mut self,
        name: &Value,
        value: Expr,
        variables: &mut Variables,
    ) -> Result<Expr> {
        let var = match self.declared(name, variables.scope) {
            Some(Meaning::Local(var)) => var.clone(),
            _ => {
                let var = self.declare_local(name, variables.scope)?;
                variables.all.push((name.clone(), var.clone()));
                var
            }
        };
        if variables.set.iter().any(|it| it.is_eqv(name)) {
            return Ok(self.call_built_in("equal?", [self.read_local(&var), value]));
        }
        variables.set.push(name.clone());
        var.assigned.store(true, Relaxed);
        Ok(self.block(
            vec![(None, self.at(Node::SetLocal(var, Box::new(value))))],
            self.constant(true),
        ))
    }

    fn all_patterns(
        &mut self,
        first: Expr,
        patterns: &[Value],
        subject: &Var,
        variables: &mut Variables,
    ) -> Result<Expr> {
        patterns.iter().try_fold(first, |test, pattern| {
            self.pattern(pattern, subject, variables)
                .map(|next| self.both(test, next))
        })
    }

    fn compound_pattern(
        &mut self,
        head: &Value,
        tail: &Value,
        subject: &Var,
        variables: &mut Variables,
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
                let (count, mut tests) = (variables.set.len(), Vec::new());
                for pattern in all {
                    variables.set.truncate(count);
                    tests.push(self.pattern(pattern, subject, variables)?);
                }
                let any = self.at(Node::Or(tests));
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
                self.all_patterns(self.at(call), all, subject, variables)
            }
            ("=", Some([procedure, pattern])) => {
                let call = Node::Call(vec![
                    self.expand(procedure, variables.scope)?,
                    self.read_local(subject),
                ]);
                self.pattern_on(pattern, self.at(call), variables)
            }
            ("$", Some([class, fields @ ..])) => {
                let class = self.expand(class, variables.scope)?;
                let items = self.call_built_in("%record-items", [class, self.read_local(subject)]);
                self.pattern_on(
                    &Value::cons(true.into(), Value::list_onto(fields, Value::symbol("_"))),
                    items,
                    variables,
                )
            }
            _ => match tail.split().map(|(next, rest)| (word(&next), rest)) {
                Some((mark @ ("..." | "___" | "..1"), rest)) => {
                    self.repeated_pattern(head, (mark == "..1").into(), &rest, subject, variables)
                }
                _ => {
                    let car = self.pattern_on(head, self.ask("car", subject), variables)?;
                    let cdr = self.pattern_on(tail, self.ask("cdr", subject), variables)?;
                    Ok(self.both(self.ask("pair?", subject), self.both(car, cdr)))
                }
            },
        }
    }

    /// Has `%match-each` try the pattern on each item, and matches what that returns.
    fn repeated_pattern(
        &mut self,
        pattern: &Value,
        least: i64,
        rest: &Value,
        subject: &Var,
        variables: &mut Variables,
    ) -> Result<Expr> {
        let (item, mut inner) = (
            temporary(),
            Variables {
                scope: self.new_scope(variables.scope),
                all: Vec::new(),
                set: Vec::new(),
            },
        );
        let test = self.pattern(pattern, &item, &mut inner)?;
        let row = self.call_built_in("list", inner.all.iter().map(|it| self.read_local(&it.1)));
        let body = self.block(self.blank(&inner), self.both(test, row));
        let try_item = self.new_lambda(
            Parameters {
                all: vec![item],
                required: 1,
                ..Parameters::default()
            },
            body,
        );
        let counts = [
            self.constant(least),
            self.constant(rest.iter().count()),
            self.constant(inner.all.len()),
        ];
        let arguments = [self.read_local(subject)]
            .into_iter()
            .chain(counts)
            .chain([self.at(Node::Lambda(Arc::new(try_item)))]);
        let (found, call) = (temporary(), self.call_built_in("%match-each", arguments));
        let mut test = self.read_local(&found);
        for (index, (name, _)) in inner.all.iter().enumerate() {
            let column = self.call_built_in(
                "list-ref",
                [self.read_local(&found), self.constant(index + 1)],
            );
            let next = self.bind_variable(name, column, variables)?;
            test = self.both(test, next);
        }
        let rest = self.pattern_on(rest, self.ask("car", &found), variables)?;
        Ok(self.block(vec![(Some(found), call)], self.both(test, rest)))
    }

    /// The plain pattern that a quasiquoted one stands for.
    fn unquote_pattern(&mut self, template: &Value) -> Result<Value> {
        let operand = |form: &Value, name| {
            form.split()
                .filter(|it| word(&it.0) == name)
                .and_then(|it| it.1.iter().next())
        };
        self.inside(template, |this| {
            match (template.split(), operand(template, "unquote")) {
                (_, Some(pattern)) => Ok(pattern),
                (Some((head, tail)), _) => match operand(&head, "unquote-splicing") {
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
