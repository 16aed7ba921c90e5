//! The UnisetValues that a query carries: its results, and the groundings of each variable and rewrite.
//!
//! They are views of one record of flat rows, and become values when someone looks. All but the
//! results are attached only when a script asks for the query's values.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Result;
use crate::exec::Context;
use crate::exec::query::{Groundings, Pattern};
use crate::store::Atom;
use crate::store::scope::{Parts, entries};
use crate::types::*;
use crate::value::{ForeignValue, Value, distinct};

/// What the last execution found.
#[derive(Default)]
pub struct Record {
    pub pattern: Option<Arc<Pattern>>,
    pub groundings: Groundings,
    pub rewritten: Option<Box<Rewritten>>,
}

/// The different results of a Query.
pub struct Rewritten {
    /// With more rewrites than one, each result is a LinkValue of so many.
    pub width: usize,
    pub results: Vec<Value>,
}

enum View {
    Results,
    Variable(Atom),
    Rewrite(usize),
}

pub struct Answers {
    record: Arc<Mutex<Record>>,
    view: View,
}

/// One item stands for itself, and any other number make a LinkValue.
pub fn row_value<T: Clone + Into<Value>>(row: &[T]) -> Value {
    match row {
        [only] => only.clone().into(),
        _ => Value::Link(row.iter().cloned().map(Into::into).collect()),
    }
}

impl Answers {
    /// The container of a query's results, which a stored query keeps from one execution to the next.
    pub fn of(query: &Atom) -> Result<Value> {
        let own = query.value(query);
        let record = match &own {
            Some(own)
                if own
                    .downcast_ref::<Self>()
                    .is_some_and(|it| matches!(it.view, View::Results)) =>
            {
                return Ok(own.clone());
            }
            Some(_) => query
                .values()
                .find_map(|(_, value)| Some(value.downcast_ref::<Self>()?.record.clone())),
            None => None,
        };
        let is_new = record.is_none();
        let answers =
            Value::foreign(Self { record: record.unwrap_or_default(), view: View::Results });
        match own {
            _ if !query.is_stored() => Ok(answers),
            None => query.value_or_attach(query, answers),
            // The script has put its own container there, so only the other views can keep the record.
            Some(_) if is_new => Self::attach_views(query, &answers).map(|()| answers),
            Some(_) => Ok(answers),
        }
    }

    pub(super) fn replace(&self, record: Record) {
        let _earlier = std::mem::replace(&mut *self.record.lock(), record);
    }

    /// Gives a stored Meet or Query all of its containers.
    pub fn attach_all(query: &Atom) -> Result<()> {
        if query.is_stored() { Self::attach_views(query, &Self::of(query)?) } else { Ok(()) }
    }

    fn attach_views(query: &Atom, results: &Value) -> Result<()> {
        let (Some(results), Ok(parts)) = (results.downcast_ref::<Self>(), Parts::of(query)) else {
            return Ok(());
        };
        let attach = |key: &Atom, view| {
            query
                .value_or_attach(key, Value::foreign(Self { record: results.record.clone(), view }))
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
                entry.members().first().is_some_and(|it| it.same_content(&variable))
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

    pub fn items(&self) -> Vec<Value> {
        let record = self.record.lock();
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
                let column = record.pattern.as_ref().and_then(|pattern| {
                    pattern.columns().iter().position(|it| it.node.same_content(node))
                });
                column
                    .into_iter()
                    .flat_map(|column| {
                        record.groundings.iter().map(move |row| (&row[column]).into())
                    })
                    .collect()
            }
        };
        drop(record);
        distinct(repeated)
    }
}

impl ForeignValue for Answers {
    fn value_type(&self) -> Type {
        UnisetValue
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(self.items().into())
    }

    fn compared_contents(&self) -> Option<Value> {
        Some(distinct(self.items()).into())
    }

    fn known_len(&self) -> Option<usize> {
        let record = self.record.lock();
        matches!(self.view, View::Results).then(|| {
            record.rewritten.as_ref().map_or(record.groundings.rows, |it| it.results.len())
        })
    }
}
