//! Vectors of bits: making them by comparing, combining them, and choosing by them.

use super::Numeric;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, exactly};
use crate::formula::{Binary, Element, Graph, Lengths, Unary};
use crate::store::Atom;
use crate::types::*;

pub const RULES: Rules = &[
    (
        BoolAndLink,
        Pure(|context, link| context.connect(link, Binary::And)),
    ),
    (
        BoolOrLink,
        Pure(|context, link| context.connect(link, Binary::Or)),
    ),
    (
        BoolNotLink,
        Pure(|context, link| Ok(Term::graph(context.lone_bits(link)?.unary(Unary::Not)))),
    ),
    (
        ImpulseLink,
        Pure(|context, link| Ok(Term::graph(context.lone_bits(link)?.into_floats()))),
    ),
    (
        BoolLessThanLink,
        Pure(|context, link| context.compare(link, Binary::Less)),
    ),
    (
        BoolGreaterThanLink,
        Pure(|context, link| context.compare(link, Binary::Less)),
    ),
    (
        BoolEqualLink,
        Pure(|context, link| context.compare(link, Binary::Equal)),
    ),
    (WhereLink, Pure(Context::choose)),
];

impl Context {
    fn bits(&mut self, link: &Atom, member: &Atom) -> Result<Graph> {
        match self.vector_operand(link, member)? {
            Term::Numeric(Numeric::Graph(bits)) if bits.element() == Element::Bool => Ok(bits),
            other => Err(other.refused_by(link, "a BoolValue")),
        }
    }

    fn lone_bits(&mut self, link: &Atom) -> Result<Graph> {
        let [member] = exactly(link)?;
        self.bits(link, member)
    }

    fn connect(&mut self, link: &Atom, op: Binary) -> Result<Term> {
        let Some((first, others)) = link.members().split_first() else {
            return Ok(Term::Truth(op == Binary::And));
        };
        let mut result = self.bits(link, first)?;
        for member in others {
            result = result.binary(op, self.bits(link, member)?, Lengths::SpreadOrPad(0.0));
        }
        Ok(Term::graph(result))
    }

    fn compare(&mut self, link: &Atom, op: Binary) -> Result<Term> {
        let [a, b] = exactly(link)?;
        let (a, b) = (self.numeric(link, a)?, self.numeric(link, b)?);
        let (a, b) = if link.is_a(BoolGreaterThanLink) {
            (b, a)
        } else {
            (a, b)
        };
        let has_only_numbers = a.is_number() && b.is_number();
        match (a, b) {
            (Numeric::Ready(a), Numeric::Ready(b)) if has_only_numbers || !self.wants_graphs() => {
                Ok(Term::graph(Graph::numbers(
                    Element::Bool,
                    &a.binary(op, &b, Lengths::SpreadOrCut),
                )))
            }
            (a, b) => Ok(Term::Numeric(a.binary(op, b, Lengths::SpreadOrCut))),
        }
    }

    /// Executes a member that selects: by its bits, or where its numbers are above zero.
    pub(super) fn mask(&mut self, link: &Atom, member: &Atom) -> Result<Graph> {
        Ok(match self.numeric(link, member)? {
            Numeric::Ready(ready) => {
                Graph::numbers(Element::Bool, &ready.map(|x| Binary::Less.apply(0.0, x)))
            }
            Numeric::Graph(bits) if bits.element() == Element::Bool => bits,
            Numeric::Graph(floats) => Graph::constant(floats.element(), 0.0).binary(
                Binary::Less,
                floats,
                Lengths::SpreadOrCut,
            ),
        })
    }

    fn choose(&mut self, link: &Atom) -> Result<Term> {
        let [mask, chosen, other] = exactly(link)?;
        let mask = self.mask(link, mask)?;
        let (chosen, other) = self
            .numeric(link, chosen)?
            .graphs(self.numeric(link, other)?);
        Ok(Term::graph(mask.choose(chosen, other)))
    }
}
