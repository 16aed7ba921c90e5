//! What fetching, deleting and querying do in memory, the same for every back end.

use std::time::SystemTime;

use atomspace::{Atom, AtomSpace, Context, Error, Result, Value, types};

use super::backend::{Backend, Deletion, Question, Read, Write};
use super::node::Node;

pub fn fetch(context: &mut Context, backend: &dyn Backend, read: Read<'_>) -> Result<()> {
    let space = context.space();
    match read {
        Read::Atom(atom) => {
            let atom = space.add(atom)?;
            backend.read(context, Read::Atom(&atom))
        }
        Read::Value(atom, key) => {
            let atom = space.add(atom)?;
            backend.read(context, Read::Value(&atom, key))
        }
        Read::Incoming(atom, _) if space.find(atom).is_none() => Ok(()),
        _ => backend.read(context, read),
    }
}

/// Deletes from the store and then from memory. Says `false` if a link in either holds the atom.
pub fn delete(
    backend: &dyn Backend,
    space: &AtomSpace,
    atom: &Atom,
    is_recursive: bool,
) -> Result<bool> {
    if space.is_read_only() {
        return Err(Error::ReadOnly {
            space: space.name().into(),
        });
    }
    if !is_recursive && space.incoming_count(atom, None) > 0 {
        return Ok(false);
    }
    let deletion = backend.delete(space, atom, is_recursive)?;
    if deletion == Deletion::Done {
        if is_recursive {
            space.extract_recursive(atom)
        } else {
            space.extract(atom)
        }?;
    }
    Ok(deletion != Deletion::Held)
}

/// The value under `key` on the space's own copy of an atom.
pub fn seen_value(space: &AtomSpace, atom: &Atom, key: &Atom) -> Option<Value> {
    space.find(atom)?.value(key)
}

/// Leaves a query's result under its key, and returns it. One that is there is used, unless it must be
/// fresh or has an atom that is gone. The store gets neither the query nor its result.
pub fn answer(
    context: &mut Context,
    backend: &dyn Backend,
    question: &Question<'_>,
) -> Result<Value> {
    let (
        &Question {
            query,
            key,
            time_key,
            is_fresh,
        },
        space,
    ) = (question, context.space().clone());
    if !query.is_executable() {
        return Err(Error::wrong_operand(
            "fetch-query",
            "something to execute",
            &query.into(),
        ));
    }
    let query = atomspace::internal::add_implicitly(|| space.add(query))?;
    let cache = |context: &mut Context, key, answer: Value| {
        backend.note_answer(&query, key, &answer);
        atomspace::internal::add_implicitly(|| context.set_value(&query, key, answer))
    };
    if !is_fresh {
        let is_stored = seen_value(&space, &query, key).is_none();
        if is_stored {
            backend.read(context, Read::Value(&query, key))?;
        }
        if let Some(cached) = seen_value(&space, &query, key)
            && is_current(context, &cached, is_stored)?
        {
            return Ok(cached);
        }
    }
    if let Some(time_key) = time_key {
        space.remove_value(&query, time_key)?;
    }
    let result = match backend.prepare(context, question)? {
        Some(answered) => answered,
        None => run(context, &query, key)?,
    };
    cache(context, key, result.clone())?;
    // A server that had the answer already has said when it was found.
    if let Some(time_key) = time_key.filter(|key| seen_value(&space, &query, key).is_none()) {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs_f64();
        cache(context, time_key, [now].into())?;
    }
    Ok(result)
}

fn run(context: &mut Context, query: &Atom, key: &Atom) -> Result<Value> {
    let result = context.execute(query)?;
    if result.value_type() != types::UnisetValue || key.same_content(query) {
        return Ok(result);
    }
    // The query's own container changes whenever it runs again.
    let members = context.contents(&result)?.into_owned();
    context.make_value(types::UnisetValue, members.as_values().unwrap_or_default())
}

/// Whether none of the atoms in a result has left the context's space. One that was deleted from a
/// store is loaded outside any space.
pub fn is_current(context: &mut Context, result: &Value, is_stored: bool) -> Result<bool> {
    let mut waiting = vec![result.clone()];
    while let Some(value) = waiting.pop() {
        match &value {
            Value::Atom(atom) if atom.is_stale() || (is_stored && atom.space().is_none()) => {
                return Ok(false);
            }
            Value::Atom(atom) if atom.space().is_none() => {
                waiting.extend(atom.members().iter().map(Value::from))
            }
            Value::Atom(atom)
                if atom.to_space().is_none() && context.space().find(atom).is_none() =>
            {
                return Ok(false);
            }
            _ if value
                .value_type()
                .is_any(&[types::FloatValue, types::Float32Value]) =>
            {
                let rows = atomspace::matrix::Matrix::if_labelled(&value)
                    .and_then(|matrix| matrix.rows().cloned());
                waiting.extend(rows.iter().flat_map(|rows| rows.iter().map(Value::from)));
            }
            _ if [types::LinkValue, types::UnisetValue].contains(&value.value_type()) => {
                waiting
                    .extend_from_slice(context.contents(&value)?.as_values().unwrap_or_default());
            }
            _ => {}
        }
    }
    Ok(true)
}

/// Executes `FetchValueOf` and `StoreValueOf`.
pub fn move_value(context: &mut Context, link: &Atom) -> Result<Value> {
    let [atom, key, node, default @ ..] = link.members() else {
        return Err(Error::wrong_operand(
            "storage",
            "an atom, a key and a StorageNode",
            &link.into(),
        ));
    };
    context.session().check_access(node)?;
    let backend = Node::of(node)?.backend()?;
    let mut named = |member: &Atom| match member.is_executable() {
        true => Ok(context.compute(member)?.as_atom().unwrap_or(member).clone()),
        false => Result::<Atom>::Ok(member.clone()),
    };
    let (atom, key) = (named(atom)?, named(key)?);
    let atom = context.space().add(&atom)?;
    if link.is_a(types::StoreValueOfLink) {
        backend.write(Write::Value(&atom, &key))?;
    } else {
        backend.read(context, Read::Value(&atom, &key))?;
    }
    let value = seen_value(context.space(), &atom, &key);
    Ok(value
        .or(default.first().map(Value::from))
        .unwrap_or(Value::Void))
}
