//! Making a value of a given type from others, as LinkSignature and the constructors do.

use super::describe::named_type;
use crate::error::{Error, Result, with_article};
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate_to_value};
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::exec::{Context, plugins, streams};
use crate::store::Atom;
use crate::types::{self, *};
use crate::value::{Queue, Value};

pub const RULES: Rules = &[(LinkSignatureLink, Pure(link_signature))];

impl Context {
    /// Makes a value that is not an atom. Numeric vectors join all the numbers that they are given;
    /// collections take one member an argument; streams take atoms to execute.
    pub fn make_value(&mut self, ty: Type, arguments: &[Value]) -> Result<Value> {
        match ty {
            types::VoidValue if arguments.is_empty() => Ok(Value::Void),
            types::VoidValue => Err(Error::malformed(ty, "it has no members")),
            types::FloatValue => join_numbers(self, ty, arguments).map(Value::from),
            types::Float32Value => Ok(join_numbers(self, ty, arguments)?
                .into_iter()
                .map(|n| n as f32)
                .collect::<Vec<_>>()
                .into()),
            types::SimpleTruthValue | types::CountTruthValue => {
                let truth = crate::TruthValue::read(&join_numbers(self, ty, arguments)?.into())
                    .map(Value::from)
                    .filter(|it| it.is_a(ty));
                truth.ok_or_else(|| {
                    Error::malformed(
                        ty,
                        "it takes a mean and a confidence, and if it counts, a count",
                    )
                })
            }
            types::LinkValue => Ok(arguments.into()),
            types::SectionValue if arguments.len() == 2 => {
                Ok(Value::Section(arguments.iter().cloned().collect()))
            }
            types::SectionValue => Err(Error::malformed(
                ty,
                format!("it takes 2 members, but got {}", arguments.len()),
            )),
            types::QueueValue => Ok(Queue::with_items(ty, arguments.to_vec(), false).into()),
            types::UnisetValue => Ok(Queue::uniset(arguments.to_vec()).into()),
            _ => match streams::constructor(ty).or_else(|| plugins::constructor(ty)) {
                Some(make) => make(self, ty, arguments),
                None => Err(Error::Unsupported {
                    what: format!("making {} in this way", with_article(ty)),
                }),
            },
        }
    }

    /// Like `make_value`, for a value that comes from a file or a store. That runs no code.
    #[doc(hidden)]
    pub fn restore_value(&mut self, ty: Type, arguments: &[Value]) -> Result<Value> {
        crate::depth::without_executing(|| self.make_value(ty, arguments))
            .unwrap_or_else(|| Err(Error::malformed(ty, "making it would execute code")))
    }
}

fn join_numbers(context: &mut Context, ty: Type, parts: &[Value]) -> Result<Vec<f64>> {
    let mut numbers = Vec::new();
    for part in parts {
        let floats = context.contents(part)?.to_floats();
        numbers.extend_from_slice(
            &floats.map_err(|_| Error::wrong_operand(ty.name(), "numbers", part))?,
        );
    }
    Ok(numbers)
}

fn link_signature(context: &mut Context, link: &Atom) -> Result<Term> {
    let [ty, members @ ..] = link.members() else {
        return Err(wrong_arity(link, "a Type"));
    };
    let ty = named_type(context, link, ty)?;
    let takes_expressions = ty.is_any(&[FormulaStream, FutureStream, FlatStream, RelationalValue]);
    let arguments = members.iter().map(|member| {
        if takes_expressions {
            Ok(member.into())
        } else {
            evaluate_to_value(context, member)
        }
    });
    let arguments: Vec<Value> = arguments.collect::<Result<_>>()?;
    let made = if ty.is_a(Link) {
        let atoms = arguments.iter().map(|it| {
            it.as_atom()
                .ok_or_else(|| wrong_operand(link, "atoms for a link's members", it))
        });
        Atom::link(ty, &atoms.collect::<Result<Vec<_>>>()?)?.into()
    } else if ty == NumberNode {
        Atom::number(join_numbers(context, ty, &arguments)?)?.into()
    } else if ty.is_a(Node) || ty == StringValue {
        let [source] = &arguments[..] else {
            return Err(wrong_arity(link, "a Type and one text"));
        };
        let text = text_of(context, source)?
            .ok_or_else(|| wrong_operand(link, "a node, a string or numbers", source))?;
        if ty == StringValue {
            [text].into()
        } else {
            Atom::node(ty, &text)?.into()
        }
    } else {
        context.make_value(ty, &arguments)?
    };
    if matches!(made, Value::Foreign(_)) {
        // It has a state of its own, which two mentions must not share.
        context.memo.note_sample();
    }
    context.keep(made).map(Term::Value)
}

fn text_of(context: &mut Context, source: &Value) -> Result<Option<String>> {
    Ok(match &*context.contents(source)? {
        Value::Atom(node) => (!node.is_link()).then(|| node.name().into()),
        Value::String(texts) => texts.first().cloned(),
        floats @ (Value::Float(_) | Value::Float32(_)) => {
            Some(Atom::number(floats.to_floats()?)?.name().into())
        }
        _ => None,
    })
}
