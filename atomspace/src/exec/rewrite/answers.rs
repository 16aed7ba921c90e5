//! The UnisetValues that a query carries: its results, and the groundings of each variable and rewrite.
//!
//! They are views of one record of flat rows, and become values when someone looks. All but the
//! results are attached only when a script asks for the query's values.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use super::Terms;
use crate::error::Result;
use crate::exec::Context;
use crate::query::{Groundings, Pattern};
use crate::stack::deep;
use crate::store::Atom;
use crate::store::scope::{Parts, entries};
use crate::types::*;
use crate::value::{ForeignValue, Value, Vector, distinct};

/// What one execution found.
pub struct Record {
    pub pattern: Arc<Pattern>,
    pub groundings: Groundings,
    pub rewritten: Option<Box<Rewritten>>,
    /// The contents of each view that has been read, so that reading by position lists them once.
    pub listed: Mutex<Vec<(View, Value)>>,
}

/// The different results of a Query.
pub struct Rewritten {
    /// With more rewrites than one, each result is a LinkValue of so many.
    pub width: usize,
    pub results: Vec<Value>,
    /// The results that are numbers: one for each grounding, equal or not.
    pub terms: Vec<Value>,
    /// The grounding of each term.
    pub term_rows: Vec<u32>,
}

/// Whether arithmetic can use a result, or a row of results.
pub fn is_term(result: &Value) -> bool {
    match result {
        Value::Link(row) => row.iter().all(|item| deep(|| is_term(item))),
        _ => result
            .value_type()
            .is_any(&[NumberNode, FloatValue, Float32Value, BoolValue]),
    }
}

#[derive(Clone, PartialEq)]
pub enum View {
    Results,
    Variable(Atom),
    Rewrite(usize),
}

/// The thread that made a record, the record, and how many came before it.
type Execution = (ThreadId, Arc<Record>, u64);

pub struct Answers {
    latest: Arc<Mutex<Option<Execution>>>,
    view: View,
    /// The execution that returned this container. Later ones refill it only if they are of the same
    /// thread, so that threads which share a query never read each other's results.
    own: Option<Execution>,
}

/// One item stands for itself, and any other number make a LinkValue.
pub fn row_value<T: Clone + Into<Value>>(row: &[T]) -> Value {
    match row {
        [only] => only.clone().into(),
        _ => Value::Link(row.iter().cloned().map(Into::into).collect()),
    }
}

impl Value {
    /// Whether this is one of the containers in which a query keeps its last results.
    #[doc(hidden)]
    pub fn is_last_results(&self) -> bool {
        self.downcast_ref::<Answers>()
            .is_some_and(|answers| answers.own.is_none())
    }
}

impl Answers {
    /// The container of a query's results, which a stored query keeps from one execution to the next.
    pub fn of(query: &Atom) -> Result<Value> {
        let own = query.value(query);
        let latest = match &own {
            Some(own)
                if own
                    .downcast_ref::<Self>()
                    .is_some_and(|it| matches!(it.view, View::Results)) =>
            {
                return Ok(own.clone());
            }
            Some(_) => query
                .values()
                .find_map(|(_, value)| Some(value.downcast_ref::<Self>()?.latest.clone())),
            None => None,
        };
        let is_new = latest.is_none();
        let answers = Value::foreign(Self {
            latest: latest.unwrap_or_default(),
            view: View::Results,
            own: None,
        });
        match own {
            _ if !query.is_stored() => Ok(answers),
            None => query.value_or_attach(query, answers),
            // The script has put its own container there, so only the other views can keep the record.
            Some(_) if is_new => Self::attach_views(query, &answers).map(|()| answers),
            Some(_) => Ok(answers),
        }
    }

    /// Refills the containers of which `results` is one, and gives the one for the caller.
    pub(super) fn publish(results: &Value, record: Record) -> Value {
        let latest = results
            .downcast_ref::<Self>()
            .map(|it| it.latest.clone())
            .unwrap_or_default();
        let mut last = latest.lock();
        let count = last.as_ref().map_or(0, |last| last.2 + 1);
        let own = (thread::current().id(), Arc::new(record), count);
        let _earlier = last.replace(own.clone());
        drop(last);
        Value::foreign(Self {
            latest,
            view: View::Results,
            own: Some(own),
        })
    }

    fn record(&self) -> Option<Arc<Record>> {
        let latest = self.latest.lock();
        let of_another_thread = |own: &&Execution| latest.as_ref().is_none_or(|it| it.0 != own.0);
        self.own
            .as_ref()
            .filter(of_another_thread)
            .or(latest.as_ref())
            .map(|it| it.1.clone())
    }

    /// Gives a stored Meet or Query all of its containers.
    pub fn attach_all(query: &Atom) -> Result<()> {
        if query.is_stored() {
            Self::attach_views(query, &Self::of(query)?)
        } else {
            Ok(())
        }
    }

    fn attach_views(query: &Atom, results: &Value) -> Result<()> {
        let (Some(results), Ok(parts)) = (results.downcast_ref::<Self>(), Parts::of(query)) else {
            return Ok(());
        };
        let attach = |key: &Atom, view| {
            query.value_or_attach(
                key,
                Value::foreign(Self {
                    latest: results.latest.clone(),
                    view,
                    own: None,
                }),
            )
        };
        let typed = || {
            parts
                .declaration
                .into_iter()
                .flat_map(entries)
                .filter(|entry| entry.is_a(TypedVariableLink))
        };
        for variable in parts.nodes(parts.body) {
            let marginal = attach(&variable, View::Variable(variable.clone()))?;
            for entry in typed().filter(|entry| {
                entry
                    .members()
                    .first()
                    .is_some_and(|it| it.same_content(&variable))
            }) {
                query.value_or_attach(entry, marginal.clone())?;
            }
        }
        parts
            .rewrites
            .iter()
            .enumerate()
            .try_for_each(|(at, rewrite)| attach(rewrite, View::Rewrite(at)).map(drop))
    }

    /// A value as arithmetic takes it: the results of a query become its [`Terms`].
    pub fn as_terms(value: Value) -> Value {
        let answers = value
            .downcast_ref::<Self>()
            .filter(|answers| answers.view == View::Results);
        answers
            .and_then(Self::record)
            .map_or(value, |record| Value::foreign(Terms(record)))
    }

    /// What the latest run gave.
    pub fn to_vec(&self) -> Vec<Value> {
        self.record()
            .map(|record| self.items(&record))
            .unwrap_or_default()
    }

    fn listed(&self) -> Value {
        let Some(record) = self.record() else {
            return Value::Link(Vector::default());
        };
        if let Some((_, known)) = record
            .listed
            .lock()
            .iter()
            .find(|(view, _)| *view == self.view)
        {
            return known.clone();
        }
        let items = Value::from(self.items(&record));
        record
            .listed
            .lock()
            .push((self.view.clone(), items.clone()));
        items
    }

    fn items(&self, record: &Record) -> Vec<Value> {
        let repeated: Vec<Value> = match (&self.view, &record.rewritten) {
            (View::Results, None) => return record.groundings.iter().map(row_value).collect(),
            (View::Results, Some(rewritten)) => return rewritten.results.clone(),
            (View::Rewrite(_), None) => Vec::new(),
            (View::Rewrite(at), Some(rewritten)) => {
                let part = |result: &Value| match result {
                    Value::Link(row) if rewritten.width > 1 => row[*at].clone(),
                    only => only.clone(),
                };
                rewritten.results.iter().map(part).collect()
            }
            (View::Variable(node), _) => {
                let column = record
                    .pattern
                    .columns()
                    .iter()
                    .position(|it| it.node.same_content(node));
                column
                    .into_iter()
                    .flat_map(|column| {
                        record
                            .groundings
                            .iter()
                            .map(move |row| (&row[column]).into())
                    })
                    .collect()
            }
        };
        distinct(repeated)
    }
}

impl ForeignValue for Answers {
    fn value_type(&self) -> Type {
        UnisetValue
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(self.listed())
    }

    fn compared_contents(&self) -> Option<Value> {
        Some(distinct(self.listed().as_values()?.to_vec()).into())
    }

    fn revision(&self) -> Option<u64> {
        Some(self.latest.lock().as_ref().map_or(0, |last| last.2 + 1))
    }

    fn known_len(&self) -> Option<usize> {
        let len = |record: Arc<Record>| {
            record
                .rewritten
                .as_ref()
                .map_or(record.groundings.rows, |it| it.results.len())
        };
        matches!(self.view, View::Results).then(|| self.record().map_or(0, len))
    }
}
