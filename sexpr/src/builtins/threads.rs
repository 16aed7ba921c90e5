//! Threads, mutexes and condition variables.
//!
//! All three are monitors. A wait wakes at short intervals to check for an interrupt, and one
//! without a deadline also takes part in the session's deadlock detection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use atomspace::Wait;
use parking_lot::{Condvar, Mutex};

use crate::limits::MAX_THREADS;
use crate::tuning::{INTERRUPT_GRACE, THREAD_STACK_BYTES};
use crate::{Args, Error, Foreign, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new("%spawn thunk reports-errors", "", spawn),
    Native::new(
        "join-thread thread [deadline] [default]",
        "Waits for a thread, and gives its result.",
        |vm, args| {
            let outcome = thread_at(args)?
                .outcome
                .wait(vm, deadline(args, 1)?, |outcome| outcome.clone())?;
            // The thread may have ended only because of an interrupt.
            vm.check_interrupt()?;
            outcome.unwrap_or_else(|| Ok(args.get(2).into()))
        },
    ),
    Native::new("thread? x", "Whether x is a thread.", |_, args| {
        Ok(args[0].downcast::<Thread>().is_some().into())
    }),
    Native::new(
        "thread-exited? thread",
        "Whether it has ended.",
        |_, args| Ok(thread_at(args)?.outcome.state.lock().is_some().into()),
    ),
    Native::new("current-thread", "The running thread.", |vm, _| {
        Ok(vm
            .thread
            .get_or_insert_with(|| Value::foreign(Thread::default()))
            .clone())
    }),
    Native::new("yield", "Lets other threads run.", |_, _| {
        thread::yield_now();
        Ok(true.into())
    }),
    Native::new(
        "current-processor-count",
        "How many threads can run at once.",
        |_, _| {
            Ok(thread::available_parallelism()
                .map_or(1, usize::from)
                .into())
        },
    ),
    Native::new(
        "make-mutex [kind]",
        "Makes a lock. Its holder may take one of the kind recursive again.",
        |_, args| {
            Ok(Value::foreign(Lock {
                is_recursive: args.contains(&Value::symbol("recursive")),
                owner: Monitor::default(),
            }))
        },
    ),
    Native::new("mutex? x", "Whether x is a mutex.", |_, args| {
        Ok(args[0].downcast::<Lock>().is_some().into())
    }),
    Native::new(
        "mutex-locked? mutex",
        "Whether a thread holds it.",
        |_, args| Ok(lock_at(args, 0)?.owner.state.lock().is_some().into()),
    ),
    Native::new(
        "lock-mutex mutex [deadline]",
        "Waits for the lock; #f if the deadline passes.",
        |vm, args| {
            lock_at(args, 0)?
                .lock(vm, deadline(args, 1)?)
                .map(Value::from)
        },
    ),
    Native::new("unlock-mutex mutex", "Gives the lock up.", |_, args| {
        lock_at(args, 0)?.unlock().map(|()| true.into())
    }),
    Native::new(
        "make-condition-variable",
        "Makes something to wait on.",
        |_, _| Ok(Value::foreign(Condition::default())),
    ),
    Native::new(
        "condition-variable? x",
        "Whether x is a condition variable.",
        |_, args| Ok(args[0].downcast::<Condition>().is_some().into()),
    ),
    Native::new(
        "wait-condition-variable condition mutex [deadline]",
        "Gives the lock up until a signal comes; #f if the deadline passes.",
        wait_for_signal,
    ),
    Native::new(
        "signal-condition-variable condition",
        "Wakes one waiting thread.",
        |_, args| {
            condition_at(args)?.waiters.change(VecDeque::pop_front);
            Ok(true.into())
        },
    ),
    Native::new(
        "broadcast-condition-variable condition",
        "Wakes all waiting threads.",
        |_, args| {
            condition_at(args)?.waiters.change(VecDeque::clear);
            Ok(true.into())
        },
    ),
];

/// State that threads can wait on: a mutex with its condition variable.
#[derive(Default)]
struct Monitor<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    /// Waits until `attempt` returns something. Returns `None` if the deadline passes first.
    fn wait<R>(
        &self,
        vm: &Vm,
        deadline: Option<SystemTime>,
        mut attempt: impl FnMut(&mut T) -> Option<R>,
    ) -> Result<Option<R>> {
        let mut state = self.state.lock();
        let mut waiting = None;
        loop {
            if let Some(result) = attempt(&mut state) {
                return Ok(Some(result));
            }
            vm.check_interrupt()?;
            let slice = match deadline.map(|deadline| deadline.duration_since(SystemTime::now())) {
                Some(Ok(left)) => left.min(Wait::SLICE),
                Some(Err(_)) => return Ok(None),
                None => match waiting.get_or_insert_with(|| vm.session().wait()).check() {
                    Ok(()) => Wait::SLICE,
                    // What was awaited may have happened since the last attempt.
                    Err(deadlock) => {
                        return match attempt(&mut state) {
                            Some(result) => Ok(Some(result)),
                            None => Err(deadlock.into()),
                        };
                    }
                },
            };
            self.changed.wait_for(&mut state, slice);
        }
    }
}

#[derive(Default)]
struct Thread {
    /// Set when the thread ends.
    outcome: Monitor<Option<Result<Value>>>,
}

/// A Scheme mutex.
struct Lock {
    is_recursive: bool,
    owner: Monitor<Option<Owner>>,
}

struct Owner {
    thread: ThreadId,
    /// How many times the thread has taken the lock.
    depth: usize,
}

/// A Scheme condition variable.
#[derive(Default)]
struct Condition {
    /// The threads that wait, oldest first. A signal wakes one by removing it.
    waiters: Monitor<VecDeque<ThreadId>>,
}

/// The threads that an interpreter's scripts have started, and that are still running.
#[derive(Default)]
struct Running {
    count: AtomicUsize,
}

impl Foreign for Thread {
    fn describe(&self) -> String {
        "#<thread>".into()
    }
}

impl Foreign for Lock {
    fn describe(&self) -> String {
        "#<mutex>".into()
    }
}

impl Foreign for Condition {
    fn describe(&self) -> String {
        "#<condition-variable>".into()
    }
}

fn thread_at(args: Args<'_>) -> Result<&Thread> {
    args.foreign(0, "a thread")
}

fn lock_at(args: Args<'_>, position: usize) -> Result<&Lock> {
    args.foreign(position, "a mutex")
}

fn condition_at(args: Args<'_>) -> Result<&Condition> {
    args.foreign(0, "a condition variable")
}

/// An optional deadline. `#f` also stands for none.
fn deadline(args: Args<'_>, position: usize) -> Result<Option<SystemTime>> {
    if !args.get(position).is_some_and(Value::is_true) {
        return Ok(None);
    }
    args.expect(position, "a time since 1970", to_time)
        .map(Some)
}

/// Converts a time as `current-time` or `gettimeofday` gives it.
fn to_time(time: &Value) -> Option<SystemTime> {
    let seconds = match time.split() {
        Some((seconds, microseconds)) => seconds.to_f64()? + microseconds.to_f64()? / 1e6,
        None => time.to_f64()?,
    };
    UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
}

/// Starts a thread. If the second argument is true, an error in the thread is printed and makes its
/// result `#f`. Otherwise `join-thread` raises the error again.
fn spawn(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let thunk = args.procedure(0)?.clone();
    let reports_errors = args[1].is_true();
    let running = vm.state::<Running>();
    if running.count.load(SeqCst) >= MAX_THREADS {
        return Err(Error::new(
            "system-error",
            format!("at most {MAX_THREADS} threads may run at once"),
        ));
    }

    let handle = Value::foreign(Thread::default());
    let body = {
        let handle = handle.clone();
        let running = Arc::clone(&running);
        let remote = vm.remote();
        let context = vm.context().fork();
        let transaction = atomspace::internal::TransactionHandle::current();
        move || {
            let mut vm = remote.attach(context);
            vm.thread = Some(handle.clone());
            let outcome = match transaction.run(|| vm.call_for_values(&thunk, &[])) {
                Err(error) if reports_errors => {
                    report(&mut vm, &error);
                    Ok(false.into())
                }
                outcome => outcome.map_err(Error::detached),
            };
            if let Some(thread) = handle.downcast::<Thread>() {
                thread.outcome.change(|slot| *slot = Some(outcome));
            }
            running.count.fetch_sub(1, SeqCst);
        }
    };

    running.count.fetch_add(1, SeqCst);
    if let Err(error) = thread::Builder::new()
        .stack_size(THREAD_STACK_BYTES)
        .spawn(body)
    {
        running.count.fetch_sub(1, SeqCst);
        return Err(Error::new(
            "system-error",
            format!("cannot start a thread: {error}"),
        ));
    }
    Ok(handle)
}

fn report(vm: &mut Vm, error: &Error) {
    if error.exit_status().is_none() && !error.is_interrupt() {
        // If the error port fails too, nobody is left to tell.
        let _ = vm.warn(&format!("{}\n", error.report(false)));
    }
}

/// Waits a short while for the threads of an interrupted session to stop.
pub(crate) fn await_interrupted_threads(vm: &Vm) {
    let running = vm.state::<Running>();
    let start = Instant::now();
    while running.count.load(SeqCst) > 0 && start.elapsed() < INTERRUPT_GRACE {
        thread::sleep(Duration::from_millis(1));
    }
}

impl Lock {
    /// Takes the lock. Returns `false` if the deadline passes first.
    fn lock(&self, vm: &Vm, deadline: Option<SystemTime>) -> Result<bool> {
        let thread = thread::current().id();
        let taken = self.owner.wait(vm, deadline, |owner| {
            let owner = owner.get_or_insert(Owner { thread, depth: 0 });
            if owner.thread != thread {
                return None;
            }
            if owner.depth > 0 && !self.is_recursive {
                return Some(Err(Error::new(
                    "misc-error",
                    "mutex already locked by thread",
                )));
            }
            owner.depth += 1;
            Some(Ok(true))
        })?;
        taken.unwrap_or(Ok(false))
    }

    fn unlock(&self) -> Result<()> {
        self.owner.change(|slot| match slot {
            Some(owner) if owner.thread == thread::current().id() => {
                owner.depth -= 1;
                if owner.depth == 0 {
                    *slot = None;
                }
                Ok(())
            }
            _ => Err(Error::new(
                "misc-error",
                "mutex not locked by current thread",
            )),
        })
    }
}

fn wait_for_signal(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let waiters = &condition_at(args)?.waiters;
    let lock = lock_at(args, 1)?;
    let deadline = deadline(args, 2)?;
    let thread = thread::current().id();

    // The thread joins the queue before it unlocks, so that no signal is lost.
    waiters.state.lock().push_back(thread);
    let woken = lock.unlock().and_then(|()| {
        waiters.wait(vm, deadline, |queue| {
            (!queue.contains(&thread)).then_some(())
        })
    });
    waiters.state.lock().retain(|waiter| *waiter != thread);

    let is_signalled = woken?.is_some();
    lock.lock(vm, None)?;
    Ok(is_signalled.into())
}
