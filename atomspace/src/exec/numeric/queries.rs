//! A query as an operand: a vector with one number for each grounding.

use tensor::{Element, Tensor};

use super::arithmetic::flatten;
use super::operand::{first_number, operand};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::term::{Term, wrong_operand};
use crate::matrix::Axis;
use crate::store::Atom;

/// Whether the operand is a query that found nothing.
pub(super) fn is_empty_query(operand: &Term) -> bool {
    operand.query_terms().is_some_and(|terms| terms.len() == 0)
}

/// Whether the operand is a query whose results could be meant as a vector, or as that many
/// operands. With exactly one result there is no difference.
pub(super) fn is_ambiguous_query(operand: &Term) -> bool {
    operand.query_terms().is_some_and(|terms| terms.len() != 1)
}

/// Executes a member of a link that works element by element.
#[inline]
pub(super) fn vector_operand(context: &mut Context, link: &Atom, member: &Atom) -> Result<Term> {
    let operand = operand(context, member)?;
    query_as_vector(context, link, operand)
}

/// Makes the results of a query a vector, and leaves any other operand alone.
///
/// Groundings come in no promised order, so they become the vector's labels. Then the numbers of
/// different groundings can never be combined.
pub(super) fn query_as_vector(context: &mut Context, link: &Atom, operand: Term) -> Result<Term> {
    let Some(terms) = operand.query_terms() else {
        return Ok(operand);
    };
    let count = terms.len();
    let groundings = terms.groundings(context.monitor())?;
    let mut results = Vec::with_capacity(count);
    flatten(context, vec![operand.clone()], false, &mut results)?;
    if count == 1 && results.len() == 1 {
        return Ok(results.remove(0));
    }

    let expected = "a query that gives one number for each grounding";
    let mut element = if results.is_empty() {
        Element::F64
    } else {
        Element::Bool
    };
    let mut numbers = Vec::with_capacity(count);
    for result in results {
        match result {
            Term::Numeric(number) if number.len() == 1 => {
                element = element.promote(number.element());
                numbers.extend(first_number(context, number)?);
            }
            other => return Err(other.refused_by(link, expected)),
        }
    }
    if numbers.len() != count || groundings.len() != count {
        return Err(wrong_operand(link, expected, &operand.into_value(context)?));
    }

    let mut vector = Tensor::from_f64s(element, &numbers);
    if count > 0 {
        vector = vector.with_labels(Axis::from(groundings).to_labels());
    }
    Ok(Term::Numeric(vector))
}

/// Executes the member that a link reduces.
///
/// Plus, Min and Max make one number of a query's results and their other operands. A script that
/// reduces that number again must have meant one number for each grounding, so that is an error.
#[inline]
pub(super) fn reduced_operand(context: &mut Context, link: &Atom, member: &Atom) -> Result<Term> {
    let folded_before = context.queries_folded;
    let operand = operand(context, member)?;
    let is_single = matches!(&operand, Term::Numeric(tensor) if tensor.len() == 1);
    if is_single && context.queries_folded != folded_before {
        let expected =
            "a number for each grounding (put the Plus, Min or Max in the query's rewrite)";
        return Err(wrong_operand(link, expected, &member.into()));
    }
    Ok(operand)
}

/// Tells [`reduced_operand`] if a query is about to be folded together with other operands.
pub(super) fn note_folded_query(context: &mut Context, operands: &[Term]) {
    if operands.len() > 1 && operands.iter().any(is_ambiguous_query) {
        context.queries_folded += 1;
    }
}
