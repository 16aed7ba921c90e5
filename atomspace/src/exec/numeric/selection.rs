//! Decimate, which filters by a mask, and ElementOf, which picks by position.
//!
//! A tensor is filtered or gathered wherever it is. Texts, links and literals are picked from on
//! the host.

use tensor::{Binary, Element, LengthRule, Literal, Reduction, Tensor, Unary};

use super::booleans::mask;
use super::operand::{as_operand, numeric, to_f64s};
use super::queries::query_as_vector;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate};
use crate::exec::rewrite::{Answers, Terms};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::matrix::Axis;
use crate::store::Atom;
use crate::types::{DecimateLink, ElementOfLink};
use crate::value::Value;

pub(super) const RULES: Rules = &[
    (DecimateLink, Pure(decimate)),
    (ElementOfLink, Pure(element_of)),
];

/// Up to here an `f32` holds every whole number. Staying in `f32` suits a device without `f64`.
const MAX_EXACT_F32: usize = 1 << f32::MANTISSA_DIGITS;

/// Makes a result something to pick from. If it is a link, it is not executed again.
fn as_source(context: &mut Context, result: Term) -> Result<Term> {
    match as_operand(context, result)? {
        Term::Value(value) => Ok(context.contents(&value)?.into_owned().into()),
        numeric => Ok(numeric),
    }
}

fn decimate(context: &mut Context, link: &Atom) -> Result<Term> {
    let [mask_member, source] = exactly(link)?;
    let mask = mask(context, link, mask_member)?;
    let result = evaluate(context, source)?;
    let is_query =
        matches!(&result, Term::Value(value) if value.downcast_ref::<Answers>().is_some());
    let source = source_for_mask(context, link, result, &mask)?;
    let len = source_len(link, &source)?;
    if context.refuses_unequal_lengths && mask.len() != len {
        return Err(tensor::ShapeError::Lengths {
            left: len,
            right: mask.len(),
        }
        .into());
    }

    match source {
        Term::Numeric(vector) if has_labels(&mask) || has_labels(&vector) => Ok(Term::Numeric(
            filter_labelled(context, link, mask, vector.into_graph())?,
        )),
        Term::Numeric(vector) if vector.as_literal().is_none() || !mask.is_plain_vector() => {
            Ok(Term::Numeric(filter(context, mask, vector.into_graph())?))
        }
        source => {
            check_same_order(link, &mask, &source, is_query)?;
            let bits = to_f64s(context, mask)?;
            let positions: Vec<usize> = (0..bits.len().min(len))
                .filter(|&position| bits[position] != 0.0)
                .collect();
            pick(source, &positions)
        }
    }
}

fn has_labels(tensor: &Tensor) -> bool {
    tensor.axis_labels(0).is_some() || tensor.axis_labels(1).is_some()
}

/// The atoms of a vector, if it has any.
fn atoms_of_vector(tensor: &Tensor) -> Option<Axis> {
    if tensor.shape().is_some() {
        return None;
    }
    Axis::from_labels(tensor.labels()?)
}

/// A labelled mask may have been computed from a query's numbers. Those then become a vector too.
fn source_for_mask(
    context: &mut Context,
    link: &Atom,
    result: Term,
    mask: &Tensor,
) -> Result<Term> {
    if let Term::Value(value) = &result
        && !mask.is_plain_vector()
    {
        let terms = Term::Value(Answers::as_terms(value.clone()));
        if terms.query_terms().is_some_and(Terms::has_computed_numbers) {
            return query_as_vector(context, link, terms);
        }
    }
    as_source(context, result)
}

/// The mask and the vector meet as they do in Where. What remains of a vector keeps its atoms.
fn filter_labelled(context: &Context, link: &Atom, mask: Tensor, vector: Tensor) -> Result<Tensor> {
    let combined = mask
        .clone()
        .select(vector.clone(), 0.0.into(), LengthRule::Broadcast)?;
    if mask.len() != combined.len() || vector.len() != combined.len() {
        let expected = "a mask with one element for each element of its vector";
        return Err(Term::Numeric(mask).refused_by(link, expected));
    }
    let Some(atoms) = atoms_of_vector(&combined) else {
        return filter(context, mask, vector);
    };

    let mask = context.runtime().compute(&mask)?;
    let bits = to_f64s(context, mask.clone())?;
    let selected = atoms.iter().zip(&bits).filter(|&(_, &bit)| bit != 0.0);
    let remaining: Axis = selected.map(|(atom, _)| atom.clone()).collect();
    Ok(vector
        .filter(mask, remaining.len())?
        .with_labels(remaining.to_labels()))
}

/// The result's length must be known now, so the mask is computed and counted first.
fn filter(context: &Context, mask: Tensor, vector: Tensor) -> Result<Tensor> {
    let len = mask.len().min(vector.len());
    let mask = context.runtime().compute(&mask.resize(len, 0.0))?;
    let counter = if vector.element() == Element::F32 && len <= MAX_EXACT_F32 {
        Element::F32
    } else {
        Element::F64
    };
    let count = to_f64s(
        context,
        mask.clone().convert(counter).reduce(Reduction::Sum),
    )?[0];
    Ok(vector.resize(len, 0.0).filter(mask, count as usize)?)
}

/// Refuses a mask over atoms for the same atoms in another order, or for a query's in any other.
fn check_same_order(link: &Atom, mask: &Tensor, source: &Term, is_query: bool) -> Result<()> {
    let Some(atoms) = atoms_of_vector(mask) else {
        return Ok(());
    };
    let members: Vec<Value> = match source {
        Term::Value(Value::Atom(list)) => list.members().iter().map(Value::from).collect(),
        Term::Value(Value::Link(members)) => members.to_vec(),
        _ => return Ok(()),
    };
    let is_aligned = members.len() == atoms.len()
        && members
            .iter()
            .zip(atoms.iter())
            .all(|(member, label)| is_labelled_by(member, label));
    if is_aligned || members.is_empty() {
        return Ok(());
    }
    let is_a_label = |member: &Value| {
        member
            .as_atom()
            .is_some_and(|atom| atoms.position(atom).is_some())
    };
    if is_query || members.iter().all(is_a_label) {
        return Err(source.refused_by(
            link,
            "the atoms of its mask in their order, as RowsOf gives them",
        ));
    }
    Ok(())
}

/// The label of a query's row of several groundings is a link of those.
fn is_labelled_by(member: &Value, label: &Atom) -> bool {
    match member {
        Value::Link(row) => row
            .iter()
            .cloned()
            .eq(label.members().iter().map(Value::from)),
        _ => member
            .as_atom()
            .is_some_and(|atom| atom.same_content(label)),
    }
}

fn element_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let [indices, source] = exactly(link)?;
    let indices = numeric(context, link, indices)?;
    let result = evaluate(context, source)?;
    let source = match as_source(context, result)? {
        Term::Numeric(vector) if vector.as_literal().is_none() => {
            let indices = checked_indices(context, indices, vector.len())?;
            return Ok(Term::Numeric(vector.gather(indices)));
        }
        void @ Term::Value(Value::Void) => return Ok(void),
        source => source,
    };

    let positions = to_positions(&to_f64s(context, indices)?, source_len(link, &source)?)?;
    match (&source, &positions[..]) {
        (Term::Value(Value::Atom(link)), &[only]) => Ok((&link.members()[only]).into()),
        (Term::Value(Value::Link(members) | Value::Section(members)), &[only]) => {
            Ok(members[only].clone().into())
        }
        _ => pick(source, &positions),
    }
}

/// Refuses an index that is out of range. Indices on a device are checked there.
fn checked_indices(context: &Context, indices: Tensor, len: usize) -> Result<Tensor> {
    if let Some(literal) = indices.as_literal() {
        to_positions(literal, len)?;
        let rounded: Vec<f64> = literal.iter().map(|index| index.round()).collect();
        let element = if u32::try_from(len).is_ok() {
            Element::U32
        } else {
            Element::F64
        };
        return Ok(Tensor::from_f64s(element, &rounded));
    }

    let mut indices = indices.into_floats().stop_gradient();
    if !indices.has_parameters() {
        indices = context.runtime().compute(&indices)?;
    }
    match first_outside(context, &indices, len)? {
        Some(index) => Err(Error::OutOfRange { index, len }),
        None => Ok(indices),
    }
}

/// The first index that does not round to a position below `len`. Those of a training step are not
/// computed if all that they are drawn from are in range, so that the step can be replayed.
pub(in crate::exec) fn first_outside(
    context: &Context,
    indices: &Tensor,
    len: usize,
) -> Result<Option<f64>> {
    if indices.has_parameters()
        && let Some(sources) = indices.possible_indices()
    {
        let mut outside = 0.0;
        for source in sources {
            outside += count_outside(context, source, len)?;
        }
        if outside == 0.0 {
            return Ok(None);
        }
    }
    if count_outside(context, indices.clone(), len)? == 0.0 {
        return Ok(None);
    }
    // Only now are the indices downloaded, to name the first that is wrong.
    let indices = to_f64s(context, indices.clone())?;
    Ok(indices
        .iter()
        .copied()
        .find(|&index| to_positions(&[index], len).is_err()))
}

fn count_outside(context: &Context, indices: Tensor, len: usize) -> Result<f64> {
    let indices = indices.flatten().into_floats();
    // The bounds end in a half, which takes one more bit.
    let element = if len < MAX_EXACT_F32 / 2 {
        indices.element()
    } else {
        Element::F64
    };
    let is_above = Tensor::scalar(element, -0.5).less_than(indices.clone())?;
    let is_below = indices.less_than(Tensor::scalar(element, len as f64 - 0.5))?;
    let is_outside = is_above
        .binary(Binary::And, is_below, LengthRule::Broadcast)?
        .unary(Unary::Not);
    Ok(to_f64s(context, is_outside.convert(element).reduce(Reduction::Sum))?[0])
}

/// Rounds each index, and refuses one that is not below `len`.
fn to_positions(indices: &[f64], len: usize) -> Result<Vec<usize>> {
    let to_position = |&index: &f64| {
        if index > -0.5 && index < len as f64 - 0.5 {
            Ok(index.round() as usize)
        } else {
            Err(Error::OutOfRange { index, len })
        }
    };
    indices.iter().map(to_position).collect()
}

fn source_len(link: &Atom, source: &Term) -> Result<usize> {
    match source {
        Term::Numeric(tensor) => Ok(tensor.len()),
        Term::Value(Value::String(texts)) => Ok(texts.len()),
        Term::Value(Value::Link(members) | Value::Section(members)) => Ok(members.len()),
        Term::Value(Value::Atom(atom)) if atom.is_link() => Ok(atom.members().len()),
        Term::Value(Value::Void) => Ok(0),
        Term::Value(other) => Err(wrong_operand(
            link,
            "a vector or a link to pick from",
            other,
        )),
        Term::Truth(_) => Ok(1),
    }
}

/// The same kind of literal, vector or link, with the members at these positions.
fn pick(source: Term, positions: &[usize]) -> Result<Term> {
    Ok(match &source {
        Term::Numeric(tensor) => {
            let literal = tensor
                .as_literal()
                .expect("a graph is gathered by a kernel");
            let picked = Literal::from_fn(positions.len(), literal.is_weak(), |index| {
                literal[positions[index]]
            });
            Term::Numeric(picked.into())
        }
        Term::Value(Value::String(texts)) => items_at(texts, positions).into(),
        Term::Value(Value::Link(members) | Value::Section(members)) => {
            items_at(members, positions).into()
        }
        Term::Value(Value::Atom(link)) => {
            Atom::link(link.atom_type(), &items_at(link.members(), positions))?.into()
        }
        _ => source,
    })
}

fn items_at<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions
        .iter()
        .map(|&position| items[position].clone())
        .collect()
}
