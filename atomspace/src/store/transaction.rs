//! Transactions: changes are made in place, behind a closed gate, and an undo log can take them back.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};

use parking_lot::Mutex;

use super::gate::{Closing, Gate, Latch, is_any_closed};
use super::undo::Undo;
use super::{Atom, AtomSpace, ByContent, Id};
use crate::error::{Error, Result};

thread_local! {
    /// The innermost transaction that this thread has begun or joined.
    static CURRENT: RefCell<Option<Arc<Transaction>>> = const { RefCell::new(None) };
}

/// Something outside memory, such as a store, that gets a transaction's writes only if it succeeds.
pub trait WriteSink: Send + Sync {
    /// Tells outlets apart.
    fn address(&self) -> usize;

    /// Takes all that was deferred for it, in order.
    fn apply(&self, items: Vec<Box<dyn Any + Send>>) -> Result<()>;
}

struct Transaction {
    outer: Option<Arc<Transaction>>,
    gate: Arc<Gate>,
    is_open: AtomicBool,
    /// Keeps its threads apart from a transaction that one of them begins, and from its end.
    latch: Latch,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    undo: Vec<Undo>,
    /// The cells whose first values are in `undo`, which keeps their atoms alive.
    cells: foldhash::HashSet<(Id, ByContent)>,
    deferred: Vec<(Box<dyn WriteSink>, Box<dyn Any + Send>)>,
    /// The atoms that those are about, by the address of their outlet.
    deferred_atoms: foldhash::HashMap<usize, foldhash::HashSet<ByContent>>,
}

/// A thread's part in a transaction, if it has one. Threads that it starts inherit that.
#[derive(Clone, Default)]
pub struct TransactionHandle(Option<Arc<Transaction>>);

impl TransactionHandle {
    /// That of this thread.
    #[inline]
    pub fn current() -> Self {
        if !is_any_closed() {
            return Self(None);
        }
        let mut transaction = CURRENT.with_borrow(Clone::clone);
        while let Some(ended) = transaction.take_if(|transaction| !transaction.is_open.load(SeqCst))
        {
            transaction.clone_from(&ended.outer);
        }
        Self(transaction)
    }

    /// Whether there is a transaction.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Does `work` as a part of the transaction, for as long as that lasts.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Transaction>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT.replace(self.0.clone()));
        work()
    }

    /// Hands an item about an atom to an outlet, when the outermost transaction has succeeded.
    pub fn defer(
        &self,
        outlet: Box<dyn WriteSink>,
        atom: &Atom,
        item: Box<dyn Any + Send>,
    ) -> Result<()> {
        let Some(transaction) = &self.0 else {
            return outlet.apply(vec![item]);
        };
        let mut log = transaction.log.lock();
        log.deferred_atoms
            .entry(outlet.address())
            .or_default()
            .insert(ByContent(atom.clone()));
        log.deferred.push((outlet, item));
        Ok(())
    }

    /// Whether an item about this atom, or about any, waits for an outlet.
    pub fn has_deferred(&self, outlet: &dyn WriteSink, atom: Option<&Atom>) -> bool {
        let content = atom.cloned().map(ByContent);
        std::iter::successors(self.0.as_ref(), |level| level.outer.as_ref()).any(|level| {
            let log = level.log.lock();
            let atoms = log.deferred_atoms.get(&outlet.address());
            atoms.is_some_and(|atoms| {
                content
                    .as_ref()
                    .is_none_or(|content| atoms.contains(content))
            })
        })
    }

    /// The latch of this thread's innermost transaction, if that is behind the gate.
    #[inline]
    pub(super) fn latch_behind(gate: &Gate) -> Option<Latch> {
        let innermost = Self::current().0?;
        Self::has_closed(gate).then(|| innermost.latch.clone())
    }

    /// Keeps the other threads of this thread's transaction out, if it has one.
    fn alone() -> Result<Option<(Arc<Transaction>, Closing)>> {
        while let Some(transaction) = Self::current().0 {
            let closing = transaction.gate.close(&transaction.latch)?;
            if transaction.is_open.load(SeqCst) {
                return Ok(Some((transaction, closing)));
            }
        }
        Ok(None)
    }

    /// Whether this thread is behind that gate.
    #[inline]
    pub(super) fn has_closed(gate: &Gate) -> bool {
        let current = Self::current();
        let mut levels = std::iter::successors(current.0.as_ref(), |level| level.outer.as_ref());
        levels.any(|level| std::ptr::eq(&*level.gate, gate))
    }
}

/// Notes how to undo a change, if this thread is in a transaction. It may run under any lock.
#[inline]
pub(super) fn note(undo: impl FnOnce() -> Undo) {
    if let Some(transaction) = &TransactionHandle::current().0 {
        transaction.gate.progress.fetch_add(1, Relaxed);
        transaction.log.lock().undo.push(undo());
    }
}

/// Notes the values that are about to change under a key. No shard may be locked.
#[inline]
pub(crate) fn save_old_values(atoms: &[Atom], key: &Atom) {
    let Some(transaction) = &TransactionHandle::current().0 else {
        return;
    };
    transaction.gate.progress.fetch_add(1, Relaxed);
    for atom in atoms {
        // The lock keeps another thread of the transaction from writing before the value is read.
        let mut log = transaction.log.lock();
        if log.cells.insert((atom.id(), ByContent(key.clone()))) {
            log.undo.push(Undo::Value {
                atom: atom.clone(),
                key: key.clone(),
                old: atom.value(key),
            });
        }
    }
}

/// Takes a transaction back when it is dropped, unless its log was taken first.
struct Rollback(Arc<Transaction>);

impl Drop for Rollback {
    fn drop(&mut self) {
        let _alone = self
            .0
            .is_open
            .load(SeqCst)
            .then(|| self.0.gate.close(&self.0.latch));
        self.0.is_open.store(false, SeqCst);
        let log = std::mem::take(&mut *self.0.log.lock());
        // The atoms are dropped only when all is as it was.
        log.undo.iter().rev().for_each(Undo::apply);
    }
}

impl Transaction {
    fn finish(&self) -> Result<()> {
        let _alone = self.gate.close(&self.latch)?;
        self.is_open.store(false, SeqCst);
        if let Some(outer) = &self.outer {
            let Log {
                mut undo,
                cells,
                mut deferred,
                deferred_atoms,
            } = std::mem::take(&mut *self.log.lock());
            let mut log = outer.log.lock();
            log.undo.append(&mut undo);
            log.cells.extend(cells);
            log.deferred.append(&mut deferred);
            for (outlet, atoms) in deferred_atoms {
                log.deferred_atoms.entry(outlet).or_default().extend(atoms);
            }
            return Ok(());
        }
        let mut deferred = std::mem::take(&mut self.log.lock().deferred);
        while !deferred.is_empty() {
            let (outlet, first) = deferred.remove(0);
            let others = deferred.extract_if(.., |(other, _)| other.address() == outlet.address());
            outlet.apply(
                [first]
                    .into_iter()
                    .chain(others.map(|(_, item)| item))
                    .collect(),
            )?;
        }
        let _forgotten = std::mem::take(&mut *self.log.lock());
        Ok(())
    }
}

impl AtomSpace {
    /// Makes the changes of `work` as one: if it fails or panics, all are taken back, and the atoms
    /// that it extracted are usable again. Transactions nest.
    ///
    /// Meanwhile the queries, commits and writes of other threads wait, in this space and in all frames
    /// over its base. So `work` must not wait for a thread of yours that uses them.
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
        let gate = &self.frame().gate;
        let (outer, _alone_inside) = TransactionHandle::alone()?.unzip();
        let _closing = (!TransactionHandle::has_closed(gate))
            .then(|| gate.close_for_transaction())
            .transpose()?;
        let transaction = Arc::new(Transaction {
            outer,
            gate: gate.clone(),
            is_open: true.into(),
            latch: Latch::default(),
            log: Mutex::default(),
        });
        let rollback = Rollback(transaction.clone());
        let result = TransactionHandle(Some(transaction)).run(work)?;
        rollback.0.finish()?;
        Ok(result)
    }
}
