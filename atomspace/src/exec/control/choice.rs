//! `RandomChoice`, which picks one of its members.
//!
//! The choices may have weights: each may be a List of a weight and a choice, or there may be one
//! List of weights and one of choices. A weighted pick is a reservoir sample of size one.

use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate_to_value};
use crate::exec::flow::members_of;
use crate::exec::numeric::scalar;
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::{Value, Vector};

pub(super) const RULES: Rules = &[(RandomChoiceLink, Pure(random_choice))];

struct Weighted<'a> {
    weight: &'a Atom,
    choice: &'a Atom,
}

impl<'a> Weighted<'a> {
    /// Reads a List of a weight and a choice.
    fn from_pair(pair: &'a Value) -> Option<Self> {
        let pair = pair.as_atom()?;
        match pair.members() {
            [weight, choice] if pair.is_a(ListLink) && is_weight(weight) => {
                Some(Self { weight, choice })
            }
            _ => None,
        }
    }
}

fn is_weight(atom: &Atom) -> bool {
    atom.atom_type().is_any(&[
        NumberNode,
        NumericOutputSig,
        ExecutionOutputLink,
        DefinedProcedureNode,
    ])
}

fn random_choice(context: &mut Context, link: &Atom) -> Result<Term> {
    context.memo.note_sample();
    let choices: Vector<Value> = match link.members() {
        [lone] => {
            let result = evaluate_to_value(context, lone)?;
            if !result.value_type().is_any(&[SetLink, ListLink, LinkValue]) {
                return Ok(result.into());
            }
            members_of(context, &result)?.unwrap_or_default()
        }
        several => several.iter().map(Value::from).collect(),
    };
    if choices.is_empty() {
        return Err(wrong_arity(link, "something to choose from"));
    }

    let mut pairs: Option<Vec<Weighted<'_>>> = choices.iter().map(Weighted::from_pair).collect();
    // Two Lists can be read both ways. They are two pairs only if the first is not all weights.
    if let [weights, options] = link.members()
        && weights.is_a(ListLink)
        && options.is_a(ListLink)
        && (pairs.is_none() || weights.members().iter().all(is_weight))
    {
        if weights.members().len() != options.members().len() {
            return Err(wrong_arity(link, "as many weights as choices"));
        }
        let zipped = weights.members().iter().zip(options.members());
        pairs = Some(
            zipped
                .map(|(weight, choice)| Weighted { weight, choice })
                .collect(),
        );
    }

    match pairs {
        Some(pairs) => pick_by_weight(context, link, &pairs),
        None => Ok(choices[fastrand::usize(..choices.len())].clone().into()),
    }
}

fn pick_by_weight(context: &mut Context, link: &Atom, pairs: &[Weighted<'_>]) -> Result<Term> {
    let mut total = 0.0;
    let mut chosen = None;
    for pair in pairs {
        let weight = scalar(context, link, pair.weight)?;
        if !(0.0..f64::INFINITY).contains(&weight) {
            let expected = "finite weights that are not negative";
            return Err(wrong_operand(link, expected, &pair.weight.into()));
        }
        total += weight;
        if fastrand::f64() * total < weight {
            chosen = Some(pair.choice);
        }
    }
    match chosen {
        Some(choice) => Ok(choice.into()),
        None => Err(wrong_arity(link, "a weight above zero")),
    }
}
