//! The older dialect's links that read and set truth values.

use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::Rule::{Effect, Pure};
use crate::exec::evaluate::Rules;
use crate::exec::term::{Term, exactly, refusal};
use crate::store::Atom;
use crate::types::*;
use crate::value::{TruthValue, Value};

pub const RULES: Rules = &[
    (
        TruthValueOfLink,
        Pure(|context, link| {
            exactly(link).and_then(|[atom]| Ok(context.truth_value(atom)?.into()))
        }),
    ),
    (
        StrengthOfLink,
        Pure(|context, link| context.truth_parts(link, TruthValue::mean)),
    ),
    (
        ConfidenceOfLink,
        Pure(|context, link| context.truth_parts(link, TruthValue::confidence)),
    ),
    (
        CountOfLink,
        Pure(|context, link| context.truth_parts(link, TruthValue::count)),
    ),
    (SetTVLink, Effect(Context::set_truth_value)),
];

impl Context {
    /// An Evaluation or a Member carries its truth value, and is not evaluated.
    fn truth_value(&mut self, atom: &Atom) -> Result<TruthValue> {
        self.memo.note_read();
        let atom = if atom.is_a(FunctionLink) {
            self.atom_for(atom)?.into_owned()
        } else {
            atom.clone()
        };
        Ok(self.seen(&atom).truth_value())
    }

    fn truth_parts(&mut self, link: &Atom, part: fn(TruthValue) -> f64) -> Result<Term> {
        let parts = link
            .members()
            .iter()
            .map(|atom| self.truth_value(atom).map(part));
        Ok(parts.collect::<Result<Vec<_>>>()?.into())
    }

    fn set_truth_value(&mut self, link: &Atom) -> Result<Term> {
        let [atom, source] = exactly(link)?;
        let given = self.evaluate_fully(source)?;
        let numbers = self.contents(&given)?.to_floats().ok().map(Value::from);
        let truth = numbers.as_ref().and_then(TruthValue::read);
        let truth = truth.ok_or_else(|| refusal(link, "a mean and a confidence", &given))?;
        self.space().set_value(atom, TruthValue::key(), truth)?;
        Ok(truth.into())
    }
}
