//! The links that are true or false.

use super::comparison::as_single;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, may_be_condition};
use crate::exec::numeric::Numeric;
use crate::exec::term::{Term, exactly, miscounted, refusal};
use crate::formula::Element;
use crate::store::{Atom, scope};
use crate::types::*;
use crate::value::Value;

macro_rules! conditions {
    ($($ty:ident: |$context:pat_param, $link:ident| $holds:expr;)*) => {
        &[$(($ty, Pure(|$context, $link| Ok(Term::Truth($holds))))),*]
    };
}

pub const RULES: Rules = conditions! {
    TrueLink: |context, link| context.results(link.members()).map(|_| true)?;
    FalseLink: |context, link| context.results(link.members()).map(|_| false)?;
    AndLink: |context, link| !context.some_member_is(false, link.members())?;
    OrLink: |context, link| context.some_member_is(true, link.members())?;
    NotLink: |context, link| context.negation(link)?;
    GreaterThanLink: |context, link| context.sides(link).map(|(left, right)| left > right)?;
    LessThanLink: |context, link| context.sides(link).map(|(left, right)| left < right)?;
    EqualLink: |context, link| context.equal(link)?;
    IdenticalLink: |_, link| all_alike(link.members().iter().filter(|member| member.is_closed()).map(Atom::to_value));
    AlphaEqualLink: |context, link| context.alpha_equal(link)?;
    ExclusiveLink: |context, link| context.exclusive(link)?;
    MemberLink: |context, link| context.member(link)?;
    SubsetLink: |context, link| context.subset(link)?;
    IsClosedLink: |_, link| link.members().iter().all(Atom::is_closed);
    IsKeyLink: |context, link| context.any_atom(link, |context, key| Ok(key.is_marked_key() || context.is_key_of_a_query(key)?))?;
    IsMessageLink: |context, link| context.has_message(link)?;
    PresentLink: |context, link| context.count_present(link) == link.members().len();
    AlwaysLink: |context, link| context.count_present(link) == link.members().len();
    AbsentLink: |context, link| context.count_present(link) == 0;
};

fn all_alike(mut values: impl Iterator<Item = Value>) -> bool {
    values
        .next()
        .is_none_or(|first| values.all(|other| other == first))
}

#[cold]
fn not_a_condition(atom: &Atom) -> Error {
    Error::wrong_operand("a test", "a condition", &atom.into())
}

impl Context {
    pub(in crate::exec) fn holds(&mut self, condition: &Atom) -> Result<bool> {
        if !may_be_condition(condition) {
            return Err(not_a_condition(condition));
        }
        let term = self.evaluate(condition)?;
        self.truth_of(condition, term)
    }

    /// The first bit of what `condition` gave.
    pub(in crate::exec) fn truth_of(&mut self, condition: &Atom, term: Term) -> Result<bool> {
        match term {
            Term::Truth(holds) => Ok(holds),
            Term::Value(Value::Bool(bits)) => Ok(bits.first() == Some(&true)),
            Term::Value(older) if older.is_a(TruthValue) => {
                Ok(crate::TruthValue::read(&older).is_some_and(|it| it.mean() > 0.5))
            }
            other => match self.as_operand(other)? {
                Term::Numeric(bits) if bits.element() == Element::Bool => {
                    Ok(self.first_number(bits)? == Some(1.0))
                }
                _ => Err(not_a_condition(condition)),
            },
        }
    }

    /// Tests conditions in order, until one has this outcome.
    pub(super) fn any_is(&mut self, outcome: bool, conditions: &[Atom]) -> Result<bool> {
        for condition in conditions {
            if self.holds(condition)? == outcome {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Like `any_is`, for members that have no order. A missing value is an error only if no other
    /// member decides the outcome, as in Kleene's logic.
    fn some_member_is(&mut self, outcome: bool, conditions: &[Atom]) -> Result<bool> {
        let mut missing = None;
        for condition in conditions {
            match self.holds(condition) {
                Ok(holds) if holds == outcome => return Ok(true),
                Ok(_) => {}
                Err(error @ Error::MissingValue { .. }) => missing = Some(error),
                Err(error) => return Err(error),
            }
        }
        missing.map_or(Ok(false), Err)
    }

    fn negation(&mut self, link: &Atom) -> Result<bool> {
        if link.members().is_empty() {
            Err(miscounted(link, "a condition"))
        } else {
            Ok(!self.some_member_is(true, link.members())?)
        }
    }

    /// Executes members. The atoms that they compute are added to the space, unless a query is asking.
    pub(super) fn results<'a>(
        &mut self,
        members: impl IntoIterator<Item = &'a Atom>,
    ) -> Result<Vec<Value>> {
        let result = |member: &Atom| {
            let value = self.evaluate_fully(member)?;
            if member.is_executable() && member.shim_value().is_none() && !self.is_in_test {
                self.keep(value)
            } else {
                Ok(value)
            }
        };
        members.into_iter().map(result).collect()
    }

    /// Two numbers to compare, in the lesser of their precisions.
    fn sides(&mut self, link: &Atom) -> Result<(f64, f64)> {
        let [left, right] = exactly(link)?;
        let (left, left_element) = self.side(link, left)?;
        let (right, right_element) = self.side(link, right)?;
        if left_element == Element::F32 || right_element == Element::F32 {
            return Ok((as_single(left), as_single(right)));
        }
        Ok((left, right))
    }

    fn side(&mut self, link: &Atom, member: &Atom) -> Result<(f64, Element)> {
        let mut term = self.operand(member)?;
        if term.query_terms().is_some_and(|terms| terms.len() > 1) {
            return Err(refusal(
                link,
                "one number, and not a query of several",
                &member.into(),
            ));
        }
        if let Term::Value(value) = &term
            && let Some(first) = self
                .members_of(value)?
                .and_then(|members| members.first().cloned())
            && value.value_type().is_any(&[LinkValue, SetLink])
        {
            term = self.as_operand(first.into())?;
        }
        match term {
            Term::Numeric(Numeric::Ready(ready)) if !ready.is_empty() => {
                Ok((ready[0], Element::F64))
            }
            Term::Numeric(numeric) => {
                let element = numeric.element();
                let empty = || refusal(link, "a vector that is not empty", &member.into());
                Ok((self.first_number(numeric)?.ok_or_else(empty)?, element))
            }
            other => Err(other.refused_by(link, "numbers")),
        }
    }

    fn alpha_equal(&mut self, link: &Atom) -> Result<bool> {
        let shapes = self
            .results(link.members())?
            .into_iter()
            .map(|result| match result {
                Value::Atom(atom) => scope::shape(&atom).map(Value::Atom),
                value => Ok(value),
            });
        Ok(all_alike(shapes.collect::<Result<Vec<_>>>()?.into_iter()))
    }

    fn any_atom(
        &mut self,
        link: &Atom,
        test: impl Fn(&mut Self, &Atom) -> Result<bool>,
    ) -> Result<bool> {
        self.memo.note_read();
        for member in link.members() {
            let atom = self.atom_for(member)?;
            let seen = self.seen(&atom);
            if test(self, &atom)? || (seen != atom && test(self, &seen)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether some member is a message that a node of the space answers.
    fn has_message(&mut self, link: &Atom) -> Result<bool> {
        let objects: Vec<_> = self
            .space()
            .atoms_under(ObjectNode)
            .filter_map(|node| node.object().cloned())
            .collect();
        self.any_atom(link, |_, key| {
            Ok(key.is_a(PredicateNode)
                && objects
                    .iter()
                    .any(|object| object.messages().contains(&key.name())))
        })
    }

    /// A query carries containers under itself, its variables and its rewrites, but marks none of them.
    fn is_key_of_a_query(&mut self, key: &Atom) -> Result<bool> {
        let mut waiting = vec![key.clone()];
        waiting.extend(self.space().incoming_of_type(key, QueryLink));
        let (climbs, mut seen) = (
            key.atom_type().is_any(&[VariableNode, TypedVariableLink]),
            foldhash::HashSet::default(),
        );
        while let Some(atom) = waiting.pop() {
            if matches!(atom.atom_type(), self::MeetLink | self::QueryLink)
                && self
                    .values(&atom)?
                    .any(|(other, _)| other.same_content(key))
            {
                return Ok(true);
            } else if climbs && seen.insert(atom.clone()) {
                waiting.extend(self.space().incoming(&atom));
            }
        }
        Ok(false)
    }

    fn count_present(&mut self, link: &Atom) -> usize {
        self.memo.note_read();
        link.members()
            .iter()
            .filter(|member| self.space().find(member).is_some())
            .count()
    }
}
