//! The part of fetching, deleting and querying that happens in memory, which is the same for every
//! back end.

use std::time::SystemTime;

use atomspace::matrix::Matrix;
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value, types};

use super::backend::{Backend, Deletion, QueryRequest, Read};

/// Loads into the context's space. An atom whose values are asked for is added to it first.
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

/// Deletes an atom from the store, and then from memory. Returns `false` if a link in either
/// contains it.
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
        extract(space, atom, is_recursive)?;
    }
    Ok(deletion != Deletion::Referenced)
}

pub fn extract(space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<()> {
    if is_recursive {
        space.extract_recursive(atom)?;
    } else {
        space.extract(atom)?;
    }
    Ok(())
}

/// The value under `key` on the copy of an atom that the space sees.
pub fn seen_value(space: &AtomSpace, atom: &Atom, key: &Atom) -> Option<Value> {
    space.find(atom)?.value(key)
}

/// Returns a query's result, and caches it on the query under the request's key.
///
/// A cached result is used, unless the request asks for a fresh one or one of its atoms is gone.
/// The store gets neither the query nor its result.
pub fn answer(
    context: &mut Context,
    backend: &dyn Backend,
    request: &QueryRequest<'_>,
) -> Result<Value> {
    let &QueryRequest {
        query,
        key,
        time_key,
        is_fresh,
    } = request;
    let space = context.space().clone();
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
    let result = match backend.prepare(context, request)? {
        Some(answered) => answered,
        None => run(context, &query, key)?,
    };
    cache(context, key, result.clone())?;
    // A server that had the answer already has said when it was found.
    if let Some(time_key) = time_key.filter(|key| seen_value(&space, &query, key).is_none()) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        cache(context, time_key, [now.as_secs_f64()].into())?;
    }
    Ok(result)
}

/// Runs a query in memory, and returns a result that later runs do not change.
fn run(context: &mut Context, query: &Atom, key: &Atom) -> Result<Value> {
    let result = context.execute(query)?;
    if result.value_type() != types::UnisetValue || key.same_content(query) {
        return Ok(result);
    }
    // The query's own container changes whenever it runs again.
    let members = context.contents(&result)?.into_owned();
    context.make_value(types::UnisetValue, members.as_values().unwrap_or_default())
}

/// Whether every atom in a cached result is still in the context's space.
///
/// `is_stored` says that the result was just loaded. An atom in it that was deleted from the store
/// then belongs to no space.
pub fn is_current(context: &mut Context, result: &Value, is_stored: bool) -> Result<bool> {
    let mut stack = vec![result.clone()];
    while let Some(value) = stack.pop() {
        let ty = value.value_type();
        if let Value::Atom(atom) = &value {
            let is_detached = atom.space().is_none();
            if atom.is_stale() || (is_stored && is_detached) {
                return Ok(false);
            } else if is_detached {
                stack.extend(atom.members().iter().map(Value::from));
            } else if atom.to_space().is_none() && context.space().find(atom).is_none() {
                return Ok(false);
            }
        } else if ty == types::LinkValue || ty == types::UnisetValue {
            stack.extend_from_slice(context.contents(&value)?.as_values().unwrap_or_default());
        } else if let Some(matrix) = Matrix::if_labelled(&value)
            && let Some(rows) = matrix.rows()
        {
            stack.extend(rows.iter().map(Value::from));
        }
    }
    Ok(true)
}
