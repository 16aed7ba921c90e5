//! What belongs to the whole process: the interpreter's lock, Ctrl-C, forks and the exit.

#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use atomspace::Session;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::errors::{Outcome, refusal};

crate::exports!(classes: ; functions: set_main_thread, note_fork, shut_down);

// These are statics because signal handlers and forks are the process's.

/// Whether any work was done, which may have started threads and a driver.
static HAS_WORKED: AtomicBool = AtomicBool::new(false);
/// Whether this is a fork of such a process. It has that one's locks, and none of its threads.
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static MAIN_THREAD: AtomicUsize = AtomicUsize::new(0);
/// Ctrl-C interrupts this, and with it the main thread's call.
static KEYBOARD: LazyLock<Session> = LazyLock::new(Session::new);
/// The address of the handler that ours stands in front of.
static NEXT_HANDLER: AtomicUsize = AtomicUsize::new(0);

#[pyfunction]
fn set_main_thread(identifier: usize) {
    MAIN_THREAD.store(identifier, SeqCst);
}

#[pyfunction]
fn note_fork() {
    IS_FORKED.store(HAS_WORKED.load(SeqCst), SeqCst);
}

/// Lets the devices finish, before the driver's libraries are torn down.
#[pyfunction]
fn shut_down(py: Python<'_>) {
    if !is_forked() {
        py.detach(atomese::opencl_values::shut_down);
    }
}

pub fn is_forked() -> bool {
    IS_FORKED.load(SeqCst)
}

pub fn check_fork() -> Outcome<()> {
    if is_forked() {
        return Err(refusal(
            "ForkError",
            "Atomese cannot work in a fork of a process that has used it\n\
             help: use threads, or multiprocessing.get_context(\"spawn\")",
        ));
    }
    if !HAS_WORKED.load(SeqCst) {
        HAS_WORKED.store(true, SeqCst);
    }
    Ok(())
}

/// Does `work` without the interpreter's lock. A panic becomes an error.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Outcome<T> + Send) -> Outcome<T> {
    check_fork()?;
    py.detach(|| {
        panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref().copied()).unwrap_or_default();
            Err(refusal(
                "InternalError",
                format!("a fault in Atomese: {text}"),
            ))
        })
    })
}

/// Like [`detached`], for work that Ctrl-C can stop. On the main thread, `work` gets the handle that
/// this interrupts.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Option<&Session>) -> Outcome<T> + Send,
) -> PyResult<T> {
    let Some(watch) = KeyboardWatch::start() else {
        return Ok(detached(py, || work(None))?);
    };
    let outcome = detached(py, || work(Some(&KEYBOARD)));
    drop(watch);
    if KEYBOARD.is_interrupted() {
        KEYBOARD.resume();
        py.check_signals()?;
        // A handler that raises nothing cannot take the interrupt back.
        if outcome
            .as_ref()
            .is_err_and(|failure| failure.is_interrupt())
        {
            return Err(PyKeyboardInterrupt::new_err(()));
        }
    }
    Ok(outcome?)
}

/// While this lives, our handler of Ctrl-C runs before Python's. That one only sets a flag, which
/// nobody reads during a call. Ours cannot stay for good, since notebooks replace it for each cell.
struct KeyboardWatch {
    earlier: libc::sigaction,
}

/// The system passes all three arguments, whether or not a handler has asked for the last two.
type Handler = extern "C" fn(libc::c_int, *mut libc::siginfo_t, *mut libc::c_void);

extern "C" fn on_ctrl_c(
    signal: libc::c_int,
    info: *mut libc::siginfo_t,
    context: *mut libc::c_void,
) {
    KEYBOARD.interrupt();
    // SAFETY: `start` has stored the address of a handler.
    let next: Handler = unsafe { std::mem::transmute(NEXT_HANDLER.load(SeqCst)) };
    next(signal, info, context);
}

impl KeyboardWatch {
    /// `None` off the main thread, within another watch, or if Ctrl-C has no handler.
    fn start() -> Option<Self> {
        // SAFETY: all zeros is a valid `sigaction`, and the pointers are those of locals. The handler
        // only stores to an atomic, and calls the earlier one.
        unsafe {
            if libc::pthread_self() as usize != MAIN_THREAD.load(SeqCst) {
                return None;
            }
            let ours = on_ctrl_c as *const () as usize;
            let mut earlier: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGINT, std::ptr::null(), &raw mut earlier);
            if [libc::SIG_DFL, libc::SIG_IGN, ours].contains(&earlier.sa_sigaction) {
                return None;
            }
            LazyLock::force(&KEYBOARD);
            let mut action = earlier;
            NEXT_HANDLER.store(earlier.sa_sigaction, SeqCst);
            action.sa_sigaction = ours;
            libc::sigaction(libc::SIGINT, &raw const action, std::ptr::null_mut());
            Some(Self { earlier })
        }
    }
}

impl Drop for KeyboardWatch {
    fn drop(&mut self) {
        // SAFETY: it is the action that the system gave.
        unsafe { libc::sigaction(libc::SIGINT, &raw const self.earlier, std::ptr::null_mut()) };
    }
}

/// Has Python raise `KeyboardInterrupt` again, after a place that could not pass it on has caught it.
pub fn repeat_keyboard_interrupt() {
    // SAFETY: it has no precondition.
    unsafe { pyo3::ffi::PyErr_SetInterrupt() };
}
