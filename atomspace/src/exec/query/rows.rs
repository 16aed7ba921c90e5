//! Queries from Rust, and their rows as Rust types.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::{Duration, Instant};

use super::search::Halt;
use super::{Groundings, Prepared, QueryBuilder};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::limits::MAX_GROUNDINGS;
use crate::store::scope::Parts;
use crate::store::{Atom, ByContent, TransactionHandle};
use crate::types::*;

/// Rows that are found before the first is returned, and that are handed over together after that.
const BATCH: usize = 4096;

/// A search that can be run again and again, in any space. Running it adds nothing to the space.
///
/// ```
/// use atomese_atomspace::{AtomSpace, Clause, Context, Query, Session, types::*};
///
/// let space = AtomSpace::new();
/// let age = space.node(PredicateNode, "age")?;
/// for (name, years) in [("Tom", 7.0), ("Rex", 2.0)] {
///     space.link(EdgeLink, &[&age, &space.node(ConceptNode, name)?, &space.number([years])?])?;
/// }
///
/// let query = Query::select([("$pet", ConceptNode), ("$years", NumberNode)])
///     .clause(Clause::link(EdgeLink, [(&age).into(), "$pet".into(), "$years".into()]))
///     .clause(Clause::link(GreaterThanLink, ["$years".into(), 5.0.into()]))
///     .build()?;
/// let mut context = Context::new(&Session::new(), space);
/// let old: Vec<(String, f64)> = query.rows(&mut context).collect::<Result<_, _>>()?;
/// assert_eq!(old, [("Tom".into(), 7.0)]);
/// # Ok::<(), atomese_atomspace::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Query {
    link: Atom,
    limit: Option<usize>,
    timeout: Option<Duration>,
}

impl Query {
    /// The search of a `Meet`, `Query` or `Satisfaction` link. Rewrites are not run.
    pub fn new(link: &Atom) -> Result<Self> {
        if !link
            .atom_type()
            .is_any(&[MeetLink, QueryLink, SatisfactionLink])
        {
            return Err(Error::WrongType {
                expected: "a Meet, Query or Satisfaction",
                got: link.atom_type(),
            });
        }
        Ok(Self {
            link: link.clone(),
            limit: None,
            timeout: None,
        })
    }

    /// Starts a query whose rows have these variables, each of exactly this type. `Atom` admits any.
    pub fn select<'a>(variables: impl IntoIterator<Item = (&'a str, Type)>) -> QueryBuilder {
        QueryBuilder::new(variables)
    }

    /// Ends each run after this many rows.
    #[must_use]
    pub fn limit(self, rows: usize) -> Self {
        Self {
            limit: Some(rows),
            ..self
        }
    }

    /// Ends each run with [`Error::Deadline`] once it has taken this long.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// The query as an atom.
    pub fn as_atom(&self) -> &Atom {
        &self.link
    }

    /// The variables that it declares or mentions, in the order of a row's columns.
    pub fn variables(&self) -> Result<Vec<Atom>> {
        Parts::of(&self.link).map(|parts| parts.nodes(parts.body))
    }

    pub(in crate::exec) fn prepare(&self, context: &mut Context) -> Result<Prepared> {
        let mut prepared = Prepared::new(context, &self.link)?;
        prepared.deadline = self
            .timeout
            .and_then(|timeout| Instant::now().checked_add(timeout));
        Ok(prepared)
    }

    pub(super) fn is_limited(&self) -> bool {
        self.limit.is_some()
    }

    /// The rows up to the limit. Without one, a row may come twice.
    pub(crate) fn groundings(&self, context: &mut Context) -> Result<Groundings> {
        let prepared = self.prepare(context)?;
        if !self.is_limited() {
            return prepared.groundings(context);
        }
        let rows: Vec<Vec<Atom>> = self.collect(context)?;
        Ok(Groundings {
            width: prepared.pattern.columns().len(),
            rows: rows.len(),
            cells: rows.concat(),
        })
    }

    /// How many different rows there are. It uses all cores, and keeps no row if none can come twice.
    pub fn count(&self, context: &mut Context) -> Result<usize> {
        match self.limit {
            Some(_) => self
                .rows::<Vec<Atom>>(context)
                .try_fold(0, |count, row| row.map(|_| count + 1)),
            None => self.prepare(context)?.count(context),
        }
    }

    /// All different rows, found on all cores.
    pub fn collect<R: FromRow>(&self, context: &mut Context) -> Result<Vec<R>> {
        match self.limit {
            Some(_) => self.rows(context).collect(),
            None => all_rows(&self.prepare(context)?, context)?
                .iter()
                .map(R::from_row)
                .collect(),
        }
    }

    /// The different rows, as they are found. A long search runs on a thread of its own, a few
    /// thousand rows ahead, and stops when the iterator is dropped. An error is the last item.
    pub fn rows<R: FromRow>(&self, context: &mut Context) -> Rows<R> {
        let mut rows = Rows {
            batch: Groundings::default(),
            next: 0,
            later: None,
            error: None,
            stop: Arc::default(),
            row: PhantomData,
        };
        rows.error = self.begin(context, &mut rows).err();
        rows
    }

    fn begin<R>(&self, context: &mut Context, rows: &mut Rows<R>) -> Result<()> {
        let (prepared, limit) = (self.prepare(context)?, self.limit.unwrap_or(usize::MAX));
        if prepared.pattern.always.is_some() {
            rows.batch = all_rows(&prepared, context)?;
            rows.batch.rows = rows.batch.rows.min(limit);
            return Ok(());
        }
        // Most searches end within one batch, and need no thread. One that calls out must not start twice.
        if prepared.pattern.is_harmless() {
            produce(&prepared, context, limit.min(BATCH), None, |batch| {
                std::mem::replace(&mut rows.batch, batch).rows == 0
            })?;
            if rows.batch.rows < BATCH || limit == BATCH {
                return Ok(());
            }
        }
        let ((sender, receiver), stop, mut context) =
            (sync_channel(1), rows.stop.clone(), context.fork());
        let membership = TransactionHandle::current();
        let search = move || {
            let space = context.space().clone();
            let mut outbox = Outbox {
                sender,
                waiting: VecDeque::new(),
            };
            let outcome = membership.run(|| {
                produce(&prepared, &mut context, limit, Some(&stop), |batch| {
                    if outbox.waiting.len() * BATCH * batch.width > MAX_GROUNDINGS {
                        let what = "groundings that wait for a transaction";
                        outbox.waiting.push_back(Err(Error::Limit {
                            what,
                            limit: MAX_GROUNDINGS,
                        }));
                        return false;
                    }
                    outbox.waiting.push_back(Ok(batch));
                    outbox.send_unless(|| space.has_pending_transaction() && !membership.is_open())
                })
            });
            outbox.waiting.extend(outcome.err().map(Err));
            let _nobody_listens = outbox
                .waiting
                .into_iter()
                .try_for_each(|batch| outbox.sender.send(batch).ok());
        };
        std::thread::Builder::new()
            .name("atomese-query".into())
            .spawn(search)
            .map_err(Error::Spawn)?;
        (rows.batch, rows.later) = (Groundings::default(), Some(receiver));
        Ok(())
    }
}

/// The batches that a search on another thread has not handed over yet.
struct Outbox {
    sender: SyncSender<Result<Groundings>>,
    waiting: VecDeque<Result<Groundings>>,
}

impl Outbox {
    /// Waits for the reader to take them, unless the search must hurry to its end: the reader may be
    /// beginning a transaction. Says whether anybody listens.
    fn send_unless(&mut self, must_hurry: impl Fn() -> bool) -> bool {
        let mut pause = Duration::from_micros(20);
        while let Some(batch) = self.waiting.pop_front() {
            match self.sender.try_send(batch) {
                Ok(()) => continue,
                Err(TrySendError::Disconnected(_)) => return false,
                Err(TrySendError::Full(batch)) => self.waiting.push_front(batch),
            }
            if must_hurry() {
                break;
            }
            std::thread::sleep(pause);
            pause = (2 * pause).min(crate::Wait::SLICE);
        }
        true
    }
}

fn all_rows(prepared: &Prepared, context: &mut Context) -> Result<Groundings> {
    prepared.groundings(context).map(|all| {
        if prepared.may_repeat() {
            all.distinct()
        } else {
            all
        }
    })
}

/// Hands `send` the first `limit` different rows in batches, until it says that nobody listens.
fn produce(
    prepared: &Prepared,
    context: &mut Context,
    mut limit: usize,
    stop: Option<&AtomicBool>,
    mut send: impl FnMut(Groundings) -> bool,
) -> Result<()> {
    let empty = || Groundings {
        width: prepared.pattern.columns().len(),
        ..Groundings::default()
    };
    let (mut batch, mut seen) = (
        empty(),
        prepared.may_repeat().then(foldhash::HashSet::default),
    );
    let (mut full, mut outcome) = (if stop.is_some() { 1 } else { usize::MAX }, Ok(()));
    if limit > 0 {
        outcome = prepared.stream(context, stop, limit < usize::MAX, &mut |search| {
            search.append_row(&mut batch.cells);
            if let Some(seen) = &mut seen {
                let start = batch.rows * batch.width;
                if seen.len() * (batch.width + 8) > MAX_GROUNDINGS {
                    return Err(Error::Limit {
                        what: "groundings from one query",
                        limit: MAX_GROUNDINGS,
                    }
                    .into());
                }
                if !seen.insert(
                    batch.cells[start..]
                        .iter()
                        .cloned()
                        .map(ByContent)
                        .collect::<Box<[_]>>(),
                ) {
                    batch.cells.truncate(start);
                    return Ok(());
                }
            }
            (batch.rows, limit) = (batch.rows + 1, limit - 1);
            if batch.rows == full {
                // The first rows of a slow search should not wait for thousands more.
                full = BATCH.min(2 * full);
                limit *= usize::from(send(std::mem::replace(&mut batch, empty())));
            }
            if limit == 0 {
                Err(Halt::Enough)
            } else {
                Ok(())
            }
        });
    }
    send(batch);
    outcome
}

/// The rows of a [`Query`].
pub struct Rows<R> {
    batch: Groundings,
    next: usize,
    later: Option<Receiver<Result<Groundings>>>,
    error: Option<Error>,
    stop: Arc<AtomicBool>,
    row: PhantomData<fn() -> R>,
}

impl<R: FromRow> Iterator for Rows<R> {
    type Item = Result<R>;

    fn next(&mut self) -> Option<Result<R>> {
        while self.next == self.batch.rows {
            match self
                .error
                .take()
                .map(Err)
                .or_else(|| self.later.as_ref()?.recv().ok())?
            {
                Ok(batch) => (self.batch, self.next) = (batch, 0),
                Err(error) => return Some(Err(error)),
            }
        }
        self.next += 1;
        Some(R::from_row(self.batch.row(self.next - 1)))
    }
}

impl<R> Drop for Rows<R> {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

/// What one grounding can be read as: the `Atom`, a node's name as a `String`, or a Number's `f64`.
pub trait FromAtom: Sized {
    /// Reads the grounding.
    fn from_atom(atom: &Atom) -> Result<Self>;
}

impl FromAtom for Atom {
    fn from_atom(atom: &Atom) -> Result<Self> {
        Ok(atom.clone())
    }
}

impl FromAtom for String {
    fn from_atom(atom: &Atom) -> Result<Self> {
        if atom.is_link() {
            Err(Error::wrong_operand(
                "a String in a row",
                "a node",
                &atom.into(),
            ))
        } else {
            Ok(atom.name().into())
        }
    }
}

impl FromAtom for f64 {
    fn from_atom(atom: &Atom) -> Result<Self> {
        let only = atom
            .numbers()
            .filter(|numbers| numbers.len() == 1)
            .map(|numbers| numbers[0]);
        only.ok_or_else(|| Error::wrong_operand("an f64 in a row", "a single Number", &atom.into()))
    }
}

/// What a row can be read as: a tuple, an array or a `Vec` of groundings, in the variables' order.
pub trait FromRow: Sized {
    /// Reads the row.
    fn from_row(row: &[Atom]) -> Result<Self>;
}

impl<T: FromAtom> FromRow for Vec<T> {
    fn from_row(row: &[Atom]) -> Result<Self> {
        row.iter().map(T::from_atom).collect()
    }
}

impl<T: FromAtom, const N: usize> FromRow for [T; N] {
    fn from_row(row: &[Atom]) -> Result<Self> {
        Vec::from_row(row)?.try_into().map_err(|_| wrong_width(row))
    }
}

#[cold]
fn wrong_width(row: &[Atom]) -> Error {
    Error::WrongOperand {
        operation: "a row's type",
        expected: "a place for each variable",
        got: format!("a row of {}", row.len()),
    }
}

macro_rules! tuples {
    ($(($($name:ident: $ty:ident),+))*) => {$(
        impl<$($ty: FromAtom),+> FromRow for ($($ty,)+) {
            fn from_row(row: &[Atom]) -> Result<Self> {
                let [$($name),+] = row else { return Err(wrong_width(row)) };
                Ok(($($ty::from_atom($name)?,)+))
            }
        }
    )*};
}

tuples!((a: A) (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D) (a: A, b: B, c: C, d: D, e: E) (a: A, b: B, c: C, d: D, e: E, f: F));
