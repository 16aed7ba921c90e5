//! Executes the members of matrix links, each to the kind of operand that its place needs.

use super::sources::{as_table, axis_of_result, is_collection, is_pattern, query_of};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::evaluate_to_value;
use crate::exec::numeric::{numeric, operand, scalar};
use crate::exec::term::{Term, wrong_operand};
use crate::matrix::{Axis, Combine, LazyMatrix, Matrix};
use crate::store::Atom;
use crate::value::Value;

/// A pattern stands for its unweighted sparse matrix, and a table for its sparse matrix.
pub(in crate::exec) fn matrix_of(
    context: &mut Context,
    link: &Atom,
    member: &Atom,
) -> Result<LazyMatrix> {
    if let Some(table) = as_table(member) {
        return Ok(Matrix::of_table(context, table)?.lazy());
    }
    if is_pattern(member) {
        context.memo.note_read();
        return Ok(Matrix::of_query(context, &query_of(member)?, None)?.lazy());
    }
    LazyMatrix::of_tensor(numeric(context, link, member)?)
}

pub(super) fn computed_matrix_of(
    context: &mut Context,
    link: &Atom,
    member: &Atom,
) -> Result<Matrix> {
    matrix_of(context, link, member)?.compute(context)
}

pub(in crate::exec) fn axis_of(context: &mut Context, member: &Atom) -> Result<Axis> {
    context.memo.note_read();
    Axis::of_value(context, &member.to_value())
}

/// Infinity gives `usize::MAX`.
pub(in crate::exec) fn count_of(
    context: &mut Context,
    link: &Atom,
    member: &Atom,
) -> Result<usize> {
    let number = scalar(context, link, member)?;
    if number >= 0.0 && number.floor() == number {
        Ok(number as usize)
    } else {
        Err(wrong_operand(
            link,
            "a whole number from 0 up",
            &member.to_value(),
        ))
    }
}

/// The choice that a node names.
pub(in crate::exec) fn choice_of<T: Copy>(
    context: &mut Context,
    link: &Atom,
    member: &Atom,
    choices: &[(&str, T)],
    expected: &'static str,
) -> Result<T> {
    let given = evaluate_to_value(context, member)?;
    let is_given = |name: &str| match &given {
        Value::Atom(node) => node.name() == name,
        Value::String(texts) => matches!(&texts[..], [text] if **text == *name),
        _ => false,
    };
    match choices.iter().find(|(name, _)| is_given(name)) {
        Some(&(_, choice)) => Ok(choice),
        None => Err(wrong_operand(link, expected, &member.to_value())),
    }
}

pub(super) fn combine_of(context: &mut Context, link: &Atom, member: &Atom) -> Result<Combine> {
    const CHOICES: &[(&str, Combine)] = &[
        ("sum", Combine::Sum),
        ("mean", Combine::Mean),
        ("max", Combine::Max),
        ("min", Combine::Min),
    ];
    choice_of(context, link, member, CHOICES, "sum, mean, max or min")
}

/// What a search's query, or PageRank's restart, can be.
pub(super) enum NumbersOrAtoms {
    Numbers(Matrix),
    Atom(Atom),
    Atoms(Axis),
}

pub(super) fn numbers_or_atoms(context: &mut Context, member: &Atom) -> Result<NumbersOrAtoms> {
    if is_pattern(member) {
        return axis_of(context, member).map(NumbersOrAtoms::Atoms);
    }
    let result = match operand(context, member)? {
        Term::Numeric(tensor) => {
            return LazyMatrix::of_tensor(tensor)?
                .compute(context)
                .map(NumbersOrAtoms::Numbers);
        }
        other => other.into_value(context)?,
    };
    context.memo.note_read();
    match result {
        Value::Atom(atom) if atom.named_type().is_none() && !is_collection(&atom) => {
            Ok(NumbersOrAtoms::Atom(atom))
        }
        atoms => axis_of_result(context, &atoms).map(NumbersOrAtoms::Atoms),
    }
}
