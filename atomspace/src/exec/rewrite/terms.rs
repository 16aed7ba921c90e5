//! The results of a query as arithmetic takes them: a number counts once for each grounding.

use std::sync::Arc;

use super::answers::{Record, is_term, row_value};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::term::Term;
use crate::store::Atom;
use crate::types::*;
use crate::value::{ForeignValue, Value};

/// A LinkValue of the numbers, and then of the different results that are none. Arithmetic must see
/// those too, to refuse them or to keep them symbolic.
pub struct Terms(pub(super) Arc<Record>);

impl Terms {
    pub fn len(&self) -> usize {
        match &self.0.rewritten {
            Some(rewritten) => {
                let others = rewritten.results.iter().filter(|result| !is_term(result));
                rewritten.terms.len() + others.count()
            }
            None => self.0.groundings.rows,
        }
    }

    /// The grounding of each number: an atom for one variable, and else a List.
    pub fn groundings(&self) -> Result<Vec<Atom>> {
        let label = |row: &[Atom]| match row {
            [only] => Ok(only.clone()),
            several => Atom::unchecked_link(ListLink, several),
        };
        let groundings = &self.0.groundings;
        match &self.0.rewritten {
            Some(rewritten) => rewritten
                .term_rows
                .iter()
                .map(|&row| label(groundings.row(row as usize)))
                .collect(),
            None => groundings.iter().map(label).collect(),
        }
    }

    /// Whether a rewrite gave numbers.
    pub fn has_computed_numbers(&self) -> bool {
        self.0
            .rewritten
            .as_ref()
            .is_some_and(|rewritten| !rewritten.terms.is_empty())
    }
}

impl ForeignValue for Terms {
    fn value_type(&self) -> Type {
        LinkValue
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(Value::Link(match &self.0.rewritten {
            Some(rewritten) => {
                let others = rewritten.results.iter().filter(|result| !is_term(result));
                rewritten.terms.iter().chain(others).cloned().collect()
            }
            None => self.0.groundings.iter().map(row_value).collect(),
        }))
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
