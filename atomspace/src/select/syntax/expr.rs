//! Expressions: tests, arithmetic and aggregates. To add a function, add a row to `FUNCTIONS` and
//! an arm to `run/eval.rs`.

use std::ops::RangeInclusive;

use relation::{Variable, VariableSet};

use super::form::{Form, FormKind};
use super::{AtomIndex, Constant, Parsed, Parser};
use crate::select::error::{Fault, Span};

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, PartialEq)]
pub enum ExprKind {
    Variable(Variable),
    Constant(Constant),
    Atom(AtomIndex),
    Call(Function, Vec<Expr>),
    /// It has one operand, or none. Only outputs have these.
    Aggregate(Aggregator, Vec<Expr>),
}

/// Expressions are equal wherever they stand.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Compare(Comparison),
    Not,
    And,
    Or,
    IsMissing,
    Contains,
    IsPrefix,
    IsSuffix,
    Matches,
    Add,
    Subtract,
    Multiply,
    Divide,
    Least,
    Greatest,
    Abs,
    Floor,
    Sqrt,
    Log,
    Exp,
    Element,
    Length,
    TextLength,
    Lowercase,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aggregator {
    Count,
    CountDistinct,
    Sum,
    Mean,
    Min,
    Max,
    Collect,
}

const MANY: usize = usize::MAX;

/// Each function with its name, how many operands it takes, and how it is written.
const FUNCTIONS: &[(&str, Function, RangeInclusive<usize>, &str)] = &[
    (
        "=",
        Function::Compare(Comparison::Equal),
        2..=MANY,
        "(= A B)",
    ),
    (
        "!=",
        Function::Compare(Comparison::NotEqual),
        2..=2,
        "(!= A B)",
    ),
    (
        "<",
        Function::Compare(Comparison::Less),
        2..=MANY,
        "(< A B ...)",
    ),
    (
        "<=",
        Function::Compare(Comparison::AtMost),
        2..=MANY,
        "(<= A B ...)",
    ),
    (
        ">",
        Function::Compare(Comparison::Greater),
        2..=MANY,
        "(> A B ...)",
    ),
    (
        ">=",
        Function::Compare(Comparison::AtLeast),
        2..=MANY,
        "(>= A B ...)",
    ),
    ("not", Function::Not, 1..=MANY, "(not CLAUSE ...)"),
    ("and", Function::And, 1..=MANY, "(and CLAUSE ...)"),
    ("or", Function::Or, 1..=MANY, "(or CLAUSE ...)"),
    ("missing?", Function::IsMissing, 1..=1, "(missing? X)"),
    (
        "string-contains",
        Function::Contains,
        2..=2,
        "(string-contains TEXT PART)",
    ),
    (
        "string-prefix?",
        Function::IsPrefix,
        2..=2,
        "(string-prefix? PREFIX TEXT)",
    ),
    (
        "string-suffix?",
        Function::IsSuffix,
        2..=2,
        "(string-suffix? SUFFIX TEXT)",
    ),
    (
        "string-match",
        Function::Matches,
        2..=2,
        "(string-match PATTERN TEXT)",
    ),
    ("+", Function::Add, 1..=MANY, "(+ X ...)"),
    ("-", Function::Subtract, 1..=MANY, "(- X ...)"),
    ("*", Function::Multiply, 1..=MANY, "(* X ...)"),
    ("/", Function::Divide, 1..=MANY, "(/ X ...)"),
    (
        "min",
        Function::Least,
        2..=MANY,
        "(min X), or (min X Y ...)",
    ),
    (
        "max",
        Function::Greatest,
        2..=MANY,
        "(max X), or (max X Y ...)",
    ),
    ("abs", Function::Abs, 1..=1, "(abs X)"),
    ("floor", Function::Floor, 1..=1, "(floor X)"),
    ("sqrt", Function::Sqrt, 1..=1, "(sqrt X)"),
    ("log", Function::Log, 1..=1, "(log X)"),
    ("exp", Function::Exp, 1..=1, "(exp X)"),
    (
        "vector-ref",
        Function::Element,
        2..=2,
        "(vector-ref VECTOR INDEX)",
    ),
    ("length", Function::Length, 1..=1, "(length LIST)"),
    (
        "string-length",
        Function::TextLength,
        1..=1,
        "(string-length TEXT)",
    ),
    (
        "string-downcase",
        Function::Lowercase,
        1..=1,
        "(string-downcase TEXT)",
    ),
];

const AGGREGATORS: &[(&str, Aggregator)] = &[
    ("count", Aggregator::Count),
    ("count-distinct", Aggregator::CountDistinct),
    ("sum", Aggregator::Sum),
    ("mean", Aggregator::Mean),
    ("min", Aggregator::Min),
    ("max", Aggregator::Max),
    ("collect", Aggregator::Collect),
];

impl Function {
    fn is_test(self) -> bool {
        use Function::{Compare, Contains, IsMissing, IsPrefix, IsSuffix, Matches};
        matches!(
            self,
            Compare(_) | IsMissing | Contains | IsPrefix | IsSuffix | Matches
        )
    }
}

/// The names of the functions that can be clauses.
pub fn test_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS
        .iter()
        .filter(|(_, function, ..)| function.is_test())
        .map(|(name, ..)| *name)
}

/// Whether a clause is a test, or a `not`, `and` or `or` of nothing else.
pub fn is_test(form: &Form<'_>) -> bool {
    match form.call() {
        Some(("not" | "and" | "or", operands)) => operands.iter().all(is_test),
        Some((name, _)) => test_names().any(|test| test == name),
        None => false,
    }
}

impl Expr {
    pub fn operands(&self) -> &[Self] {
        match &self.kind {
            ExprKind::Call(_, operands) | ExprKind::Aggregate(_, operands) => operands,
            _ => &[],
        }
    }

    pub fn as_variable(&self) -> Option<Variable> {
        match self.kind {
            ExprKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn variables(&self) -> VariableSet {
        let mut variables: VariableSet = self.as_variable().into_iter().collect();
        for operand in self.operands() {
            variables |= operand.variables();
        }
        variables
    }

    pub fn has_aggregate(&self) -> bool {
        matches!(self.kind, ExprKind::Aggregate(..))
            || self.operands().iter().any(Self::has_aggregate)
    }

    /// The comparison and its two sides, if it is one.
    pub fn as_comparison(&self) -> Option<(Comparison, &Self, &Self)> {
        match (&self.kind, self.operands()) {
            (ExprKind::Call(Function::Compare(comparison), _), [left, right]) => {
                Some((*comparison, left, right))
            }
            _ => None,
        }
    }
}

impl Comparison {
    /// The same comparison with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::NotEqual => self,
        }
    }
}

impl<'a> Parser<'a> {
    /// An expression without aggregates.
    pub fn plain_expr(&mut self, form: &Form<'a>) -> Parsed<Expr> {
        let expr = self.expr(form)?;
        if expr.has_aggregate() {
            return Err(self.expected("no aggregate here", form));
        }
        Ok(expr)
    }

    /// An expression that is the same for all matches.
    pub fn constant_expr(&mut self, form: &Form<'a>) -> Parsed<Expr> {
        let expr = self.plain_expr(form)?;
        if !expr.variables().is_empty() {
            return Err(self.expected("a number or a parameter", form));
        }
        Ok(expr)
    }

    pub fn expr(&mut self, form: &Form<'a>) -> Parsed<Expr> {
        let kind = if let Some(constant) = self.constant(form) {
            ExprKind::Constant(constant)
        } else if let Some(variable) = self.variable(form)? {
            ExprKind::Variable(variable)
        } else if let Some(atom) = self.node(form)? {
            ExprKind::Atom(atom)
        } else if let Some((name, operands)) = form.call() {
            self.call(form, name, operands)?
        } else if let FormKind::Symbol(name) = form.kind
            && name != "_"
        {
            return Err(self.bare_name(form, name));
        } else {
            return Err(self.expected("a variable, a constant or a call", form));
        };
        Ok(Expr {
            kind,
            span: form.span.clone(),
        })
    }

    fn call(&mut self, form: &Form<'a>, name: &str, forms: &[Form<'a>]) -> Parsed<ExprKind> {
        let aggregator = AGGREGATORS.iter().find(|(known, _)| *known == name);
        let function = FUNCTIONS.iter().find(|(known, ..)| *known == name);
        let mut operands = Vec::with_capacity(forms.len());
        if let Some(&(_, aggregator)) = aggregator
            && (forms.len() == 1 || (forms.is_empty() && aggregator == Aggregator::Count))
        {
            if let [operand] = forms {
                operands.push(self.plain_expr(operand)?);
            }
            return Ok(ExprKind::Aggregate(aggregator, operands));
        }

        let Some((_, function, counts, usage)) = function else {
            if aggregator.is_some() {
                return Err(self.expected("one operand for an aggregate", form));
            }
            let known = FUNCTIONS
                .iter()
                .map(|(name, ..)| name)
                .chain(AGGREGATORS.iter().map(|(name, _)| name));
            let fault = Fault::UnknownFunction { name: name.into() };
            return Err(self.error(&form.span, fault).suggesting(name, known));
        };
        if !counts.contains(&forms.len()) {
            return Err(self.expected(usage, form));
        }
        for operand in forms {
            operands.push(self.expr(operand)?);
        }
        Ok(ExprKind::Call(*function, operands))
    }
}
