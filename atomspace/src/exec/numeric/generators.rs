//! Vectors that a kernel makes where they are used, and conversion between element types.

use std::time::SystemTime;

use tensor::{Element, Literal, Tensor};

use super::operand::{
    evaluate_as_terms, expect_numeric, numeric, result_as_operand, scalar, to_f64s,
};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::flow::named_type;
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::limits::MAX_GENERATED_LEN;
use crate::store::Atom;
use crate::types::*;
use crate::value::tensor::element_of;

pub(super) const RULES: Rules = &[
    (RangeLink, Pure(range)),
    (FillLink, Pure(fill)),
    (RandomVectorLink, Pure(random_vector)),
    (ConvertLink, Pure(convert)),
    (TimeLink, Pure(time)),
];

/// The float type that a link's first member names, if it names one, and the other members.
fn split_precision(link: &Atom) -> Result<(Option<Element>, &[Atom])> {
    let members = link.members();
    let Some(ty) = members.first().and_then(Atom::named_type) else {
        return Ok((None, members));
    };
    match element_of(ty) {
        Some(element) if element.is_float() => Ok((Some(element), &members[1..])),
        _ => Err(wrong_operand(
            link,
            "the type FloatValue or Float32Value",
            &(&members[0]).into(),
        )),
    }
}

fn checked_len(link: &Atom, count: f64) -> Result<usize> {
    if count > MAX_GENERATED_LEN as f64 {
        Err(Error::Limit {
            what: "elements in a generated vector",
            limit: MAX_GENERATED_LEN,
        })
    } else if count >= 0.0 && count.fract() == 0.0 {
        Ok(count as usize)
    } else {
        Err(wrong_operand(
            link,
            "a whole length that is not negative",
            &[count].into(),
        ))
    }
}

fn range(context: &mut Context, link: &Atom) -> Result<Term> {
    let (element, members) = split_precision(link)?;
    let mut numbers = Vec::with_capacity(members.len());
    for member in members {
        numbers.push(scalar(context, link, member)?);
    }
    let [start, end, step] = match numbers[..] {
        [end] => [0.0, end, 1.0],
        [start, end] => [start, end, 1.0],
        [start, end, step] => [start, end, step],
        _ => {
            return Err(wrong_arity(
                link,
                "an end; or a start, an end and perhaps a step",
            ));
        }
    };
    if step == 0.0 || !numbers.iter().all(|number| number.is_finite()) {
        return Err(wrong_operand(
            link,
            "finite bounds and a step that is not zero",
            &numbers.into(),
        ));
    }

    let len = checked_len(link, ((end - start) / step).ceil().max(0.0))?;
    let mut range = Tensor::positions(element.unwrap_or(Element::F64), len);
    if members.len() > 1 {
        range = range.times(step)?.plus(start)?;
    }
    Ok(Term::Numeric(range))
}

fn fill(context: &mut Context, link: &Atom) -> Result<Term> {
    let (element, [count, value]) = split_precision(link)? else {
        return Err(wrong_arity(link, "a length and a number"));
    };
    let len = checked_len(link, scalar(context, link, count)?)?;
    let number = numeric(context, link, value)?;
    if number.len() != 1 {
        return Err(wrong_operand(
            link,
            "a single number to repeat",
            &value.into(),
        ));
    }
    let element = element.unwrap_or(number.element());
    Ok(Term::Numeric(number.convert(element).broadcast_to(len)))
}

fn random_vector(context: &mut Context, link: &Atom) -> Result<Term> {
    let (element, [count, seed]) = split_precision(link)? else {
        return Err(wrong_arity(link, "a length and a seed"));
    };
    let len = checked_len(link, scalar(context, link, count)?)?;
    // Adding zero makes -0 the same seed as 0.
    let seed = (scalar(context, link, seed)? + 0.0).to_bits();
    Ok(Term::Numeric(Tensor::random(
        element.unwrap_or(Element::F64),
        len,
        seed,
    )))
}

fn convert(context: &mut Context, link: &Atom) -> Result<Term> {
    let [target, member] = exactly(link)?;
    let ty = named_type(context, link, target)?;
    let element = element_of(ty);
    let is_device_array =
        element.is_none() && ty.is_any(&[FloatValue, Float32Value]) && !ty.is_a(StreamingSig);

    let source = match evaluate_as_terms(context, member)? {
        // A formula would read them as doubles, and round them.
        Term::Value(integers) if is_device_array && integers.has_long_integers() => integers,
        result => {
            let operand = result_as_operand(context, member, result)?;
            let tensor = expect_numeric(context, link, operand)?;
            if let Some(element) = element {
                return Ok(Term::Numeric(tensor.convert(element)));
            }
            if ty == NumberNode {
                return Ok(Term::Numeric(
                    Literal::weak(&to_f64s(context, tensor)?).into(),
                ));
            }
            if !is_device_array {
                return Err(wrong_operand(
                    link,
                    "a type of numeric or Boolean vector",
                    &target.into(),
                ));
            }
            Term::Numeric(tensor.into_graph().into_floats()).into_value(context)?
        }
    };
    // A device's array can be changed in place, so each execution must make a new one.
    context.memo.note_sample();
    context.make_value(ty, &[source]).map(Term::Value)
}

fn time(context: &mut Context, _: &Atom) -> Result<Term> {
    context.memo.note_sample();
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Ok(Term::floats(&[elapsed.as_secs_f64()]))
}
