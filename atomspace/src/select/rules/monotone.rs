//! Checks that recursion through `min` or `max` has one right answer.
//!
//! Only the best value is kept, so whatever a worse one derives must follow from the best one too.
//! That holds if the rule is monotone in the value: a better one never gives a worse result, and never
//! fails a test.

use relation::{Variable, VariableSet};

use super::program::Program;
use super::rule::{Rule, relation_name};
use crate::select::error::{Fault, SelectError, Span};
use crate::select::syntax::{Comparison, Expr, ExprKind, Function, Group, Source, Term};

/// How something moves as the rounds go on. A test rises if it can only become true.
#[derive(Clone, Copy, PartialEq)]
enum Trend {
    Fixed,
    Falls,
    Rises,
    Unknown,
}

impl Trend {
    fn of_extremum(is_min: bool) -> Self {
        if is_min { Self::Falls } else { Self::Rises }
    }

    fn reversed(self) -> Self {
        match self {
            Self::Falls => Self::Rises,
            Self::Rises => Self::Falls,
            other => other,
        }
    }

    /// That of a function which rises with both.
    fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Fixed, trend) | (trend, Self::Fixed) => trend,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    fn allows(self, actual: Self) -> bool {
        actual == Self::Fixed || actual == self
    }
}

struct Checker<'a> {
    program: &'a Program,
    rule: &'a Rule,
    /// The variables that are the extrema of relations in the rule's own stratum.
    moving: Vec<(Variable, Trend)>,
    factors: Vec<Expr>,
}

/// Returns the factors that must not be negative, for the rule to be monotone.
pub(super) fn check(program: &Program, rule: &Rule) -> Result<Vec<Expr>, SelectError> {
    let mut checker = Checker {
        program,
        rule,
        moving: Vec::new(),
        factors: Vec::new(),
    };
    let refuse = |span: Span| {
        let name = program[rule.head].name.clone();
        let help = "in its own recursion, a `min` or a `max` can be added to, scaled and bounded, and must end up in the same kind of extremum";
        rule.error(&span, Fault::NotMonotone { name })
            .with_help(help)
    };
    checker.check().map_err(refuse)?;
    Ok(checker.factors)
}

impl Checker<'_> {
    /// The error is where the rule is not monotone.
    fn check(&mut self) -> Result<(), Span> {
        let body = &self.rule.statement().body;
        let mut sources = Vec::new();
        body.for_each_source(&mut |source, _, _| {
            sources.extend(source.span().map(|span| (source, span)))
        });
        for &(source, span) in &sources {
            self.note_extremum(source).ok_or_else(|| span.clone())?;
        }
        // A join on such a value asks for it to be equal to something.
        for (variable, _) in &self.moving {
            let mut binders = sources
                .iter()
                .filter(|(source, _)| source.variables().contains(*variable));
            if let Some((_, span)) = binders.nth(1) {
                return Err((*span).clone());
            }
        }

        self.check_tests(body)?;
        let extremum = self.program[self.rule.head].extremum;
        for (column, member) in self.rule.parsed.head.iter().enumerate() {
            let own = extremum.filter(|own| own.column == column);
            let wanted = own.map_or(Trend::Fixed, |own| Trend::of_extremum(own.is_min));
            if !wanted.allows(self.trend(member, true)) {
                return Err(member.span.clone());
            }
        }
        Ok(())
    }

    /// `None` if a source asks for a recursive extremum to be a certain value.
    fn note_extremum(&mut self, source: &Source) -> Option<()> {
        let name = source
            .term()
            .and_then(|term| relation_name(self.rule.statement(), term));
        let relation = name.and_then(|name| self.program.find(name));
        let stratum = self.program[self.rule.head].stratum;
        let relation =
            relation.filter(|&own| self.program[own].stratum == stratum && !self.rule.reads_stored);
        let Some(extremum) = relation.and_then(|own| self.program[own].extremum) else {
            return Some(());
        };
        let Source::Fact(fact) = source else {
            return None;
        };
        let (_, members) = fact.term.as_edge()?;
        if let Term::Any = members[extremum.column] {
            return Some(());
        }
        let variable = members[extremum.column].as_variable()?;
        self.moving
            .push((variable, Trend::of_extremum(extremum.is_min)));
        let places = members
            .iter()
            .filter(|own| own.as_variable() == Some(variable));
        (places.count() == 1).then_some(())
    }

    fn check_tests(&mut self, group: &Group) -> Result<(), Span> {
        for test in &group.tests {
            if !Trend::Rises.allows(self.trend(test, false)) {
                return Err(test.span.clone());
            }
        }
        let moving: VariableSet = self.moving.iter().map(|(variable, _)| *variable).collect();
        for stage in &group.stages {
            if !stage.span.is_empty() && stage.mentions().intersects(moving) {
                return Err(stage.span.clone());
            }
            stage
                .branches
                .iter()
                .try_for_each(|branch| self.check_tests(branch))?;
        }
        for source in &group.sources {
            if let Source::Union(branches) = source {
                branches
                    .iter()
                    .try_for_each(|branch| self.check_tests(branch))?;
            }
        }
        Ok(())
    }

    /// With `may_scale`, products are taken to be monotone, and their factors are noted.
    fn trend(&mut self, expr: &Expr, may_scale: bool) -> Trend {
        let (function, operands) = match &expr.kind {
            ExprKind::Variable(variable) => {
                let moving = self.moving.iter().find(|(own, _)| own == variable);
                return moving.map_or(Trend::Fixed, |(_, trend)| *trend);
            }
            ExprKind::Call(function, operands) => (*function, operands),
            _ => return Trend::Fixed,
        };
        let trends = Vec::from_iter(
            operands
                .iter()
                .map(|operand| self.trend(operand, may_scale)),
        );
        let all = |trends: &[Trend]| trends.iter().copied().fold(Trend::Fixed, Trend::with);
        if all(&trends) == Trend::Fixed {
            return Trend::Fixed;
        }

        use Comparison::{AtLeast, AtMost, Greater, Less};
        use Function::*;
        match (function, &trends[..]) {
            (Add | Least | Greatest | Floor | Sqrt | Log | Exp | And | Or, _) => all(&trends),
            (Not, _) | (Subtract, [_]) => all(&trends).reversed(),
            (Subtract, [first, rest @ ..]) => first.with(all(rest).reversed()),
            (Compare(Less | AtMost), [left, right]) => left.reversed().with(*right),
            (Compare(Greater | AtLeast), [left, right]) => left.with(right.reversed()),
            (Multiply | Divide, [_, rest @ ..])
                if may_scale
                    && (function == Multiply
                        || (!rest.is_empty() && all(rest) == Trend::Fixed)) =>
            {
                for (index, operand) in operands.iter().enumerate() {
                    if all(&trends[..index]).with(all(&trends[index + 1..])) != Trend::Fixed {
                        self.factors.push(operand.clone());
                    }
                }
                all(&trends)
            }
            _ => Trend::Unknown,
        }
    }
}
