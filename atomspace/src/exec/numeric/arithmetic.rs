//! Plus, Minus, Times and Divide, and Min and Max: the links that take any number of operands.

use super::symbolic::{self, Operation};
use super::{Numeric, Ready};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, descend};
use crate::exec::rewrite::Answers;
use crate::exec::term::Term;
use crate::formula::{Binary, Element, Lengths};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (
        PlusLink,
        Pure(|context, link| context.arithmetic(link, Operation::PLUS)),
    ),
    (
        MinusLink,
        Pure(|context, link| context.arithmetic(link, Operation::MINUS)),
    ),
    (
        TimesLink,
        Pure(|context, link| context.arithmetic(link, Operation::TIMES)),
    ),
    (
        DivideLink,
        Pure(|context, link| context.arithmetic(link, Operation::DIVIDE)),
    ),
    (
        MinLink,
        Pure(|context, link| context.extremum(link, Binary::Min)),
    ),
    (
        MaxLink,
        Pure(|context, link| context.extremum(link, Binary::Max)),
    ),
];

impl Context {
    #[inline(always)]
    fn arithmetic(&mut self, link: &Atom, operation: Operation) -> Result<Term> {
        let operands = match link.members() {
            [a, b] => match (self.operand(a)?, self.operand(b)?) {
                (Term::Numeric(a), Term::Numeric(b)) => {
                    return Ok(Term::Numeric(operation.apply(a, b)));
                }
                (a, b) => vec![a, b],
            },
            members => members
                .iter()
                .map(|member| self.operand(member))
                .collect::<Result<_>>()?,
        };
        self.fold(link, operation, operands)
    }

    #[inline(never)]
    fn fold(&mut self, link: &Atom, operation: Operation, mut given: Vec<Term>) -> Result<Term> {
        if operation == Operation::PLUS {
            self.note_folded_query(&given);
        } else if given.len() > 1 {
            for operand in &mut given {
                if operand.query_terms().is_some_and(|terms| terms.len() != 1) {
                    *operand = self.query_as_vector(link, operand.clone())?;
                }
            }
        }
        let mut operands = Vec::with_capacity(given.len());
        let was_spliced = self.splice(given, operation == Operation::PLUS, &mut operands)?;
        // The unit that a lone member was given when the link was built.
        let has_unit = matches!(link.members(), [first, _] if first.numbers().is_some_and(|it| it[..] == [operation.unit()]));
        if was_spliced && has_unit && operation.is_inverse() && operands.len() > 2 {
            operands.remove(0);
        }
        if !operands
            .iter()
            .all(|operand| matches!(operand, Term::Numeric(_)))
        {
            return symbolic::reduce(operation, self.as_atoms(link, operands)?).map(Term::from);
        }
        let numerics = operands.into_iter().filter_map(|operand| match operand {
            Term::Numeric(numeric) => Some(numeric),
            _ => None,
        });
        let numerics = padded_to_the_longest(numerics.collect(), operation.unit());
        let result = numerics
            .into_iter()
            .rev()
            .reduce(|right, left| operation.apply(left, right));
        Ok(Term::Numeric(result.unwrap_or(Numeric::Ready(
            Ready::number(operation.unit()),
        ))))
    }

    /// Replaces each LinkValue by its executed members, and says whether there was one.
    pub(super) fn splice(
        &mut self,
        operands: Vec<Term>,
        opens_sets: bool,
        into: &mut Vec<Term>,
    ) -> Result<bool> {
        let mut was_spliced = false;
        for operand in operands {
            let members = match &operand {
                Term::Value(Value::Atom(set)) if opens_sets && set.is_a(SetLink) => {
                    Some(set.members().iter().map(Value::from).collect())
                }
                Term::Value(value) => self.link_value_members(value)?,
                _ => None,
            };
            let Some(members) = members else {
                into.push(operand);
                continue;
            };
            let members = members.iter().map(|member| match member {
                Value::Atom(atom) => self.operand(atom),
                value => self.as_operand(Answers::as_terms(value.clone()).into()),
            });
            let members = members.collect::<Result<_>>()?;
            descend(1, || self.splice(members, opens_sets, into))?;
            was_spliced = true;
        }
        Ok(was_spliced)
    }

    /// Operands as members of a link that stays symbolic.
    pub(super) fn as_atoms(&mut self, link: &Atom, operands: Vec<Term>) -> Result<Vec<Atom>> {
        let atoms = operands.into_iter().map(|operand| match operand {
            Term::Numeric(numeric) => Atom::number(self.fetch(numeric)?),
            Term::Value(Value::Atom(atom)) if atom.is_open() || atom.is_executable() => Ok(atom),
            other => Err(other.refused_by(link, "numbers")),
        });
        atoms.collect()
    }

    fn extremum(&mut self, link: &Atom, op: Binary) -> Result<Term> {
        let given: Vec<Term> = link
            .members()
            .iter()
            .map(|member| self.operand(member))
            .collect::<Result<_>>()?;
        self.note_folded_query(&given);
        let (mut operands, mut symbolic) = (Vec::new(), Vec::new());
        self.splice(given, false, &mut operands)?;
        let mut numerics = Vec::new();
        for operand in operands {
            match operand {
                Term::Numeric(numeric) => numerics.push(numeric),
                other => symbolic.push(other),
            }
        }
        // Among Numbers alone one element does not spread, as in the reference.
        let lengths = if numerics.iter().all(Numeric::is_number) {
            Lengths::Cut
        } else {
            Lengths::SpreadOrCut
        };
        let longest_number = numerics
            .iter()
            .filter(|numeric| numeric.is_number())
            .map(Numeric::len)
            .max();
        let best = numerics
            .into_iter()
            .reduce(|best, next| best.binary(op, next, lengths));
        // A Number that spreads is a mere bound, and a Number has no room for a shape, atoms or `f32`.
        let is_number = best.as_ref().is_some_and(|best| {
            let is_plain = match best {
                Numeric::Graph(graph) => graph.is_bare() && graph.element() == Element::F64,
                Numeric::Ready(_) => true,
            };
            is_plain && longest_number.is_some_and(|len| len >= best.len())
        });
        match best {
            Some(best) if symbolic.is_empty() && is_number => {
                Ok(Term::ready(Ready::sharing(&self.fetch(best)?, true)))
            }
            Some(best) if symbolic.is_empty() => Ok(Term::Numeric(best)),
            best => {
                symbolic.extend(best.map(Term::Numeric));
                Atom::unchecked_link(link.atom_type(), &self.as_atoms(link, symbolic)?)
                    .map(Term::from)
            }
        }
    }
}

/// Pads each operand of several elements. Done pair by pair, the padding would miss what a single
/// number further on adds to every element.
fn padded_to_the_longest(operands: Vec<Numeric>, unit: f64) -> Vec<Numeric> {
    let longest = operands.iter().map(Numeric::len).max().unwrap_or(0);
    let has_a_shape =
        |operand: &Numeric| matches!(operand, Numeric::Graph(graph) if !graph.is_bare());
    if longest <= 1 || operands.iter().any(has_a_shape) {
        return operands;
    }
    let pad = |operand: Numeric| match operand {
        _ if operand.len() == 1 || operand.len() == longest => operand,
        Numeric::Graph(graph) => Numeric::Graph(graph.into_floats().resize(longest, unit)),
        Numeric::Ready(ready) => Numeric::Ready(Ready::from_fn(longest, ready.is_number, |at| {
            ready.get(at).copied().unwrap_or(unit)
        })),
    };
    operands.into_iter().map(pad).collect()
}
