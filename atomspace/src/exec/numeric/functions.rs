//! Elementwise functions of one vector or two, and reductions.

use tensor::{Binary, LengthRule, Literal, Reduction, Tensor, Unary};

use super::arithmetic::{flatten, to_symbolic_members};
use super::operand::{length_rule, operand};
use super::queries::{is_empty_query, query_as_vector, reduced_operand, vector_operand};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, exactly};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

macro_rules! define_rules {
    (
        unary { $($unary:ident, $_method:ident, $unary_link:ident: $($_rest:expr),+;)* }
        binary { $($binary:ident, $_binary_method:ident, $binary_link:ident: $($_binary_rest:expr),+;)* }
    ) => {
        /// A rule for each row of the table of elementwise functions.
        pub(super) const ELEMENTWISE_RULES: Rules = &[
            $(($unary_link, Pure(|context, link| unary(context, link, Unary::$unary))),)*
            $(($binary_link, Pure(|context, link| binary(context, link, Binary::$binary))),)*
        ];
    };
}

tensor::elementwise_functions!(define_rules);

pub(super) const RULES: Rules = &[
    (RandomNumberLink, Pure(random_number)),
    (
        AccumulateLink,
        Pure(|context, link| reduce(context, link, Reduction::Sum)),
    ),
    (
        MinElementLink,
        Pure(|context, link| reduce(context, link, Reduction::Min)),
    ),
    (
        MaxElementLink,
        Pure(|context, link| reduce(context, link, Reduction::Max)),
    ),
    (
        ArgMinLink,
        Pure(|context, link| reduce(context, link, Reduction::ArgMin)),
    ),
    (
        ArgMaxLink,
        Pure(|context, link| reduce(context, link, Reduction::ArgMax)),
    ),
    (RunningSumLink, Pure(running_sum)),
];

/// The functions that OpenCog's AtomSpace has too. As there, such a link is its own result if it
/// has nothing to work on. The others give an empty vector, or an error.
const OPENCOG_FUNCTIONS: &[Type] = &[
    FloorLink,
    HeavisideLink,
    ExpLink,
    Log2Link,
    SineLink,
    CosineLink,
    TanLink,
    PowLink,
    RandomNumberLink,
];

/// The link over its simplified operands, of which some are not numbers yet.
fn unevaluated(context: &Context, link: &Atom, operands: Vec<Term>) -> Result<Term> {
    if let Some(rows) = operands
        .iter()
        .find(|operand| operand.value_type().is_a(LinkValue))
    {
        if !link.atom_type().is_any(OPENCOG_FUNCTIONS) {
            return Err(rows.refused_by(link, "numbers"));
        }
        return Ok(link.into());
    }
    let members = to_symbolic_members(context, link, operands)?;
    Ok(Atom::unchecked_link(link.atom_type(), &members)?.into())
}

fn unary(context: &mut Context, link: &Atom, op: Unary) -> Result<Term> {
    let [member] = exactly(link)?;
    let operand = operand(context, member)?;
    // OpenCog leaves a function of an empty vector as it is. A loss or a `Formula` needs numbers.
    let needs_numbers = operand.query_terms().is_some()
        || context.learning.is_active()
        || context.refuses_unequal_lengths;
    match query_as_vector(context, link, operand)? {
        Term::Numeric(tensor)
            if tensor.is_empty()
                && !needs_numbers
                && link.atom_type().is_any(OPENCOG_FUNCTIONS) =>
        {
            Ok(link.into())
        }
        Term::Numeric(tensor) => Ok(Term::Numeric(tensor.unary(op))),
        other => unevaluated(context, link, vec![other]),
    }
}

fn binary(context: &mut Context, link: &Atom, op: Binary) -> Result<Term> {
    with_two_operands(context, link, |left, right, rule| {
        left.binary(op, right, rule)
    })
}

fn with_two_operands(
    context: &mut Context,
    link: &Atom,
    apply: impl FnOnce(Tensor, Tensor, LengthRule) -> tensor::Result<Tensor>,
) -> Result<Term> {
    let [left, right] = exactly(link)?;
    let rule = length_rule(context, LengthRule::BroadcastOrTruncate);
    match (
        vector_operand(context, link, left)?,
        vector_operand(context, link, right)?,
    ) {
        (Term::Numeric(left), Term::Numeric(right)) => Ok(Term::Numeric(apply(left, right, rule)?)),
        (left, right) => unevaluated(context, link, vec![left, right]),
    }
}

fn random_number(context: &mut Context, link: &Atom) -> Result<Term> {
    context.memo.note_sample();
    with_two_operands(context, link, |low, high, rule| {
        if let (Some(low), Some(high)) = (low.as_literal(), high.as_literal()) {
            return Ok(low
                .zip(high, rule, |low, high| low + (high - low) * fastrand::f64())?
                .into());
        }
        let width = high.binary(Binary::Subtract, low.clone(), rule)?;
        let fractions = Tensor::random(width.element(), width.len(), fastrand::u64(..))
            .reshape(&width.extents())?;
        low.binary(Binary::Add, width.times(fractions)?, rule)
    })
}

/// Reduces a vector to one number, or the members of a `LinkValue` to one vector.
fn reduce(context: &mut Context, link: &Atom, reduction: Reduction) -> Result<Term> {
    let [member] = exactly(link)?;
    match reduced_operand(context, link, member)? {
        Term::Numeric(tensor) => Ok(Term::Numeric(tensor.reduce(reduction))),
        query if reduction == Reduction::Sum && is_empty_query(&query) => Ok(Term::floats(&[0.0])),
        Term::Value(rows) if rows.is_a(LinkValue) && !reduction.returns_position() => {
            let rows = if member.is_a(ValueOfLink) {
                numeric_fields(rows)
            } else {
                rows
            };
            let rows = rows_of(context, link, rows)?;
            Ok(Term::Numeric(reduce_rows(rows, reduction)?))
        }
        other => unevaluated(context, link, vec![other]),
    }
}

/// A stored `LinkValue` that has text beside floats is a record, of which only the floats count.
fn numeric_fields(stored: Value) -> Value {
    let is_float = |field: &Value| field.value_type().is_any(&[FloatValue, Float32Value]);
    match stored.as_values() {
        Some(fields)
            if fields.iter().any(|field| field.is_a(StringValue))
                && fields.iter().any(is_float) =>
        {
            let floats: Vec<Value> = fields
                .iter()
                .filter(|field| is_float(field))
                .cloned()
                .collect();
            floats.into()
        }
        _ => stored,
    }
}

/// The members of a `LinkValue`, each as a vector. A Number among them counts as a `FloatValue`.
pub(super) fn rows_of(context: &mut Context, link: &Atom, rows: Value) -> Result<Vec<Tensor>> {
    let mut members = Vec::new();
    flatten(context, vec![rows.into()], false, &mut members)?;
    let to_row = |member| match member {
        Term::Numeric(tensor) => Ok(match tensor.into_literal() {
            Ok(literal) => literal.into_strong().into(),
            Err(graph) => graph,
        }),
        other => Err(other.refused_by(link, "numbers in each row")),
    };
    members.into_iter().map(to_row).collect()
}

/// The sum, the least or the greatest of rows, element by element. A short row counts as far as
/// it goes.
pub(super) fn reduce_rows(rows: Vec<Tensor>, reduction: Reduction) -> Result<Tensor> {
    let (op, rule) = match reduction {
        Reduction::Min => (Binary::Min, LengthRule::Pad(f64::NAN)),
        Reduction::Max => (Binary::Max, LengthRule::Pad(f64::NAN)),
        _ => (Binary::Add, LengthRule::Pad(0.0)),
    };
    let mut rows = rows.into_iter();
    let Some(mut result) = rows.next() else {
        return Ok(Literal::new(&[]).into());
    };
    for row in rows {
        result = result.binary(op, row, rule)?;
    }
    Ok(result.into_floats())
}

/// The running sum of a vector keeps its atoms.
fn running_sum(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    let operand = reduced_operand(context, link, member)?;
    match query_as_vector(context, link, operand)? {
        Term::Numeric(tensor) => {
            let labels = if tensor.shape().is_none() {
                tensor.axis_labels(0).cloned()
            } else {
                None
            };
            Ok(Term::Numeric(
                tensor.running_sum().with_axis_labels(vec![labels]),
            ))
        }
        other => unevaluated(context, link, vec![other]),
    }
}
