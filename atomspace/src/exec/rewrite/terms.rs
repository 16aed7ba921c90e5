//! The results of a query as arithmetic takes them.
//!
//! A query's results are a set, but a sum over them must be one over a bag: two people born in the
//! same year count twice. So arithmetic gets one *term* for each grounding.

use std::sync::Arc;

use tensor::Monitor;

use super::answers::{Record, Rewritten, is_term, monitor_of};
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
            None => self.record.result_count(),
        }
    }

    /// The grounding of each number: an atom if the query has one variable, and else a List.
    pub fn groundings(&self, monitor: Monitor<'_>) -> Result<Vec<Atom>> {
        let Some(rewritten) = &self.record.rewritten else {
            return self
                .record
                .found
                .groundings(monitor)?
                .iter()
                .map(row_atom)
                .collect();
        };
        if rewritten.term_rows.is_empty() {
            return Ok(Vec::new());
        }
        let groundings = self.record.found.groundings(monitor)?;
        let rows = rewritten.term_rows.iter();
        rows.map(|&row| row_atom(groundings.row(row))).collect()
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

    fn contents(&self, context: Option<&mut Context>) -> Result<Value> {
        let Some(rewritten) = &self.record.rewritten else {
            let rows = self.record.results(monitor_of(context.as_deref()))?;
            return Ok(Value::Link(rows.into_iter().collect()));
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
