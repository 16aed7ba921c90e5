//! Decimate and ElementOf, which pick from any vector or link.

use super::{Numeric, Ready};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::matrix::Axis;
use crate::exec::rewrite::{Answers, Terms};
use crate::exec::term::{Term, exactly, refusal};
use crate::formula::{self, Binary, Element, Graph, Lengths, Reduction, Unary};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (DecimateLink, Pure(Context::decimate)),
    (ElementOfLink, Pure(Context::element_of)),
];

/// Up to here an `f32` holds every position.
const EXACT_IN_F32: usize = 1 << f32::MANTISSA_DIGITS;

impl Context {
    /// What is picked from. A link is not executed again.
    fn as_source(&mut self, result: Term) -> Result<Term> {
        match self.as_operand(result)? {
            Term::Value(value) => Ok(self.contents(&value)?.into_owned().into()),
            numeric => Ok(numeric),
        }
    }

    fn decimate(&mut self, link: &Atom) -> Result<Term> {
        let [mask, source] = exactly(link)?;
        let mask = self.mask(link, mask)?;
        mask.check()?;
        let source = self.evaluate(source)?;
        let is_query =
            matches!(&source, Term::Value(value) if value.downcast_ref::<Answers>().is_some());
        let source = match self.per_grounding(link, source, &mask)? {
            Term::Numeric(Numeric::Ready(ready)) if !mask.is_bare() => {
                Term::graph(ready.into_graph(Element::F64))
            }
            source => source,
        };
        let Term::Numeric(Numeric::Graph(vector)) = source else {
            check_order(link, &mask, &source, is_query)?;
            let bits = self.fetch(Numeric::Graph(mask))?;
            let kept = (0..bits.len().min(count(link, &source)?)).filter(|&at| bits[at] != 0.0);
            return pick(source, &kept.collect::<Vec<_>>());
        };
        vector.check()?;
        let has_labels = |graph: &Graph| {
            graph
                .labels()
                .or(graph.labels_along(1).map(|axis| &axis.labels))
                .is_some()
        };
        if has_labels(&mask) || has_labels(&vector) {
            return self.decimate_labelled(link, mask, vector).map(Term::graph);
        }
        self.keep_where(mask, vector).map(Term::graph)
    }

    /// Makes the numbers of a query a vector, if a mask may have been computed from them.
    fn per_grounding(&mut self, link: &Atom, result: Term, mask: &Graph) -> Result<Term> {
        if let (Term::Value(value), false) = (&result, mask.is_bare()) {
            let terms = Term::Value(Answers::as_terms(value.clone()));
            if terms.query_terms().is_some_and(Terms::has_computed_numbers) {
                return self.query_as_vector(link, terms);
            }
        }
        self.as_source(result)
    }

    /// Mask and vector meet as in `Where`. What is kept of a vector keeps its atoms.
    fn decimate_labelled(&mut self, link: &Atom, mask: Graph, vector: Graph) -> Result<Graph> {
        let zero = Graph::constant(vector.element(), 0.0);
        let aligned = mask.clone().choose(vector.clone(), zero);
        aligned.check()?;
        if mask.len() != aligned.len() || vector.len() != aligned.len() {
            let expected = "a mask with one element for each element of its vector";
            return Err(Term::graph(mask).refused_by(link, expected));
        }
        let atoms = aligned
            .labels()
            .filter(|_| aligned.shape().is_none())
            .cloned();
        let Some(atoms) = atoms.and_then(Axis::from_labels) else {
            return self.keep_where(mask, vector);
        };
        let mask = formula::compute(mask, &self.settings, self.session())?;
        let bits = self.fetch(Numeric::Graph(mask.clone()))?;
        let kept = atoms.iter().zip(&bits).filter(|(_, bit)| **bit != 0.0);
        let kept: Axis = kept.map(|(atom, _)| atom.clone()).collect();
        Ok(vector.keep(mask, kept.len()).labelled(Some(kept.labels())))
    }

    fn keep_where(&mut self, mask: Graph, vector: Graph) -> Result<Graph> {
        let len = mask.len().min(vector.len());
        // The result's length must be known now, and the mask is needed again after counting.
        let mask = formula::compute(mask.resize(len, 0.0), &self.settings, self.session())?;
        let counted_in = if vector.element() == Element::F32 && len <= EXACT_IN_F32 {
            Element::F32
        } else {
            Element::F64
        };
        let count = self.fetch(Numeric::Graph(
            mask.clone().convert(counted_in).reduce(Reduction::Sum),
        ))?[0];
        Ok(vector.resize(len, 0.0).keep(mask, count as usize))
    }

    fn element_of(&mut self, link: &Atom) -> Result<Term> {
        let [positions, source] = exactly(link)?;
        let positions = self.numeric(link, positions)?;
        let source = self.evaluate(source)?;
        match self.as_source(source)? {
            Term::Numeric(Numeric::Graph(vector)) => {
                self.gather(vector, positions).map(Term::graph)
            }
            void @ Term::Value(Value::Void) => Ok(void),
            source => {
                let len = count(link, &source)?;
                let positions: Vec<usize> = self
                    .fetch(positions)?
                    .iter()
                    .map(|&it| position(it, len))
                    .collect::<Result<_>>()?;
                match (&source, &positions[..]) {
                    (Term::Value(Value::Atom(link)), &[only]) => Ok((&link.members()[only]).into()),
                    (Term::Value(Value::Link(members) | Value::Section(members)), &[only]) => {
                        Ok(members[only].clone().into())
                    }
                    _ => pick(source, &positions),
                }
            }
        }
    }

    fn gather(&mut self, vector: Graph, positions: Numeric) -> Result<Graph> {
        let len = vector.len();
        let positions = match positions {
            Numeric::Ready(positions) => {
                positions
                    .iter()
                    .try_for_each(|&it| position(it, len).map(drop))?;
                let precision = if vector.element() == Element::F32 && len <= EXACT_IN_F32 {
                    Element::F32
                } else {
                    Element::F64
                };
                Graph::numbers(precision, &positions.map(f64::round))
            }
            Numeric::Graph(positions) => {
                let positions =
                    formula::compute(positions.into_floats(), &self.settings, self.session())?;
                self.check_positions(&positions, len)?;
                positions
            }
        };
        Ok(vector.gather(positions))
    }

    /// Looks for a position out of range where the positions are, and fetches one number.
    fn check_positions(&mut self, positions: &Graph, len: usize) -> Result<()> {
        let precision = if len < EXACT_IN_F32 / 2 {
            positions.element()
        } else {
            Element::F64
        };
        let bound = |number| Graph::constant(precision, number);
        let lengths = Lengths::SpreadOrCut;
        let above = bound(-0.5).binary(Binary::Less, positions.clone(), lengths);
        let below = positions
            .clone()
            .binary(Binary::Less, bound(len as f64 - 0.5), lengths);
        let is_stray = above.binary(Binary::And, below, lengths).unary(Unary::Not);
        if self.fetch(Numeric::Graph(
            is_stray.convert(precision).reduce(Reduction::Sum),
        ))?[0]
            > 0.0
        {
            self.fetch(Numeric::Graph(positions.clone()))?
                .iter()
                .try_for_each(|&it| position(it, len).map(drop))?;
        }
        Ok(())
    }
}

/// Refuses a mask over atoms for the same atoms in another order, or for a query's in any other.
fn check_order(link: &Atom, mask: &Graph, source: &Term, is_query: bool) -> Result<()> {
    let atoms = mask.labels().filter(|_| mask.shape().is_none()).cloned();
    let Some(atoms) = atoms.and_then(Axis::from_labels) else {
        return Ok(());
    };
    let members: Vec<Value> = match source {
        Term::Value(Value::Atom(list)) => list.members().iter().map(Value::from).collect(),
        Term::Value(Value::Link(members)) => members.to_vec(),
        _ => return Ok(()),
    };
    let is_labelled_by = |(member, label): (&Value, &Atom)| match member {
        Value::Link(row) => row
            .iter()
            .cloned()
            .eq(label.members().iter().map(Value::from)),
        _ => member
            .as_atom()
            .is_some_and(|atom| atom.same_content(label)),
    };
    let is_aligned =
        members.len() == atoms.len() && members.iter().zip(atoms.iter()).all(is_labelled_by);
    let is_label = |member: &Value| {
        member
            .as_atom()
            .and_then(|atom| atoms.position(atom))
            .is_some()
    };
    if !is_aligned && (is_query || members.iter().all(is_label)) && !members.is_empty() {
        return Err(source.refused_by(
            link,
            "the atoms of its mask in their order, as RowsOf gives them",
        ));
    }
    Ok(())
}

fn position(index: f64, len: usize) -> Result<usize> {
    if index > -0.5 && index < len as f64 - 0.5 {
        Ok(index.round() as usize)
    } else {
        Err(Error::OutOfRange { index, len })
    }
}

fn count(link: &Atom, source: &Term) -> Result<usize> {
    match source {
        Term::Numeric(numeric) => Ok(numeric.len()),
        Term::Value(Value::String(texts)) => Ok(texts.len()),
        Term::Value(Value::Link(members) | Value::Section(members)) => Ok(members.len()),
        Term::Value(Value::Atom(atom)) if atom.is_link() => Ok(atom.members().len()),
        Term::Value(Value::Void) => Ok(0),
        Term::Value(other) => Err(refusal(link, "a vector or a link to pick from", other)),
        Term::Truth(_) => Ok(1),
    }
}

/// The same kind of vector or link, with the members at these positions.
fn pick(source: Term, positions: &[usize]) -> Result<Term> {
    fn those<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
        positions.iter().map(|&at| items[at].clone()).collect()
    }
    Ok(match source {
        Term::Numeric(Numeric::Ready(ready)) => {
            Term::ready(Ready::from_fn(positions.len(), ready.is_number, |at| {
                ready[positions[at]]
            }))
        }
        Term::Value(Value::String(texts)) => those(&texts, positions).into(),
        Term::Value(Value::Link(members) | Value::Section(members)) => {
            those(&members, positions).into()
        }
        Term::Value(Value::Atom(link)) => {
            Atom::link(link.atom_type(), &those(link.members(), positions))?.into()
        }
        void => void,
    })
}
