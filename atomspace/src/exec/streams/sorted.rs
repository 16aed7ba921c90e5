//! SortedValue and GroupValue: containers that arrange their items by a relation in Atomese.

use std::fmt;

use super::groups::group;
use super::{print_lines, print_sample};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::relates;
use crate::exec::flow::members_of;
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Queue, Value};

pub struct Relational {
    relation: Atom,
    items: Queue,
}

pub fn make(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let (relation, items) = match arguments {
        [Value::Atom(relation)] => (relation, Queue::with_items(ty, Vec::new(), true)),
        [Value::Atom(relation), source] => {
            let items = read_all(context, source)?;
            let arranged = arrange(context, ty, relation, items)?;
            (relation, Queue::with_items(ty, arranged, false))
        }
        // As `recipe` gives them: arranged already, so that loading runs no code.
        [Value::Atom(relation), Value::Link(items), Value::Void] => {
            (relation, Queue::with_items(ty, items.to_vec(), false))
        }
        _ => {
            return Err(Error::malformed(
                ty,
                "it takes a relation, and perhaps a source",
            ));
        }
    };
    Ok(Value::foreign(Relational {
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

/// Makes a container hold these items in its own way, and nothing else, and closes it.
pub fn refill(context: &mut Context, container: &Value, items: Vec<Value>) -> Result<()> {
    let items = match container.downcast_ref::<Relational>() {
        Some(it) => arrange(context, it.value_type(), &it.relation, items)?,
        None if container.is_a(types::UnisetValue) => crate::value::distinct(items),
        None => items,
    };
    let queue = super::queue_of(container).ok_or_else(|| {
        Error::wrong_operand("a query", "a container that can be filled", container)
    })?;
    queue.close_with(items);
    Ok(())
}

fn read_all(context: &mut Context, source: &Value) -> Result<Vec<Value>> {
    let source = source
        .as_atom()
        .map_or_else(|| Ok(source.clone()), |atom| context.compute(atom))?;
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

fn sort(context: &mut Context, relation: &Atom, items: Vec<Value>) -> Result<Vec<Value>> {
    let mut comparable = Vec::with_capacity(items.len());
    for item in items {
        match relates(context, relation, [&item, &item]) {
            Err(Error::MissingValue { .. }) => {}
            outcome => outcome.map(|_| comparable.push(item))?,
        }
    }
    merge_sort(context, relation, comparable)
}

/// The standard sorts can neither fail, nor drop ties, nor bear a relation that is no order.
fn merge_sort(
    context: &mut Context,
    relation: &Atom,
    mut earlier: Vec<Value>,
) -> Result<Vec<Value>> {
    if earlier.len() < 2 {
        return Ok(earlier);
    }
    let mut merged = Vec::with_capacity(earlier.len());
    let later = earlier.split_off(earlier.len() / 2);
    let mut earlier = merge_sort(context, relation, earlier)?
        .into_iter()
        .peekable();
    let mut later = merge_sort(context, relation, later)?.into_iter().peekable();
    while let (Some(old), Some(new)) = (earlier.peek(), later.peek()) {
        if relates(context, relation, [new, old])? {
            merged.extend(later.next());
        } else if relates(context, relation, [old, new])? {
            merged.extend(earlier.next());
        } else {
            later.next();
        }
    }
    merged.extend(earlier.chain(later));
    Ok(merged)
}

impl Relational {
    pub(super) fn items(&self) -> &Queue {
        &self.items
    }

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

impl ForeignValue for Relational {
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
