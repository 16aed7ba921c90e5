//! The links that take any number of operands: Plus, Minus, Times, Divide, Min and Max.

use tensor::{Binary, Element, LengthRule, Literal, Tensor};

use super::operand::{as_operand, length_rule, operand, to_f64s};
use super::queries::{is_ambiguous_query, note_folded_query, query_as_vector};
use super::symbolic::{self, Operator};
use crate::depth::descend;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::flow::link_value_members;
use crate::exec::rewrite::Answers;
use crate::exec::term::Term;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub(super) const RULES: Rules = &[
    (
        PlusLink,
        Pure(|context, link| arithmetic(context, link, Operator::Plus)),
    ),
    (
        MinusLink,
        Pure(|context, link| arithmetic(context, link, Operator::Minus)),
    ),
    (
        TimesLink,
        Pure(|context, link| arithmetic(context, link, Operator::Times)),
    ),
    (
        DivideLink,
        Pure(|context, link| arithmetic(context, link, Operator::Divide)),
    ),
    (
        MinLink,
        Pure(|context, link| extreme(context, link, Binary::Min)),
    ),
    (
        MaxLink,
        Pure(|context, link| extreme(context, link, Binary::Max)),
    ),
];

#[inline(always)]
fn arithmetic(context: &mut Context, link: &Atom, operator: Operator) -> Result<Term> {
    let [left, right] = link.members() else {
        let operands = all_operands(context, link)?;
        return fold(context, link, operator, operands);
    };
    match (operand(context, left)?, operand(context, right)?) {
        (Term::Numeric(left), Term::Numeric(right)) => {
            let rule = length_rule(context, operator.length_rule());
            Ok(Term::Numeric(left.binary(
                operator.function(),
                right,
                rule,
            )?))
        }
        (left, right) => fold(context, link, operator, vec![left, right]),
    }
}

fn all_operands(context: &mut Context, link: &Atom) -> Result<Vec<Term>> {
    link.members()
        .iter()
        .map(|member| operand(context, member))
        .collect()
}

/// The general case: any number of operands, of any kind. They are folded from the right.
#[inline(never)]
fn fold(
    context: &mut Context,
    link: &Atom,
    operator: Operator,
    mut given: Vec<Term>,
) -> Result<Term> {
    // Plus adds up all of a query's results. The others take them as one vector.
    if operator == Operator::Plus {
        note_folded_query(context, &given);
    } else if given.len() > 1 {
        for operand in &mut given {
            if is_ambiguous_query(operand) {
                *operand = query_as_vector(context, link, operand.clone())?;
            }
        }
    }

    let mut operands = Vec::with_capacity(given.len());
    let was_flattened = flatten(context, given, operator == Operator::Plus, &mut operands)?;
    // `(Minus x)` is built as `(Minus 0 x)`. If x stands for several operands, that 0 must go.
    if was_flattened
        && operator.is_inverse()
        && operands.len() > 2
        && starts_with_identity(link, operator)
    {
        operands.remove(0);
    }
    if !operands
        .iter()
        .all(|operand| matches!(operand, Term::Numeric(_)))
    {
        let atoms = to_symbolic_members(context, link, operands)?;
        return Ok(symbolic::simplify(operator, atoms)?.into());
    }

    let (mut tensors, _) = partition_numeric(operands);
    let rule = length_rule(context, operator.length_rule());
    if rule != LengthRule::Broadcast {
        tensors = pad_to_longest(tensors, operator.identity());
    }
    let Some(mut result) = tensors.pop() else {
        return Ok(Term::Numeric(operator.identity().into()));
    };
    while let Some(left) = tensors.pop() {
        result = left.binary(operator.function(), result, rule)?;
    }
    Ok(Term::Numeric(result))
}

fn starts_with_identity(link: &Atom, operator: Operator) -> bool {
    let [first, _] = link.members() else {
        return false;
    };
    first
        .numbers()
        .is_some_and(|numbers| numbers[..] == [operator.identity()])
}

/// Separates the tensors from the other terms.
fn partition_numeric(terms: Vec<Term>) -> (Vec<Tensor>, Vec<Term>) {
    let mut tensors = Vec::with_capacity(terms.len());
    let mut others = Vec::new();
    for term in terms {
        match term {
            Term::Numeric(tensor) => tensors.push(tensor),
            other => others.push(other),
        }
    }
    (tensors, others)
}

/// Pads each operand that has several elements. If pairs were padded as they met, the padding
/// would miss what a single number further on adds to every element.
fn pad_to_longest(operands: Vec<Tensor>, fill: f64) -> Vec<Tensor> {
    let longest = operands.iter().map(Tensor::len).max().unwrap_or(0);
    if longest <= 1 || !operands.iter().all(Tensor::is_plain_vector) {
        return operands;
    }
    let pad = |operand: Tensor| match operand.len() {
        len if len == 1 || len == longest => operand,
        _ => operand.into_floats().resize(longest, fill),
    };
    operands.into_iter().map(pad).collect()
}

/// Appends the operands to `output`, with each `LinkValue` replaced by its executed members, to any
/// depth. With `opens_sets`, so is each `Set`. Returns whether anything was replaced.
pub(super) fn flatten(
    context: &mut Context,
    operands: Vec<Term>,
    opens_sets: bool,
    output: &mut Vec<Term>,
) -> Result<bool> {
    let mut was_flattened = false;
    for given in operands {
        let members = match &given {
            Term::Value(Value::Atom(set)) if opens_sets && set.is_a(SetLink) => {
                Some(set.members().iter().map(Value::from).collect())
            }
            Term::Value(value) => link_value_members(context, value)?,
            _ => None,
        };
        let Some(members) = members else {
            output.push(given);
            continue;
        };

        let mut inner = Vec::with_capacity(members.len());
        for member in &members {
            inner.push(match member {
                Value::Atom(atom) => operand(context, atom)?,
                value => as_operand(context, Answers::as_terms(value.clone()).into())?,
            });
        }
        descend(1, || flatten(context, inner, opens_sets, output))?;
        was_flattened = true;
    }
    Ok(was_flattened)
}

/// Makes the operands members of a link that stays symbolic, because some have variables.
pub(super) fn to_symbolic_members(
    context: &Context,
    link: &Atom,
    operands: Vec<Term>,
) -> Result<Vec<Atom>> {
    let to_member = |operand| match operand {
        Term::Numeric(tensor) => Atom::number(to_f64s(context, tensor)?),
        Term::Value(Value::Atom(atom)) if atom.is_open() || atom.is_executable() => Ok(atom),
        other => Err(other.refused_by(link, "numbers")),
    };
    operands.into_iter().map(to_member).collect()
}

/// Min or Max, element by element.
fn extreme(context: &mut Context, link: &Atom, op: Binary) -> Result<Term> {
    let given = all_operands(context, link)?;
    note_folded_query(context, &given);
    let mut operands = Vec::new();
    flatten(context, given, false, &mut operands)?;
    let (tensors, mut symbolic) = partition_numeric(operands);

    // Among Numbers alone, one element is not broadcast. That is what OpenCog's AtomSpace does.
    let in_scripts = if tensors.iter().all(Tensor::is_weak) {
        LengthRule::Truncate
    } else {
        LengthRule::BroadcastOrTruncate
    };
    let rule = length_rule(context, in_scripts);
    let longest_number = tensors
        .iter()
        .filter(|tensor| tensor.is_weak())
        .map(Tensor::len)
        .max();
    let mut best: Option<Tensor> = None;
    for tensor in tensors {
        best = Some(match best {
            Some(best) => best.binary(op, tensor, rule)?,
            None => tensor,
        });
    }

    match best {
        Some(best) if symbolic.is_empty() => {
            // The result is a Number if an operand is one, unless that is a mere bound that was
            // broadcast. A Number has no room for a shape, for atoms, or for `f32`.
            let fits_a_number = best.is_plain_vector() && best.element() == Element::F64;
            if fits_a_number && longest_number.is_some_and(|len| len >= best.len()) {
                return Ok(Term::Numeric(
                    Literal::weak(&to_f64s(context, best)?).into(),
                ));
            }
            Ok(Term::Numeric(best))
        }
        _ => {
            symbolic.extend(best.map(Term::Numeric));
            let members = to_symbolic_members(context, link, symbolic)?;
            Ok(Atom::unchecked_link(link.atom_type(), &members)?.into())
        }
    }
}
