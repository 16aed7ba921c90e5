//! Tells the session how far a long algorithm is.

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
