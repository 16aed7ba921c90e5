//! `FlatStream`, which hands out the members of a collection one at a time.
//!
//! Each sample is a LinkValue of one item. An empty sample marks the end of a pass over the source,
//! and the next read starts another pass. An item that is itself empty ends the stream for good.

use std::collections::VecDeque;
use std::fmt;

use parking_lot::Mutex;

use super::{LastSample, Origin, print_sample, queue_of};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::flow::members_of;
use crate::exec::rewrite::Answers;
use crate::stack::deep;
use crate::text::Compact;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Queue, Value};

struct FlatStream {
    source: Value,
    cursor: Mutex<Cursor>,
    origin: Origin,
    last: LastSample,
}

/// How far a stream has been read.
#[derive(Default)]
struct Cursor {
    /// What is left of the last read of the source.
    waiting: VecDeque<Value>,
    /// Whether the empty sample that ends the pass is still to come.
    owes_end_of_pass: bool,
    has_ended: bool,
}

pub(super) fn make(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let mut source = match arguments {
        [Value::Atom(source)] => context.compute(source)?,
        [source] => source.clone(),
        _ => {
            let reason = format!("it takes one source, but got {}", arguments.len());
            return Err(Error::malformed(ty, reason));
        }
    };
    // Reading uses a container up. A query must keep its results, so the stream gets a copy.
    if let Some(answers) = source.downcast_ref::<Answers>() {
        source = Queue::with_items(
            types::UnisetValue,
            answers.to_vec(context.monitor())?,
            false,
        )
        .into();
    }
    Ok(Value::foreign(FlatStream {
        source,
        cursor: Mutex::default(),
        origin: Origin::of(context),
        last: LastSample::default(),
    }))
}

impl FlatStream {
    fn next(&self, context: &mut Context) -> Result<Option<Value>> {
        let mut cursor = self.cursor.lock();
        if cursor.waiting.is_empty() {
            if cursor.has_ended || std::mem::take(&mut cursor.owes_end_of_pass) {
                return Ok(None);
            }
            // Reading the source may wait, or run code that reads this stream.
            drop(cursor);
            let items = self.read_source(context)?;
            cursor = self.cursor.lock();
            cursor.owes_end_of_pass = !items.is_empty() && !self.source_advances();
            cursor.waiting.extend(items);
        }

        let item = cursor.waiting.pop_front();
        if item.as_ref().is_some_and(is_empty) {
            *cursor = Cursor {
                has_ended: true,
                ..Cursor::default()
            };
            return Ok(None);
        }
        Ok(item)
    }

    /// Whether each read of the source gives new items, so that one read is not a whole pass.
    fn source_advances(&self) -> bool {
        let source = &self.source;
        queue_of(source).is_some()
            || source.is_a(types::StringStream)
            || (source.is_a(types::StreamValue) && !source.is_a(types::FutureStream))
    }

    fn read_source(&self, context: &mut Context) -> Result<Vec<Value>> {
        if let Some(queue) = queue_of(&self.source) {
            if queue.is_open() {
                return Ok(Vec::from_iter(queue.pop(context.session())?));
            }
            return Ok(queue.take_all());
        }
        if let Some(members) = members_of(context, &self.source)? {
            return Ok(members.to_vec());
        }
        let is_text = self.source.is_a(types::StringStream);
        Ok(match context.contents(&self.source)?.into_owned() {
            Value::String(lines) if is_text && lines.is_empty() => Vec::new(),
            sample => vec![sample],
        })
    }

    fn print_to(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Printing a stream in full would take a sample from it.
        let source = if self.source.is_a(types::StreamingSig) {
            format!("{:?}", self.source)
        } else {
            Compact(&self.source).to_string()
        };
        write!(f, "(FlatStream\n{source})")?;
        print_sample(f, "; ", "Currently:", self.contents(None))
    }
}

fn is_empty(item: &Value) -> bool {
    match item {
        Value::Void => true,
        Value::Atom(atom) => atom.is_link() && atom.members().is_empty(),
        other => other.as_values().is_some_and(<[_]>::is_empty),
    }
}

impl Drop for FlatStream {
    fn drop(&mut self) {
        // Streams can feed each other to any depth.
        deep(|| self.source = Value::Void);
    }
}

impl ForeignValue for FlatStream {
    fn value_type(&self) -> Type {
        types::FlatStream
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let item = self.origin.run(caller, |context| self.next(context))?;
        Ok(self.last.record(Vec::from_iter(item).into()))
    }

    fn compared_contents(&self) -> Option<Value> {
        self.last.contents()
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        // `make` would execute an atom again, so its items are saved in a LinkValue.
        let source = match &self.source {
            Value::Atom(link) if link.is_link() => {
                Value::Link(link.members().iter().map(Value::from).collect())
            }
            Value::Atom(node) => [Value::from(node)].into(),
            source => source.clone(),
        };
        Some(vec![source])
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(self.print_to(f))
    }
}
