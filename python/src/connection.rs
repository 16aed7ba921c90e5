//! A connection is what one `atomese.open` has opened: a session, an interpreter and perhaps a store.
//! Every call that needs a [`Context`] goes through [`Connection::run`].

use std::sync::Arc;
use std::time::Duration;

use atomese::storage::Storage;
use atomspace::internal::TransactionHandle;
use atomspace::{AtomSpace, Context, Participant, Placement, Session, WaitError};
use parking_lot::Mutex;
use pyo3::prelude::*;
use sexpr::{Detached, Interpreter, Remote};
use slotmap::{DefaultKey, SlotMap};
use storage::internal::{Exit, close_all};

use crate::errors::{Failure, Outcome, refusal};
use crate::progress::Progress;
use crate::{process, transactions};

/// How often `close` looks whether the other threads' calls have ended.
const CLOSE_POLL: Duration = Duration::from_millis(2);

/// What a call does with its space. That decides whether it commits, and whether a server can take it.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// It needs nothing from the space, or asks the server itself.
    Nothing,
    Reads,
    /// It only adds atoms and values, whatever is there.
    Adds,
    Changes,
}

impl Access {
    pub fn named(name: &str) -> Self {
        match name {
            "nothing" => Self::Nothing,
            "reads" => Self::Reads,
            "adds" => Self::Adds,
            _ => Self::Changes,
        }
    }
}

/// Where changes go.
pub enum Store {
    /// Nowhere, or wherever a script's own `--db` and storage nodes put them.
    Memory,
    /// The database that the interpreter keeps, with its first space.
    Database(AtomSpace),
    Server(Storage),
}

pub struct Connection {
    pub session: Session,
    pub scheme: Remote,
    /// Where work runs, if that is not the default.
    pub placement: Option<Placement>,
    store: Mutex<Option<Arc<Store>>>,
    /// `None` for the interpreter of the command, which ends it itself.
    interpreter: Mutex<Option<Detached>>,
    /// The handle of each running call, and of each open transaction.
    users: Mutex<SlotMap<DefaultKey, Session>>,
    progress: Arc<Progress>,
    /// Any thread of Python may yet end a wait, so the session must never find a deadlock.
    _python: Participant,
}

/// Keeps a connection from closing.
pub struct User {
    connection: Arc<Connection>,
    key: DefaultKey,
    store: Arc<Store>,
}

impl Drop for User {
    fn drop(&mut self) {
        self.connection.users.lock().remove(self.key);
    }
}

impl User {
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Saves what has changed, unless a transaction is still open.
    pub fn commit(&self) -> Outcome<()> {
        if let Store::Database(space) = &*self.store
            && !TransactionHandle::current().is_open()
        {
            let connection = &self.connection;
            let context = Context::new(&connection.session, space.clone());
            atomese::storage::commit(&mut connection.scheme.attach(context))?;
        }
        Ok(())
    }
}

impl Connection {
    /// A connection to the interpreter of the command.
    pub fn borrowing(session: &Session, scheme: Remote) -> Self {
        Self {
            _python: session.enter(),
            session: session.clone(),
            scheme,
            placement: None,
            store: Mutex::new(Some(Arc::new(Store::Memory))),
            interpreter: Mutex::default(),
            users: Mutex::default(),
            progress: Arc::default(),
        }
    }

    pub fn new(mut interpreter: Interpreter, store: Store) -> Self {
        let mut connection = Self::borrowing(&interpreter.session(), interpreter.vm().remote());
        *connection.store.get_mut() = Some(Arc::new(store));
        *connection.interpreter.get_mut() = Some(interpreter.detach());
        connection.progress.listen_to(&connection.session);
        connection
    }

    pub fn enter(self: &Arc<Self>, handle: &Session) -> Outcome<User> {
        let store = self.store.lock();
        let Some(store) = &*store else {
            return Err(refusal("ClosedError", "the database is closed"));
        };
        Ok(User {
            connection: self.clone(),
            key: self.users.lock().insert(handle.clone()),
            store: store.clone(),
        })
    }

    /// Does `work` without the interpreter's lock, in this thread's transaction, until Ctrl-C or
    /// `interrupt`. Outside a transaction, what it has changed is durable when it returns.
    pub fn run<T: Send>(
        self: &Arc<Self>,
        py: Python<'_>,
        space: &AtomSpace,
        access: Access,
        work: impl FnOnce(&mut Context, &Store) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        process::interruptible(py, |keyboard| {
            let scope = transactions::scope_of(self);
            let outer = scope.call.as_ref().or(keyboard).unwrap_or(&self.session);
            let call = self.session.for_call_within(outer);
            let user = self.enter(&call)?;
            let _bar = self.progress.begin();
            let mut context = Context::new(&call, space.clone());
            if let Some(placement) = &self.placement {
                context.set_placement(placement.clone());
            }
            // The call that has called back commits at its own end.
            let commits = matches!(access, Access::Adds | Access::Changes) && scope.call.is_none();

            scope.transaction.run(|| match (user.store(), access) {
                (Store::Server(server), Access::Adds) => {
                    context.set_space(AtomSpace::new());
                    let result = work(&mut context, user.store())?;
                    server.store_space(context.space())?;
                    server.barrier()?;
                    Ok(result)
                }
                (Store::Server(_), Access::Reads | Access::Changes) => Err(needs_the_graph()),
                (store, _) => {
                    let outcome = work(&mut context, store);
                    // What a failed call has left in memory is saved too, as a later commit would.
                    let committed = if commits { user.commit() } else { Ok(()) };
                    let result = outcome?;
                    committed.map(|()| result)
                }
            })
        })
    }

    pub fn interrupt(&self) {
        self.users.lock().values().for_each(Session::interrupt);
    }

    pub fn is_closed(&self) -> bool {
        self.store.lock().is_none()
    }

    /// Refuses new calls, waits for those that run, and closes all stores.
    pub fn close(self: &Arc<Self>, keyboard: Option<&Session>) -> Outcome<()> {
        if transactions::is_within(self) {
            let message = "a database cannot be closed within its own transaction or callback";
            return Err(refusal("TransactionError", message));
        }
        let Some(store) = self.store.lock().take() else {
            return Ok(());
        };
        while !self.users.lock().is_empty() {
            if keyboard.is_some_and(Session::is_interrupted) {
                *self.store.lock() = Some(store);
                return Err(atomspace::Error::from(WaitError::Interrupted).into());
            }
            std::thread::sleep(CLOSE_POLL);
        }

        let closed = self.close_nodes();
        drop(self.interpreter.lock().take());
        if let Some(Store::Server(server)) = Arc::into_inner(store) {
            server.close()?;
        }
        closed
    }

    /// Closes the storage nodes, which saves their writes.
    pub fn close_nodes(&self) -> Outcome<()> {
        close_all(&self.session, Exit::Success)?;
        Ok(self.scheme.flush()?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // The files and sockets of a fork are its parent's, and must not be written to.
        if process::is_forked() {
            std::mem::forget(self.interpreter.get_mut().take());
            std::mem::forget(self.store.get_mut().take());
        }
    }
}

fn needs_the_graph() -> Failure {
    refusal(
        "NotSupportedError",
        "a server only answers queries, and takes new atoms and values\n\
         help: `download()` gives a copy of its graph, on which everything works",
    )
}
