//! [`Query`], the way to search from Rust.
//!
//! Its public methods take a [`Context`], which they use only as the engine's [`Executor`].

use std::time::{Duration, Instant};

use super::{Executor, FromRow, Groundings, Prepared, QueryBuilder, Rows};
use crate::Context;
use crate::error::{Error, Result};
use crate::store::Atom;
use crate::store::scope::Parts;
use crate::types::*;

/// A search that can be run again and again, in any space. Running it adds nothing to the space.
///
/// ```
/// use atomese_atomspace::{AtomSpace, Clause, Context, Query, Session, types::*};
///
/// let space = AtomSpace::new();
/// let age = space.node(PredicateNode, "age")?;
/// for (name, years) in [("Tom", 7.0), ("Rex", 2.0)] {
///     space.link(EdgeLink, &[&age, &space.node(ConceptNode, name)?, &space.number([years])?])?;
/// }
///
/// let query = Query::select([("$pet", ConceptNode), ("$years", NumberNode)])
///     .clause(Clause::link(EdgeLink, [(&age).into(), "$pet".into(), "$years".into()]))
///     .clause(Clause::link(GreaterThanLink, ["$years".into(), 5.0.into()]))
///     .build()?;
/// let mut context = Context::new(&Session::new(), space);
/// let old: Vec<(String, f64)> = query.rows(&mut context).collect::<Result<_, _>>()?;
/// assert_eq!(old, [("Tom".into(), 7.0)]);
/// # Ok::<(), atomese_atomspace::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Query {
    link: Atom,
    pub(super) limit: Option<usize>,
    timeout: Option<Duration>,
    memory_limit: Option<usize>,
}

impl Query {
    /// The search of a `Meet`, `Query` or `Satisfaction` link. Rewrites are not run.
    pub fn new(link: &Atom) -> Result<Self> {
        if !link
            .atom_type()
            .is_any(&[MeetLink, QueryLink, SatisfactionLink])
        {
            return Err(Error::WrongType {
                expected: "a Meet, Query or Satisfaction",
                got: link.atom_type(),
            });
        }
        Ok(Self {
            link: link.clone(),
            limit: None,
            timeout: None,
            memory_limit: None,
        })
    }

    /// Starts a query whose rows have these variables, each of exactly this type.
    /// `Atom` admits any.
    pub fn select<'a>(variables: impl IntoIterator<Item = (&'a str, Type)>) -> QueryBuilder {
        QueryBuilder::new(variables)
    }

    /// Ends each run after this many rows.
    #[must_use]
    pub fn limit(self, rows: usize) -> Self {
        Self {
            limit: Some(rows),
            ..self
        }
    }

    /// Ends each run with [`Error::Deadline`] once it has taken this long.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// Ends a run with [`Error::ResultTooLarge`] if its rows would take more bytes than this. By
    /// default the limit is half of the memory that is available.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self {
            memory_limit: Some(bytes),
            ..self
        }
    }

    /// The query as an atom.
    pub fn as_atom(&self) -> &Atom {
        &self.link
    }

    /// The variables that it declares or mentions, in the order of a row's columns.
    pub fn variables(&self) -> Result<Vec<Atom>> {
        let parts = Parts::of(&self.link)?;
        Ok(parts.nodes(parts.body))
    }

    /// How many different rows there are. It uses all cores, and stores no row if none can come
    /// twice.
    pub fn count(&self, context: &mut Context) -> Result<usize> {
        if self.limit.is_none() {
            return self.prepare(context)?.count(context);
        }
        let mut count = 0;
        for row in self.rows::<Vec<Atom>>(context) {
            row?;
            count += 1;
        }
        Ok(count)
    }

    /// All different rows, found on all cores.
    pub fn collect<R: FromRow>(&self, context: &mut Context) -> Result<Vec<R>> {
        if self.limit.is_some() {
            return self.rows(context).collect();
        }
        let groundings = self.prepare(context)?.distinct_groundings(context)?;
        groundings.iter().map(R::from_row).collect()
    }

    /// The different rows, as they are found. A long search runs on a thread of its own, a few
    /// thousand rows ahead, and stops when the iterator is dropped. An error is the last item.
    pub fn rows<R: FromRow>(&self, context: &mut Context) -> Rows<R> {
        Rows::start(self, context)
    }

    /// Compiles the query. Its timeout starts now.
    pub(super) fn prepare(&self, executor: &mut dyn Executor) -> Result<Prepared> {
        let mut prepared = Prepared::new(executor, &self.link)?;
        prepared.memory_limit = self.memory_limit;
        if let Some(timeout) = self.timeout {
            prepared.deadline = Instant::now().checked_add(timeout);
        }
        Ok(prepared)
    }

    /// The rows up to the limit. Without a limit, a row may come twice.
    pub(crate) fn groundings(&self, executor: &mut dyn Executor) -> Result<Groundings> {
        let prepared = self.prepare(executor)?;
        if self.limit.is_none() {
            return prepared.groundings(executor);
        }
        let mut groundings = Groundings::empty(prepared.pattern.width);
        for row in Rows::<Vec<Atom>>::start(self, executor) {
            groundings.cells.extend(row?);
            groundings.rows += 1;
        }
        Ok(groundings)
    }
}
