//! The three passes over a file's batches.
//!
//! 1. The survey reads the file, gathers statistics of each column, and hashes each record's names.
//! 2. The check gives the cells their types, finds bad records, and merges records for one atom.
//! 3. The last pass hands the batches over to be added. No fault of the file can stop it.
//!
//! The batches stay in memory from one pass to the next, or else the file is read again for each.

use std::sync::mpsc;
use std::thread;

use atomspace::{Result, Session};
use rayon::prelude::*;

use super::batch::Batch;
use super::preview::Preview;
use super::repeats::{Fingerprints, Merger};
use super::sink::{Key, OnBatch, Schema, Sink};
use super::stats::FileStats;
use super::typing::Typing;
use super::{Import, Report, readers};
use crate::error::{check_interrupt, counted};
use crate::import::cell::Hint;
use crate::import::sink::Pass;
use crate::progress::Progress;
use crate::tuning::MAX_HELD_BYTES;
use crate::{BadRecord, Fault};

/// The most bad records that a report shows.
const MAX_EXAMPLES: usize = 10;

/// A file that has been read to its end, and found good.
pub struct CheckedFile<'a> {
    import: &'a Import,
    session: &'a Session,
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
        #[cfg(feature = "arrow")]
        if self.batches.is_some() {
            return false;
        }
        let is_large = |file: std::fs::Metadata| file.is_file() && file.len() > MAX_HELD_BYTES;
        self.path.is_dir() || self.path.metadata().is_ok_and(is_large)
    }

    /// Reads the file once, from its start to its end.
    fn read(&self, session: &Session, pass: Pass, on_batch: OnBatch<'_>) -> Result<Schema> {
        let mut sink = Sink::new(self, session, pass, on_batch);
        readers::read(&mut sink)?;
        sink.finish()
    }

    /// The first pass. A second thread surveys each batch while the next is read.
    fn survey(
        &self,
        session: &Session,
        pass: Pass,
        report: &mut Report,
    ) -> Result<(Schema, Survey)> {
        let (sender, receiver) = mpsc::sync_channel::<(Batch, Vec<Hint>)>(1);
        let survey_batches = move || {
            let mut survey = Survey::default();
            for (batch, hints) in receiver {
                survey.stats.add(self, &batch, &hints);
                survey.fingerprints.add(&batch);
                if pass == Pass::Hold {
                    survey.batches.push(batch);
                }
            }
            survey
        };

        thread::scope(|scope| {
            let surveyor = thread::Builder::new().spawn_scoped(scope, survey_batches);
            let surveyor = surveyor.map_err(|error| Fault::from(error).in_file(&self.path))?;
            let schema = self.read(session, pass, &mut move |batch, keys| {
                count(self, &batch, report)?;
                let hints = keys.iter().map(|key| key.hint).collect();
                // Sending fails only if the other thread has panicked, which joining it shows.
                let _ = sender.send((batch, hints));
                Ok(())
            });
            match surveyor.join() {
                Ok(survey) => Ok((schema?, survey)),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        })
    }
}

/// What the first pass gathers.
#[derive(Default)]
struct Survey {
    stats: FileStats,
    fingerprints: Fingerprints,
    /// Empty if the file is read again for each pass.
    batches: Vec<Batch>,
}

impl<'a> CheckedFile<'a> {
    /// Runs the first two passes. With `rereads`, no batch is kept from one pass to the next.
    pub fn new(import: &'a Import, session: &'a Session, rereads: bool) -> Result<Self> {
        import.check_options()?;
        let mut report = Report::default();
        let first_pass = if rereads { Pass::Inspect } else { Pass::Hold };
        let (schema, survey) = import.survey(session, first_pass, &mut report)?;
        let repeated = survey.fingerprints.into_repeated();
        let surveyed_repeats = repeated.surplus;

        let typing = Typing::new(import, &schema, &survey.stats);
        let typing = typing.map_err(|fault| fault.in_file(&import.path))?;
        let mut batches = survey.batches;
        batches.par_iter_mut().for_each(|batch| typing.apply(batch));

        // Most files need no check, since the survey has shown that it would find nothing.
        let has_merges = surveyed_repeats > 0 && !typing.keys.is_empty();
        let mut merger = Merger::new(import, &schema, &typing.keys, repeated);
        let mut preview = Preview::default();
        report.repeated = surveyed_repeats;
        if has_merges || typing.may_reject() || import.is_dry_run {
            report = Report::default();
            let mut check = |batch: &Batch| {
                check_interrupt(session)?;
                count(import, batch, &mut report)?;
                if import.is_dry_run {
                    preview.add(batch)?;
                }
                merger.add(batch)
            };
            if rereads {
                import.read(session, Pass::Inspect, &mut |mut batch, _| {
                    typing.apply(&mut batch);
                    check(&batch)
                })?;
            } else {
                for batch in &batches {
                    check(batch)?;
                }
            }
            report.repeated = merger.surplus().unwrap_or(surveyed_repeats);
        }
        let merged = merger.into_batches();

        report.reading = describe(import, schema.notes, &typing, report.repeated);
        if import.is_dry_run {
            report.first_atoms = Some(preview.finish(&merged, &typing.keys));
        }
        let held = (!rereads).then_some(batches);
        Ok(Self {
            import,
            session,
            held,
            typing,
            merged,
            report,
        })
    }

    /// The last pass, which gives `add` every batch. An interrupt no longer stops this.
    pub fn for_each_batch(
        self,
        mut add: impl FnMut(Batch, &[Key]) -> Result<()>,
    ) -> Result<Report> {
        let keys = &self.typing.keys;
        if let Some(held) = self.held {
            let records = self.report.records + self.report.skipped;
            let progress = Progress::new(self.session, "records added", Some(records));
            for batch in held {
                let len = batch.len();
                add(batch, keys)?;
                progress.advance(len);
            }
        } else {
            self.import
                .read(self.session, Pass::Add, &mut |mut batch, _| {
                    self.typing.apply(&mut batch);
                    add(batch, keys)
                })?;
        }

        for batch in self.merged {
            add(batch, keys)?;
        }
        Ok(self.report)
    }
}

/// Counts a batch's records, or fails with its first bad one.
fn count(import: &Import, batch: &Batch, report: &mut Report) -> Result<()> {
    let room = MAX_EXAMPLES - report.examples.len();
    for (&row, cause) in batch.bad_rows.iter().take(room) {
        let record = BadRecord::new(&batch.path, batch.place(row), cause);
        if !import.skips_bad {
            return Err(record.into());
        }
        report.examples.push(record);
    }
    report.skipped += batch.bad_rows.len() as u64;
    report.records += (batch.len() - batch.bad_rows.len()) as u64;
    Ok(())
}

/// The report's account of how the file was read.
fn describe(import: &Import, mut notes: Vec<String>, typing: &Typing<'_>, repeated: u64) -> String {
    notes.extend(typing.describe());
    if repeated > 0 {
        let repeats = counted(repeated, "repeated record");
        notes.push(match import.repeats {
            Some(how) => format!("{repeats} merged by --repeats {}", how.name()),
            None => format!("{repeats} merged"),
        });
    }
    notes.join("; ")
}
