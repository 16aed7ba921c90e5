//! Tells `atomese._progress` how far a connection's long calls are. It draws the bar.

use std::sync::Arc;
use std::time::{Duration, Instant};

use atomspace::Session;
use parking_lot::Mutex;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::process::repeat_keyboard_interrupt;

/// A call that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Progress {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: usize,
    /// When the bar is to be drawn next. `None` while no call runs.
    due: Option<Instant>,
    is_shown: bool,
}

/// Removes the bar when the last call ends.
pub struct Call<'a>(&'a Progress);

impl Progress {
    pub fn listen_to(self: &Arc<Self>, session: &Session) {
        let progress = self.clone();
        session.on_progress(move |task, done, total| {
            if done < total && progress.is_due() {
                draw(Some((task, done, (total != usize::MAX).then_some(total))));
            }
        });
    }

    pub fn begin(&self) -> Call<'_> {
        let mut state = self.state.lock();
        state.calls += 1;
        state.due.get_or_insert_with(|| Instant::now() + DELAY);
        Call(self)
    }

    fn is_due(&self) -> bool {
        let now = Instant::now();
        let mut state = self.state.lock();
        let is_due = state.due.is_some_and(|due| due <= now);
        if is_due {
            state.due = Some(now + INTERVAL);
            state.is_shown = true;
        }
        is_due
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.calls -= 1;
        if state.calls == 0 && std::mem::take(&mut *state).is_shown {
            drop(state);
            draw(None);
        }
    }
}

fn draw(step: Option<(&str, usize, Option<usize>)>) {
    Python::try_attach(|py| {
        let module = py.import("atomese._progress");
        let drawn = module.and_then(|module| module.call_method1("draw", (step,)));
        // A display that fails is no reason to stop the work.
        if drawn.is_err_and(|error| error.is_instance_of::<PyKeyboardInterrupt>(py)) {
            repeat_keyboard_interrupt();
        }
    });
}
