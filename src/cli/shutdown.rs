//! How a run ends: signals, the closing of stores, and the exit status.
//!
//! A signal interrupts the session. The script then fails, and the main thread calls
//! [`Shutdown::finish`]. If the script does not notice in time, the signal's own thread calls it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::Session;
use sexpr::{Error, Result};
use signal_hook::iterator::Signals;
use storage::internal::{Exit, close_all};

use super::script::report;

/// The shell's status for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;
/// The shell's status for a command that wrote to a closed pipe.
const OUTPUT_CLOSED: u8 = 141;
/// How long a script gets to notice a signal. One that waits for input never would.
const GRACE: Duration = Duration::from_secs(1);

/// What the threads that may end the process need to know. Clones share it.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// The status that a signal has called for.
    signal_status: Arc<OnceLock<u8>>,
    /// The file of `--db`, once it is loaded.
    database: Arc<OnceLock<PathBuf>>,
}

impl Shutdown {
    pub fn set_database(&self, path: PathBuf) {
        self.database.get_or_init(|| path);
    }

    /// This only reads an atomic, so a signal handler may call it.
    pub fn has_database(&self) -> bool {
        self.database.get().is_some()
    }

    /// Has Ctrl-C end the run in order.
    pub fn exit_on_ctrl_c(&self, session: Session) {
        let shutdown = self.clone();
        // Without the handler, Ctrl-C still ends the process.
        let _ = ctrlc::set_handler(move || shutdown.exit_after_signal(&session, INTERRUPTED));
    }

    /// Has the other signals that would kill the process end the run in order.
    pub fn exit_on_signals(&self, session: Session) -> Result<()> {
        let mut signals = watch_signals(&[])?;
        let shutdown = self.clone();
        let wait = move || {
            if let Some(signal) = signals.forever().next() {
                shutdown.exit_after_signal(&session, 128 + signal as u8);
            }
        };
        std::thread::Builder::new()
            .spawn(wait)
            .map_err(system_error)?;
        Ok(())
    }

    /// Ends the process, whether or not the script notices the interrupt.
    fn exit_after_signal(&self, session: &Session, status: u8) -> ! {
        self.signal_status.get_or_init(|| status);
        session.interrupt();
        std::thread::sleep(GRACE);
        let status = self.finish(session, Ok(()));
        exit_if_gpu_is_starting(status);
        std::process::exit(status.into())
    }

    /// Reports the outcome, closes the session's stores, and returns the status to exit with.
    pub fn finish(&self, session: &Session, outcome: Result<()>) -> u8 {
        let own_status = match outcome {
            Ok(()) => 0,
            Err(error) => self.report_failure(&error),
        };
        let (status, exit) = match self.signal_status.get() {
            Some(&status) => (status, Exit::Signal),
            None if own_status == 0 => (0, Exit::Success),
            None => (own_status, Exit::Failure),
        };
        if let Err(error) = close_all(session, exit) {
            report(&error.into());
            return status.max(1);
        }
        self.describe_database(exit);
        status
    }

    /// Prints an error, unless it is only the script's wish to exit. Returns its status.
    fn report_failure(&self, error: &Error) -> u8 {
        // A script whose reader has left did not get to its end, so it must not be saved as a
        // success.
        if error.is_closed_output() && self.has_database() {
            return OUTPUT_CLOSED;
        }
        if let Some(status) = error.exit_status() {
            return status;
        }
        report(error);
        if error.is_interrupt() { INTERRUPTED } else { 1 }
    }

    /// Says what the database holds, unless that is everything.
    fn describe_database(&self, exit: Exit) {
        let Some(path) = self.database.get() else {
            return;
        };
        let note = match exit {
            _ if !path.exists() => {
                "there is no such database, and since nothing was saved, none was made"
            }
            Exit::Signal => {
                "the database is as at its last barrier, with what `store-atom` was given since"
            }
            Exit::Failure => "the database is as at its last barrier",
            Exit::Success => return,
        };
        let _ = writeln!(std::io::stderr(), "note: {}: {note}", path.display());
    }
}

/// Ends the process at once, if a GPU is being started for work that is over by now.
///
/// An ordinary exit must wait for that, since its handlers would tear the driver down meanwhile.
pub fn exit_if_gpu_is_starting(status: u8) {
    if atomspace::internal::stop_starting_devices() {
        let _ = std::io::stdout().flush();
        signal_hook::low_level::exit(status.into());
    }
}

pub fn system_error(cause: impl std::fmt::Display) -> Error {
    Error::new("system-error", cause.to_string())
}

/// Starts catching the signals that would kill the process, and those in `more`.
pub fn watch_signals(more: &[i32]) -> Result<Signals> {
    let mut signals = fatal_signals();
    signals.retain(|&signal| !is_ignored(signal));
    signals.extend(more);
    Signals::new(signals).map_err(system_error)
}

/// The signals that kill a process by default. Left out are Ctrl-C, a closed pipe, a profiler's
/// timer, and the process's own faults.
fn fatal_signals() -> Vec<i32> {
    use libc::*;
    let mut signals = vec![
        SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGALRM, SIGVTALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ,
    ];
    #[cfg(target_os = "linux")]
    signals.extend([SIGPWR, SIGIO].into_iter().chain(SIGRTMIN()..=SIGRTMAX()));
    signals
}

/// Whether the parent has left this signal ignored, as `nohup` does.
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads the
    // present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
