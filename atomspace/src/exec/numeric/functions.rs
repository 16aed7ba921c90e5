//! Functions of one vector or two: element by element, and reductions.

use super::{Numeric, Ready};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, exactly};
use crate::formula::{Binary, Graph, Lengths, Reduction, Unary};
use crate::store::Atom;
use crate::types::*;

pub const RULES: Rules = &[
    (
        FloorLink,
        Pure(|context, link| context.elementwise(link, Unary::Floor)),
    ),
    (
        HeavisideLink,
        Pure(|context, link| context.elementwise(link, Unary::Heaviside)),
    ),
    (
        AbsLink,
        Pure(|context, link| context.elementwise(link, Unary::Abs)),
    ),
    (
        SqrtLink,
        Pure(|context, link| context.elementwise(link, Unary::Sqrt)),
    ),
    (
        ExpLink,
        Pure(|context, link| context.elementwise(link, Unary::Exp)),
    ),
    (
        LogLink,
        Pure(|context, link| context.elementwise(link, Unary::Log)),
    ),
    (
        Log2Link,
        Pure(|context, link| context.elementwise(link, Unary::Log2)),
    ),
    (
        SineLink,
        Pure(|context, link| context.elementwise(link, Unary::Sine)),
    ),
    (
        CosineLink,
        Pure(|context, link| context.elementwise(link, Unary::Cosine)),
    ),
    (
        TanLink,
        Pure(|context, link| context.elementwise(link, Unary::Tan)),
    ),
    (
        TanhLink,
        Pure(|context, link| context.elementwise(link, Unary::Tanh)),
    ),
    (PowLink, Pure(Context::power)),
    (RandomNumberLink, Pure(Context::random_number)),
    (
        AccumulateLink,
        Pure(|context, link| context.reduction(link, Reduction::Sum)),
    ),
    (
        MinElementLink,
        Pure(|context, link| context.reduction(link, Reduction::Least)),
    ),
    (
        MaxElementLink,
        Pure(|context, link| context.reduction(link, Reduction::Greatest)),
    ),
    (
        ArgMinLink,
        Pure(|context, link| context.reduction(link, Reduction::PositionOfLeast)),
    ),
    (
        ArgMaxLink,
        Pure(|context, link| context.reduction(link, Reduction::PositionOfGreatest)),
    ),
    (RunningSumLink, Pure(Context::running_sum)),
];

impl Context {
    /// The link over its simplified operands, of which some are not numbers yet.
    fn unreduced(&mut self, link: &Atom, operands: Vec<Term>) -> Result<Term> {
        if let Some(rows) = operands
            .iter()
            .find(|operand| operand.value_type().is_a(LinkValue))
        {
            if !is_of_the_reference(link) {
                return Err(rows.refused_by(link, "numbers"));
            }
            return Ok(link.into());
        }
        Atom::unchecked_link(link.atom_type(), &self.as_atoms(link, operands)?).map(Term::from)
    }

    fn elementwise(&mut self, link: &Atom, op: Unary) -> Result<Term> {
        let [member] = exactly(link)?;
        let operand = self.operand(member)?;
        let is_query = operand.query_terms().is_some();
        match self.query_as_vector(link, operand)? {
            // Ours give an empty vector.
            Term::Numeric(empty) if empty.len() == 0 && !is_query && is_of_the_reference(link) => {
                Ok(link.into())
            }
            Term::Numeric(Numeric::Ready(ready)) => Ok(Term::ready(ready.map(|x| op.apply(x)))),
            Term::Numeric(Numeric::Graph(graph)) => Ok(Term::graph(graph.unary(op))),
            other => self.unreduced(link, vec![other]),
        }
    }

    fn of_two(
        &mut self,
        link: &Atom,
        apply: impl FnOnce(Numeric, Numeric) -> Numeric,
    ) -> Result<Term> {
        let [a, b] = exactly(link)?;
        match (self.vector_operand(link, a)?, self.vector_operand(link, b)?) {
            (Term::Numeric(a), Term::Numeric(b)) => Ok(Term::Numeric(apply(a, b))),
            (a, b) => self.unreduced(link, vec![a, b]),
        }
    }

    fn power(&mut self, link: &Atom) -> Result<Term> {
        self.of_two(link, |base, exponent| {
            base.binary(Binary::Power, exponent, Lengths::SpreadOrCut)
        })
    }

    fn random_number(&mut self, link: &Atom) -> Result<Term> {
        self.memo.note_sample();
        let lengths = Lengths::SpreadOrCut;
        self.of_two(link, |low, high| match (low, high) {
            (Numeric::Ready(low), Numeric::Ready(high)) => {
                Numeric::Ready(low.zip(&high, lengths, |low, high| {
                    low + (high - low) * fastrand::f64()
                }))
            }
            (low, high) => {
                let (low, high) = low.graphs(high);
                let width = high.binary(Binary::Subtract, low.clone(), lengths);
                let fractions = Graph::random(width.element(), width.len(), fastrand::u64(..));
                let fractions = fractions.reshape(&width.extents());
                Numeric::Graph(low.binary(
                    Binary::Add,
                    width.binary(Binary::Multiply, fractions, lengths),
                    lengths,
                ))
            }
        })
    }

    fn reduction(&mut self, link: &Atom, reduction: Reduction) -> Result<Term> {
        let [member] = exactly(link)?;
        match self.reduced_operand(link, member)? {
            none if reduction == Reduction::Sum
                && none.query_terms().is_some_and(|terms| terms.len() == 0) =>
            {
                Ok(Term::ready(Ready::floats(&[0.0])))
            }
            Term::Numeric(Numeric::Ready(ready)) => Ok(Term::ready(reduce(&ready, reduction))),
            Term::Numeric(Numeric::Graph(graph)) => Ok(Term::graph(graph.reduce(reduction))),
            Term::Value(rows) if rows.is_a(LinkValue) && !reduction.gives_position() => {
                let rows = if member.is_a(ValueOfLink) {
                    float_fields(rows)
                } else {
                    rows
                };
                let rows = self.rows_of(link, rows)?;
                Ok(Term::Numeric(fold_rows(rows, reduction)))
            }
            other => self.unreduced(link, vec![other]),
        }
    }

    /// The members of a LinkValue, each as a vector.
    pub(super) fn rows_of(&mut self, link: &Atom, rows: crate::Value) -> Result<Vec<Numeric>> {
        let mut members = Vec::new();
        self.splice(vec![rows.into()], false, &mut members)?;
        let row = |member| match member {
            Term::Numeric(Numeric::Ready(mut ready)) => {
                ready.is_number = false;
                Ok(Numeric::Ready(ready))
            }
            Term::Numeric(graph) => Ok(graph),
            other => Err(other.refused_by(link, "numbers in each row")),
        };
        members.into_iter().map(row).collect()
    }

    fn running_sum(&mut self, link: &Atom) -> Result<Term> {
        let [member] = exactly(link)?;
        let operand = self.reduced_operand(link, member)?;
        match self.query_as_vector(link, operand)? {
            Term::Numeric(Numeric::Ready(ready)) => {
                let mut sum = 0.0;
                let add = |at: usize| {
                    sum += ready[at];
                    sum
                };
                Ok(Term::ready(Ready::from_fn(
                    ready.len(),
                    ready.is_number,
                    add,
                )))
            }
            Term::Numeric(Numeric::Graph(graph)) => {
                let labels = graph
                    .labels_along(0)
                    .filter(|_| graph.shape().is_none())
                    .cloned();
                Ok(Term::graph(graph.running_sum().with_labels(vec![labels])))
            }
            other => self.unreduced(link, vec![other]),
        }
    }
}

/// The reference's functions are their own result where they have nothing to work on.
fn is_of_the_reference(link: &Atom) -> bool {
    link.atom_type().is_any(&[
        FloorLink,
        HeavisideLink,
        ExpLink,
        Log2Link,
        SineLink,
        CosineLink,
        TanLink,
        PowLink,
        RandomNumberLink,
    ])
}

/// A stored LinkValue that has text beside FloatValues is a record, whose numbers are those FloatValues.
fn float_fields(stored: crate::Value) -> crate::Value {
    let is_float = |field: &&crate::Value| field.value_type().is_any(&[FloatValue, Float32Value]);
    match stored.as_values() {
        Some(fields)
            if fields.iter().any(|field| field.is_a(StringValue))
                && fields.iter().any(|field| is_float(&field)) =>
        {
            Vec::from_iter(fields.iter().filter(is_float).cloned()).into()
        }
        _ => stored,
    }
}

/// The sum, the least or the greatest of rows, element by element. A short row counts as far as it goes.
pub(super) fn fold_rows(rows: Vec<Numeric>, reduction: Reduction) -> Numeric {
    let (op, fill) = match reduction {
        Reduction::Least => (Binary::Min, f64::NAN),
        Reduction::Greatest => (Binary::Max, f64::NAN),
        _ => (Binary::Add, 0.0),
    };
    let folded = rows
        .into_iter()
        .reduce(|total, row| total.binary(op, row, Lengths::Pad(fill)));
    match folded {
        Some(Numeric::Graph(graph)) => Numeric::Graph(graph.into_floats()),
        Some(ready) => ready,
        None => Numeric::Ready(Ready::floats(&[])),
    }
}

fn reduce(ready: &Ready, reduction: Reduction) -> Ready {
    let result = if reduction == Reduction::Sum {
        Some(ready.iter().fold(0.0, |sum, element| sum + element))
    } else {
        let best = (0..ready.len()).reduce(|best, later| {
            if reduction.prefers(ready[later], ready[best]) {
                later
            } else {
                best
            }
        });
        best.map(|best| {
            if reduction.gives_position() {
                best as f64
            } else {
                ready[best]
            }
        })
    };
    Ready::from_fn(result.as_slice().len(), ready.is_number, |at| {
        result.as_slice()[at]
    })
}
