//! Vectors that are made where they are used, and conversion between element types.

use std::time::SystemTime;

use super::{Numeric, Ready};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, exactly, miscounted, refusal};
use crate::formula::{Binary, Element, Graph, Lengths};
use crate::limits::GENERATED_LENGTH;
use crate::store::Atom;
use crate::types::*;

pub const RULES: Rules = &[
    (RangeLink, Pure(Context::range)),
    (FillLink, Pure(Context::fill)),
    (RandomVectorLink, Pure(Context::random_vector)),
    (ConvertLink, Pure(Context::convert)),
    (TimeLink, Pure(Context::time)),
];

/// The float type that a link's first member names, if it names one, and the other members.
fn precision(link: &Atom) -> Result<(Option<Element>, &[Atom])> {
    let Some((first, others)) = link.members().split_first() else {
        return Ok((None, &[]));
    };
    match first.named_type().map(Element::of_value_type) {
        None => Ok((None, link.members())),
        Some(Some(element @ (Element::F32 | Element::F64))) => Ok((Some(element), others)),
        Some(_) => Err(refusal(
            link,
            "the type FloatValue or Float32Value",
            &first.into(),
        )),
    }
}

fn length(link: &Atom, count: f64) -> Result<usize> {
    if count > GENERATED_LENGTH as f64 {
        Err(Error::Limit {
            what: "elements in a generated vector",
            limit: GENERATED_LENGTH,
        })
    } else if count >= 0.0 && count.fract() == 0.0 {
        Ok(count as usize)
    } else {
        Err(refusal(
            link,
            "a whole length that is not negative",
            &[count].into(),
        ))
    }
}

impl Context {
    fn range(&mut self, link: &Atom) -> Result<Term> {
        let (element, members) = precision(link)?;
        let element = element.unwrap_or(Element::F64);
        let numbers: Vec<f64> = members
            .iter()
            .map(|member| self.scalar(link, member))
            .collect::<Result<_>>()?;
        let (start, end, step) = match numbers[..] {
            [end] => (0.0, end, 1.0),
            [start, end] => (start, end, 1.0),
            [start, end, step] => (start, end, step),
            _ => {
                return Err(miscounted(
                    link,
                    "an end; or a start, an end and perhaps a step",
                ));
            }
        };
        if step == 0.0 || !numbers.iter().all(|number| number.is_finite()) {
            return Err(refusal(
                link,
                "finite bounds and a step that is not zero",
                &numbers.into(),
            ));
        }
        let positions = Graph::positions(
            element,
            length(link, ((end - start) / step).ceil().max(0.0))?,
        );
        let with = |graph: Graph, op, number| {
            graph.binary(op, Graph::constant(element, number), Lengths::SpreadOrCut)
        };
        Ok(Term::graph(if members.len() == 1 {
            positions
        } else {
            with(with(positions, Binary::Multiply, step), Binary::Add, start)
        }))
    }

    fn fill(&mut self, link: &Atom) -> Result<Term> {
        let (element, [count, value]) = precision(link)? else {
            return Err(miscounted(link, "a length and a number"));
        };
        let len = length(link, self.scalar(link, count)?)?;
        let number = self.numeric(link, value)?;
        if number.len() != 1 {
            return Err(refusal(link, "a single number to repeat", &value.into()));
        }
        let element = element.unwrap_or(number.element());
        Ok(Term::graph(
            number.into_graph(element).convert(element).spread(len),
        ))
    }

    fn random_vector(&mut self, link: &Atom) -> Result<Term> {
        let (element, [count, seed]) = precision(link)? else {
            return Err(miscounted(link, "a length and a seed"));
        };
        let len = length(link, self.scalar(link, count)?)?;
        let seed = (self.scalar(link, seed)? + 0.0).to_bits();
        Ok(Term::graph(Graph::random(
            element.unwrap_or(Element::F64),
            len,
            seed,
        )))
    }

    fn convert(&mut self, link: &Atom) -> Result<Term> {
        let [target, member] = exactly(link)?;
        let ty = self.named_type(link, target)?;
        let is_device_type = Element::of_value_type(ty).is_none()
            && ty.is_any(&[FloatValue, Float32Value])
            && !ty.is_a(StreamingSig);
        let source = match self.evaluate_as_terms(member)? {
            // A formula would take them as doubles.
            Term::Value(integers) if is_device_type && integers.has_long_integers() => {
                self.memo.note_sample();
                return self.make_value(ty, &[integers]).map(Term::Value);
            }
            result => self.result_as_operand(member, result)?,
        };
        match (Element::of_value_type(ty), self.as_numeric(link, source)?) {
            (Some(element), Numeric::Ready(ready)) => {
                Ok(Term::graph(Graph::numbers(element, &ready)))
            }
            (Some(element), Numeric::Graph(graph)) => Ok(Term::graph(graph.convert(element))),
            (None, numeric) if ty == NumberNode => {
                Ok(Term::ready(Ready::sharing(&self.fetch(numeric)?, true)))
            }
            (None, numeric) if is_device_type => {
                // A device's own kinds of vector change in place, so each must be a new one.
                self.memo.note_sample();
                let value =
                    self.settle(Term::graph(numeric.into_graph(Element::F64).into_floats()))?;
                self.make_value(ty, &[value]).map(Term::Value)
            }
            _ => Err(refusal(
                link,
                "a type of numeric or Boolean vector",
                &target.into(),
            )),
        }
    }

    fn time(&mut self, _: &Atom) -> Result<Term> {
        self.memo.note_sample();
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(Term::ready(Ready::floats(&[elapsed.as_secs_f64()])))
    }
}
