//! Parses rules. A rule is a statement whose outputs are the members of its head.

use std::sync::Arc;

use relation::VariableSet;

use super::expr::{Aggregator, Expr, ExprKind, test_names};
use super::form::{self, Form, FormKind};
use super::terms::wildcard_name;
use super::{AtomRole, Constant, KEYWORDS, Output, Parsed, Parser, Statement, Term};
use crate::limits::MAX_RULE_BRANCHES;
use crate::select::Cell;
use crate::select::error::{Fault, Span};
use crate::types::Type;

const USAGE: &str = "(define-rule (RELATION MEMBER ...) CLAUSE ...)";

pub struct ParsedRule {
    /// Its output has a grouping only if the head has aggregates, other than one extremum.
    pub statement: Arc<Statement>,
    /// That of the head's relation.
    pub name: String,
    pub head_span: Span,
    /// The head's members as they are written, but with an extremum's operand in its place.
    pub head: Vec<Expr>,
    pub extremum: Option<Extremum>,
}

/// A member of a head that is `(min x)` or `(max x)`, and the only one with an aggregate.
#[derive(Clone, Copy, PartialEq)]
pub struct Extremum {
    pub column: usize,
    pub is_min: bool,
}

/// A rule or a question as a proof needs it: with one branch of each `or`, and a variable for each `_`.
pub struct ProofClauses {
    pub statement: Arc<Statement>,
    /// Empty for a question.
    pub head: Vec<Expr>,
}

/// Which branch of each `or` is parsed. It counts through all ways, as an odometer does.
#[derive(Default)]
pub(super) struct Choices {
    /// For each `or` in turn: the branch, and how many there are.
    made: Vec<[usize; 2]>,
    position: usize,
}

impl Choices {
    pub fn next(&mut self, count: usize) -> usize {
        if self.position == self.made.len() {
            self.made.push([0, count]);
        }
        self.position += 1;
        self.made[self.position - 1][0]
    }

    /// Goes on to the next way, if there is one.
    fn advance(&mut self) -> bool {
        self.position = 0;
        while let Some([branch, count]) = self.made.pop() {
            if branch + 1 < count {
                self.made.push([branch + 1, count]);
                return true;
            }
        }
        false
    }
}

impl ParsedRule {
    pub fn parse(text: &str) -> Parsed<Self> {
        let parse = || {
            let form = form::read(text)?;
            let mut parser = Parser {
                text,
                ..Parser::default()
            };
            let Some(("define-rule", [head, clauses @ ..])) = form.call() else {
                return Err(parser.expected(USAGE, &form));
            };
            let body = parser.group(clauses)?;
            parser.check_grounded(&body, VariableSet::default())?;
            let name = parser.head_name(head)?;
            let (members, extremum) = parser.head_members(head)?;

            let mut output = Output {
                names: vec![String::new(); members.len()].into(),
                columns: members.clone(),
                ..Output::default()
            };
            for member in &members {
                parser.check_variables(member, body.may_bind)?;
                output.variables |= member.variables();
            }
            if members.iter().any(Expr::has_aggregate) {
                parser.group_columns(&mut output)?;
            }
            Ok(Self {
                statement: Arc::new(parser.into_statement(body, output)),
                name,
                head_span: head.span.clone(),
                head: members,
                extremum,
            })
        };
        parse().map_err(|error| error.in_rule(text))
    }
}

impl ProofClauses {
    /// Each way through a rule, or through `(why CLAUSE ...)`.
    pub fn parse(text: &str) -> Parsed<Vec<Self>> {
        let form = form::read(text)?;
        let mut ways = Vec::new();
        let mut choices = Choices::default();
        for _ in 0..MAX_RULE_BRANCHES {
            let mut parser = Parser {
                text,
                choices: Some(choices),
                ..Parser::default()
            };
            let (head, clauses) = match form.call() {
                Some(("define-rule", [head, clauses @ ..])) => (Some(head), clauses),
                Some(("why", clauses @ [_, ..])) => (None, clauses),
                _ => return Err(parser.expected("(why CLAUSE ...)", &form)),
            };
            let body = parser.group(clauses)?;
            choices = parser.choices.take().unwrap_or_default();
            let head = match head {
                Some(head) => parser.head_members(head)?.0,
                None => {
                    parser.check_grounded(&body, VariableSet::default())?;
                    Vec::new()
                }
            };
            ways.push(Self {
                statement: Arc::new(parser.into_statement(body, Output::default())),
                head,
            });
            if !choices.advance() {
                return Ok(ways);
            }
        }
        let fault = Fault::Limit {
            what: "ways through `or` clauses for a proof",
            limit: MAX_RULE_BRANCHES,
        };
        Err(crate::select::SelectError::new(text, &form.span, fault))
    }
}

impl<'a> Parser<'a> {
    pub(super) fn named_wildcard(&mut self, form: &Form<'a>) -> Parsed<Term> {
        let variable = self.hidden_variable(form)?;
        self.variables[variable.index()] = wildcard_name(form.span.start);
        Ok(Term::Variable(variable))
    }

    fn head_name(&self, head: &Form<'a>) -> Parsed<String> {
        let expected = "a head with a relation's name and its members, such as (ancestor ?x ?y)";
        let Some([name, _, ..]) = head.items() else {
            return Err(self.expected(expected, head));
        };
        match &name.kind {
            FormKind::Literal(Cell::Text(name)) => Ok(name.to_string()),
            FormKind::Symbol(name) if *name != "_" && !name.starts_with('?') => {
                let is_taken = Type::named(name).is_some()
                    || KEYWORDS.contains(name)
                    || test_names().any(|test| test == *name);
                if is_taken {
                    let help = format!("`{name}` means something else, so write (\"{name}\" ...)");
                    return Err(self.expected(expected, head).with_help(help));
                }
                Ok((*name).into())
            }
            _ => Err(self.expected(expected, head)),
        }
    }

    fn head_members(&mut self, head: &Form<'a>) -> Parsed<(Vec<Expr>, Option<Extremum>)> {
        let mut members = Vec::new();
        for form in head.items().unwrap_or_default().iter().skip(1) {
            self.count_clause(form)?;
            members.push(match &form.kind {
                FormKind::Literal(name @ Cell::Text(_)) => {
                    let name = Constant::Literal(name.clone());
                    Expr {
                        kind: ExprKind::Atom(self.atom(name, AtomRole::Member, form)),
                        span: form.span.clone(),
                    }
                }
                _ => self.expr(form)?,
            });
        }

        let mut aggregated = (0..members.len()).filter(|&column| members[column].has_aggregate());
        let (Some(column), None) = (aggregated.next(), aggregated.next()) else {
            return Ok((members, None));
        };
        let ExprKind::Aggregate(aggregator @ (Aggregator::Min | Aggregator::Max), operands) =
            &members[column].kind
        else {
            return Ok((members, None));
        };
        let is_min = *aggregator == Aggregator::Min;
        members[column] = operands[0].clone();
        Ok((members, Some(Extremum { column, is_min })))
    }
}
