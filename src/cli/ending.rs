//! How a run ends: signals, the closing of stores, and the exit status.

use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use atomese::Session;
use atomese::storage::close_all;
use sexpr::{Error, Result};
use signal_hook::iterator::Signals;
use storage::internal::{Mishap, close_all_after};

use super::script::report;

/// The shell's status for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;
/// Likewise, for one that wrote to a closed pipe.
const OUTPUT_CLOSED: u8 = 141;
/// How long a script gets to notice a signal. One that waits for input never would.
const GRACE: Duration = Duration::from_secs(1);

/// The status that a signal has called for.
static SIGNALLED: OnceLock<u8> = OnceLock::new();
/// The file of `--db`.
pub static DATABASE: OnceLock<PathBuf> = OnceLock::new();

/// Whether the parent has left this signal ignored, as `nohup` does.
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The signals that end a process, but for Ctrl-C, a closed pipe, a profiler's and those of its own faults.
fn ending_signals() -> Vec<i32> {
    use libc::*;
    let mut signals = vec![
        SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGALRM, SIGVTALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ,
    ];
    #[cfg(target_os = "linux")]
    signals.extend([SIGPWR, SIGIO].into_iter().chain(SIGRTMIN()..=SIGRTMAX()));
    signals
}

/// The signals that end a run, and these too.
pub fn signals(more: &[i32]) -> Result<Signals> {
    let kinds = ending_signals()
        .into_iter()
        .filter(|&signal| !is_ignored(signal))
        .chain(more.iter().copied());
    Signals::new(kinds).map_err(|error| Error::new("system-error", error.to_string()))
}

pub fn end_on_signals(session: Session) -> Result<()> {
    let mut signals = signals(&[])?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            end_after_signal(&session, 128 + signal as u8);
        }
    };
    std::thread::Builder::new()
        .spawn(wait)
        .map(drop)
        .map_err(|error| Error::new("system-error", error.to_string()))
}

/// Ends the process, whether or not the script notices.
pub fn end_after_signal(session: &Session, status: u8) -> ! {
    SIGNALLED.get_or_init(|| status);
    session.interrupt();
    std::thread::sleep(GRACE);
    std::process::exit(finish(Ok(())).into())
}

/// Reports the outcome, saves what should be, and returns the status to exit with.
pub fn finish(outcome: Result<()>) -> u8 {
    let status = match outcome {
        Ok(()) => 0,
        Err(error) if error.is_closed_output() && DATABASE.get().is_some() => OUTPUT_CLOSED,
        Err(error) => error.exit_status().unwrap_or_else(|| {
            report(&error);
            if error.is_interrupt() { INTERRUPTED } else { 1 }
        }),
    };
    let (status, mishap) = match SIGNALLED.get() {
        Some(&status) => (status, Some(Mishap::Signal)),
        None => (status, (status != 0).then_some(Mishap::Failure)),
    };
    if let Err(error) = mishap.map_or_else(close_all, close_all_after) {
        report(&error.into());
        return status.max(1);
    }
    if let Some(path) = DATABASE.get() {
        let note = match (path.exists(), mishap) {
            (false, _) => "there is no such database, and since nothing was saved, none was made",
            (true, Some(Mishap::Signal)) => {
                "the database is as at its last barrier, with what `store-atom` was given since"
            }
            (true, Some(Mishap::Failure)) => "the database is as at its last barrier",
            (true, None) => return status,
        };
        let _nobody_to_tell = writeln!(std::io::stderr(), "note: {}: {note}", path.display());
    }
    status
}
