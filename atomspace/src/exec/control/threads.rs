//! The links that start threads, `Parallel` and `ExecuteThreaded`, and `Sleep`.
//!
//! Jobs may block or wait for each other, so they get threads of their own and not a pool's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules};
use crate::exec::numeric::{first_number, numeric, scalar};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::limits::{DEFAULT_JOB_THREADS, MAX_THREADS};
use crate::session::Wait;
use crate::store::{Atom, TransactionHandle};
use crate::types::*;
use crate::value::{Queue, Value};

pub(super) const RULES: Rules = &[
    (SleepLink, Effect(sleep)),
    (ParallelLink, Effect(parallel)),
    (ExecuteThreadedLink, Effect(execute_threaded)),
];

/// How many threads of these links are running.
///
/// The count belongs to the process, because what it protects is the process's supply of threads.
/// A count for each session would bound nothing: a server makes a session for each client, and the
/// threads of a `Parallel` outlive theirs.
static RUNNING_THREADS: AtomicUsize = AtomicUsize::new(0);

/// One of the [`MAX_THREADS`] places for a thread. Dropping it frees the place.
struct ThreadPermit;

impl ThreadPermit {
    fn acquire() -> Result<Self> {
        let running = RUNNING_THREADS.fetch_add(1, Relaxed);
        let permit = Self;
        if running >= MAX_THREADS {
            return Err(too_many_threads());
        }
        Ok(permit)
    }
}

impl Drop for ThreadPermit {
    fn drop(&mut self) {
        RUNNING_THREADS.fetch_sub(1, Relaxed);
    }
}

fn too_many_threads() -> Error {
    Error::Limit {
        what: "threads",
        limit: MAX_THREADS,
    }
}

/// Starts a thread with a fork of the context, as a part of this thread's transaction.
fn spawn(context: &Context, work: impl FnOnce(&mut Context) + Send + 'static) -> Result<()> {
    let permit = ThreadPermit::acquire()?;
    let mut context = context.fork();
    let transaction = TransactionHandle::current();
    std::thread::Builder::new()
        .name("atomese-job".into())
        .spawn(move || {
            transaction.run(|| work(&mut context));
            drop(permit);
        })
        .map_err(Error::Spawn)?;
    Ok(())
}

fn sleep(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    let numbers = numeric(context, link, member)?;
    let seconds = match first_number(context, numbers)? {
        Some(seconds) if !seconds.is_nan() => seconds.max(0.0),
        _ => return Err(wrong_operand(link, "a number of seconds", &member.into())),
    };

    let duration = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        context.check_interrupt()?;
        std::thread::sleep(left.min(Wait::SLICE));
    }
    Ok(Term::Numeric(0.0.into()))
}

/// Starts a thread for each executable member, and does not wait for them.
fn parallel(context: &mut Context, link: &Atom) -> Result<Term> {
    let jobs = link
        .members()
        .iter()
        .filter(|member| member.is_executable());
    if jobs.clone().count() > MAX_THREADS {
        return Err(too_many_threads());
    }
    for job in jobs {
        let job = job.clone();
        // Nobody waits for the thread, so nobody can be told of a failure.
        spawn(context, move |context| drop(context.execute(&job)))?;
    }
    Ok(Value::Void.into())
}

/// The work queue of one `ExecuteThreaded`. The last thread to drop it closes the results.
struct Jobs {
    atoms: Vec<Atom>,
    /// The position of the first job that no thread has taken.
    next: AtomicUsize,
    results: Queue,
}

impl Jobs {
    fn work(&self, context: &mut Context) {
        while let Some(job) = self.atoms.get(self.next.fetch_add(1, Relaxed)) {
            // A job that fails adds nothing.
            if let Ok(result) = context.execute(job) {
                let _reader_may_have_closed = self.results.push(result);
            }
        }
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.results.close();
    }
}

/// Runs the members on threads, and at once gives the queue that their results go to. A leading
/// Number says how many threads, and a Set stands for its members.
fn execute_threaded(context: &mut Context, link: &Atom) -> Result<Term> {
    let mut members = link.members();
    let mut threads = DEFAULT_JOB_THREADS;
    if let [count, rest @ ..] = members
        && count.is_a(NumberNode)
    {
        threads = (scalar(context, link, count)? as usize).max(1);
        members = rest;
    }

    let mut atoms = Vec::new();
    for member in members {
        if member.is_a(SetLink) {
            atoms.extend_from_slice(member.members());
        } else {
            atoms.push(member.clone());
        }
    }
    let jobs = Arc::new(Jobs {
        atoms,
        next: AtomicUsize::new(0),
        results: Queue::new(),
    });

    for started in 0..threads.min(jobs.atoms.len()) {
        let jobs = Arc::clone(&jobs);
        match spawn(context, move |context| jobs.work(context)) {
            Ok(()) => {}
            Err(error) if started == 0 => return Err(error),
            // The threads that did start will do all the jobs.
            Err(_) => break,
        }
    }
    Ok(jobs.results.clone().into())
}
