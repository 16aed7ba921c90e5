//! Takes a reader's records one at a time, counts them, and hands them on in batches.

use atomspace::{Error, Result, Session};

use super::batch::Batch;
use super::{BadRecord, Import, Place, Report, quoted};
use crate::interchange::{check_interrupt, failure};

const MOST_EXAMPLES: usize = 10;

pub struct Intake<'a> {
    pub import: &'a Import,
    session: &'a Session,
    /// Whether no batch is let go of before the file's end.
    pub holds_all: bool,
    batch: Batch,
    sink: &'a mut dyn FnMut(Batch) -> Result<()>,
    pub report: Report,
    /// A name that the first batch has twice.
    repeated: Option<String>,
}

impl<'a> Intake<'a> {
    pub fn new(
        import: &'a Import,
        session: &'a Session,
        holds_all: bool,
        sink: &'a mut dyn FnMut(Batch) -> Result<()>,
    ) -> Self {
        Self {
            import,
            session,
            holds_all,
            batch: Batch::new(import.node_type),
            sink,
            report: Report::default(),
            repeated: None,
        }
    }

    /// Has `write` put one record into the batch. Its error is the cause of a bad record, of
    /// which nothing stays.
    #[inline]
    pub fn record(
        &mut self,
        place: Place,
        write: impl FnOnce(&mut Batch) -> Result<(), String>,
    ) -> Result<()> {
        let mark = self.batch.mark();
        if let Err(cause) = write(&mut self.batch) {
            self.batch.return_to(mark);
            return self.refuse(place, cause);
        }
        if self.batch.is_full() { self.flush() } else { Ok(()) }
    }

    /// Counts a bad record, or fails with it.
    #[cold]
    pub fn refuse(&mut self, place: Place, cause: String) -> Result<()> {
        let record = BadRecord::at(&self.import.path, place, cause);
        if !self.import.skips_bad {
            return Err(record.into());
        }
        self.report.skipped += 1;
        if self.report.examples.len() < MOST_EXAMPLES {
            self.report.examples.push(record);
        }
        check_interrupt(self.session)
    }

    /// An error that skipping records would not cure.
    pub fn failure(&self, cause: impl std::fmt::Display) -> Error {
        failure(&self.import.path, cause)
    }

    fn flush(&mut self) -> Result<()> {
        let full = std::mem::replace(&mut self.batch, Batch::new(self.import.node_type));
        self.hand_on(full)
    }

    pub fn hand_on(&mut self, batch: Batch) -> Result<()> {
        check_interrupt(self.session)?;
        if self.report.records == 0 {
            self.repeated = batch.repeated_name().map(quoted);
        }
        self.report.records += batch.len() as u64;
        (self.sink)(batch)
    }

    pub fn finish(mut self) -> Result<Report> {
        self.flush()?;
        if let Some(name) = self.repeated {
            self.report.reading += &format!(
                ". Some names, such as {name}, have several rows, of which only the last is kept; \
                 rows that relate two things need --as edges"
            );
        }
        Ok(self.report)
    }
}
