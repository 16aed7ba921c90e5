//! `FormulaStream` and `FutureStream`, which execute their atoms each time they are read.
//!
//! A FormulaStream gives numbers: all those of its only formula, or the first of each of several. A
//! FutureStream gives a LinkValue of any results, and runs in a scratch frame.

use std::fmt;

use tensor::Element;

use super::{LastSample, Origin, print_lines, print_sample};
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::evaluate_to_value;
use crate::exec::numeric::{first_number, operand};
use crate::exec::term::Term;
use crate::store::{Atom, AtomSpace};
use crate::types::{self, Type};
use crate::value::{ForeignValue, Value};

/// A `FormulaStream` or a `FutureStream`.
pub(in crate::exec) struct Formulas {
    ty: Type,
    /// Never empty.
    atoms: Vec<Atom>,
    origin: Origin,
    last: LastSample,
}

pub(super) fn make(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let formulas = match arguments {
        [Value::Atom(list)] if list.is_a(types::ListLink) => {
            list.members().iter().map(Value::from).collect()
        }
        _ => arguments.to_vec(),
    };
    if formulas.is_empty() {
        return Err(Error::malformed(ty, "it takes at least one formula"));
    }

    let mut atoms = Vec::with_capacity(formulas.len());
    for formula in formulas {
        match formula {
            Value::Atom(atom) if atom.is_executable() => atoms.push(atom),
            other => {
                let reason = format!("{} is not executable", other.excerpt());
                return Err(Error::malformed(ty, reason));
            }
        }
    }
    Ok(Value::foreign(Formulas {
        ty,
        atoms,
        origin: Origin::of(context),
        last: LastSample::default(),
    }))
}

impl Formulas {
    /// A new sample, which stays on the device that computes it.
    pub fn sample(&self, context: &mut Context) -> Result<Value> {
        let mut space = self.atoms[0]
            .space()
            .unwrap_or_else(|| context.space().clone());
        if self.is_future() {
            space = space.scratch()?;
        }
        context.memo.note_change();
        let sample = descend(1, || {
            context.within(space, |context| {
                if self.is_future() {
                    self.compute_results(context)
                } else {
                    self.compute_numbers(context)
                }
            })
        });
        context.memo.note_change();
        Ok(self.last.record(sample?))
    }

    fn is_future(&self) -> bool {
        self.ty == types::FutureStream
    }

    fn compute_results(&self, context: &mut Context) -> Result<Value> {
        let mut results = Vec::with_capacity(self.atoms.len());
        for atom in &self.atoms {
            results.push(evaluate_to_value(context, atom)?);
        }
        Ok(results.into())
    }

    fn compute_numbers(&self, context: &mut Context) -> Result<Value> {
        let mut firsts = Vec::new();
        for atom in &self.atoms {
            let Term::Numeric(numbers) = operand(context, atom)? else {
                return Err(gives_no_numbers(atom));
            };
            if self.atoms.len() == 1 {
                return Term::Numeric(numbers.convert(Element::F64)).into_value(context);
            }
            firsts.push(first_number(context, numbers)?.ok_or_else(|| gives_no_numbers(atom))?);
        }
        Ok(firsts.into())
    }

    /// A space that sees the stored parts of the formulas.
    ///
    /// A formula that a rewrite has filled in is in no space, and runs in its reader's. This one is
    /// used for a reader that has none.
    fn space_of_the_parts(&self) -> Option<AtomSpace> {
        let mut waiting = Vec::from_iter(&self.atoms);
        let mut visited = foldhash::HashSet::default();
        let mut best: Option<AtomSpace> = None;
        while let Some(part) = waiting.pop() {
            if let Some(home) = part.space() {
                if best.as_ref().is_none_or(|space| space.find(part).is_none()) {
                    best = Some(home);
                }
            } else if visited.insert(part.id()) {
                waiting.extend(part.members());
            }
        }
        best
    }

    fn print_to(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}", self.ty)?;
        for atom in &self.atoms {
            print_lines(f, "   ", atom)?;
        }
        if !self.is_future() {
            print_sample(f, "   ; ", "Current sample:", self.contents(None))?;
        }
        f.write_str("\n)")
    }
}

#[cold]
fn gives_no_numbers(formula: &Atom) -> Error {
    Error::wrong_operand(
        "FormulaStream",
        "formulas that give numbers",
        &formula.into(),
    )
}

impl ForeignValue for Formulas {
    fn value_type(&self) -> Type {
        self.ty
    }

    fn equals(&self, other: &Value) -> Option<bool> {
        let other: &Self = other.downcast_ref()?;
        let mut pairs = self.atoms.iter().zip(&other.atoms);
        Some(
            self.ty == other.ty
                && self.atoms.len() == other.atoms.len()
                && pairs.all(|(a, b)| a.same_content(b)),
        )
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let has_caller = caller.is_some();
        self.origin.run(caller, |context| {
            if !has_caller && let Some(space) = self.space_of_the_parts() {
                context.set_space(space);
            }
            let sample = self.sample(context)?;
            Ok(context.contents(&sample)?.into_owned())
        })
    }

    fn compared_contents(&self) -> Option<Value> {
        if self.is_future() {
            return None;
        }
        self.last.contents()
    }

    fn known_len(&self) -> Option<usize> {
        let has_one_for_each = self.is_future() || self.atoms.len() > 1;
        has_one_for_each.then_some(self.atoms.len())
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        Some(self.atoms.iter().map(Value::from).collect())
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(self.print_to(f))
    }
}
