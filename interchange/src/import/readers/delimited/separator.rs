//! Detects the separator: each candidate splits a sample, and the one that gives the most rows of
//! equal width wins.

use super::split::{Cells, Dialect};
use crate::import::headings::Headings;
use crate::import::layout::SHOWN_ROWS;
use crate::import::{Import, Layout};
use crate::lines::Line;
use crate::{Fault, Format, Reading};

/// The number of lines that each candidate is tried on.
const DECIDING_LINES: usize = 1000;

/// The commonest number of cells in a record, and how many records have it.
#[derive(Clone, Copy, Default)]
pub struct UsualWidth {
    pub width: usize,
    pub records: usize,
}

impl UsualWidth {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Cells>) -> Self {
        let sound = records.into_iter().filter(|cells| cells.fault.is_none());
        let mut widths: Vec<usize> = sound.map(Cells::len).collect();
        widths.sort_unstable();
        let runs = widths.chunk_by(usize::eq).map(|run| Self {
            width: run[0],
            records: run.len(),
        });
        // Lines of one cell may be a title, and count half.
        let weight = |run: &Self| (run.records * if run.width > 1 { 2 } else { 1 }, run.width);
        runs.max_by_key(weight).unwrap_or_default()
    }
}

/// What a separator makes of the sample.
struct Trial {
    separator: u8,
    records: Vec<Cells>,
    /// The number of records that have the commonest width, or 0 if that width is one cell.
    score: usize,
}

impl Trial {
    fn new(import: &Import, sample: &[Line], separator: u8) -> Self {
        let records = Dialect::new(import, separator).records(sample);
        let usual = UsualWidth::of(&records);
        Self {
            separator,
            records,
            score: if usual.width > 1 { usual.records } else { 0 },
        }
    }

    fn reading(&self) -> Reading {
        let options = match self.separator {
            b' ' => "--separator space".into(),
            other => format!("--separator '{}'", char::from(other)),
        };
        Reading {
            options,
            rows: self
                .records
                .iter()
                .take(SHOWN_ROWS)
                .map(Cells::excerpt)
                .collect(),
        }
    }

    /// Whether every comma in a cell is one of a number or of prose, as in `1,5` and `Rye, Kent`.
    fn explains_commas(&self) -> bool {
        let is_inner = |around: &[u8]| {
            around[1] != b','
                || around[2] == b' '
                || (around[0].is_ascii_digit() && around[2].is_ascii_digit())
        };
        self.records
            .iter()
            .flat_map(Cells::iter)
            .all(|cell| cell.as_bytes().windows(3).all(is_inner))
    }
}

/// Chooses the separator. `sample` has no comments.
pub fn find(import: &Import, sample: &[Line], format: Format) -> Result<u8, Fault> {
    let sample = &sample[..sample.len().min(DECIDING_LINES)];
    let trial = |separator| Trial::new(import, sample, separator);
    let ambiguous = |left: &Trial, right: &Trial| Fault::Ambiguous {
        question: "what stands between the cells".into(),
        readings: vec![left.reading(), right.reading()],
    };
    // Among equal scores, the last candidate wins.
    let trials = [b',', b'|', b';', b'\t'].map(trial);
    let commas = &trials[0];
    let best = trials
        .iter()
        .max_by_key(|trial| trial.score)
        .expect("there are trials");
    let likely = if format == Format::Csv { b',' } else { b'\t' };
    let filled = best.records.len();

    if 2 * best.score < filled {
        let spaces = trial(b' ');
        let first = spaces
            .records
            .first()
            .map(|cells| Headings::new(cells.iter()));
        let wants_several = import.key.is_some()
            || import
                .asked_layout()
                .is_some_and(|layout| layout != Layout::Table)
            || first.is_some_and(|headings| headings.ends().is_some());
        // A file that says that it has commas may be one column of names.
        if spaces.score > 2 * best.score && (format != Format::Csv || wants_several) {
            return Ok(b' ');
        }
        if spaces.score == filled && import.asked_layout().is_none() {
            return Err(ambiguous(&spaces, commas));
        }
    }
    if best.score == 0 || (4 * best.score < filled && best.separator != likely) {
        return Ok(likely);
    }
    if best.score == commas.score && b"|;".contains(&best.separator) && !best.explains_commas() {
        return Err(ambiguous(commas, best));
    }
    Ok(best.separator)
}
