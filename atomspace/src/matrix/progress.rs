//! Tells the session how far a long algorithm is.

use tensor::{Monitor, Runtime};

use crate::Context;
use crate::session::Session;

/// Dropping it reports the end, however the algorithm ended.
pub(crate) struct Progress<'a> {
    session: &'a Session,
    task: &'static str,
    total: usize,
}

impl<'a> Progress<'a> {
    pub fn new(session: &'a Session, task: &'static str, total: usize) -> Self {
        Self {
            session,
            task,
            total,
        }
    }

    /// Runs `work` with a runtime through which it reports, and is interrupted.
    pub fn watch<T>(
        context: &Context,
        task: &'static str,
        total: usize,
        work: impl FnOnce(&Runtime<'_>) -> T,
    ) -> T {
        let progress = Progress::new(context.session(), task, total);
        let report = |done| progress.report(done);
        work(&context.runtime().with_monitor(Monitor {
            progress: Some(&report),
            ..context.monitor()
        }))
    }

    pub fn report(&self, done: usize) {
        if done < self.total {
            self.session.report_progress(self.task, done, self.total);
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.session
            .report_progress(self.task, self.total, self.total);
    }
}
