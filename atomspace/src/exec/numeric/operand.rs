//! Turns what a member executes to into an operand of arithmetic.

use super::{FEW, Ready};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::rewrite::Answers;
use crate::exec::streams::Formulas;
use crate::exec::term::Term;
use crate::formula::{self, Binary, Element, Graph, Lengths};
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::{Value, Vector};

/// A vector of numbers or bits.
#[derive(Clone)]
pub enum Numeric {
    Ready(Ready),
    Graph(Graph),
}

impl Numeric {
    pub fn len(&self) -> usize {
        match self {
            Self::Ready(ready) => ready.len(),
            Self::Graph(graph) => graph.len(),
        }
    }

    pub fn element(&self) -> Element {
        match self {
            Self::Ready(_) => Element::F64,
            Self::Graph(graph) => graph.element(),
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Ready(ready) if ready.is_number)
    }

    pub fn value_type(&self) -> Type {
        if self.is_number() {
            types::NumberNode
        } else {
            self.element().value_type()
        }
    }

    pub fn into_graph(self, peer: Element) -> Graph {
        match self {
            Self::Ready(ready) => ready.into_graph(peer),
            Self::Graph(graph) => graph,
        }
    }

    /// Two vectors as graphs, in which a Number has the other's precision.
    pub fn graphs(self, other: Self) -> (Graph, Graph) {
        let (mine, theirs) = (self.element(), other.element());
        (self.into_graph(theirs), other.into_graph(mine))
    }

    #[inline(always)]
    pub fn binary(self, op: Binary, other: Self, lengths: Lengths) -> Self {
        if let (Self::Ready(a), Self::Ready(b), false) = (&self, &other, op.gives_bits()) {
            return Self::Ready(a.binary(op, b, lengths));
        }
        let (a, b) = self.graphs(other);
        Self::Graph(a.binary(op, b, lengths))
    }
}

impl Term {
    pub fn graph(graph: Graph) -> Self {
        Self::Numeric(Numeric::Graph(graph))
    }

    pub fn ready(ready: Ready) -> Self {
        Self::Numeric(Numeric::Ready(ready))
    }
}

impl Context {
    /// Whether even a short FloatValue goes into a graph: to reach a device, or to be explained.
    #[inline]
    pub(in crate::exec) fn wants_graphs(&self) -> bool {
        self.settings.forces_device() || self.settings.trace.is_some()
    }

    /// Executes a member of a numeric link. Any vector of numbers or bits comes back `Numeric`.
    #[inline]
    pub(in crate::exec) fn operand(&mut self, member: &Atom) -> Result<Term> {
        if let Some(numbers) = member.numbers() {
            return Ok(Term::ready(Ready::sharing(numbers, true)));
        }
        match self.evaluate_as_terms(member) {
            Ok(result @ (Term::Value(_) | Term::Truth(_))) => {
                self.result_as_operand(member, result)
            }
            numeric => numeric,
        }
    }

    /// Makes an operand of what `member` has executed to.
    pub(super) fn result_as_operand(&mut self, member: &Atom, result: Term) -> Result<Term> {
        match result {
            Term::Value(Value::Atom(result))
                if result.is_executable() && !reduces_itself(member) =>
            {
                let term = self.evaluate_as_terms(&result)?;
                self.as_operand(term)
            }
            term => self.as_operand(term),
        }
    }

    /// Like `evaluate`, but a query gives one result for each grounding, equal or not.
    #[inline]
    pub(in crate::exec) fn evaluate_as_terms(&mut self, member: &Atom) -> Result<Term> {
        if member.atom_type() == types::BindLink {
            return self.terms_of_bind(member);
        }
        Ok(match self.evaluate(member)? {
            Term::Value(value @ Value::Foreign(_)) => Answers::as_terms(value).into(),
            term => term,
        })
    }

    /// Makes a vector of numbers or bits `Numeric`. A stream of numbers is sampled.
    pub(in crate::exec) fn as_operand(&mut self, term: Term) -> Result<Term> {
        let value = match term {
            Term::Value(value) => value,
            Term::Truth(holds) => {
                return Ok(Term::graph(Graph::constant(
                    Element::Bool,
                    u8::from(holds).into(),
                )));
            }
            numeric @ Term::Numeric(_) => return Ok(numeric),
        };
        match &value {
            Value::Atom(atom) => {
                return Ok(atom
                    .numbers()
                    .map_or_else(|| atom.into(), |it| Term::ready(Ready::sharing(it, true))));
            }
            Value::Float(floats) if floats.len() <= FEW && !self.wants_graphs() => {
                return Ok(Term::ready(Ready::floats(floats)));
            }
            _ => {}
        }
        if let Some(graph) = formula::read_vector(&value)? {
            return Ok(Term::graph(graph));
        }
        if !value
            .value_type()
            .is_any(&[types::FloatValue, types::Float32Value, types::BoolValue])
        {
            return Ok(value.into());
        }
        let sample = match value.downcast_ref::<Formulas>() {
            Some(stream) => stream.sample(self)?,
            None => self.contents(&value)?.into_owned(),
        };
        self.as_operand(sample.into())
    }

    /// Executes a member of `link` that must give numbers.
    pub(in crate::exec) fn numeric(&mut self, link: &Atom, member: &Atom) -> Result<Numeric> {
        let operand = self.operand(member)?;
        self.as_numeric(link, operand)
    }

    #[inline]
    pub(super) fn as_numeric(&mut self, link: &Atom, operand: Term) -> Result<Numeric> {
        match self.query_as_vector(link, operand)? {
            Term::Numeric(numeric) => Ok(numeric),
            other => Err(other.refused_by(link, "numbers")),
        }
    }

    /// Computes a vector now, and brings it to the host.
    pub(in crate::exec) fn fetch(&mut self, numeric: Numeric) -> Result<Vector<f64>> {
        let graph = match numeric {
            Numeric::Ready(ready) => return Ok(ready.into_vector()),
            Numeric::Graph(graph) => graph,
        };
        match formula::fetch(&graph, &self.settings, self.session())? {
            Value::Bool(bits) => Ok(bits.iter().map(|&bit| u8::from(bit).into()).collect()),
            floats => floats.to_floats(),
        }
    }

    /// The first element, if there is one. No other is downloaded.
    pub(in crate::exec) fn first_number(&mut self, numeric: Numeric) -> Result<Option<f64>> {
        Ok(match numeric {
            Numeric::Ready(ready) => ready.first().copied(),
            Numeric::Graph(graph) if graph.len() == 0 => None,
            Numeric::Graph(graph) => Some(self.fetch(Numeric::Graph(graph.resize(1, 0.0)))?[0]),
        })
    }

    /// Executes a member of `link` that must give one number.
    pub(in crate::exec) fn scalar(&mut self, link: &Atom, member: &Atom) -> Result<f64> {
        let numeric = self.numeric(link, member)?;
        let number = if numeric.len() == 1 {
            self.first_number(numeric)?
        } else {
            None
        };
        number.ok_or_else(|| Term::from(member).refused_by(link, "a single number"))
    }
}

/// Whether a link that this atom executes to is already as simple as it gets.
fn reduces_itself(atom: &Atom) -> bool {
    atom.atom_type()
        .is_any(&[types::ArithmeticLink, types::NumericFunctionLink])
}
