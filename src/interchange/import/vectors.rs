//! Reads the text of word2vec, GloVe and fastText: on each line a word and its numbers.

use atomspace::Result;

use super::batch::Datum;
use super::intake::Intake;
use super::source::{Line, Lines};
use super::{quoted, survey};

pub const DEFAULT_KEY: &str = "vector";

pub fn read(mut lines: Lines, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    let key = import.key.as_deref().unwrap_or(DEFAULT_KEY);
    let is_wanted =
        |line: &Line| !line.is_blank() && line.number > import.skipped_lines.unwrap_or(0);
    let mut sample = lines.sample(survey::SAMPLE)?;
    sample.retain(is_wanted);
    let mut lens = Vec::from_iter(
        sample.iter().map(|line| line.text.split_ascii_whitespace().count().saturating_sub(1)),
    );
    lens.sort_unstable();
    let Some(&usual_len) = lens.get(lens.len() / 2) else { return Ok(()) };
    let header =
        declared(&sample[0]).filter(|(_, len)| import.header.unwrap_or(usual_len > 1 || *len == 1));
    let len = header.map_or(usual_len, |(_, len)| len);
    if len == 0 {
        return Err(intake.failure("its lines have no numbers after their words"));
    }
    intake.report.reading = format!("vectors of {len} numbers under {}", quoted(key));

    let (mut line, mut count) = (Line::default(), 0);
    while lines.read(&mut line)? {
        if is_wanted(&line) && (header.is_none() || line.number > sample[0].number) {
            count += 1;
            intake.record(line.place(), |batch| {
                let (word, numbers) = split(line.checked()?, len)?;
                batch.push_name(word);
                batch.attach(key, Datum::Other(numbers.into()));
                Ok(())
            })?;
        }
    }
    match header {
        Some((promised, _)) if promised != count => intake
            .refuse(sample[0].place(), format!("it promises {promised} words, but {count} follow")),
        _ => Ok(()),
    }
}

/// The counts of words and of numbers that word2vec writes first.
fn declared(line: &Line) -> Option<(u64, usize)> {
    let (count, len) = line.text.trim().split_once([' ', '\t'])?;
    Some((count.parse().ok()?, len.trim_start().parse().ok()?))
}

/// The numbers are taken from the end, since some words of GloVe's have spaces in them.
fn split(text: &str, len: usize) -> Result<(&str, Vec<f32>), String> {
    let is_gap = |byte: &u8| matches!(byte, b' ' | b'\t');
    let (mut rest, mut numbers) = (text.trim_ascii_end(), Vec::with_capacity(len.min(text.len())));
    while numbers.len() < len {
        let Some(gap) = rest.as_bytes().iter().rposition(is_gap) else {
            return Err(format!("expected {len} numbers, but found {}", numbers.len()));
        };
        let cell = &rest[gap + 1..];
        numbers.push(cell.parse().map_err(|_| format!("{} is not a number", quoted(cell)))?);
        rest = rest[..gap].trim_ascii_end();
    }
    let word = rest.trim_ascii_start();
    match word.rsplit_once([' ', '\t']) {
        _ if word.is_empty() => Err("the word is missing".into()),
        Some((_, last)) if last.parse::<f32>().is_ok() => {
            Err(format!("it has more than {len} numbers"))
        }
        _ => {
            numbers.reverse();
            Ok((word, numbers))
        }
    }
}
