//! The rows that one execution of a query found, which are listed only if somebody reads them.

use std::sync::OnceLock;

use tensor::{Monitor, Runtime};

use crate::error::Result;
use crate::query::{Groundings, Relations};
use crate::store::Atom;

/// The rows of a query.
pub(super) enum Found {
    Listed(Groundings),
    /// The execution needed only their number, or only some of their columns.
    Unlisted(Box<Unlisted>),
}

pub(super) struct Unlisted {
    relations: Relations,
    /// It is known unless the query has rewrites, whose results count in its place.
    count: Option<usize>,
    listed: OnceLock<Groundings>,
}

impl Found {
    pub fn unlisted(relations: Relations, count: Option<usize>) -> Self {
        Self::Unlisted(Box::new(Unlisted {
            relations,
            count,
            listed: OnceLock::new(),
        }))
    }

    /// How many rows there are, if that is known.
    pub fn count(&self) -> Option<usize> {
        match self {
            Self::Listed(groundings) => Some(groundings.rows),
            Self::Unlisted(unlisted) => unlisted.count,
        }
    }

    pub fn groundings(&self, monitor: Monitor<'_>) -> Result<&Groundings> {
        let unlisted = match self {
            Self::Listed(groundings) => return Ok(groundings),
            Self::Unlisted(unlisted) => unlisted,
        };
        if let Some(groundings) = unlisted.listed.get() {
            return Ok(groundings);
        }
        let groundings = unlisted.relations.groundings(&runtime(monitor))?;
        Ok(unlisted.listed.get_or_init(|| groundings))
    }

    /// Each grounding of one variable, at least once.
    pub fn column(&self, column: usize, monitor: Monitor<'_>) -> Result<Vec<Atom>> {
        let projected;
        let groundings = match self {
            Self::Listed(groundings) => groundings,
            Self::Unlisted(unlisted) => {
                projected = unlisted.relations.project(&[column], &runtime(monitor))?;
                &projected
            }
        };
        Ok(groundings.iter().map(|row| row[column].clone()).collect())
    }
}

/// A value can be read without a context, and so without a placement.
fn runtime(monitor: Monitor<'_>) -> Runtime<'_> {
    Runtime::on_cpu().with_monitor(monitor)
}
