//! Threads, mutexes and condition variables. Every wait heeds an interrupt and detects a deadlock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use atomspace::{Wait, WaitError};
use parking_lot::{Condvar, Mutex};

use crate::{Args, Error, Foreign, Native, Result, Value, Vm};

const MAX_THREADS: usize = 4096;
const STACK_BYTES: usize = 4 << 20;
/// How long interrupted threads get to notice, before the interrupt is withdrawn.
const STOP_GRACE: Duration = Duration::from_secs(2);

pub(super) static NATIVES: &[Native] = &[
    Native::new("%spawn thunk reports-errors", "", spawn),
    Native::new(
        "join-thread thread [deadline] [default]",
        "Waits for a thread, and gives its result.",
        |vm, a| {
            let outcome = thread_at(a)?
                .0
                .wait(vm, deadline(a, 1)?, |outcome| outcome.clone())?;
            // The thread may have ended only because of an interrupt.
            vm.check_interrupt()?;
            outcome.unwrap_or_else(|| Ok(a.get(2).into()))
        },
    ),
    Native::new("thread? x", "Whether x is a thread.", |_, a| {
        Ok(a[0].downcast::<Thread>().is_some().into())
    }),
    Native::new("thread-exited? thread", "Whether it has ended.", |_, a| {
        Ok(thread_at(a)?.0.state.lock().is_some().into())
    }),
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
        |_, a| {
            Ok(Value::foreign(Lock {
                is_recursive: a.contains(&Value::symbol("recursive")),
                holder: Monitor::default(),
            }))
        },
    ),
    Native::new("mutex? x", "Whether x is a mutex.", |_, a| {
        Ok(a[0].downcast::<Lock>().is_some().into())
    }),
    Native::new(
        "mutex-locked? mutex",
        "Whether a thread holds it.",
        |_, a| Ok(lock_at(a, 0)?.holder.state.lock().is_some().into()),
    ),
    Native::new(
        "lock-mutex mutex [deadline]",
        "Waits for the lock; #f if the deadline passes.",
        |vm, a| lock_at(a, 0)?.lock(vm, deadline(a, 1)?).map(Value::from),
    ),
    Native::new("unlock-mutex mutex", "Gives the lock up.", |_, a| {
        lock_at(a, 0)?.unlock().map(|()| true.into())
    }),
    Native::new(
        "make-condition-variable",
        "Makes something to wait on.",
        |_, _| Ok(Value::foreign(Condition::default())),
    ),
    Native::new(
        "condition-variable? x",
        "Whether x is a condition variable.",
        |_, a| Ok(a[0].downcast::<Condition>().is_some().into()),
    ),
    Native::new(
        "wait-condition-variable condition mutex [deadline]",
        "Gives the lock up until a signal comes; #f if the deadline passes.",
        wait_for_signal,
    ),
    Native::new(
        "signal-condition-variable condition",
        "Wakes one waiting thread.",
        |_, a| {
            condition_at(a)?.0.change(VecDeque::pop_front);
            Ok(true.into())
        },
    ),
    Native::new(
        "broadcast-condition-variable condition",
        "Wakes all waiting threads.",
        |_, a| {
            condition_at(a)?.0.change(VecDeque::clear);
            Ok(true.into())
        },
    ),
];

/// State that threads wait on.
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

    /// Waits until `attempt` succeeds, or gives `None` at the deadline.
    fn wait<R>(
        &self,
        vm: &Vm,
        deadline: Option<SystemTime>,
        mut attempt: impl FnMut(&mut T) -> Option<R>,
    ) -> Result<Option<R>> {
        let (mut state, mut waiting) = (self.state.lock(), None);
        loop {
            if let Some(result) = attempt(&mut state) {
                return Ok(Some(result));
            }
            vm.check_interrupt()?;
            let slice = match deadline.map(|it| it.duration_since(SystemTime::now())) {
                Some(Ok(left)) => left.min(Wait::SLICE),
                Some(Err(_)) => return Ok(None),
                None => match waiting.get_or_insert_with(|| vm.session().wait()).check() {
                    Ok(()) => Wait::SLICE,
                    Err(why) => {
                        return attempt(&mut state)
                            .map(Some)
                            .ok_or_else(|| WaitError::into(why));
                    }
                },
            };
            self.changed.wait_for(&mut state, slice);
        }
    }
}

#[derive(Default)]
struct Thread(Monitor<Option<Result<Value>>>);

struct Lock {
    is_recursive: bool,
    /// The thread, and how many times it has taken the lock.
    holder: Monitor<Option<(ThreadId, usize)>>,
}

/// The threads that wait, oldest first.
#[derive(Default)]
struct Condition(Monitor<VecDeque<ThreadId>>);

/// How many threads that scripts started are still running.
#[derive(Default)]
struct Running(AtomicUsize);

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

fn lock_at(args: Args<'_>, at: usize) -> Result<&Lock> {
    args.foreign(at, "a mutex")
}

fn condition_at(args: Args<'_>) -> Result<&Condition> {
    args.foreign(0, "a condition variable")
}

/// A time as `current-time` or `gettimeofday` gives it.
fn deadline(args: Args<'_>, at: usize) -> Result<Option<SystemTime>> {
    let convert = |time: &Value| {
        let (seconds, microseconds) = time.split().unwrap_or_else(|| (time.clone(), 0.into()));
        UNIX_EPOCH.checked_add(
            Duration::try_from_secs_f64(seconds.to_f64()? + microseconds.to_f64()? / 1e6).ok()?,
        )
    };
    args.get(at)
        .filter(|it| it.is_true())
        .map(|_| args.expect(at, "a time since 1970", convert))
        .transpose()
}

/// An error either is reported and makes the result `#f`, or is raised again by `join-thread`.
fn spawn(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (thunk, reports_errors) = (args.procedure(0)?.clone(), args[1].is_true());
    let running = vm.state::<Running>();
    if running.0.load(SeqCst) >= MAX_THREADS {
        return Err(Error::new(
            "system-error",
            format!("at most {MAX_THREADS} threads may run at once"),
        ));
    }
    let (remote, context, handle) = (
        vm.remote(),
        vm.context().fork(),
        Value::foreign(Thread::default()),
    );
    let (own, count) = (handle.clone(), Arc::clone(&running));
    let membership = atomspace::internal::TransactionHandle::current();
    let body = move || {
        let mut vm = remote.attach(context);
        vm.thread = Some(own.clone());
        let outcome = match membership.run(|| vm.call_for_values(&thunk, &[])) {
            Err(error) if reports_errors => {
                if error.exit_status().is_none() && !error.is_interrupt() {
                    // With no error port, nobody is left to tell.
                    let _ = vm.warn(&format!("{}\n", error.report(false)));
                }
                Ok(false.into())
            }
            outcome => outcome.map_err(Error::detached),
        };
        own.downcast::<Thread>()
            .inspect(|thread| thread.0.change(|it| *it = Some(outcome)));
        count.0.fetch_sub(1, SeqCst);
    };
    running.0.fetch_add(1, SeqCst);
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(body)
        .map(|_| handle)
        .map_err(|error| {
            running.0.fetch_sub(1, SeqCst);
            Error::new("system-error", format!("cannot start a thread: {error}"))
        })
}

/// Lets the threads of an interrupted session stop.
pub(crate) fn await_interrupted_threads(vm: &Vm) {
    let (running, start) = (vm.state::<Running>(), Instant::now());
    while running.0.load(SeqCst) > 0 && start.elapsed() < STOP_GRACE {
        thread::sleep(Duration::from_millis(1));
    }
}

impl Lock {
    fn lock(&self, vm: &Vm, deadline: Option<SystemTime>) -> Result<bool> {
        let me = thread::current().id();
        let taken =
            self.holder
                .wait(vm, deadline, |holder| match holder.get_or_insert((me, 0)) {
                    (owner, _) if *owner != me => None,
                    (_, 1..) if !self.is_recursive => Some(Err(Error::new(
                        "misc-error",
                        "mutex already locked by thread",
                    ))),
                    (_, count) => {
                        *count += 1;
                        Some(Ok(true))
                    }
                })?;
        taken.unwrap_or(Ok(false))
    }

    fn unlock(&self) -> Result<()> {
        self.holder.change(|holder| {
            let mine = holder.take_if(|it| it.0 == thread::current().id());
            let (me, count) =
                mine.ok_or_else(|| Error::new("misc-error", "mutex not locked by current thread"))?;
            *holder = (count > 1).then_some((me, count - 1));
            Ok(())
        })
    }
}

fn wait_for_signal(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (condition, lock, deadline, me) = (
        &condition_at(args)?.0,
        lock_at(args, 1)?,
        deadline(args, 2)?,
        thread::current().id(),
    );
    condition.state.lock().push_back(me);
    let woken = lock
        .unlock()
        .and_then(|()| condition.wait(vm, deadline, |it| (!it.contains(&me)).then_some(())));
    condition.state.lock().retain(|it| *it != me);
    let is_signalled = woken?.is_some();
    lock.lock(vm, None).map(|_| is_signalled.into())
}
