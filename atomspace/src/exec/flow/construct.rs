//! Makes an atom or a value of a given type from others, for `LinkSignature` and the constructors.

use super::describe::named_type;
use crate::error::{Error, Result, with_article};
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate_to_value};
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::exec::{Context, plugins, streams};
use crate::store::Atom;
use crate::types::{self, *};
use crate::value::{NarrowValue, Queue, Value};

pub(super) const RULES: Rules = &[(LinkSignatureLink, Pure(link_signature))];

/// See [`Context::make_value`].
pub(in crate::exec) fn make_value(
    context: &mut Context,
    ty: Type,
    arguments: &[Value],
) -> Result<Value> {
    if let Some(format) = NarrowValue::format_of(ty) {
        return NarrowValue::rounding(format, &join_numbers(context, ty, arguments)?);
    }
    match ty {
        types::VoidValue if arguments.is_empty() => Ok(Value::Void),
        types::VoidValue => Err(Error::malformed(ty, "it has no members")),
        types::FloatValue => Ok(join_numbers(context, ty, arguments)?.into()),
        types::Float32Value => {
            let doubles = join_numbers(context, ty, arguments)?;
            let singles: Vec<f32> = doubles.into_iter().map(|number| number as f32).collect();
            Ok(singles.into())
        }
        types::SimpleTruthValue | types::CountTruthValue => {
            make_truth_value(context, ty, arguments)
        }
        types::LinkValue => Ok(arguments.into()),
        types::SectionValue if arguments.len() == 2 => {
            Ok(Value::Section(arguments.iter().cloned().collect()))
        }
        types::SectionValue => {
            let reason = format!("it takes 2 members, but got {}", arguments.len());
            Err(Error::malformed(ty, reason))
        }
        types::QueueValue => Ok(Queue::with_items(ty, arguments.to_vec(), false).into()),
        types::UnisetValue => Ok(Queue::uniset(arguments.to_vec()).into()),
        _ => match streams::constructor(ty).or_else(|| plugins::constructor(ty)) {
            Some(make) => make(context, ty, arguments),
            None => Err(Error::Unsupported {
                what: format!("making {} in this way", with_article(ty)),
            }),
        },
    }
}

fn make_truth_value(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let numbers = join_numbers(context, ty, arguments)?.into();
    match crate::TruthValue::read(&numbers).map(Value::from) {
        Some(truth) if truth.is_a(ty) => Ok(truth),
        _ => {
            let reason = "it takes a mean and a confidence, and if it counts, a count";
            Err(Error::malformed(ty, reason))
        }
    }
}

/// The numbers of all parts, one after another. `ty` is what they are for.
fn join_numbers(context: &mut Context, ty: Type, parts: &[Value]) -> Result<Vec<f64>> {
    let mut numbers = Vec::new();
    for part in parts {
        let Ok(floats) = context.contents(part)?.to_floats() else {
            return Err(Error::wrong_operand(ty.name(), "numbers", part));
        };
        numbers.extend_from_slice(&floats);
    }
    Ok(numbers)
}

/// Makes an atom or a value of the type that the first member names, from the other members.
fn link_signature(context: &mut Context, link: &Atom) -> Result<Term> {
    let [ty, members @ ..] = link.members() else {
        return Err(wrong_arity(link, "a Type"));
    };
    let ty = named_type(context, link, ty)?;

    let takes_expressions = ty.is_any(&[FormulaStream, FutureStream, FlatStream, RelationalValue]);
    let mut arguments = Vec::with_capacity(members.len());
    for member in members {
        if takes_expressions {
            arguments.push(member.into());
        } else {
            arguments.push(evaluate_to_value(context, member)?);
        }
    }

    let made = if ty.is_a(Link) {
        make_link(link, ty, &arguments)?.into()
    } else if ty == NumberNode {
        Atom::number(join_numbers(context, ty, &arguments)?)?.into()
    } else if ty.is_a(Node) {
        Atom::node(ty, &only_text(context, link, &arguments)?)?.into()
    } else if ty == StringValue {
        [only_text(context, link, &arguments)?].into()
    } else {
        make_value(context, ty, &arguments)?
    };
    if matches!(made, Value::Foreign(_)) {
        // A stream or a container has state, so the memo must not share one between two mentions.
        context.memo.note_sample();
    }
    context.store(made).map(Term::Value)
}

fn make_link(signature: &Atom, ty: Type, arguments: &[Value]) -> Result<Atom> {
    let mut members = Vec::with_capacity(arguments.len());
    for argument in arguments {
        let Value::Atom(member) = argument else {
            return Err(wrong_operand(
                signature,
                "atoms for a link's members",
                argument,
            ));
        };
        members.push(member);
    }
    Atom::link(ty, &members)
}

/// The only argument as text: a node's name, a first string, or numbers as a Number spells them.
fn only_text(context: &mut Context, signature: &Atom, arguments: &[Value]) -> Result<String> {
    let [source] = arguments else {
        return Err(wrong_arity(signature, "a Type and one text"));
    };
    match &*context.contents(source)? {
        Value::Atom(node) if !node.is_link() => Ok(node.name().into()),
        Value::String(texts) if !texts.is_empty() => Ok(texts[0].clone()),
        floats @ (Value::Float(_) | Value::Float32(_)) => {
            Ok(Atom::number(floats.to_floats()?)?.name().into())
        }
        _ => Err(wrong_operand(
            signature,
            "a node, a string or numbers",
            source,
        )),
    }
}
