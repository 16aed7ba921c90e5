//! The links that know of shapes: Reshape, AlongAxis and Mean.

use tensor::{Reduction, Tensor};

use super::functions::{reduce_rows, rows_of};
use super::operand::{numeric, scalar, to_f64s};
use super::queries::{is_empty_query, reduced_operand};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::matrix::reduce_sparse_axis;
use crate::exec::term::{Term, exactly};
use crate::limits::MAX_AXES;
use crate::matrix::is_sparse;
use crate::store::Atom;
use crate::types::*;

pub(super) const RULES: Rules = &[
    (ReshapeLink, Pure(reshape)),
    (AlongAxisLink, Pure(along_axis)),
    (MeanLink, Pure(mean)),
];

/// The links that can stand inside AlongAxis. A mean starts as a sum.
const REDUCTIONS: [(Type, Reduction); 6] = [
    (MeanLink, Reduction::Sum),
    (AccumulateLink, Reduction::Sum),
    (MinElementLink, Reduction::Min),
    (MaxElementLink, Reduction::Max),
    (ArgMinLink, Reduction::ArgMin),
    (ArgMaxLink, Reduction::ArgMax),
];

/// One extent may be -1, which stands for whatever makes the length come out right.
fn reshape(context: &mut Context, link: &Atom) -> Result<Term> {
    let [shape, vector] = exactly(link)?;
    let wrong_shape =
        || Term::from(shape).refused_by(link, "1 to 32 whole extents, of which one may be -1");
    let given = numeric(context, link, shape)?;
    if !(1..=MAX_AXES).contains(&given.len()) {
        return Err(wrong_shape());
    }
    let given = to_f64s(context, given)?;
    let are_whole = given
        .iter()
        .all(|&extent| extent.fract() == 0.0 && extent >= -1.0);
    if !are_whole || given.iter().filter(|&&extent| extent < 0.0).count() > 1 {
        return Err(wrong_shape());
    }

    let tensor = numeric(context, link, vector)?;
    let known_len = given.iter().product::<f64>().abs() as usize;
    let inferred = tensor.len() / known_len.max(1);
    let extents: Vec<usize> = given
        .iter()
        .map(|&extent| {
            if extent < 0.0 {
                inferred
            } else {
                extent as usize
            }
        })
        .collect();
    Ok(Term::Numeric(tensor.reshape(&extents)?))
}

fn along_axis(context: &mut Context, link: &Atom) -> Result<Term> {
    let [axis_member, inner] = exactly(link)?;
    let Some(&(_, reduction)) = REDUCTIONS.iter().find(|&&(ty, _)| inner.is_a(ty)) else {
        let expected = "an Accumulate, Mean, MinElement, MaxElement, ArgMin or ArgMax";
        return Err(Term::from(inner).refused_by(link, expected));
    };
    let axis = scalar(context, link, axis_member)?;
    if axis.fract() != 0.0 {
        return Err(Term::from(axis_member).refused_by(link, "a whole number for the axis"));
    }
    let [member] = exactly(inner)?;
    let operand = numeric(context, inner, member)?;
    if is_sparse(&operand) {
        return reduce_sparse_axis(inner, operand, axis as i64);
    }

    let len = operand.len();
    let reduced = operand.reduce_axis(reduction, axis as i64)?;
    if inner.is_a(MeanLink) {
        means_of(reduced, len)
    } else {
        Ok(Term::Numeric(reduced))
    }
}

fn mean(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    match reduced_operand(context, link, member)? {
        query if is_empty_query(&query) => Ok(Term::floats(&[f64::NAN])),
        Term::Numeric(tensor) => {
            let len = tensor.len();
            means_of(tensor.into_graph().reduce(Reduction::Sum), len)
        }
        Term::Value(rows) if rows.is_a(LinkValue) => {
            let rows = rows_of(context, link, rows)?;
            let count = rows.len() as f64;
            Ok(Term::Numeric(
                reduce_rows(rows, Reduction::Sum)?.divided_by(count)?,
            ))
        }
        other => Err(other.refused_by(link, "numbers")),
    }
}

/// `sums` were taken over `len` elements in all.
fn means_of(sums: Tensor, len: usize) -> Result<Term> {
    let terms_of_each = len / sums.len().max(1);
    Ok(Term::Numeric(sums.divided_by(terms_of_each as f64)?))
}
