//! The three passes over a file's batches.
//!
//! 1. The survey reads the file, tallies what each column holds, and hashes each record's names.
//! 2. The check gives the cells their types, finds bad records, and merges records for one atom.
//! 3. The drain hands the batches over to be added, which no fault of the file can stop any more.
//!
//! The batches are held from one pass to the next, or else the file is read again for each.

use std::sync::mpsc;
use std::thread;

use atomspace::{Result, Session};
use rayon::prelude::*;

use super::batch::Batch;
use super::intake::{Hint, Intake, Key, Schema, Sink};
use super::kinds::Survey;
use super::preview::Preview;
use super::repeats::{Fingerprints, Merger};
use super::typing::Typing;
use super::{Import, Report, detect};
use crate::{BadRecord, Fault, check_interrupt, counted, progress};

/// A file of more bytes is not held in memory, unless its atoms will be.
const MAX_HELD_BYTES: u64 = 64 << 20;
/// So many bad records are shown.
const MAX_EXAMPLES: usize = 10;

/// A file that has been read to its end, and found good.
pub struct Checked<'a> {
    import: &'a Import,
    /// The typed batches, unless the file is read again.
    held: Option<Vec<Batch>>,
    typing: Typing<'a>,
    /// The final values of the atoms that have several records. They are added last.
    merged: Vec<Batch>,
    pub report: Report,
}

impl Import {
    /// Whether the input is large, and can be read again.
    pub(super) fn is_large(&self) -> bool {
        let is_large = |file: std::fs::Metadata| file.is_file() && file.len() > MAX_HELD_BYTES;
        self.path.is_dir() || self.path.metadata().is_ok_and(is_large)
    }

    fn read(&self, session: &Session, holds_all: bool, sink: Sink<'_>) -> Result<Schema> {
        let mut intake = Intake::new(self, session, holds_all, sink);
        detect::read(&mut intake)?;
        intake.finish()
    }

    /// The first pass. A second thread surveys each batch while the next is read.
    fn survey(
        &self,
        session: &Session,
        rereads: bool,
        report: &mut Report,
    ) -> Result<(Schema, Surveyor)> {
        let (sender, receiver) = mpsc::sync_channel::<(Batch, Vec<Hint>)>(1);
        thread::scope(|scope| {
            let surveying = thread::Builder::new().spawn_scoped(scope, move || {
                let mut surveyor = Surveyor {
                    held: (!rereads).then(Vec::new),
                    ..Surveyor::default()
                };
                for (batch, hints) in receiver {
                    surveyor.add(self, batch, &hints);
                }
                surveyor
            });
            let surveying = surveying.map_err(|error| Fault::from(error).in_file(&self.path))?;
            let schema = self.read(session, !rereads, &mut move |batch, keys| {
                count(self, &batch, report)?;
                let _panic_shows_at_join =
                    sender.send((batch, keys.iter().map(|key| key.hint).collect()));
                Ok(())
            });
            let surveyor = surveying
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok((schema?, surveyor))
        })
    }
}

/// What the first pass gathers.
#[derive(Default)]
struct Surveyor {
    survey: Survey,
    fingerprints: Fingerprints,
    held: Option<Vec<Batch>>,
}

impl Surveyor {
    fn add(&mut self, import: &Import, batch: Batch, hints: &[Hint]) {
        self.survey.add(import, &batch, hints);
        self.fingerprints.add(&batch);
        if let Some(held) = &mut self.held {
            held.push(batch);
        }
    }
}

impl<'a> Checked<'a> {
    pub fn new(import: &'a Import, session: &Session, rereads: bool) -> Result<Self> {
        import.check_options()?;
        let mut report = Report::default();
        let (
            schema,
            Surveyor {
                survey,
                fingerprints,
                mut held,
            },
        ) = import.survey(session, rereads, &mut report)?;
        let typing = Typing::new(import, &schema, &survey);
        let typing = typing.map_err(|fault| fault.in_file(&import.path))?;
        let repeated = fingerprints.into_repeated();
        report.repeated = repeated.surplus;

        // Most files need no check, since the survey has shown that it would find nothing.
        let has_merges = repeated.surplus > 0 && !typing.keys.is_empty();
        let needs_check = has_merges || typing.may_reject() || import.is_dry_run;
        let mut merger = Merger::new(import, &schema, &typing.keys, repeated);
        let mut preview = Preview::default();
        if needs_check {
            let repeated = report.repeated;
            report = Report::default();
            let mut check = |batch: &Batch| {
                check_interrupt(session)?;
                count(import, batch, &mut report)?;
                if import.is_dry_run {
                    preview.add(batch)?;
                }
                merger.add(batch)
            };
            if let Some(held) = &mut held {
                held.par_iter_mut().for_each(|batch| typing.apply(batch));
                held.iter().try_for_each(check)?;
            } else {
                import.read(session, false, &mut |mut batch, _| {
                    typing.apply(&mut batch);
                    check(&batch)
                })?;
            }
            report.repeated = merger.surplus().unwrap_or(repeated);
        } else if let Some(held) = &mut held {
            held.par_iter_mut().for_each(|batch| typing.apply(batch));
        }
        let merged = merger.into_batches();

        let mut reading = schema.reading;
        reading.extend(typing.describe());
        if report.repeated > 0 {
            let how = import
                .repeats
                .map(|how| format!(" by --repeats {}", how.name()));
            let repeats = counted(report.repeated, "repeated record");
            reading.push(format!("{repeats} merged{}", how.unwrap_or_default()));
        }
        report.reading = reading.join("; ");
        if import.is_dry_run {
            report.first_atoms = Some(preview.finish(&merged, &typing.keys));
        }
        Ok(Self {
            import,
            held,
            typing,
            merged,
            report,
        })
    }

    /// Gives `add` every batch. An interrupt no longer stops this.
    pub fn drain(self, mut add: impl FnMut(Batch, &[Key]) -> Result<()>) -> Result<Report> {
        let keys = &self.typing.keys;
        match self.held {
            Some(held) => {
                let records = self.report.records + self.report.skipped;
                let bar = progress::of_records(self.import.shows_progress, records);
                for batch in held {
                    let len = batch.len() as u64;
                    add(batch, keys)?;
                    bar.inc(len);
                }
            }
            None => {
                self.import
                    .read(&Session::new(), false, &mut |mut batch, _| {
                        self.typing.apply(&mut batch);
                        add(batch, keys)
                    })?;
            }
        }
        for batch in self.merged {
            add(batch, keys)?;
        }
        Ok(self.report)
    }
}

/// Counts a batch's records, or fails with its first bad one.
fn count(import: &Import, batch: &Batch, report: &mut Report) -> Result<()> {
    for (&row, cause) in batch
        .bad_rows
        .iter()
        .take(MAX_EXAMPLES - report.examples.len())
    {
        let record = BadRecord::new(&batch.path, batch.places[row], cause);
        if !import.skips_bad {
            return Err(record.into());
        }
        report.examples.push(record);
    }
    report.skipped += batch.bad_rows.len() as u64;
    report.records += (batch.len() - batch.bad_rows.len()) as u64;
    Ok(())
}
