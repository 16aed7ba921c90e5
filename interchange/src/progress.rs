//! Reports how far an import or export is, to the callback of [`Session::on_progress`].

use std::io;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use atomspace::Session;

/// A task of a known or unknown number of steps. Dropping it reports its end.
pub struct Progress {
    session: Session,
    task: &'static str,
    done: AtomicUsize,
    /// `usize::MAX` if it is not known, as for a pipe.
    total: usize,
}

impl Progress {
    pub fn new(session: &Session, task: &'static str, total: Option<u64>) -> Self {
        Self {
            session: session.clone(),
            task,
            done: AtomicUsize::new(0),
            total: total.map_or(usize::MAX, |total| total as usize),
        }
    }

    /// Counts more steps as done. Any thread may call this.
    pub fn advance(&self, steps: usize) {
        let done = self.done.fetch_add(steps, Ordering::Relaxed) + steps;
        self.session
            .report_progress(self.task, done.min(self.total), self.total);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.session
            .report_progress(self.task, self.total, self.total);
    }
}

/// A reader that counts each byte as a step.
pub struct CountingReader<R> {
    pub inner: R,
    pub progress: Arc<Progress>,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(buffer)?;
        self.progress.advance(len);
        Ok(len)
    }
}
