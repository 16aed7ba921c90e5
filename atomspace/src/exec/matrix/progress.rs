//! Tells the session how far a long algorithm is, and ends it on an interrupt.

use crate::error::Result;
use crate::exec::Context;

pub struct Progress<'a> {
    context: &'a Context,
    task: &'static str,
    total: usize,
}

impl<'a> Progress<'a> {
    pub fn new(context: &'a Context, task: &'static str, total: usize) -> Self {
        Self {
            context,
            task,
            total,
        }
    }

    pub fn reach(&self, done: usize) -> Result<()> {
        if done < self.total {
            self.context
                .session()
                .report_progress(self.task, done, self.total);
        }
        self.context.check_interrupt()
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.context
            .session()
            .report_progress(self.task, self.total, self.total);
    }
}
