//! Evaluates expressions. Arithmetic on what is missing is missing, and a test of it is false.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use regex_lite::Regex;
use relation::Variable;

use super::Run;
use crate::error::{Error, Result};
use crate::select::Cell;
use crate::select::cell::Kind;
use crate::select::convert::whole_number;
use crate::select::error::Fault;
use crate::select::syntax::{Comparison, Expr, ExprKind, Function};
use crate::tuning::MAX_CACHED_REGEXES;
use crate::value::Value;

/// Gives each variable's cell.
type Scope<'a> = &'a dyn Fn(Variable) -> Cell;

impl Run<'_> {
    pub(super) fn eval(&self, expr: &Expr, scope: Scope<'_>) -> Result<Cell> {
        match &expr.kind {
            ExprKind::Variable(variable) => Ok(scope(*variable)),
            ExprKind::Constant(constant) => Ok(self.constant(constant).clone()),
            ExprKind::Atom(atom) => Ok(self.atom(*atom).into()),
            ExprKind::Call(function, operands) => self.call(expr, *function, operands, scope),
            ExprKind::Aggregate(..) => unreachable!("the parser has replaced aggregates"),
        }
    }

    /// Like `eval`, but a constant is borrowed. Threads that copy one text slow each other down.
    #[inline]
    fn operand<'b>(&'b self, expr: &'b Expr, scope: Scope<'_>) -> Result<Cow<'b, Cell>> {
        Ok(match &expr.kind {
            ExprKind::Constant(constant) => Cow::Borrowed(self.constant(constant)),
            ExprKind::Variable(variable) => Cow::Owned(scope(*variable)),
            _ => Cow::Owned(self.eval(expr, scope)?),
        })
    }

    pub(super) fn eval_constant(&self, expr: &Expr) -> Result<Cell> {
        self.eval(expr, &|_| Cell::Missing)
    }

    /// A constant that is a limit or a length.
    pub(super) fn eval_count(&self, expr: &Expr) -> Result<u64> {
        let cell = self.eval_constant(expr)?;
        let count = whole_number(&cell).and_then(|number| u64::try_from(number).ok());
        count.ok_or_else(|| self.wrong_kind(expr, "a whole number from 0", &cell))
    }

    pub(super) fn holds(&self, test: &Expr, scope: Scope<'_>) -> Result<bool> {
        match self.eval(test, scope)? {
            Cell::Bool(bit) => Ok(bit),
            Cell::Missing => Ok(false),
            other => Err(self.wrong_kind(test, "a test", &other)),
        }
    }

    pub(super) fn wrong_kind(&self, expr: &Expr, expected: &'static str, got: &Cell) -> Error {
        self.error(
            &expr.span,
            Fault::WrongKind {
                expected,
                got: got.describe(),
            },
        )
    }

    fn call(
        &self,
        call: &Expr,
        function: Function,
        operands: &[Expr],
        scope: Scope<'_>,
    ) -> Result<Cell> {
        if let Function::And | Function::Or | Function::Not = function {
            let decisive = function == Function::Or;
            for operand in operands {
                if self.holds(operand, scope)? == decisive {
                    return Ok(Cell::Bool(function != Function::And));
                }
            }
            return Ok(Cell::Bool(function == Function::And));
        }

        let mut result = self.operand(&operands[0], scope)?;
        if operands.len() == 1 {
            return self.unary(call, function, result.into_owned());
        }
        for operand in &operands[1..] {
            let next = self.operand(operand, scope)?;
            result = match function {
                Function::Compare(comparison)
                    if self.compare(call, comparison, &result, &next)? =>
                {
                    next
                }
                Function::Compare(_) => return Ok(Cell::Bool(false)),
                _ => Cow::Owned(self.binary(call, function, &result, &next)?),
            };
        }
        Ok(if let Function::Compare(_) = function {
            Cell::Bool(true)
        } else {
            result.into_owned()
        })
    }

    fn unary(&self, call: &Expr, function: Function, operand: Cell) -> Result<Cell> {
        Ok(match function {
            Function::IsMissing => Cell::Bool(operand.is_missing()),
            _ if operand.is_missing() => Cell::Missing,
            Function::Add | Function::Subtract => {
                self.binary(call, function, &Cell::Integer(0), &operand)?
            }
            Function::Multiply | Function::Divide => {
                self.binary(call, function, &Cell::Integer(1), &operand)?
            }
            Function::Abs => Cell::Number(self.number(call, &operand)?.abs()),
            Function::Floor => Cell::Number(self.number(call, &operand)?.floor()),
            Function::Sqrt => Cell::Number(self.number(call, &operand)?.sqrt()),
            Function::Log => Cell::Number(self.number(call, &operand)?.ln()),
            Function::Exp => Cell::Number(self.number(call, &operand)?.exp()),
            Function::TextLength => {
                Cell::Integer(self.text(call, &operand)?.chars().count() as i64)
            }
            Function::Lowercase => self.text(call, &operand)?.to_lowercase().into(),
            Function::Length => Cell::Integer(self.elements(call, &operand)?.len() as i64),
            _ => unreachable!("the parser has counted the operands"),
        })
    }

    fn binary(&self, call: &Expr, function: Function, left: &Cell, right: &Cell) -> Result<Cell> {
        use Function::{Contains, IsPrefix, IsSuffix, Matches};
        let is_text_test = matches!(function, Contains | IsPrefix | IsSuffix | Matches);
        if left.is_missing() || right.is_missing() {
            return Ok(if is_text_test {
                Cell::Bool(false)
            } else {
                Cell::Missing
            });
        }
        if is_text_test {
            let first = self.text(call, left)?;
            let second = self.text(call, right)?;
            return Ok(Cell::Bool(match function {
                Contains => first.contains(&**second),
                IsPrefix => second.starts_with(&**first),
                IsSuffix => second.ends_with(&**first),
                _ => self.regex(call, first)?.is_match(second),
            }));
        }
        if function == Function::Element {
            let Some(index @ 0..) = whole_number(right) else {
                return Err(self.wrong_kind(call, "an index from 0", right));
            };
            return self.element(call, left, index as usize);
        }

        if let (Cell::Integer(left), Cell::Integer(right)) = (left, right)
            && let Some(exact) = integer_arithmetic(function, *left, *right)
        {
            return Ok(Cell::Integer(exact));
        }
        let left = self.number(call, left)?;
        let right = self.number(call, right)?;
        Ok(Cell::Number(match function {
            Function::Add => left + right,
            Function::Subtract => left - right,
            Function::Multiply => left * right,
            Function::Divide => left / right,
            _ if left.is_nan() || right.is_nan() => f64::NAN,
            Function::Least => left.min(right),
            _ => left.max(right),
        }))
    }

    fn compare(
        &self,
        call: &Expr,
        comparison: Comparison,
        left: &Cell,
        right: &Cell,
    ) -> Result<bool> {
        if left.is_missing() || right.is_missing() {
            return Ok(false);
        }
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        let order = match (left.kind(), right.kind()) {
            (Kind::Number, Kind::Number)
                if [left, right]
                    .iter()
                    .any(|cell| cell.as_number().is_some_and(f64::is_nan)) =>
            {
                None
            }
            (Kind::Number, Kind::Number) => Some(left.sort_order(right)),
            _ if is_equality && matches!((left, right), (Cell::Atom(_), Cell::Atom(_))) => {
                (left == right).then_some(Ordering::Equal)
            }
            (Kind::Value, Kind::Value) | (Kind::List, Kind::List) if is_equality => {
                (left == right).then_some(Ordering::Equal)
            }
            (kind, other) if kind == other && kind != Kind::Value => Some(left.sort_order(right)),
            _ => return Err(self.unlike(call, left, right)),
        };
        Ok(match comparison {
            Comparison::Equal => order == Some(Ordering::Equal),
            Comparison::NotEqual => order != Some(Ordering::Equal),
            Comparison::Less => order.is_some_and(Ordering::is_lt),
            Comparison::AtMost => order.is_some_and(Ordering::is_le),
            Comparison::Greater => order.is_some_and(Ordering::is_gt),
            Comparison::AtLeast => order.is_some_and(Ordering::is_ge),
        })
    }

    pub(super) fn unlike(&self, expr: &Expr, left: &Cell, right: &Cell) -> Error {
        let fault = Fault::Unlike {
            left: left.describe(),
            right: right.describe(),
        };
        let error = self.statement.error(&expr.span, fault);
        let kinds = [left.kind(), right.kind()];
        if kinds.contains(&Kind::Atom) && kinds.contains(&Kind::Text) {
            return error.with_help("compare its name, from (name ?node ?text), or write the node as (Concept \"...\")").into();
        }
        error.into()
    }

    pub(super) fn number(&self, expr: &Expr, cell: &Cell) -> Result<f64> {
        cell.as_number()
            .ok_or_else(|| self.wrong_kind(expr, "a number", cell))
    }

    fn text<'b>(&self, expr: &Expr, cell: &'b Cell) -> Result<&'b Arc<str>> {
        match cell {
            Cell::Text(text) => Ok(text),
            Cell::Atom(_) => {
                Err(self.wrong_kind(expr, "a text, such as (name ?node ?text) gives", cell))
            }
            _ => Err(self.wrong_kind(expr, "a text", cell)),
        }
    }

    /// An element of a list or a vector. Past its end, it is missing.
    fn element(&self, expr: &Expr, cell: &Cell, index: usize) -> Result<Cell> {
        let element = match cell {
            Cell::Value(Value::Float(floats)) => floats.get(index).copied().map(Cell::Number),
            Cell::Value(Value::Float32(floats)) => {
                floats.get(index).map(|&float| Cell::Number(float.into()))
            }
            _ => self.elements(expr, cell)?.get(index).cloned(),
        };
        Ok(element.unwrap_or_default())
    }

    /// A lone number, text or Boolean is a vector of one.
    fn elements(&self, expr: &Expr, cell: &Cell) -> Result<Arc<[Cell]>> {
        let value = match cell {
            Cell::List(cells) => return Ok(Arc::clone(cells)),
            Cell::Atom(atom) => match atom.numbers() {
                Some(numbers) => Value::Float(numbers.clone()),
                None => return Err(self.wrong_kind(expr, "a list or a vector", cell)),
            },
            other => other.to_value(),
        };
        match &value {
            Value::String(texts) => Ok(texts.iter().map(|text| text.as_str().into()).collect()),
            Value::Bool(bits) => Ok(bits.iter().copied().map(Cell::Bool).collect()),
            Value::Link(members) => members.iter().cloned().map(Cell::of_value).collect(),
            _ if value
                .value_type()
                .is_any(&[crate::types::FloatValue, crate::types::Float32Value]) =>
            {
                Ok(value
                    .to_floats()?
                    .iter()
                    .copied()
                    .map(Cell::Number)
                    .collect())
            }
            _ => Err(self.wrong_kind(expr, "a list or a vector", cell)),
        }
    }

    fn regex(&self, call: &Expr, pattern: &Arc<str>) -> Result<Arc<Regex>> {
        if let Some(known) = self.regexes.read().get(pattern) {
            return Ok(Arc::clone(known));
        }
        let regex = match Regex::new(pattern) {
            Ok(regex) => Arc::new(regex),
            Err(error) => {
                return Err(self.error(
                    &call.span,
                    Fault::BadRegex {
                        reason: error.to_string(),
                    },
                ));
            }
        };
        let mut regexes = self.regexes.write();
        if regexes.len() < MAX_CACHED_REGEXES {
            regexes.insert(Arc::clone(pattern), Arc::clone(&regex));
        }
        Ok(regex)
    }
}

/// `None` if the result is no integer of 64 bits.
fn integer_arithmetic(function: Function, left: i64, right: i64) -> Option<i64> {
    match function {
        Function::Add => left.checked_add(right),
        Function::Subtract => left.checked_sub(right),
        Function::Multiply => left.checked_mul(right),
        Function::Least => Some(left.min(right)),
        Function::Greatest => Some(left.max(right)),
        _ => None,
    }
}
