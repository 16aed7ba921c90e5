//! The vector-Jacobian product of each operation.
//!
//! An adjoint with one element stands for that number at every position. Where a function has a kink,
//! the gradient is one of its subgradients: equal extremes share it, and `abs` and `relu` give 0 at 0.

use std::sync::Arc;

use super::RowGradient;
use super::term::Term;
use crate::backend::{Precision, Product, Routine};
use crate::buffer::{Csr, Element};
use crate::error::{Error, Result};
use crate::graph::{Node, Op, SparseTensor, Tensor, repeat};
use crate::ops::{Aggregate, Binary, Reduction, Unary};

/// What one use of a node adds to its adjoint.
pub(super) enum Share {
    Dense(Term),
    Rows(RowGradient),
}

impl From<Term> for Share {
    fn from(term: Term) -> Self {
        Self::Dense(term)
    }
}

macro_rules! define_derivatives {
    (
        unary { $($unary:ident, $_u:ident, $_u_link:ident: $_u_cost:ident, $_u_doc:literal,
                  $_u_rust:expr, $_u_opencl:literal, $derivative:expr;)* }
        binary { $($binary:ident, $_b:ident, $_b_link:ident: $_b_cost:ident, $_b_doc:literal,
                   $_b_rust:expr, $_b_opencl:literal, $partials:expr;)* }
    ) => {
        fn derivative(function: Unary) -> fn(&Term, &Term) -> Term {
            match function {
                $(Unary::$unary => $derivative,)*
                Unary::Not => unreachable!("a Boolean has no adjoint"),
            }
        }

        fn partials(function: Binary) -> fn(&Term, &Term, &Term) -> [Term; 2] {
            match function {
                $(Binary::$binary => $partials,)*
                Binary::Add => |x, _, _| [1.0, 1.0].map(|sign| x.constant(sign)),
                Binary::Subtract => |x, _, _| [1.0, -1.0].map(|sign| x.constant(sign)),
                Binary::Multiply => |x, y, _| [y.clone(), x.clone()],
                Binary::Divide => |_, y, quotient| [1.0 / y, -1.0 * quotient / y],
                Binary::Min | Binary::Max => |x, y, extreme| {
                    let hits = [x, y].map(|own| own.equals(extreme));
                    let count = &hits[0] + &hits[1];
                    hits.map(|hit| hit / &count)
                },
                Binary::Less | Binary::Equal | Binary::And | Binary::Or => {
                    unreachable!("a Boolean has no adjoint")
                }
            }
        }
    };
}

crate::elementwise_functions!(define_derivatives);

/// The share of the operand at `position` in a node's adjoint.
pub(super) fn share(node: &Arc<Node>, position: usize, adjoint: &Term) -> Result<Share> {
    let operand = &node.operands[position];
    let term = |position: usize| Term::of(&node.operands[position]);
    let result = Term::of(node);
    // One element that has met all of the node's gets the sum of their shares.
    let summed = |share: Term| match share.len() {
        _ if operand.len == node.len => share,
        1 => node.len as f64 * share,
        _ => share.tensor().reduce(Reduction::Sum).into(),
    };
    let whole = adjoint.spread(node.len);
    Ok(Share::Dense(match node.op {
        Op::Alias(_) => adjoint.clone(),
        Op::Unary(function) => adjoint * derivative(function)(&term(0), &result),
        Op::Binary(function) => {
            summed(adjoint * &partials(function)(&term(0), &term(1), &result)[position])
        }
        Op::Select if position == 1 => summed(term(0).or_zero(adjoint.clone())),
        Op::Select => summed(term(0).choose(&adjoint.constant(0.0), adjoint)),
        Op::Convert => summed(adjoint.tensor().convert(operand.element).into()),
        Op::Resize => whole.resize(operand.len, 0.0).into(),
        Op::Gather if position == 1 => term(1).constant(0.0),
        Op::Gather => {
            return Ok(Share::Rows(RowGradient {
                indices: gathered_indices(&term(1), operand.len),
                rows: whole,
            }));
        }
        Op::Repeat { times, .. } if adjoint.len() == 1 => times as f64 * adjoint,
        Op::Repeat { inner, times } => sum_along(whole, times, inner)?,
        Op::Window {
            pitch,
            shift,
            width,
        } => whole.window(width, -shift, pitch).into(),
        Op::Reduce(reduction) => share_of_reduction(reduction, &term(0), &result, adjoint, 1)?,
        Op::ReduceAxis {
            reduction, inner, ..
        } => share_of_reduction(reduction, &term(0), &result, adjoint, inner)?,
        Op::RunningSum => reversed(reversed(whole)?.running_sum())?.into(),
        Op::Filter => {
            let places = term(1)
                .tensor()
                .convert(Element::F64)
                .running_sum()
                .minus(1.0)?;
            term(1).or_zero(whole.gather(places).into())
        }
        Op::Call(ref call) => return share_of_routine(&call.routine, node, position, whole),
        _ => {
            return Err(Error::NoGradient {
                operation: "a gradient's own routine",
            });
        }
    }))
}

/// The indices that a gather from `len` elements really reads.
fn gathered_indices(indices: &Term, len: usize) -> Tensor {
    if !indices.tensor().element().is_float() {
        return indices.tensor();
    }
    let last = indices.constant((len - 1) as f64);
    let whole = indices.map(Unary::Floor);
    let nearest = &whole + (indices - &whole + indices.constant(-0.5)).map(Unary::Heaviside);
    nearest
        .zip(Binary::Min, &last)
        .tensor()
        .convert(Element::U32)
}

fn reversed(tensor: Tensor) -> Result<Tensor> {
    let last = Tensor::scalar(Element::F64, (tensor.len() - 1) as f64);
    let indices = last.minus(Tensor::positions(Element::F64, tensor.len()))?;
    Ok(tensor.gather(indices))
}

/// The sum of each set of `extent` elements that lie `inner` apart.
fn sum_along(tensor: Tensor, extent: usize, inner: usize) -> Result<Term> {
    let slabs = tensor.len() / (extent * inner);
    let sums = tensor
        .reshape(&[slabs, extent, inner])?
        .reduce_axis(Reduction::Sum, 1)?;
    Ok(sums.into())
}

fn share_of_reduction(
    reduction: Reduction,
    terms: &Term,
    result: &Term,
    adjoint: &Term,
    inner: usize,
) -> Result<Term> {
    let extent = terms.len() / result.len();
    let to_terms = |each: &Term| match each.len() {
        1 => each.clone(),
        _ => repeat(each.tensor(), inner, extent).into(),
    };
    if reduction == Reduction::Sum {
        return Ok(to_terms(adjoint));
    }
    // Each use has a mask of its own, which fuses and is not stored.
    let is_extreme = || terms.equals(&to_terms(result));
    let counts = sum_along(is_extreme().spread(terms.len()), extent, inner)?;
    Ok(is_extreme().or_zero(to_terms(&(adjoint / counts))))
}

fn share_of_routine(
    routine: &Routine,
    node: &Arc<Node>,
    position: usize,
    adjoint: Tensor,
) -> Result<Share> {
    let operands = Vec::from_iter(node.operands.iter().map(|own| Term::of(own).tensor()));
    let rows_of = |tensor: Tensor, width: usize| {
        let height = tensor.len() / width;
        tensor.reshape(&[height, width])
    };
    let dense = match *routine {
        Routine::MatMul(product) => share_of_product(product, &operands, position, adjoint)?,
        Routine::Operand { .. } => adjoint,
        Routine::Transpose { width } => rows_of(adjoint, node.len / width)?.transpose()?,
        Routine::TakeRows { .. } => {
            return Ok(Share::Rows(RowGradient {
                indices: operands[1].clone(),
                rows: adjoint,
            }));
        }
        Routine::Sort | Routine::TopK { .. } => {
            let values = Term::of(node).tensor();
            return Ok(Share::Rows(RowGradient {
                indices: Tensor::from_op(Op::Output(1), Element::U32, node.len, [values]),
                rows: adjoint,
            }));
        }
        Routine::PutRows { width } if position == 0 => {
            let zeros = Tensor::zeros(node.element, operands[2].len());
            rows_of(adjoint, width)?.put_rows(operands[1].clone(), zeros)?
        }
        Routine::PutRows { width } => rows_of(adjoint, width)?.take_rows(operands[1].clone())?,
        Routine::ScatterAdd { width, .. } => {
            rows_of(adjoint, width)?.take_rows(operands[0].clone())?
        }
        Routine::ReduceRows { ref csr, aggregate } => {
            share_of_terms(csr, aggregate, &operands[0].clone().into(), node, adjoint)?.tensor()
        }
        Routine::SparseMatMul {
            ref csr,
            width,
            aggregate: Aggregate::Sum,
        } if position == 1 => {
            let transposed = csr.transposed()?;
            let values = operands[0]
                .clone()
                .gather(transposed.permutation.clone().into());
            SparseTensor::new(&transposed.csr, values)?
                .matmul(rows_of(adjoint, width)?, Aggregate::Sum)?
        }
        Routine::SparseMatMul {
            ref csr,
            width,
            aggregate,
        } => {
            let columns = Tensor::from(csr.columns().clone());
            let sent = Term::from(rows_of(operands[1].clone(), width)?.take_rows(columns.clone())?);
            let values = Term::from(repeat(operands[0].clone(), 1, width));
            let shares = share_of_terms(csr, aggregate, &(&values * &sent), node, adjoint)?;
            if position == 1 {
                return Ok(Share::Rows(RowGradient {
                    indices: columns,
                    rows: (shares * values).tensor(),
                }));
            }
            sum_along((shares * sent).tensor(), width, 1)?.tensor()
        }
        Routine::CrossEntropy { .. } => {
            let logits = operands[0].clone();
            let normalizers = Tensor::from_op(
                Op::Output(1),
                node.element,
                node.len,
                [Term::of(node).tensor()],
            );
            logits.cross_entropy_gradient(
                operands[1].clone(),
                normalizers,
                adjoint,
                Precision::Full,
            )
        }
        Routine::PairScores(pairs) => {
            Tensor::pair_gradient(pairs, &operands, adjoint, position == 1)
        }
        _ => {
            return Err(Error::NoGradient {
                operation: routine.name(),
            });
        }
    };
    Ok(Term::from(dense).into())
}

/// Gradients are often too small for `f16`. TF32 has as many digits.
fn backward_precision(product: Product) -> Precision {
    match product.precision {
        Precision::F16 => Precision::Tf32,
        other => other,
    }
}

/// A node's adjoint, with the work done that the shares of all its operands need.
pub(super) fn prepared(node: &Node, adjoint: Term) -> Term {
    match &node.op {
        Op::Call(call) => match call.routine {
            Routine::MatMul(product) => {
                let adjoint = adjoint.spread(node.len);
                adjoint
                    .into_operand(product.width, backward_precision(product))
                    .into()
            }
            _ => adjoint,
        },
        _ => adjoint,
    }
}

fn share_of_product(
    product: Product,
    operands: &[Tensor],
    side: usize,
    adjoint: Tensor,
) -> Result<Tensor> {
    let Product {
        height,
        inner,
        width,
        is_transposed,
        ..
    } = product;
    let precision = backward_precision(product);
    let other_side = 1 - side;
    let [rows, columns] = [[height, inner], [inner, width]][other_side];
    let other = operands[other_side].clone();
    let [other, other_transposed] = if is_transposed[other_side] {
        let stored = other.reshape(&[columns, rows])?;
        [stored.clone().transpose()?, stored]
    } else {
        let stored = other.reshape(&[rows, columns])?;
        [stored.clone(), stored.transpose()?]
    };
    let adjoint = adjoint.reshape(&[height, width])?;
    match (side, is_transposed[side]) {
        (0, false) => adjoint.matmul_in(other_transposed, precision),
        (0, true) => other.matmul_in(adjoint.transpose()?, precision),
        (_, false) => other_transposed.matmul_in(adjoint, precision),
        (_, true) => adjoint.transpose()?.matmul_in(other, precision),
    }
}

/// The adjoint of the `terms`, a row for each entry, which `node` has aggregated by the rows of `csr`.
fn share_of_terms(
    csr: &Csr,
    aggregate: Aggregate,
    terms: &Term,
    node: &Arc<Node>,
    adjoint: Tensor,
) -> Result<Term> {
    let shape = [csr.height(), node.len / csr.height()];
    let entry_rows = Tensor::from(csr.map_entries(|row, _| row)?);
    let to_entries = |each: Tensor| -> Result<Term> {
        Ok(each.reshape(&shape)?.take_rows(entry_rows.clone())?.into())
    };
    if aggregate == Aggregate::Sum {
        return to_entries(adjoint);
    }
    let is_extreme = terms.equals(&to_entries(Term::of(node).tensor())?);
    let hits = is_extreme
        .tensor()
        .reshape(&[csr.entry_count(), shape[1]])?;
    let counts = Term::from(hits.scatter_add(entry_rows.clone(), shape[0])?);
    Ok(is_extreme.or_zero(to_entries((Term::from(adjoint) / counts).tensor())?))
}
