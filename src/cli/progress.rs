//! The one progress display. Libraries only report their steps to the session, and this draws them.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use crate::Session;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

/// A task that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(300);

/// The task that reported last.
struct Task {
    /// What it reports before any colon. What follows that may change from step to step.
    name: String,
    start: Instant,
    /// `None` until the task has run for [`DELAY`].
    bar: Option<ProgressBar>,
}

/// Draws a bar for each long task of the session, if standard error is a terminal.
pub fn show_on_terminal(session: &Session) {
    if !std::io::stderr().is_terminal() {
        return;
    }
    let current = Mutex::new(None::<Task>);
    session.on_progress(move |message, done, total| {
        let name = message.split(':').next().unwrap_or(message);
        let mut current = current.lock();
        current.take_if(|task| task.name != name || done == total);
        if done < total {
            current
                .get_or_insert_with(|| Task::new(name))
                .show(message, done, total);
        }
    });
}

impl Task {
    fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            start: Instant::now(),
            bar: None,
        }
    }

    fn show(&mut self, message: &str, done: usize, total: usize) {
        if self.start.elapsed() < DELAY {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| new_bar(total));
        bar.set_message(message.to_owned());
        bar.set_position(done as u64);
    }
}

/// A bar that clears its line when it is dropped. A total of `usize::MAX` is not known.
fn new_bar(total: usize) -> ProgressBar {
    let template = match total {
        usize::MAX => "{msg}: {human_pos} {spinner}",
        _ => "{msg}: {human_pos} of {human_len} {wide_bar} {eta} left",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::new(total as u64)
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear)
}
