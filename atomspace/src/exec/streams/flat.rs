//! FlatStream, which hands out the members of a collection one at a time.

use std::collections::VecDeque;
use std::fmt;

use parking_lot::Mutex;

use super::{LastSample, Origin, print_sample, queue_of};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::flow::members_of;
use crate::text::Compact;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Value};

struct Flat {
    source: Value,
    place: Mutex<Place>,
    origin: Origin,
    last: LastSample,
}

#[derive(Default)]
struct Place {
    /// What is left of the present pass over the source.
    waiting: VecDeque<Value>,
    /// Whether the empty sample that ends the pass is still to come.
    owes_a_pause: bool,
    has_ended: bool,
}

impl Drop for Flat {
    fn drop(&mut self) {
        // Streams can feed each other to any depth.
        crate::stack::deep(|| self.source = Value::Void);
    }
}

pub fn make(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let source = match arguments {
        [Value::Atom(source)] => context.compute(source)?,
        [source] => source.clone(),
        _ => {
            return Err(Error::malformed(
                ty,
                format!("it takes one source, but got {}", arguments.len()),
            ));
        }
    };
    // A query's results are used up as a closed container is, but the query keeps them.
    let answers = source
        .downcast_ref::<crate::exec::rewrite::Answers>()
        .map(|answers| crate::Queue::with_items(types::UnisetValue, answers.to_vec(), false));
    let source = answers.map_or(source, Value::from);
    Ok(Value::foreign(Flat {
        source,
        place: Mutex::default(),
        origin: Origin::of(context),
        last: LastSample::default(),
    }))
}

impl Flat {
    fn next(&self, context: &mut Context) -> Result<Option<Value>> {
        let mut place = self.place.lock();
        if place.waiting.is_empty() && !place.has_ended && !std::mem::take(&mut place.owes_a_pause)
        {
            // Reading the source may wait, or run code that reads this stream.
            drop(place);
            let pass = self.read_source(context)?;
            place = self.place.lock();
            let goes_on = queue_of(&self.source).is_some()
                || self.source.is_a(types::StringStream)
                || (self.source.is_a(types::StreamValue) && !self.source.is_a(types::FutureStream));
            place.owes_a_pause = !pass.is_empty() && !goes_on;
            place.waiting.extend(pass);
        }
        let item = place.waiting.pop_front();
        if item.as_ref().is_some_and(is_empty) {
            *place = Place {
                has_ended: true,
                ..Place::default()
            };
            return Ok(None);
        }
        Ok(item)
    }

    fn read_source(&self, context: &mut Context) -> Result<Vec<Value>> {
        Ok(match queue_of(&self.source) {
            Some(queue) if queue.is_open() => Vec::from_iter(queue.pop(context.session())?),
            Some(queue) => queue.take_all(),
            None => match members_of(context, &self.source)? {
                Some(members) => members.to_vec(),
                None => match context.contents(&self.source)?.into_owned() {
                    Value::String(lines)
                        if lines.is_empty() && self.source.is_a(types::StringStream) =>
                    {
                        Vec::new()
                    }
                    sample => vec![sample],
                },
            },
        })
    }
}

fn is_empty(item: &Value) -> bool {
    match item {
        Value::Void => true,
        Value::Atom(atom) => atom.is_link() && atom.members().is_empty(),
        other => other.as_values().is_some_and(<[_]>::is_empty),
    }
}

impl ForeignValue for Flat {
    fn value_type(&self) -> Type {
        types::FlatStream
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let item = self.origin.run(caller, |context| self.next(context))?;
        Ok(self.last.record(Vec::from_iter(item).into()))
    }

    fn compared_contents(&self) -> Option<Value> {
        self.last.get()
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        // An atom would be executed again.
        Some(vec![match &self.source {
            Value::Atom(link) if link.is_link() => link
                .members()
                .iter()
                .map(Value::from)
                .collect::<Vec<_>>()
                .into(),
            Value::Atom(node) => [Value::from(node)].into(),
            source => source.clone(),
        }])
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        let source = if self.source.is_a(types::StreamingSig) {
            format!("{:?}", self.source)
        } else {
            Compact(&self.source).to_string()
        };
        Some(
            write!(f, "(FlatStream\n{source})")
                .and_then(|()| print_sample(f, "; ", "Currently:", self.contents(None))),
        )
    }
}
