//! `SortedValue` and `GroupValue`: containers that arrange their items by a relation.
//!
//! The relation is a predicate of two arguments, written in Atomese. A SortedValue takes it as an
//! order and does a merge sort. A GroupValue takes it as an equivalence.

use std::fmt;

use super::groups::group;
use super::{print_lines, print_sample, queue_of};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::relates;
use crate::exec::flow::members_of;
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Queue, Value, distinct};

/// A `SortedValue` or a `GroupValue`.
pub(super) struct ArrangedContainer {
    relation: Atom,
    pub items: Queue,
}

pub(super) fn make(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let (relation, items) = match arguments {
        [Value::Atom(relation)] => (relation, Queue::with_items(ty, Vec::new(), true)),
        [Value::Atom(relation), source] => {
            let items = read_all(context, source)?;
            let arranged = arrange(context, ty, relation, items)?;
            (relation, Queue::with_items(ty, arranged, false))
        }
        // This is the form that `recipe` saves. The items are arranged, so loading runs no code.
        [Value::Atom(relation), Value::Link(items), Value::Void] => {
            (relation, Queue::with_items(ty, items.to_vec(), false))
        }
        _ => {
            let reason = "it takes a relation, and perhaps a source";
            return Err(Error::malformed(ty, reason));
        }
    };
    Ok(Value::foreign(ArrangedContainer {
        relation: relation.clone(),
        items,
    }))
}

fn arrange(
    context: &mut Context,
    ty: Type,
    relation: &Atom,
    items: Vec<Value>,
) -> Result<Vec<Value>> {
    if ty == types::SortedValue {
        sort(context, relation, items)
    } else {
        group(context, relation, items)
    }
}

/// Replaces the items of any container, arranges them as that kind does, and closes it.
pub(in crate::exec) fn refill(
    context: &mut Context,
    container: &Value,
    items: Vec<Value>,
) -> Result<()> {
    let Some(queue) = queue_of(container) else {
        let expected = "a container that can be filled";
        return Err(Error::wrong_operand("a query", expected, container));
    };
    let items = match container.downcast_ref::<ArrangedContainer>() {
        Some(arranged) => arrange(context, arranged.value_type(), &arranged.relation, items)?,
        None if container.is_a(types::UnisetValue) => distinct(items),
        None => items,
    };
    queue.close_with(items);
    Ok(())
}

/// The members of a source. A FlatStream is read to the end of its pass.
fn read_all(context: &mut Context, source: &Value) -> Result<Vec<Value>> {
    let source = match source {
        Value::Atom(atom) => context.compute(atom)?,
        value => value.clone(),
    };
    let mut items = Vec::new();
    loop {
        context.check_interrupt()?;
        let Some(sample) = members_of(context, &source)? else {
            return Ok(vec![source]);
        };
        items.extend_from_slice(&sample);
        if sample.is_empty() || !source.is_a(types::FlatStream) {
            return Ok(items);
        }
    }
}

/// Sorts items. One that lacks a value which the relation reads is left out.
fn sort(context: &mut Context, relation: &Atom, items: Vec<Value>) -> Result<Vec<Value>> {
    let mut comparable = Vec::with_capacity(items.len());
    for item in items {
        match relates(context, relation, &item, &item) {
            Ok(_) => comparable.push(item),
            Err(Error::MissingValue { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    merge_sort(context, relation, comparable)
}

/// A top-down merge sort. Of two items of which neither comes first, only the earlier is kept.
///
/// The standard library's sorts cannot fail or drop ties. They may also panic if the relation is
/// no order.
fn merge_sort(context: &mut Context, relation: &Atom, mut items: Vec<Value>) -> Result<Vec<Value>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let second_half = items.split_off(items.len() / 2);
    let mut earlier = merge_sort(context, relation, items)?.into_iter().peekable();
    let mut later = merge_sort(context, relation, second_half)?
        .into_iter()
        .peekable();

    while let (Some(left), Some(right)) = (earlier.peek(), later.peek()) {
        if relates(context, relation, right, left)? {
            merged.extend(later.next());
        } else if relates(context, relation, left, right)? {
            merged.extend(earlier.next());
        } else {
            later.next();
        }
    }
    merged.extend(earlier.chain(later));
    Ok(merged)
}

impl ArrangedContainer {
    fn print_to(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}", self.value_type())?;
        print_lines(f, "   ", &self.relation)?;
        f.write_str(")")?;
        if self.items.is_open() {
            f.write_str(" ;; open for writing")
        } else {
            print_sample(f, "; ", "Currently:", Ok(self.items.snapshot()))
        }
    }
}

impl ForeignValue for ArrangedContainer {
    fn value_type(&self) -> Type {
        self.items.value_type()
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        self.items.contents(caller)
    }

    fn compared_contents(&self) -> Option<Value> {
        self.items.compared_contents()
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        let relation = Value::from(&self.relation);
        Some(match self.items.snapshot() {
            Value::Link(items) if items.is_empty() && self.items.is_open() => vec![relation],
            items => vec![relation, items, Value::Void],
        })
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(self.print_to(f))
    }
}
