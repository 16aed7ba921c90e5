//! The containers in which a query keeps its last results.
//!
//! Scripts expect a stored query to carry a `UnisetValue` under itself as the key, and one under
//! each variable and each rewrite. Filling all of those would cost more than most searches. So each
//! is a lazy view of one shared [`Record`], and its items are made when somebody reads it. All but
//! the first are attached only when a script asks for the query's values.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use tensor::Monitor;

use super::Terms;
use super::found::Found;
use crate::error::Result;
use crate::exec::Context;
use crate::query::Pattern;
use crate::stack::deep;
use crate::store::Atom;
use crate::store::scope::{Parts, entries};
use crate::types::*;
use crate::value::{ForeignValue, Value, Vector, distinct};

/// What one execution of a query found.
pub(super) struct Record {
    pattern: Arc<Pattern>,
    pub found: Found,
    /// `None` for a query without rewrites.
    pub rewritten: Option<Box<Rewritten>>,
    /// The contents of each view that has been read, so that reading by position makes them once.
    contents: Mutex<Vec<(View, Value)>>,
}

/// The results of a query's rewrites.
pub(super) struct Rewritten {
    /// How many rewrites there are. With several, each result is a LinkValue of so many.
    pub width: usize,
    pub results: Vec<Value>,
    /// The results that arithmetic can use: one for each grounding, equal or not.
    pub terms: Vec<Value>,
    /// The row of the groundings that each term came from.
    pub term_rows: Vec<usize>,
}

/// What one container shows of a record.
#[derive(Clone, PartialEq)]
enum View {
    Results,
    /// The different groundings of this variable.
    Variable(Atom),
    /// The different results of the rewrite at this position.
    Rewrite(usize),
}

impl Record {
    pub fn new(pattern: Arc<Pattern>, found: Found, rewritten: Option<Rewritten>) -> Self {
        Self {
            pattern,
            found,
            rewritten: rewritten.map(Box::new),
            contents: Mutex::default(),
        }
    }

    /// The results of the rewrites, or else the rows.
    pub fn results(&self, monitor: Monitor<'_>) -> Result<Vec<Value>> {
        Ok(match &self.rewritten {
            Some(rewritten) => rewritten.results.clone(),
            None => self
                .found
                .groundings(monitor)?
                .iter()
                .map(row_value)
                .collect(),
        })
    }

    /// Keeps only the first of each set of equal rows, and of equal results.
    pub fn drop_repeats(&mut self) {
        if let Some(rewritten) = &mut self.rewritten {
            rewritten.results = distinct(std::mem::take(&mut rewritten.results));
        }
        if self.pattern.may_repeat()
            && let Found::Listed(groundings) = &mut self.found
        {
            *groundings = std::mem::take(groundings).distinct();
        }
    }

    pub fn result_count(&self) -> usize {
        match &self.rewritten {
            Some(rewritten) => rewritten.results.len(),
            None => self
                .found
                .count()
                .expect("rows without rewrites are counted"),
        }
    }

    fn items(&self, view: &View, monitor: Monitor<'_>) -> Result<Vec<Value>> {
        match view {
            View::Results => self.results(monitor),
            View::Variable(node) => self.groundings_of(node, monitor).map(distinct),
            View::Rewrite(position) => Ok(distinct(self.results_of(*position))),
        }
    }

    fn groundings_of(&self, node: &Atom, monitor: Monitor<'_>) -> Result<Vec<Value>> {
        let mut columns = self.pattern.columns().iter();
        let Some(column) = columns.position(|variable| variable.node.same_content(node)) else {
            return Ok(Vec::new());
        };
        Ok(self
            .found
            .column(column, monitor)?
            .iter()
            .map(Value::from)
            .collect())
    }

    fn results_of(&self, rewrite: usize) -> Vec<Value> {
        let Some(rewritten) = &self.rewritten else {
            return Vec::new();
        };
        let parts = rewritten.results.iter().map(|result| match result {
            Value::Link(row) if rewritten.width > 1 => row[rewrite].clone(),
            only => only.clone(),
        });
        parts.collect()
    }

    /// The items of a view as a LinkValue.
    fn contents(&self, view: &View, monitor: Monitor<'_>) -> Result<Value> {
        if let Some((_, known)) = self.contents.lock().iter().find(|(other, _)| other == view) {
            return Ok(known.clone());
        }
        let items = Value::from(self.items(view, monitor)?);
        self.contents.lock().push((view.clone(), items.clone()));
        Ok(items)
    }
}

/// What can interrupt the reading of a value.
pub(super) fn monitor_of(context: Option<&Context>) -> Monitor<'_> {
    context.map(Context::monitor).unwrap_or_default()
}

/// A row as a value. One item stands for itself, and any other number make a LinkValue.
pub(super) fn row_value<T: Clone + Into<Value>>(row: &[T]) -> Value {
    match row {
        [only] => only.clone().into(),
        _ => Value::Link(row.iter().cloned().map(Into::into).collect()),
    }
}

/// Whether arithmetic can use a result, or a row of results.
pub(super) fn is_term(result: &Value) -> bool {
    match result {
        Value::Link(row) => row.iter().all(|item| deep(|| is_term(item))),
        _ => result
            .value_type()
            .is_any(&[NumberNode, FloatValue, Float32Value, BoolValue]),
    }
}

#[derive(Clone)]
struct Execution {
    thread: ThreadId,
    record: Arc<Record>,
    /// Counts the query's executions, from 1.
    revision: u64,
}

/// The last execution of a query. All of its containers share this.
type Latest = Arc<Mutex<Option<Execution>>>;

/// One of a query's containers.
pub(in crate::exec) struct Answers {
    latest: Latest,
    view: View,
    /// The execution that returned this container, unless it is one that the query carries. Only a
    /// later execution on the same thread refills it. So threads that share a query never read
    /// each other's results.
    returned_by: Option<Execution>,
}

impl Value {
    /// Whether this is one of the containers in which a query keeps its last results.
    #[doc(hidden)]
    pub fn is_last_results(&self) -> bool {
        self.downcast_ref::<Answers>()
            .is_some_and(|answers| answers.returned_by.is_none())
    }
}

impl Answers {
    /// A container for a query to carry.
    fn carried(latest: Latest, view: View) -> Value {
        Value::foreign(Self {
            latest,
            view,
            returned_by: None,
        })
    }

    /// The container of a query's results. A stored query keeps it from one execution to the next.
    pub fn of(query: &Atom) -> Result<Value> {
        let Some(stored) = query.value(query) else {
            let results = Self::carried(Latest::default(), View::Results);
            if query.is_stored() {
                return query.value_or_attach(query, results);
            }
            return Ok(results);
        };
        if stored
            .downcast_ref::<Self>()
            .is_some_and(Self::shows_results)
        {
            return Ok(stored);
        }

        // The script has put its own container there, so only the other views can keep the record.
        for (_, value) in query.values() {
            if let Some(other) = value.downcast_ref::<Self>() {
                return Ok(Self::carried(Arc::clone(&other.latest), View::Results));
            }
        }
        let results = Self::carried(Latest::default(), View::Results);
        if query.is_stored() {
            Self::attach_views(query, &results)?;
        }
        Ok(results)
    }

    /// Gives a stored `Meet` or `Query` all of its containers.
    pub fn attach_all(query: &Atom) -> Result<()> {
        if query.is_stored() {
            Self::attach_views(query, &Self::of(query)?)?;
        }
        Ok(())
    }

    /// Attaches the containers of a query's variables and rewrites, where it has no value yet.
    fn attach_views(query: &Atom, results: &Value) -> Result<()> {
        let (Some(results), Ok(parts)) = (results.downcast_ref::<Self>(), Parts::of(query)) else {
            return Ok(());
        };
        let declared = parts.declaration.map(entries).unwrap_or_default();
        for variable in parts.nodes(parts.body) {
            let view = View::Variable(variable.clone());
            let container = Self::carried(Arc::clone(&results.latest), view);
            let container = query.value_or_attach(&variable, container)?;

            // A variable's typed declaration is a second key for the same container.
            for entry in declared {
                if let [node, ..] = entry.members()
                    && entry.is_a(TypedVariableLink)
                    && node.same_content(&variable)
                {
                    query.value_or_attach(entry, container.clone())?;
                }
            }
        }
        for (position, rewrite) in parts.rewrites.iter().enumerate() {
            let container = Self::carried(Arc::clone(&results.latest), View::Rewrite(position));
            query.value_or_attach(rewrite, container)?;
        }
        Ok(())
    }

    /// Refills all containers of a query with a new record, and returns one for the caller.
    pub(super) fn publish(query: &Atom, record: Record) -> Result<Value> {
        let latest = match Self::of(query)?.downcast_ref::<Self>() {
            Some(results) => Arc::clone(&results.latest),
            None => Latest::default(),
        };

        let mut slot = latest.lock();
        let execution = Execution {
            thread: thread::current().id(),
            record: Arc::new(record),
            revision: revision_of(&slot) + 1,
        };
        // The earlier record is dropped after the lock is released.
        let _earlier = slot.replace(execution.clone());
        drop(slot);

        Ok(Value::foreign(Self {
            latest,
            view: View::Results,
            returned_by: Some(execution),
        }))
    }

    /// A value as arithmetic takes it: the results of a query become its [`Terms`].
    pub fn as_terms(value: Value) -> Value {
        if let Some(answers) = value.downcast_ref::<Self>()
            && answers.shows_results()
            && let Some(record) = answers.record()
        {
            return Value::foreign(Terms::new(record));
        }
        value
    }

    /// The items that it has now.
    pub fn to_vec(&self, monitor: Monitor<'_>) -> Result<Vec<Value>> {
        match self.record() {
            Some(record) => record.items(&self.view, monitor),
            None => Ok(Vec::new()),
        }
    }

    fn to_link_value(&self, monitor: Monitor<'_>) -> Result<Value> {
        match self.record() {
            Some(record) => record.contents(&self.view, monitor),
            None => Ok(Value::Link(Vector::default())),
        }
    }

    fn shows_results(&self) -> bool {
        self.view == View::Results
    }

    /// The record that it shows now. It is `None` if the query has never run.
    fn record(&self) -> Option<Arc<Record>> {
        let latest = self.latest.lock();
        let shown = match (&self.returned_by, &*latest) {
            (Some(own), Some(latest)) if own.thread != latest.thread => own,
            (_, Some(latest)) => latest,
            (own, None) => own.as_ref()?,
        };
        Some(Arc::clone(&shown.record))
    }
}

fn revision_of(latest: &Option<Execution>) -> u64 {
    match latest {
        Some(execution) => execution.revision,
        None => 0,
    }
}

impl ForeignValue for Answers {
    fn value_type(&self) -> Type {
        UnisetValue
    }

    fn contents(&self, context: Option<&mut Context>) -> Result<Value> {
        self.to_link_value(monitor_of(context.as_deref()))
    }

    fn compared_contents(&self) -> Option<Value> {
        let items = self.to_link_value(Monitor::default()).ok()?;
        Some(distinct(items.as_values()?.to_vec()).into())
    }

    fn revision(&self) -> Option<u64> {
        Some(revision_of(&self.latest.lock()))
    }

    fn known_len(&self) -> Option<usize> {
        if !self.shows_results() {
            return None;
        }
        Some(self.record().map_or(0, |record| record.result_count()))
    }
}
