//! The results of a query as arithmetic takes them.
//!
//! A query's results are a set, but a sum over them must be one over a bag: two people born in the
//! same year count twice. So arithmetic gets one *term* for each grounding.

use std::sync::Arc;

use super::answers::{Record, Rewritten, is_term, row_value};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::term::Term;
use crate::store::Atom;
use crate::types::*;
use crate::value::{ForeignValue, Value};

/// A LinkValue of a query's numbers, and then of its different results that are no numbers.
/// Arithmetic must see those too, to refuse them or to keep them symbolic.
pub(crate) struct Terms {
    record: Arc<Record>,
}

impl Terms {
    pub(super) fn new(record: Arc<Record>) -> Self {
        Self { record }
    }

    pub fn len(&self) -> usize {
        match &self.record.rewritten {
            Some(rewritten) => rewritten.terms.len() + other_results(rewritten).count(),
            None => self.record.groundings.rows,
        }
    }

    /// The grounding of each number: an atom if the query has one variable, and else a List.
    pub fn groundings(&self) -> Result<Vec<Atom>> {
        let groundings = &self.record.groundings;
        let Some(rewritten) = &self.record.rewritten else {
            return groundings.iter().map(row_atom).collect();
        };
        let rows = rewritten.term_rows.iter();
        rows.map(|&row| row_atom(groundings.row(row as usize)))
            .collect()
    }

    /// Whether a rewrite gave numbers.
    pub fn has_computed_numbers(&self) -> bool {
        let rewritten = self.record.rewritten.as_ref();
        rewritten.is_some_and(|rewritten| !rewritten.terms.is_empty())
    }
}

fn other_results(rewritten: &Rewritten) -> impl Iterator<Item = &Value> {
    rewritten.results.iter().filter(|result| !is_term(result))
}

fn row_atom(row: &[Atom]) -> Result<Atom> {
    match row {
        [only] => Ok(only.clone()),
        several => Atom::unchecked_link(ListLink, several),
    }
}

impl ForeignValue for Terms {
    fn value_type(&self) -> Type {
        LinkValue
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        let Some(rewritten) = &self.record.rewritten else {
            return Ok(Value::Link(
                self.record.groundings.iter().map(row_value).collect(),
            ));
        };
        let items = rewritten.terms.iter().chain(other_results(rewritten));
        Ok(Value::Link(items.cloned().collect()))
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len())
    }
}

impl Term {
    /// The terms, if this is a query's result as `evaluate_as_terms` gives it.
    #[inline]
    pub fn query_terms(&self) -> Option<&Terms> {
        match self {
            Self::Value(value) => value.downcast_ref(),
            _ => None,
        }
    }
}
