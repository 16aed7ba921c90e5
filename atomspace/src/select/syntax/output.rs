//! Parses what a statement shows: its outputs, their grouping, their order and their number.

use std::sync::Arc;

use relation::{Variable, VariableSet};

use super::expr::{Aggregator, Expr, ExprKind};
use super::form::{Form, FormKind};
use super::{Parsed, Parser};
use crate::select::Cell;
use crate::select::error::Fault;

const OPTIONS: &[&str] = &["#:order-by", "#:limit", "#:offset", "#:distinct"];

#[derive(Default)]
pub struct Output {
    /// The names of the columns that are shown.
    pub names: Arc<[String]>,
    /// Those columns, and then any that are only sorted by. With `grouping`, their variables are
    /// not the statement's: they number a group's keys, and then its aggregates.
    pub columns: Vec<Expr>,
    pub grouping: Option<Grouping>,
    pub order: Vec<SortKey>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
    /// The statement's variables that all this reads.
    pub variables: VariableSet,
}

/// `#:distinct` is a grouping without aggregates.
pub struct Grouping {
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
}

#[derive(PartialEq)]
pub struct Aggregate {
    pub aggregator: Aggregator,
    pub operand: Option<Expr>,
}

pub struct SortKey {
    pub column: usize,
    pub is_descending: bool,
}

impl<'a> Parser<'a> {
    /// `options` are keywords, each with the form after it. `bound` are the variables of the clauses.
    pub fn output(
        &mut self,
        outputs: &[Form<'a>],
        options: &[[Form<'a>; 2]],
        bound: VariableSet,
    ) -> Parsed<Output> {
        let mut output = Output::default();
        let mut names = Vec::new();
        for form in outputs {
            self.count_clause(form)?;
            let (name, shown) = match form.call() {
                Some(("as", [name, shown])) if name.symbol().is_some() => (name, shown),
                _ => (form, form),
            };
            let words: Vec<&str> = self.text[name.span.clone()].split_whitespace().collect();
            names.push(words.join(" ").trim_start_matches('?').to_owned());
            output.columns.push(self.expr(shown)?);
        }
        output.names = names.into();

        let mut is_distinct = false;
        for [keyword, form] in options {
            match (keyword.symbol().unwrap_or_default(), &form.kind) {
                ("#:order-by", _) => self.order(form, &mut output)?,
                ("#:limit", _) => output.limit = Some(self.constant_expr(form)?),
                ("#:offset", _) => output.offset = Some(self.constant_expr(form)?),
                ("#:distinct", FormKind::Literal(Cell::Bool(bit))) => is_distinct = *bit,
                ("#:distinct", _) => return Err(self.expected("#t or #f after #:distinct", form)),
                (name, _) => {
                    let fault = Fault::UnknownOption { name: name.into() };
                    return Err(self
                        .error(&(keyword.span.start..form.span.end), fault)
                        .suggesting(name, OPTIONS));
                }
            }
        }

        for column in &output.columns {
            self.check_variables(column, bound)?;
            output.variables |= column.variables();
        }
        if is_distinct || output.columns.iter().any(Expr::has_aggregate) {
            self.group_columns(&mut output)?;
        }
        Ok(output)
    }

    /// One key, or a list of them.
    fn order(&mut self, form: &Form<'a>, output: &mut Output) -> Parsed<()> {
        let is_one_key = form.call().is_some_and(|(head, _)| !head.starts_with('?'));
        let keys = match form.items() {
            Some(keys) if !is_one_key => keys,
            _ => std::slice::from_ref(form),
        };
        for key in keys {
            self.count_clause(key)?;
            let (key, is_descending) = match key.call() {
                Some((direction @ ("asc" | "desc"), [key])) => (key, direction == "desc"),
                _ => (key, false),
            };
            let name = key.symbol().and_then(|symbol| symbol.strip_prefix('?'));
            let mut column = output
                .names
                .iter()
                .position(|own| Some(own.as_str()) == name);
            if column.is_none() {
                let expr = self.expr(key)?;
                if expr.variables().is_empty() && !expr.has_aggregate() {
                    return Err(
                        self.expected("a variable, or an expression of some, to order by", key)
                    );
                }
                column = output.columns.iter().position(|own| *own == expr);
                output.columns.extend(column.is_none().then_some(expr));
            }
            let column = column.unwrap_or(output.columns.len() - 1);
            output.order.push(SortKey {
                column,
                is_descending,
            });
        }
        Ok(())
    }

    /// The shown columns without aggregates become the keys.
    pub(super) fn group_columns(&self, output: &mut Output) -> Parsed<()> {
        let mut grouping = Grouping {
            keys: Vec::new(),
            aggregates: Vec::new(),
        };
        for column in &output.columns[..output.names.len()] {
            if !column.has_aggregate() && !column.variables().is_empty() {
                grouping.keys.push(column.clone());
            }
        }
        for column in &mut output.columns {
            self.refer_to_group(column, &mut grouping)?;
        }
        output.grouping = Some(grouping);
        Ok(())
    }

    /// Replaces each key and each aggregate in an expression by its place in a group's row.
    fn refer_to_group(&self, expr: &mut Expr, grouping: &mut Grouping) -> Parsed<()> {
        if let Some(key) = grouping.keys.iter().position(|key| key == expr) {
            expr.kind = ExprKind::Variable(Variable::new(key));
            return Ok(());
        }
        match &mut expr.kind {
            ExprKind::Aggregate(aggregator, operands) => {
                let aggregate = Aggregate {
                    aggregator: *aggregator,
                    operand: operands.pop(),
                };
                let known = grouping
                    .aggregates
                    .iter()
                    .position(|known| *known == aggregate);
                let index = known.unwrap_or(grouping.aggregates.len());
                if known.is_none() {
                    grouping.aggregates.push(aggregate);
                }
                expr.kind = ExprKind::Variable(Variable::new(grouping.keys.len() + index));
            }
            ExprKind::Call(_, operands) => {
                for operand in operands {
                    self.refer_to_group(operand, grouping)?;
                }
            }
            ExprKind::Variable(variable) => {
                let name = self.variables[variable.index()].clone();
                let error = self.error(&expr.span, Fault::Ungrouped { name });
                return Err(error.with_help("rows are grouped by the outputs, so add it to them"));
            }
            ExprKind::Constant(_) | ExprKind::Atom(_) => {}
        }
        Ok(())
    }
}
