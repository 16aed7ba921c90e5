//! FormulaStream and FutureStream, which execute their atoms each time they are read.

use std::fmt;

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
use tensor::Element;

pub struct Formulas {
    ty: Type,
    /// Never empty.
    atoms: Vec<Atom>,
    origin: Origin,
    last: LastSample,
}

pub fn make(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let opened = match arguments {
        [Value::Atom(list)] if list.is_a(types::ListLink) => {
            list.members().iter().map(Value::from).collect()
        }
        _ => arguments.to_vec(),
    };
    let executable = |argument: Value| match argument {
        Value::Atom(atom) if atom.is_executable() => Ok(atom),
        other => Err(Error::malformed(
            ty,
            format!("{} is not executable", other.excerpt()),
        )),
    };
    let atoms: Vec<Atom> = opened.into_iter().map(executable).collect::<Result<_>>()?;
    if atoms.is_empty() {
        return Err(Error::malformed(ty, "it takes at least one formula"));
    }
    Ok(Value::foreign(Formulas {
        ty,
        atoms,
        origin: Origin::of(context),
        last: LastSample::default(),
    }))
}

impl Formulas {
    pub(super) fn same_as(&self, other: &Self) -> bool {
        self.ty == other.ty
            && self.atoms.len() == other.atoms.len()
            && self
                .atoms
                .iter()
                .zip(&other.atoms)
                .all(|(a, b)| a.same_content(b))
    }

    /// A new sample, which stays on the device that computes it.
    pub fn sample(&self, context: &mut Context) -> Result<Value> {
        let home = self.atoms[0]
            .space()
            .unwrap_or_else(|| context.space().clone());
        let space = if self.ty == types::FutureStream {
            home.scratch()?
        } else {
            home
        };
        context.memo.note_change();
        let sample = descend(1, || context.within(space, |context| self.compute(context)));
        context.memo.note_change();
        Ok(self.last.record(sample?))
    }

    /// A formula that a rewrite has filled in belongs to no space, and runs in its reader's.
    /// For a reader that has none, this is the one that sees its parts.
    fn space_of_the_parts(&self) -> Option<AtomSpace> {
        let (mut waiting, mut seen) = (Vec::from_iter(&self.atoms), foldhash::HashSet::default());
        let mut best: Option<AtomSpace> = None;
        while let Some(part) = waiting.pop() {
            match part.space() {
                Some(home) if best.as_ref().is_none_or(|it| it.find(part).is_none()) => {
                    best = Some(home)
                }
                None if seen.insert(part.id()) => waiting.extend(part.members()),
                _ => {}
            }
        }
        best
    }

    fn compute(&self, context: &mut Context) -> Result<Value> {
        if self.ty == types::FutureStream {
            return self
                .atoms
                .iter()
                .map(|atom| evaluate_to_value(context, atom))
                .collect::<Result<Vec<_>>>()
                .map(Value::from);
        }
        let wrong_operand = |atom: &Atom| {
            Error::wrong_operand("FormulaStream", "formulas that give numbers", &atom.into())
        };
        let mut firsts = Vec::new();
        for atom in &self.atoms {
            let Term::Numeric(numeric) = operand(context, atom)? else {
                return Err(wrong_operand(atom));
            };
            if self.atoms.len() == 1 {
                return Term::Numeric(numeric.convert(Element::F64)).into_value(context);
            }
            firsts.push(first_number(context, numeric)?.ok_or_else(|| wrong_operand(atom))?);
        }
        Ok(firsts.into())
    }

    fn print_to(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}", self.ty)?;
        self.atoms
            .iter()
            .try_for_each(|atom| print_lines(f, "   ", atom))?;
        if self.ty == types::FormulaStream {
            print_sample(f, "   ; ", "Current sample:", self.contents(None))?;
        }
        f.write_str("\n)")
    }
}

impl ForeignValue for Formulas {
    fn value_type(&self) -> Type {
        self.ty
    }

    fn equals(&self, other: &Value) -> Option<bool> {
        Some(self.same_as(other.downcast_ref()?))
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let is_alone = caller.is_none();
        self.origin.run(caller, |context| {
            if is_alone && let Some(space) = self.space_of_the_parts() {
                context.set_space(space);
            }
            let sample = self.sample(context)?;
            Ok(context.contents(&sample)?.into_owned())
        })
    }

    fn compared_contents(&self) -> Option<Value> {
        self.last.get().filter(|_| self.ty == types::FormulaStream)
    }

    fn known_len(&self) -> Option<usize> {
        (self.ty == types::FutureStream || self.atoms.len() > 1).then_some(self.atoms.len())
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        Some(self.atoms.iter().map(Value::from).collect())
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(self.print_to(f))
    }
}
