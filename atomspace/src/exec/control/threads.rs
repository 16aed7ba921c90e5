//! Links that start threads, and Sleep.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules};
use crate::exec::numeric::{first_number, numeric, scalar};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::limits::MAX_THREADS;
use crate::session::Wait;
use crate::store::{Atom, TransactionHandle};
use crate::types::*;
use crate::value::{Queue, Value};

pub const RULES: Rules = &[
    (SleepLink, Effect(sleep)),
    (ParallelLink, Effect(parallel)),
    (ExecuteThreadedLink, Effect(execute_threaded)),
];

/// Jobs may wait for each other, so each gets a thread, up to this many.
const DEFAULT_THREADS: usize = 256;

/// Counts one living thread.
struct Alive;

static ALIVE: AtomicUsize = AtomicUsize::new(0);

impl Drop for Alive {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Relaxed);
    }
}

/// The jobs of one ExecuteThreaded. The last thread to leave closes the results.
struct Jobs {
    atoms: Vec<Atom>,
    next: AtomicUsize,
    results: Queue,
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.results.close();
    }
}

fn spawn(context: &Context, work: impl FnOnce(&mut Context) + Send + 'static) -> Result<()> {
    let (earlier, alive) = (ALIVE.fetch_add(1, Relaxed), Alive);
    if earlier >= MAX_THREADS {
        return Err(Error::Limit {
            what: "threads",
            limit: MAX_THREADS,
        });
    }
    let mut context = context.fork();
    let membership = TransactionHandle::current();
    let started = std::thread::Builder::new()
        .name("atomese-job".into())
        .spawn(move || {
            membership.run(|| work(&mut context));
            drop(alive);
        });
    started
        .map(drop)
        .map_err(|error| Error::foreign(format!("cannot start a thread: {error}")))
}

fn sleep(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    let length = numeric(context, link, member)?;
    let seconds = first_number(context, length)?.filter(|seconds| !seconds.is_nan());
    let seconds =
        seconds.ok_or_else(|| wrong_operand(link, "a number of seconds", &member.into()))?;
    let (length, start) = (
        Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX),
        Instant::now(),
    );
    while let Some(left) = length.checked_sub(start.elapsed()) {
        context.check_interrupt()?;
        std::thread::sleep(left.min(Wait::SLICE));
    }
    Ok(Term::Numeric(0.0.into()))
}

fn parallel(context: &mut Context, link: &Atom) -> Result<Term> {
    let jobs = link
        .members()
        .iter()
        .filter(|member| member.is_executable());
    if jobs.clone().count() > MAX_THREADS {
        return Err(Error::Limit {
            what: "threads",
            limit: MAX_THREADS,
        });
    }
    for member in jobs {
        let member = member.clone();
        // Nobody waits for these threads, so nobody can be told of a failure.
        spawn(context, move |context| drop(context.execute(&member)))?;
    }
    Ok(Value::Void.into())
}

fn execute_threaded(context: &mut Context, link: &Atom) -> Result<Term> {
    let (threads, members) = match link.members() {
        [count, members @ ..] if count.is_a(NumberNode) => {
            (scalar(context, link, count)? as usize, members)
        }
        members => (DEFAULT_THREADS, members),
    };
    let atoms = members.iter().flat_map(|it| {
        if it.is_a(SetLink) {
            it.members()
        } else {
            std::slice::from_ref(it)
        }
    });
    let jobs = Arc::new(Jobs {
        atoms: atoms.cloned().collect(),
        next: 0.into(),
        results: Queue::new(),
    });
    for thread in 0..threads.max(1).min(jobs.atoms.len()) {
        let jobs = jobs.clone();
        let started = spawn(context, move |context| {
            while let Some(job) = jobs.atoms.get(jobs.next.fetch_add(1, Relaxed)) {
                // A failing job adds nothing, and a reader may have closed the queue.
                let _outcome = context.execute(job).map(|result| jobs.results.push(result));
            }
        });
        match started {
            Err(error) if thread == 0 => return Err(error),
            Err(_) => break,
            Ok(()) => {}
        }
    }
    Ok(jobs.results.clone().into())
}
