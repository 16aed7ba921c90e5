//! Links that change the space: they store a value, add to one, or extract an atom.

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules};
use crate::exec::numeric::{Numeric, Ready};
use crate::exec::term::{Term, exactly, miscounted};
use crate::formula::{Binary, Element, Lengths};
use crate::limits::COUNTER_LENGTH;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (
        SetValueLink,
        Effect(|context, link| Ok(context.write(link)?.1.into())),
    ),
    (
        SetValueOnLink,
        Effect(|context, link| Ok(context.write(link)?.0.into())),
    ),
    (
        IncrementValueLink,
        Effect(|context, link| Ok(context.add_step(link)?.1.into())),
    ),
    (
        IncrementValueOnLink,
        Effect(|context, link| Ok(context.add_step(link)?.0.into())),
    ),
    (DeleteLink, Effect(Context::delete)),
    (DeleteRecursiveLink, Effect(Context::delete)),
];

impl Context {
    /// Returns the holder, and what was stored.
    fn write(&mut self, link: &Atom) -> Result<(Atom, Value)> {
        let [holder, key, source @ ..] = link.members() else {
            return Err(miscounted(link, "an atom and a key"));
        };
        let (holder, key) = (self.atom_for(holder)?, self.atom_for(key)?);
        let value = match source {
            [] => Value::Void,
            [expression] => self.evaluate_fully(expression)?,
            [_, arguments] => {
                let call = self
                    .space()
                    .add(&Atom::link(ExecutionOutputLink, source)?)?;
                let is_numeric = arguments.is_link() && arguments.is_a(NumericOutputSig);
                self.make_value(
                    if is_numeric {
                        FormulaStream
                    } else {
                        FutureStream
                    },
                    &[call.into()],
                )?
            }
            _ => return Err(miscounted(link, "at most four members")),
        };
        let value = self.keep(value)?;
        Ok((self.set_value(&holder, &key, value.clone())?, value))
    }

    /// Returns the holder, and the new totals.
    fn add_step(&mut self, link: &Atom) -> Result<(Atom, Value)> {
        let [holder, key, step] = exactly(link)?;
        let (holder, key) = (self.atom_for(holder)?, self.atom_for(key)?);
        let step = self.numeric(link, step)?;
        if let Numeric::Ready(amounts) = &step {
            match self.space().increment_totals(&holder, &key, amounts) {
                Err(Error::WrongOperand { .. }) => {}
                counted => return counted.map(|(holder, totals)| (holder, totals.into())),
            }
        }
        self.add_by_formula(&holder, &key, &step)
    }

    /// Like [`AtomSpace::increment`](crate::AtomSpace::increment), but the stored vector may also
    /// be a Float32Value, or be on a device, where it then stays.
    #[inline]
    pub fn increment(
        &mut self,
        atom: &Atom,
        key: &Atom,
        start: usize,
        amounts: &[f64],
    ) -> Result<Atom> {
        match self.space().increment(atom, key, start, amounts) {
            Err(Error::WrongOperand { .. }) if start <= COUNTER_LENGTH => {
                let step = Ready::from_fn(start + amounts.len(), true, |at| {
                    at.checked_sub(start).map_or(0.0, |at| amounts[at])
                });
                Ok(self.add_by_formula(atom, key, &Numeric::Ready(step))?.0)
            }
            counted => counted,
        }
    }

    fn add_by_formula(
        &mut self,
        holder: &Atom,
        key: &Atom,
        step: &Numeric,
    ) -> Result<(Atom, Value)> {
        self.space().clone().update(holder, key, |stored| {
            let totals = match stored {
                None => {
                    return self.settle(Term::graph(
                        step.clone().into_graph(Element::F64).into_floats(),
                    ));
                }
                Some(totals)
                    if totals.value_type().is_any(&[FloatValue, Float32Value])
                        && !totals.is_a(StreamingSig) =>
                {
                    totals
                }
                Some(other) => {
                    return Err(Error::wrong_operand(
                        "an increment",
                        "a FloatValue to add to",
                        other,
                    ));
                }
            };
            match self.as_operand(totals.clone().into())? {
                Term::Numeric(totals) => self.settle(Term::Numeric(totals.binary(
                    Binary::Add,
                    step.clone(),
                    Lengths::Pad(0.0),
                ))),
                _ => Err(Error::wrong_operand(
                    "an increment",
                    "a FloatValue to add to",
                    totals,
                )),
            }
        })
    }

    fn delete(&mut self, link: &Atom) -> Result<Term> {
        if link.is_closed() && !self.space().is_read_only() {
            let extract = if link.is_a(DeleteRecursiveLink) {
                crate::AtomSpace::extract_recursive
            } else {
                crate::AtomSpace::extract
            };
            link.members()
                .iter()
                .try_for_each(|member| extract(self.space(), member).map(drop))?;
        }
        Ok(Value::Void.into())
    }
}
