//! Transactions, by two-phase locking and an undo log.
//!
//! A transaction holds the exclusive latch of `isolation`, and changes the space in place. Each
//! change logs how to reverse it. Writes to the outside, such as to a database, are deferred until
//! the outermost transaction has succeeded.

mod isolation;
mod undo;

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

pub(crate) use self::isolation::read_optimistically;
use self::isolation::{ExclusiveGuard, Latch};
pub use self::isolation::{FreezeGuard, WorkerAccess, WriteGuard};
pub(super) use self::isolation::{Isolation, is_any_exclusive};
pub(super) use self::undo::Undo;
use super::{Atom, AtomSpace, ByContent, Id};
use crate::error::{Error, Result};

thread_local! {
    /// The innermost transaction that this thread has begun or joined.
    static CURRENT: RefCell<Option<Arc<Transaction>>> = const { RefCell::new(None) };
}

/// Something outside memory, such as a database, that gets a transaction's writes only if it
/// succeeds.
pub trait WriteSink: Send + Sync {
    /// Tells sinks apart.
    fn address(&self) -> usize;

    /// Takes all that was deferred for it, in order.
    fn apply(&self, items: Vec<Box<dyn Any + Send>>) -> Result<()>;
}

struct Transaction {
    outer: Option<Arc<Transaction>>,
    isolation: Arc<Isolation>,
    is_open: AtomicBool,
    /// Its threads share this. It is exclusive for a transaction that one of them begins, and for
    /// this one's end.
    latch: Latch,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    undo: Vec<Undo>,
    /// The atoms and keys whose old values are in `undo`, which keeps those atoms alive.
    saved_values: foldhash::HashSet<(Id, ByContent)>,
    deferred: Vec<DeferredWrite>,
    /// The atoms that the deferred writes are about, by the address of their sink.
    deferred_atoms: foldhash::HashMap<usize, foldhash::HashSet<ByContent>>,
}

struct DeferredWrite {
    sink: Box<dyn WriteSink>,
    item: Box<dyn Any + Send>,
}

impl Log {
    /// Takes over the log of an inner transaction that has succeeded.
    fn append(&mut self, inner: Self) {
        self.undo.extend(inner.undo);
        self.saved_values.extend(inner.saved_values);
        self.deferred.extend(inner.deferred);
        for (sink, atoms) in inner.deferred_atoms {
            self.deferred_atoms.entry(sink).or_default().extend(atoms);
        }
    }
}

impl Transaction {
    fn is_open(&self) -> bool {
        self.is_open.load(SeqCst)
    }

    /// Waits until the transaction's other threads are out, and keeps them out.
    fn exclude_other_threads(&self) -> Result<ExclusiveGuard> {
        self.isolation.lock_exclusive(&self.latch)
    }

    fn take_log(&self) -> Log {
        std::mem::take(&mut self.log.lock())
    }

    fn commit(&self) -> Result<()> {
        let _alone = self.exclude_other_threads()?;
        self.is_open.store(false, SeqCst);
        if let Some(outer) = &self.outer {
            let log = self.take_log();
            outer.log.lock().append(log);
            return Ok(());
        }

        // Each sink gets all its writes at once. If one fails, the undo log is still there.
        let mut deferred = std::mem::take(&mut self.log.lock().deferred);
        while !deferred.is_empty() {
            let DeferredWrite { sink, item } = deferred.remove(0);
            let later = deferred.extract_if(.., |write| write.sink.address() == sink.address());
            let mut items = vec![item];
            items.extend(later.map(|write| write.item));
            sink.apply(items)?;
        }
        drop(self.take_log());
        Ok(())
    }
}

/// A transaction that has begun. It ends on the same thread, and under the same outer transaction.
/// Dropping it rolls back, but after a commit there is nothing left to undo.
pub struct OpenTransaction {
    transaction: Arc<Transaction>,
    _exclusive: Option<ExclusiveGuard>,
    _alone_in_outer: Option<ExclusiveGuard>,
}

impl OpenTransaction {
    /// Only what this handle runs is a part of the transaction.
    pub fn handle(&self) -> TransactionHandle {
        TransactionHandle {
            innermost: Some(self.transaction.clone()),
        }
    }

    /// Keeps the changes.
    pub fn commit(self) -> Result<()> {
        self.transaction.commit()
    }
}

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        let transaction = &self.transaction;
        let _alone = transaction
            .is_open()
            .then(|| transaction.exclude_other_threads());
        transaction.is_open.store(false, SeqCst);

        // The log's atoms are dropped only when all is as it was.
        let log = transaction.take_log();
        for undo in log.undo.iter().rev() {
            undo.apply();
        }
    }
}

/// A thread's part in a transaction, if it has one. It is passed to the threads that this one
/// starts.
#[derive(Clone, Default)]
pub struct TransactionHandle {
    innermost: Option<Arc<Transaction>>,
}

impl TransactionHandle {
    /// This thread's.
    #[inline]
    pub fn current() -> Self {
        if !is_any_exclusive() {
            return Self::default();
        }
        // A thread may outlive the transaction that it joined.
        let mut innermost = CURRENT.with_borrow(Clone::clone);
        while let Some(ended) = innermost.take_if(|transaction| !transaction.is_open()) {
            innermost.clone_from(&ended.outer);
        }
        Self { innermost }
    }

    /// Whether there is a transaction.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.innermost.is_some()
    }

    /// Does `work` as a part of the transaction, for as long as that lasts.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore {
            outer: Option<Arc<Transaction>>,
        }
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.outer.take());
            }
        }
        let outer = CURRENT.replace(self.innermost.clone());
        let _restore = Restore { outer };
        work()
    }

    /// Hands an item about an atom to a sink, when the outermost transaction has succeeded. Outside
    /// a transaction it does so now.
    pub fn defer(
        &self,
        sink: Box<dyn WriteSink>,
        atom: &Atom,
        item: Box<dyn Any + Send>,
    ) -> Result<()> {
        let Some(transaction) = &self.innermost else {
            return sink.apply(vec![item]);
        };
        let mut log = transaction.log.lock();
        let atoms = log.deferred_atoms.entry(sink.address()).or_default();
        atoms.insert(ByContent::of(atom));
        log.deferred.push(DeferredWrite { sink, item });
        Ok(())
    }

    /// Whether an item about this atom, or with `None` about any, waits for a sink.
    pub fn has_deferred(&self, sink: &dyn WriteSink, atom: Option<&Atom>) -> bool {
        let content = atom.map(ByContent::of);
        self.levels().any(|level| {
            let log = level.log.lock();
            match (log.deferred_atoms.get(&sink.address()), &content) {
                (Some(atoms), Some(content)) => atoms.contains(content),
                (atoms, _) => atoms.is_some(),
            }
        })
    }

    /// The nested transactions, innermost first.
    fn levels(&self) -> impl Iterator<Item = &Arc<Transaction>> {
        std::iter::successors(self.innermost.as_ref(), |level| level.outer.as_ref())
    }

    /// Whether one of the transactions has this isolation to itself.
    #[inline]
    fn holds(&self, isolation: &Isolation) -> bool {
        self.levels()
            .any(|level| std::ptr::eq(&*level.isolation, isolation))
    }

    /// The latch of the innermost transaction, if this `holds` the isolation.
    #[inline]
    fn inner_latch(&self, isolation: &Isolation) -> Option<Latch> {
        let innermost = self.innermost.as_ref()?;
        self.holds(isolation).then(|| innermost.latch.clone())
    }
}

/// This thread's transaction, if it has one, and a guard that keeps its other threads out.
fn lock_current() -> Result<Option<(Arc<Transaction>, ExclusiveGuard)>> {
    while let Some(transaction) = TransactionHandle::current().innermost {
        let guard = transaction.exclude_other_threads()?;
        // It may have ended during the wait.
        if transaction.is_open() {
            return Ok(Some((transaction, guard)));
        }
    }
    Ok(None)
}

/// Logs how to undo a change, if this thread is in a transaction. It may run under any lock.
#[inline]
pub(super) fn log_undo(undo: impl FnOnce() -> Undo) {
    if let Some(transaction) = &TransactionHandle::current().innermost {
        transaction.isolation.count_progress();
        transaction.log.lock().undo.push(undo());
    }
}

/// Logs the values that are about to change under a key, if this thread is in a transaction. No
/// shard may be locked.
#[inline]
pub(crate) fn save_old_values(atoms: &[Atom], key: &Atom) {
    let Some(transaction) = &TransactionHandle::current().innermost else {
        return;
    };
    transaction.isolation.count_progress();
    for atom in atoms {
        // The lock keeps another thread of the transaction from writing before the value is read.
        let mut log = transaction.log.lock();
        if log.saved_values.insert((atom.id(), ByContent::of(key))) {
            log.undo.push(Undo::Value {
                atom: atom.clone(),
                key: key.clone(),
                old: atom.value(key),
            });
        }
    }
}

impl AtomSpace {
    /// Makes the changes of `work` as one: if it fails or panics, all are rolled back, and the
    /// atoms that it extracted are usable again. Transactions nest.
    ///
    /// Meanwhile the queries, commits and writes of other threads wait, in this space and in all
    /// frames over its base. So `work` must not wait for a thread of yours that uses them.
    ///
    /// ```
    /// use atomese_atomspace::{AtomSpace, Error, types::*};
    ///
    /// let space = AtomSpace::new();
    /// let outcome: Result<(), Error> = space.transaction(|| {
    ///     space.node(ConceptNode, "draft")?;
    ///     Err("changed my mind".into())
    /// });
    /// assert!(outcome.is_err() && space.is_empty());
    /// ```
    pub fn transaction<T, E: From<Error>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self.begin_transaction()?;
        let result = transaction.handle().run(work)?;
        transaction.commit()?;
        Ok(result)
    }

    /// Begins a transaction whose work is not one closure, as in a `with` block of Python.
    pub(crate) fn begin_transaction(&self) -> Result<OpenTransaction> {
        let isolation = &self.frame().isolation;
        let (outer, alone_in_outer) = lock_current()?.unzip();
        let exclusive = if TransactionHandle::current().holds(isolation) {
            None
        } else {
            Some(isolation.lock_for_transaction()?)
        };

        let transaction = Arc::new(Transaction {
            outer,
            isolation: isolation.clone(),
            is_open: true.into(),
            latch: Latch::default(),
            log: Mutex::default(),
        });
        Ok(OpenTransaction {
            transaction,
            _exclusive: exclusive,
            _alone_in_outer: alone_in_outer,
        })
    }
}
