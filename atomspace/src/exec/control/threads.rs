//! Links that start threads, and Sleep.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules};
use crate::exec::numeric::Ready;
use crate::exec::term::{Term, exactly, refusal};
use crate::limits::THREADS;
use crate::session::Wait;
use crate::store::{Atom, TransactionHandle};
use crate::types::*;
use crate::value::{Queue, Value};

pub const RULES: Rules = &[
    (SleepLink, Effect(Context::sleep)),
    (ParallelLink, Effect(Context::parallel)),
    (ExecuteThreadedLink, Effect(Context::execute_threaded)),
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

impl Context {
    fn spawn(&self, work: impl FnOnce(&mut Self) + Send + 'static) -> Result<()> {
        let (earlier, alive) = (ALIVE.fetch_add(1, Relaxed), Alive);
        if earlier >= THREADS {
            return Err(Error::Limit {
                what: "threads",
                limit: THREADS,
            });
        }
        let mut context = self.fork();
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

    fn sleep(&mut self, link: &Atom) -> Result<Term> {
        let [member] = exactly(link)?;
        let length = self.numeric(link, member)?;
        let seconds = self
            .first_number(length)?
            .filter(|seconds| !seconds.is_nan());
        let seconds =
            seconds.ok_or_else(|| refusal(link, "a number of seconds", &member.into()))?;
        let (length, start) = (
            Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX),
            Instant::now(),
        );
        while let Some(left) = length.checked_sub(start.elapsed()) {
            self.check_interrupt()?;
            std::thread::sleep(left.min(Wait::SLICE));
        }
        Ok(Term::ready(Ready::number(0.0)))
    }

    fn parallel(&mut self, link: &Atom) -> Result<Term> {
        let jobs = link
            .members()
            .iter()
            .filter(|member| member.is_executable());
        if jobs.clone().count() > THREADS {
            return Err(Error::Limit {
                what: "threads",
                limit: THREADS,
            });
        }
        for member in jobs {
            let member = member.clone();
            // Nobody waits for these threads, so nobody can be told of a failure.
            self.spawn(move |context| drop(context.execute(&member)))?;
        }
        Ok(Value::Void.into())
    }

    fn execute_threaded(&mut self, link: &Atom) -> Result<Term> {
        let (threads, members) = match link.members() {
            [count, members @ ..] if count.is_a(NumberNode) => {
                (self.scalar(link, count)? as usize, members)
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
            let started = self.spawn(move |context| {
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
}
