//! RandomChoice.

use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate_to_value};
use crate::exec::flow::members_of;
use crate::exec::numeric::scalar;
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[(RandomChoiceLink, Pure(random_choice))];

/// The weight and the choice, if this is a List of them.
fn weighted(pair: &Value) -> Option<(&Atom, &Atom)> {
    match pair.as_atom().filter(|pair| pair.is_a(ListLink))?.members() {
        [weight, choice] if is_weight(weight) => Some((weight, choice)),
        _ => None,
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
    let choices: crate::Vector<Value> = match link.members() {
        [lone] => match evaluate_to_value(context, lone)? {
            collection
                if collection
                    .value_type()
                    .is_any(&[SetLink, ListLink, LinkValue]) =>
            {
                members_of(context, &collection)?.unwrap_or_default()
            }
            only => return Ok(only.into()),
        },
        several => several.iter().map(Value::from).collect(),
    };
    let pairs: Option<Vec<_>> = choices.iter().map(weighted).collect();
    match (link.members(), pairs) {
        _ if choices.is_empty() => Err(wrong_arity(link, "something to choose from")),
        ([weights, options], pairs)
            if weights.is_a(ListLink)
                && options.is_a(ListLink)
                && (pairs.is_none() || weights.members().iter().all(is_weight)) =>
        {
            if weights.members().len() != options.members().len() {
                return Err(wrong_arity(link, "as many weights as choices"));
            }
            weigh(
                context,
                link,
                &weights
                    .members()
                    .iter()
                    .zip(options.members())
                    .collect::<Vec<_>>(),
            )
        }
        (_, Some(pairs)) => weigh(context, link, &pairs),
        (_, None) => Ok(choices[fastrand::usize(..choices.len())].clone().into()),
    }
}

fn weigh(context: &mut Context, link: &Atom, pairs: &[(&Atom, &Atom)]) -> Result<Term> {
    let (mut total, mut chosen) = (0.0, None);
    for &(member, choice) in pairs {
        let weight = scalar(context, link, member)?;
        if !(0.0..f64::INFINITY).contains(&weight) {
            return Err(wrong_operand(
                link,
                "finite weights that are not negative",
                &member.into(),
            ));
        }
        total += weight;
        if fastrand::f64() * total < weight {
            chosen = Some(choice);
        }
    }
    chosen
        .map(Term::from)
        .ok_or_else(|| wrong_arity(link, "a weight above zero"))
}
