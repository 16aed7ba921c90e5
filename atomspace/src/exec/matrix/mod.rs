//! The links through which scripts reach matrices.
//!
//! Algebra only extends the tensor graph, so a whole expression is scheduled together. A search, a
//! graph algorithm or a scatter computes its operands first.

mod columns;
mod graphs;
mod members;
mod sources;

use tensor::{Precision, Tensor};

pub(super) use columns::{GatheredColumn, gather_column};
pub(super) use graphs::RULES as GRAPH_RULES;
pub(super) use members::{axis_of, choice_of, count_of, matrix_of};

use self::members::{NumbersOrAtoms, combine_of, computed_matrix_of, numbers_or_atoms};
use self::sources::{as_table, query_of};
use super::Context;
use super::evaluate::Rule::{Effect, Pure};
use super::evaluate::Rules;
use super::numeric::{numeric, scalar, to_f64s};
use super::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::error::{MatrixError, Result};
use crate::exec::flow::evaluate_to_atom;
use crate::matrix::{Axis, Combine, LazyMatrix, Matrix, Metric, Narrow, Nearest, Side, Weights};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub(super) const RULES: Rules = &[
    (GatherLink, Pure(gather)),
    (ScatterLink, Effect(scatter)),
    (SparseMatrixLink, Pure(sparse_matrix)),
    (IncidenceMatrixLink, Pure(sparse_matrix)),
    (
        RowsOfLink,
        Pure(|context, link| atoms_of(context, link, Side::Rows)),
    ),
    (
        ColumnsOfLink,
        Pure(|context, link| atoms_of(context, link, Side::Columns)),
    ),
    (SelectRowsLink, Pure(select_rows)),
    (
        TransposeLink,
        Pure(|context, link| unary(context, link, LazyMatrix::transpose)),
    ),
    (
        SoftmaxLink,
        Pure(|context, link| unary(context, link, LazyMatrix::softmax)),
    ),
    (
        MutualInformationLink,
        Pure(|context, link| unary(context, link, LazyMatrix::mutual_information)),
    ),
    (
        LogSoftmaxLink,
        Pure(|context, link| unary(context, link, LazyMatrix::log_softmax)),
    ),
    (MatrixProductLink, Pure(product)),
    (WithAtomsLink, Pure(with_atoms)),
    (
        ByRowLink,
        Pure(|context, link| expand(context, link, Side::Rows)),
    ),
    (
        ByColumnLink,
        Pure(|context, link| expand(context, link, Side::Columns)),
    ),
    (PassMessagesLink, Pure(pass_messages)),
    (SortLink, Pure(sort)),
    (TopLink, Pure(top)),
    (NearestLink, Pure(nearest)),
    (NarrowLink, Pure(narrow)),
    (SparseSumLink, Pure(sparse_sum)),
];

pub(super) const PRECISIONS: &[(&str, Precision)] = &[
    ("full", Precision::Full),
    ("tf32", Precision::Tf32),
    ("bf16", Precision::Bf16),
    ("f16", Precision::F16),
];

fn lazy_term(matrix: LazyMatrix) -> Term {
    Term::Numeric(matrix.into_tensor())
}

fn computed_term(matrix: Matrix) -> Term {
    lazy_term(matrix.lazy())
}

fn gather(context: &mut Context, link: &Atom) -> Result<Term> {
    let [key, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a key"));
    };
    context.memo.note_read();
    let key = evaluate_to_atom(context, key)?;
    let _isolation = context.space().isolate()?;
    let rows = match optional.first() {
        Some(atoms) => axis_of(context, atoms)?,
        None => Axis::with_key(context, &key),
    };
    let mut default = None;
    if let Some(member) = optional.get(1) {
        let numbers = numeric(context, link, member)?;
        default = Some(to_f64s(context, numbers)?);
    }
    Matrix::gather(context, &rows, &key, default.as_deref()).map(computed_term)
}

fn scatter(context: &mut Context, link: &Atom) -> Result<Term> {
    let [key, matrix, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a key and a matrix"));
    };
    let key = evaluate_to_atom(context, key)?;
    let mut matrix = matrix_of(context, link, matrix)?;
    if let Some(atoms) = optional.first() {
        matrix = matrix.lined_up_with(&axis_of(context, atoms)?, "a scatter onto given atoms")?;
    }
    let matrix = matrix.compute(context)?;
    if matrix.scatter(context, &key)? > 0 {
        key.mark_as_key()?;
    }
    Ok(computed_term(matrix))
}

/// SparseMatrix and IncidenceMatrix, which take the same options.
fn sparse_matrix(context: &mut Context, link: &Atom) -> Result<Term> {
    let [source, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a pattern"));
    };
    context.memo.note_read();
    let weights = weights_of(context, link, optional)?;
    let matrix = if link.is_a(IncidenceMatrixLink) {
        let links = axis_of(context, source)?;
        Matrix::incidence(context, &links, weights.as_ref())?
    } else if let Some(table) = as_table(source) {
        if let Some(key) = optional.first() {
            let expected = "no key beside a table, whose third column has the weights";
            return Err(wrong_operand(link, expected, &key.to_value()));
        }
        Matrix::of_table(context, table)?
    } else {
        Matrix::of_query(context, &query_of(source)?, weights.as_ref())?
    };
    Ok(computed_term(matrix))
}

/// Reads the members `[key [position [default]]]`.
fn weights_of(context: &mut Context, link: &Atom, members: &[Atom]) -> Result<Option<Weights>> {
    let Some(key) = members.first() else {
        return Ok(None);
    };
    let mut weights = Weights::under(&*evaluate_to_atom(context, key)?);
    if let Some(position) = members.get(1) {
        weights = weights.position(count_of(context, link, position)?);
    }
    if let Some(default) = members.get(2) {
        weights = weights.or(scalar(context, link, default)?);
    }
    Ok(Some(weights))
}

fn atoms_of(context: &mut Context, link: &Atom, side: Side) -> Result<Term> {
    let [matrix] = exactly(link)?;
    let matrix = matrix_of(context, link, matrix)?;
    match matrix.atoms(side) {
        Some(atoms) => Ok(Value::foreign(atoms.clone()).into()),
        None => Err(matrix.refuse(
            link.atom_type().short_name(),
            "a matrix with atoms on that side",
        )),
    }
}

fn select_rows(context: &mut Context, link: &Atom) -> Result<Term> {
    let [matrix, atoms] = exactly(link)?;
    let matrix = matrix_of(context, link, matrix)?;
    matrix.select_rows(&axis_of(context, atoms)?).map(lazy_term)
}

fn unary(
    context: &mut Context,
    link: &Atom,
    operation: fn(LazyMatrix) -> Result<LazyMatrix>,
) -> Result<Term> {
    let [matrix] = exactly(link)?;
    operation(matrix_of(context, link, matrix)?).map(lazy_term)
}

fn product(context: &mut Context, link: &Atom) -> Result<Term> {
    let ([left, right], optional @ ([] | [_])) = link
        .members()
        .split_first_chunk()
        .ok_or_else(|| wrong_arity(link, "two matrices"))?
    else {
        return Err(wrong_arity(link, "two matrices, and perhaps a precision"));
    };
    let mut precision = Precision::Full;
    if let [member] = optional {
        precision = choice_of(
            context,
            link,
            member,
            PRECISIONS,
            "the precision full, tf32, bf16 or f16",
        )?;
    }
    let left = matrix_of(context, link, left)?;
    let right = matrix_of(context, link, right)?;
    if left.is_sparse() && right.is_sparse() && precision == Precision::Full {
        return left
            .compute(context)?
            .product(context, &right.compute(context)?)
            .map(computed_term);
    }
    left.product(right, precision).map(lazy_term)
}

fn narrow(context: &mut Context, link: &Atom) -> Result<Term> {
    let [matrix, format] = exactly(link)?;
    let format = choice_of(
        context,
        link,
        format,
        Narrow::NAMED,
        "the format f16, bf16 or i8",
    )?;
    computed_matrix_of(context, link, matrix)?
        .narrow(context, format)
        .map(computed_term)
}

fn sparse_sum(context: &mut Context, link: &Atom) -> Result<Term> {
    let [left, right] = exactly(link)?;
    let left = matrix_of(context, link, left)?;
    left.sparse_sum(matrix_of(context, link, right)?)
        .map(lazy_term)
}

fn with_atoms(context: &mut Context, link: &Atom) -> Result<Term> {
    let [matrix, rows, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix and atoms"));
    };
    let matrix = matrix_of(context, link, matrix)?;
    let rows = axis_of(context, rows)?;
    let columns = optional.first().map(|atoms| axis_of(context, atoms));
    matrix.with_atoms(rows, columns.transpose()?).map(lazy_term)
}

fn expand(context: &mut Context, link: &Atom, side: Side) -> Result<Term> {
    let [sparse, vector] = exactly(link)?;
    let sparse = matrix_of(context, link, sparse)?;
    sparse
        .expand(matrix_of(context, link, vector)?, side)
        .map(lazy_term)
}

fn pass_messages(context: &mut Context, link: &Atom) -> Result<Term> {
    let [graph, features, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix and features"));
    };
    let graph = matrix_of(context, link, graph)?;
    let features = matrix_of(context, link, features)?;
    let combine = match optional.first() {
        Some(member) => combine_of(context, link, member)?,
        None => Combine::Sum,
    };
    graph.pass_messages(features, combine).map(lazy_term)
}

/// What AlongAxis gives, where `reduction` is its inner link and `operand` is a sparse matrix.
pub(super) fn reduce_sparse_axis(reduction: &Atom, operand: Tensor, axis: i64) -> Result<Term> {
    const COMBINATIONS: [(Type, Combine); 4] = [
        (AccumulateLink, Combine::Sum),
        (MeanLink, Combine::Mean),
        (MaxElementLink, Combine::Max),
        (MinElementLink, Combine::Min),
    ];
    let matrix = LazyMatrix::of_tensor(operand)?;
    let Some(&(_, combine)) = COMBINATIONS.iter().find(|&&(ty, _)| reduction.is_a(ty)) else {
        return Err(matrix.refuse(reduction.atom_type().short_name(), "a dense matrix"));
    };
    let matrix = match axis {
        1 | -1 => matrix,
        0 | -2 => matrix.transpose()?,
        _ => return Err(MatrixError::NoSuchAxis { axis }.into()),
    };
    matrix.combine_rows(combine).map(lazy_term)
}

fn sort(context: &mut Context, link: &Atom) -> Result<Term> {
    let [vector] = exactly(link)?;
    matrix_of(context, link, vector)?
        .sort(&context.runtime())
        .map(lazy_term)
}

fn top(context: &mut Context, link: &Atom) -> Result<Term> {
    let [vector, k] = exactly(link)?;
    let vector = matrix_of(context, link, vector)?;
    let k = count_of(context, link, k)?;
    vector.top(&context.runtime(), k).map(lazy_term)
}

fn nearest(context: &mut Context, link: &Atom) -> Result<Term> {
    let [matrix, query, k, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix, a query and a count"));
    };
    let matrix = computed_matrix_of(context, link, matrix)?;
    let mut search = Nearest::new(count_of(context, link, k)?);
    if let Some(metric) = optional.first() {
        search = if metric.is_a(IndexNameNode) {
            context.memo.note_read();
            search.index(metric.name())
        } else {
            let expected = "the metric cosine, dot or euclidean";
            search.metric(choice_of(context, link, metric, Metric::NAMED, expected)?)
        };
    }
    if let Some(among) = optional.get(1) {
        search = search.among(axis_of(context, among)?);
    }
    let found = match numbers_or_atoms(context, query)? {
        NumbersOrAtoms::Numbers(queries) => matrix.nearest(context, &queries, &search)?,
        NumbersOrAtoms::Atom(atom) => matrix.nearest_to(context, &atom, &search)?,
        NumbersOrAtoms::Atoms(atoms) => matrix.nearest_to_each(context, &atoms, &search)?,
    };
    Ok(computed_term(found))
}
