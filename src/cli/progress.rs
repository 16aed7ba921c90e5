//! Shows on a terminal how far a long algorithm is.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use atomese::Session;

/// Work that ends sooner shows nothing, and a line stays at least this long.
const PATIENCE: Duration = Duration::from_millis(300);

pub fn show_on_terminal(session: &Session) {
    if !std::io::stderr().is_terminal() {
        return;
    }
    // When the task began or was last shown, and whether it has been shown.
    let state = Mutex::new(None::<(Instant, bool)>);
    session.on_progress(move |task, done, total| {
        let Ok(mut state) = state.lock() else { return };
        let (since, is_shown) = *state.get_or_insert_with(|| (Instant::now(), false));
        let line = if done == total {
            *state = None;
            is_shown.then(String::new)
        } else if since.elapsed() > PATIENCE {
            *state = Some((Instant::now(), true));
            Some(format!("{task}: {done} of {total}"))
        } else {
            None
        };
        let _nobody_to_tell = line.map(|line| write!(std::io::stderr(), "\r\x1b[K{line}"));
    });
}
