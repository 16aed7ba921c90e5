//! The links that pick rows by position, cut and join arrays, and score a model's answers.

use rayon::prelude::*;
use tensor::{Element, Pairing, Tensor};

use crate::error::{LearningError, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::matrix::{choice_of, count_of};
use crate::exec::numeric::{first_outside, numeric, scalar, to_f64s};
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::matrix::{Axis, LazyMatrix, is_sparse};
use crate::store::Atom;
use crate::types::*;

pub(super) const RULES: Rules = &[
    (RowsAtLink, Pure(rows_at)),
    (ScatterAddLink, Pure(scatter_add)),
    (SliceLink, Pure(slice)),
    (ConcatLink, Pure(concat)),
    (CrossEntropyLink, Pure(cross_entropy)),
    (PairScoresLink, Pure(pair_scores)),
    (ExcludeLink, Pure(exclude)),
];

pub(super) const PAIRINGS: &[(&str, Pairing)] = &[
    ("dot", Pairing::Dot),
    ("manhattan", Pairing::Manhattan),
    ("squares", Pairing::Squares),
    ("moduli", Pairing::Moduli),
];

/// Executes a member that must give numbers, and no sparse matrix.
pub(super) fn dense(context: &mut Context, link: &Atom, member: &Atom) -> Result<Tensor> {
    let tensor = numeric(context, link, member)?;
    if is_sparse(&tensor) {
        let matrix = LazyMatrix::of_tensor(tensor)?;
        return Err(matrix.refuse(link.atom_type().short_name(), "a vector or a dense matrix"));
    }
    Ok(tensor)
}

/// Rounds numbers to positions below `len`. They keep their shape.
fn positions(context: &Context, link: &Atom, numbers: Tensor, len: usize) -> Result<Tensor> {
    let numbers = numbers.into_graph().stop_gradient();
    if let Some(index) = first_outside(context, &numbers, len)? {
        let place = link.excerpt();
        return Err(LearningError::Index { index, len, place }.into());
    }
    Ok(match numbers.element() {
        Element::U32 => numbers,
        _ => numbers.plus(0.5)?.convert(Element::U32),
    })
}

/// Rows that are like those of `matrix`, with the atoms of its columns.
pub(super) fn with_columns_of(rows: Tensor, matrix: &Tensor) -> Term {
    let mut labels = vec![None; rows.extents().len()];
    *labels.last_mut().expect("there is an axis") = matrix.axis_labels(1).cloned();
    Term::Numeric(rows.with_axis_labels(labels))
}

fn axis_number(context: &mut Context, link: &Atom, member: &Atom) -> Result<i64> {
    let axis = scalar(context, link, member)?;
    if axis.fract() != 0.0 {
        return Err(wrong_operand(
            link,
            "a whole number for the axis",
            &member.to_value(),
        ));
    }
    Ok(axis as i64)
}

/// The result has the axes of the indices, and then that of the columns.
fn rows_at(context: &mut Context, link: &Atom) -> Result<Term> {
    let [matrix, indices] = exactly(link)?;
    let matrix = dense(context, link, matrix)?.into_graph();
    let indices = dense(context, link, indices)?;
    let indices = positions(context, link, indices, matrix.extents()[0])?;
    let extents = [&indices.extents()[..], &matrix.extents()[1..]].concat();
    let rows = matrix.clone().take_rows(indices.flatten())?;
    Ok(with_columns_of(rows.reshape(&extents)?, &matrix))
}

fn scatter_add(context: &mut Context, link: &Atom) -> Result<Term> {
    let [rows, indices, count] = exactly(link)?;
    let rows = dense(context, link, rows)?.into_graph();
    let indices = dense(context, link, indices)?;
    let count = count_of(context, link, count)?;
    let indices = positions(context, link, indices.flatten(), count)?;
    Ok(with_columns_of(
        rows.clone().scatter_add(indices, count)?,
        &rows,
    ))
}

fn slice(context: &mut Context, link: &Atom) -> Result<Term> {
    let [axis, start, end, array] = link.members() else {
        return Err(wrong_arity(link, "an axis, a start, an end and an array"));
    };
    let axis = axis_number(context, link, axis)?;
    let indices = count_of(context, link, start)?..count_of(context, link, end)?;
    let array = dense(context, link, array)?.into_graph();
    Ok(Term::Numeric(array.slice(axis, indices)?))
}

fn concat(context: &mut Context, link: &Atom) -> Result<Term> {
    let [axis, _, ..] = link.members() else {
        return Err(wrong_arity(link, "an axis and arrays"));
    };
    let axis = axis_number(context, link, axis)?;
    let mut parts = Vec::new();
    for member in &link.members()[1..] {
        parts.push(dense(context, link, member)?);
    }
    // A Number takes the precision of the others.
    let mut others = parts.iter().filter(|part| !part.is_weak()).peekable();
    if others.peek().is_some() && others.all(|part| part.element() == Element::F32) {
        parts = parts
            .into_iter()
            .map(|part| part.convert(Element::F32))
            .collect();
    }
    Ok(Term::Numeric(Tensor::concat(&parts, axis)?))
}

/// A vector of logits is one row. Targets with atoms choose their rows, if those have atoms too.
fn cross_entropy(context: &mut Context, link: &Atom) -> Result<Term> {
    let [logits, targets] = exactly(link)?;
    let mut logits = dense(context, link, logits)?.into_graph();
    let targets = dense(context, link, targets)?;
    if logits.shape().is_none() {
        logits = logits.clone().reshape(&[1, logits.len()])?;
    }
    if let (Some(atoms), Some(_)) = (
        targets.labels().and_then(Axis::from_labels),
        logits.labels(),
    ) {
        logits = LazyMatrix::of_tensor(logits)?
            .select_rows(&atoms)?
            .into_tensor();
    }
    let targets = positions(context, link, targets.flatten(), logits.extents()[1])?;
    let labels = vec![logits.axis_labels(0).cloned()];
    Ok(Term::Numeric(
        logits.cross_entropy(targets)?.with_axis_labels(labels),
    ))
}

fn pair_scores(context: &mut Context, link: &Atom) -> Result<Term> {
    let [queries, table, pairing, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "queries, a table and a pairing"));
    };
    let queries = dense(context, link, queries)?.into_graph();
    let table = dense(context, link, table)?.into_graph();
    let pairing = choice_of(
        context,
        link,
        pairing,
        PAIRINGS,
        "dot, manhattan, squares or moduli",
    )?;
    let mut labels = vec![
        queries.axis_labels(0).cloned(),
        table.axis_labels(0).cloned(),
    ];
    let mut candidates = None;
    if let Some(member) = optional.first() {
        let numbers = dense(context, link, member)?;
        candidates = Some(positions(context, link, numbers, table.extents()[0])?);
        labels.pop();
    }
    let scores = queries.pair_scores(table, candidates, pairing)?;
    Ok(Term::Numeric(scores.with_axis_labels(labels)))
}

/// A row of `known` is a question's numbers, and then the position of an answer to it.
fn exclude(context: &mut Context, link: &Atom) -> Result<Term> {
    let [scores, questions, known] = exactly(link)?;
    let scores = dense(context, link, scores)?.into_graph();
    let questions = dense(context, link, questions)?;
    let known = dense(context, link, known)?;
    let extents = [&scores, &questions, &known].map(Tensor::extents);
    let width = extents[1].get(1).copied().unwrap_or(1);
    let columns = match [&extents[0][..], &extents[2][..]] {
        [&[height, columns], &[_, known_width]]
            if height * width == questions.len()
                && known_width == width + 1
                && width > 0
                && scores.len() <= i32::MAX as usize =>
        {
            columns
        }
        _ => {
            let expected = "a question for each row of scores, and known rows with one more column";
            return Err(wrong_operand(link, expected, &link.to_value()));
        }
    };

    let questions = to_f64s(context, questions)?;
    let mut rows_of = foldhash::HashMap::<&[u64], Vec<usize>>::default();
    for (row, question) in questions.chunks(width).enumerate() {
        rows_of
            .entry(bytemuck::cast_slice(question))
            .or_default()
            .push(row);
    }
    let known = to_f64s(context, known)?;
    let find = |fact: &[f64]| {
        Some((
            rows_of.get(bytemuck::cast_slice::<f64, u64>(&fact[..width]))?,
            fact[width],
        ))
    };
    let mut places = Vec::new();
    for (rows, index) in known
        .par_chunks(width + 1)
        .filter_map(find)
        .collect::<Vec<_>>()
    {
        if !(0.0..columns as f64).contains(&index) {
            let place = link.excerpt();
            return Err(LearningError::Index {
                index,
                len: columns,
                place,
            }
            .into());
        }
        places.extend(
            rows.iter()
                .map(|row| (row * columns + index as usize) as u32),
        );
    }
    places.par_sort_unstable();
    places.dedup();

    let flat = scores.clone().flatten().into_floats();
    let least = Tensor::scalar(flat.element(), f64::NEG_INFINITY).broadcast_to(places.len());
    Ok(Term::Numeric(
        flat.put_rows(places.into(), least)?.shaped_like(&scores),
    ))
}
