//! What a thread is in the middle of: its `with` blocks of transactions, and the calls that have called
//! back into Python. Each belongs to one connection, so work on another is no part of it.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use atomspace::Session;
use atomspace::internal::{OpenTransaction, SpaceExt, TransactionHandle, unique_id};
use pyo3::prelude::*;

use crate::connection::{Connection, Store, User};
use crate::errors::{Outcome, refusal};
use crate::process::{detached, is_forked};
use crate::spaces::Space;

crate::exports!(classes: ; functions: begin_transaction, end_transaction);

/// What a new call of a connection runs within.
#[derive(Clone, Default)]
pub struct Scope {
    pub transaction: TransactionHandle,
    /// The handle of the call that has called back.
    pub call: Option<Session>,
}

struct Entry {
    id: u64,
    connection: Arc<Connection>,
    scope: Scope,
    /// `None` for a callback.
    block: Option<(OpenTransaction, User)>,
}

thread_local! {
    /// The outermost first. A thread that is ending could not roll back, so this is never dropped.
    static ENTRIES: ManuallyDrop<RefCell<Vec<Entry>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn with_entries<T>(work: impl FnOnce(&mut Vec<Entry>) -> T) -> T {
    ENTRIES.with(|entries| work(&mut entries.borrow_mut()))
}

fn innermost(entries: &[Entry], connection: &Arc<Connection>) -> Option<usize> {
    let is_own = |entry: &Entry| Arc::ptr_eq(&entry.connection, connection);
    entries.iter().rposition(is_own)
}

pub fn scope_of(connection: &Arc<Connection>) -> Scope {
    with_entries(|entries| match innermost(entries, connection) {
        Some(position) => entries[position].scope.clone(),
        None => Scope::default(),
    })
}

pub fn is_within(connection: &Arc<Connection>) -> bool {
    with_entries(|entries| innermost(entries, connection).is_some())
}

fn push(connection: &Arc<Connection>, scope: Scope, block: Option<(OpenTransaction, User)>) -> u64 {
    let id = unique_id();
    let connection = connection.clone();
    with_entries(|entries| {
        entries.push(Entry {
            id,
            connection,
            scope,
            block,
        })
    });
    id
}

/// Removes an entry. Any later ones of its connection are rolled back, and that is an error.
fn pop(connection: &Arc<Connection>, id: u64) -> Outcome<Entry> {
    let out_of_order = || {
        let message =
            "transactions must end on the thread that began them, and the innermost first";
        refusal("TransactionError", message)
    };
    if !with_entries(|entries| entries.iter().any(|entry| entry.id == id)) {
        return Err(out_of_order());
    }
    let mut is_innermost = true;
    loop {
        let entry = with_entries(|entries| {
            let position = innermost(entries, connection).expect("the entry is there");
            entries.remove(position)
        });
        let is_wanted = entry.id == id;
        if is_wanted && is_innermost {
            return Ok(entry);
        }
        scope_of(connection).transaction.run(|| drop(entry));
        if is_wanted {
            return Err(out_of_order());
        }
        is_innermost = false;
    }
}

/// Runs a callback of `call`, whose own calls share that one's transaction and interrupt.
pub fn in_callback<T>(connection: &Arc<Connection>, call: &Session, work: impl FnOnce() -> T) -> T {
    let scope = Scope {
        transaction: TransactionHandle::current(),
        call: Some(call.clone()),
    };
    let id = push(connection, scope, None);
    let result = work();
    // A transaction that the callback has left open is rolled back, and its own end reports that.
    let _ = pop(connection, id);
    result
}

/// Returns the number by which it is ended.
#[pyfunction]
fn begin_transaction(py: Python<'_>, space: &Space) -> PyResult<u64> {
    let connection = &space.connection;
    Ok(detached(py, || {
        let user = connection.enter(&connection.session.for_call())?;
        if matches!(user.store(), Store::Server(_)) {
            return Err(refusal("NotSupportedError", "a server has no transactions"));
        }
        let outer = scope_of(connection);
        let open = outer.transaction.run(|| space.space.begin_transaction())?;
        let transaction = open.handle();
        Ok(push(
            connection,
            Scope {
                transaction,
                ..outer
            },
            Some((open, user)),
        ))
    })?)
}

#[pyfunction]
fn end_transaction(py: Python<'_>, space: &Space, id: u64, commits: bool) -> PyResult<()> {
    if is_forked() {
        return Ok(());
    }
    Ok(detached(py, || {
        let entry = pop(&space.connection, id)?;
        scope_of(&space.connection)
            .transaction
            .run(|| match entry.block {
                Some((open, user)) if commits => {
                    open.commit()?;
                    user.commit()
                }
                block => {
                    drop(block);
                    Ok(())
                }
            })
    })?)
}
