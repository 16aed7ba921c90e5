//! Reshape, AlongAxis and Mean, the links that know of shapes.

use super::functions::fold_rows;
use super::{Numeric, Ready};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, exactly};
use crate::formula::{Binary, Element, Graph, Lengths, Reduction};
use crate::store::Atom;
use crate::types::*;

pub const RULES: Rules = &[
    (ReshapeLink, Pure(Context::reshape)),
    (AlongAxisLink, Pure(Context::along_axis)),
    (MeanLink, Pure(Context::mean)),
];

const REDUCTIONS: [(Type, Reduction); 6] = [
    (MeanLink, Reduction::Sum),
    (AccumulateLink, Reduction::Sum),
    (MinElementLink, Reduction::Least),
    (MaxElementLink, Reduction::Greatest),
    (ArgMinLink, Reduction::PositionOfLeast),
    (ArgMaxLink, Reduction::PositionOfGreatest),
];

const MOST_AXES: usize = 32;

impl Context {
    fn reshape(&mut self, link: &Atom) -> Result<Term> {
        let [extents, vector] = exactly(link)?;
        let refusal = || {
            Term::from(extents).refused_by(link, "1 to 32 whole extents, of which one may be -1")
        };
        let given = self.numeric(link, extents)?;
        if !(1..=MOST_AXES).contains(&given.len()) {
            return Err(refusal());
        }
        let given = self.fetch(given)?;
        let is_whole = given
            .iter()
            .all(|extent| extent.fract() == 0.0 && *extent >= -1.0);
        if !is_whole || given.iter().filter(|extent| **extent < 0.0).count() > 1 {
            return Err(refusal());
        }
        let graph = self.numeric(link, vector)?.into_graph(Element::F64);
        let known = given.iter().product::<f64>().abs() as usize;
        let extent = |&extent: &f64| {
            if extent < 0.0 {
                graph.len() / known.max(1)
            } else {
                extent as usize
            }
        };
        let extents: Vec<_> = given.iter().map(extent).collect();
        let graph = graph.reshape(&extents);
        graph.check().map(|()| Term::graph(graph))
    }

    fn along_axis(&mut self, link: &Atom) -> Result<Term> {
        let [axis, inner] = exactly(link)?;
        let Some((_, reduction)) = REDUCTIONS.into_iter().find(|(ty, _)| inner.is_a(*ty)) else {
            let wanted = "an Accumulate, Mean, MinElement, MaxElement, ArgMin or ArgMax";
            return Err(Term::from(inner).refused_by(link, wanted));
        };
        let number = self.scalar(link, axis)?;
        if number.fract() != 0.0 {
            return Err(Term::from(axis).refused_by(link, "a whole number for the axis"));
        }
        let [member] = exactly(inner)?;
        let operand = self.numeric(inner, member)?.into_graph(Element::F64);
        if let Some(reduced) = self.reduce_sparse(inner, &operand, number)? {
            return Ok(reduced);
        }
        let len = operand.len();
        let graph = operand.reduce_along(reduction, number as i64);
        graph.check()?;
        Ok(Term::graph(if inner.is_a(MeanLink) {
            mean_of(graph, len)
        } else {
            graph
        }))
    }

    fn mean(&mut self, link: &Atom) -> Result<Term> {
        let [member] = exactly(link)?;
        let operand = match self.reduced_operand(link, member)? {
            none if none.query_terms().is_some_and(|terms| terms.len() == 0) => {
                return Ok(Term::ready(Ready::floats(&[f64::NAN])));
            }
            Term::Numeric(numeric) => numeric.into_graph(Element::F64),
            Term::Value(rows) if rows.is_a(LinkValue) => {
                let rows = self.rows_of(link, rows)?;
                let count = Numeric::Ready(Ready::number(rows.len() as f64));
                let sums = fold_rows(rows, Reduction::Sum);
                return Ok(Term::Numeric(sums.binary(
                    Binary::Divide,
                    count,
                    Lengths::SpreadOrCut,
                )));
            }
            other => return Err(other.refused_by(link, "numbers")),
        };
        let len = operand.len();
        Ok(Term::graph(mean_of(operand.reduce(Reduction::Sum), len)))
    }
}

/// The means of `len` elements in all, from their sums.
fn mean_of(sums: Graph, len: usize) -> Graph {
    let count = Graph::constant(sums.element(), (len / sums.len().max(1)) as f64);
    sums.binary(Binary::Divide, count, Lengths::SpreadOrCut)
}
