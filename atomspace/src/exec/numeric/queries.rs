//! A query as an operand: a vector with a number for each grounding.

use super::Numeric;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::matrix::Axis;
use crate::exec::term::{Term, refusal};
use crate::formula::{Element, Graph};
use crate::store::Atom;

impl Context {
    /// Executes a member of a link that works element by element.
    #[inline]
    pub(super) fn vector_operand(&mut self, link: &Atom, member: &Atom) -> Result<Term> {
        let operand = self.operand(member)?;
        self.query_as_vector(link, operand)
    }

    /// Makes the terms of a query a vector, and leaves any other operand alone. Groundings come in no
    /// promised order, so they label it: numbers of different groundings never meet.
    pub(super) fn query_as_vector(&mut self, link: &Atom, operand: Term) -> Result<Term> {
        let Some(terms) = operand.query_terms() else {
            return Ok(operand);
        };
        let count = terms.len();
        let groundings = terms.groundings()?;
        let mut rows = Vec::with_capacity(count);
        self.splice(vec![operand.clone()], false, &mut rows)?;
        if count == 1 && rows.len() == 1 {
            return Ok(rows.remove(0));
        }
        let expected = "a query that gives one number for each grounding";
        let mut element = None;
        let mut numbers = Vec::with_capacity(count);
        for row in rows {
            match row {
                Term::Numeric(number) if number.len() == 1 => {
                    element = element.max(Some(number.element()));
                    numbers.extend(self.first_number(number)?);
                }
                other => return Err(other.refused_by(link, expected)),
            }
        }
        if numbers.len() != count || groundings.len() != count {
            return Err(refusal(link, expected, &self.settle(operand)?));
        }
        let labels = (count > 0).then(|| Axis::from(groundings).labels());
        let vector = Graph::numbers(element.unwrap_or(Element::F64), &numbers);
        Ok(Term::Numeric(Numeric::Graph(vector.labelled(labels))))
    }

    /// Executes what a link reduces. `Plus`, `Min` and `Max` make one number of a query and their other
    /// operands; a script that reduces that number again has meant one for each grounding.
    #[inline]
    pub(super) fn reduced_operand(&mut self, link: &Atom, member: &Atom) -> Result<Term> {
        let folded_before = self.queries_folded;
        let operand = self.operand(member)?;
        let is_single = matches!(&operand, Term::Numeric(numeric) if numeric.len() == 1);
        if is_single && self.queries_folded != folded_before {
            let expected =
                "a number for each grounding (put the Plus, Min or Max in the query's rewrite)";
            return Err(refusal(link, expected, &member.into()));
        }
        Ok(operand)
    }

    /// Counts a query that is about to be folded together with other operands.
    pub(super) fn note_folded_query(&mut self, operands: &[Term]) {
        let is_ambiguous =
            |operand: &Term| operand.query_terms().is_some_and(|terms| terms.len() != 1);
        if operands.len() > 1 && operands.iter().any(is_ambiguous) {
            self.queries_folded += 1;
        }
    }
}
