//! Reads word vectors: the text of word2vec, GloVe and fastText, and word2vec's binary form.

use std::io::{BufRead, BufReader, Read};

use atomspace::Result;

use crate::error::{RecordResult, quoted};
use crate::import::batch::{KeyId, Names, Shape};
use crate::import::cell::{Cell, Hint};
use crate::import::sink::Sink;
use crate::limits::MAX_RECORD_BYTES;
use crate::lines::{Line, Lines};
use crate::source::Source;
use crate::tuning::BUFFER_BYTES;
use crate::{BadRecord, Fault, Place};

const DEFAULT_KEY: &str = "vector";

/// The line that word2vec writes first.
#[derive(Clone, Copy)]
struct Header {
    words: u64,
    width: usize,
}

impl Header {
    fn parse(line: &str) -> Option<Self> {
        let (words, width) = line.trim().split_once([' ', '\t'])?;
        Some(Self {
            words: words.parse().ok()?,
            width: width.trim_start().parse().ok()?,
        })
    }
}

/// Declares the key that every vector goes under.
pub fn vector_key(sink: &mut Sink<'_>, description: String) -> Option<KeyId> {
    sink.note(description);
    sink.key(
        sink.import.key.as_deref().unwrap_or(DEFAULT_KEY),
        Hint::None,
    )
}

/// Whether a text that starts with these two lines holds word vectors, and not an edge list.
pub fn starts_text(first: &str, second: &str) -> bool {
    if let Some(header) = Header::parse(first) {
        return header.width > 1 && split(second, header.width).is_ok();
    }
    let numbers: Vec<&str> = first.split_ascii_whitespace().skip(1).collect();
    numbers.len() > 2
        && numbers[0].contains('.')
        && !first.contains('\t')
        && numbers.iter().all(|number| number.parse::<f32>().is_ok())
}

/// Whether a header is followed by anything but a line of text with its numbers.
pub fn is_binary(start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(start);
    let mut lines = start.lines();
    let header = lines.next().and_then(Header::parse);
    header.is_some_and(|header| split(lines.next().unwrap_or(""), header.width).is_err())
}

pub fn read_text(mut lines: Lines, sink: &mut Sink<'_>) -> Result<()> {
    let import = sink.import;
    lines.skip_through(import.skipped_lines.unwrap_or(0))?;
    let mut sample = lines.sample()?;
    sample.retain(|line| !line.is_blank());
    let width_of = |line: &Line| line.text.split_ascii_whitespace().count().saturating_sub(1);
    let mut widths: Vec<usize> = sample.iter().map(width_of).collect();
    widths.sort_unstable();
    let Some(&usual_width) = widths.get(widths.len() / 2) else {
        return Ok(());
    };
    let is_header = |header: &Header| {
        import
            .header
            .unwrap_or(usual_width > 1 || header.width == 1)
    };
    let header = Header::parse(&sample[0].text).filter(is_header);
    let width = header.map_or(usual_width, |header| header.width);
    if width == 0 {
        return Err(sink.error(Fault::malformed(
            "its lines have no numbers after their words",
        )));
    }
    if header.is_some() {
        lines.skip_through(sample[0].number)?;
    }

    let key = vector_key(sink, format!("words with {width} numbers each"));
    let mut line = Line::default();
    let mut count = 0;
    while lines.read(&mut line)? {
        let text = line.checked().map_err(String::from);
        match text.and_then(|text| split(text, width)) {
            Ok((word, numbers)) => write(sink, line.place(), word, key, numbers)?,
            Err(_) if line.is_blank() || (line.comment().is_some() && width_of(&line) != width) => {
                continue;
            }
            Err(cause) => sink.reject(line.place(), cause)?,
        }
        count += 1;
    }
    match header {
        Some(Header { words, .. }) if words != count => sink.reject(
            sample[0].place(),
            format!("it promises {words} words, but {count} follow"),
        ),
        _ => Ok(()),
    }
}

fn write(
    sink: &mut Sink<'_>,
    place: Place,
    word: &str,
    key: Option<KeyId>,
    numbers: Vec<f32>,
) -> Result<()> {
    sink.record(place, Shape::Node(sink.import.node_type), Names::node(word))?;
    if let Some(key) = key {
        sink.cell(key, Cell::Value(numbers.into()));
    }
    Ok(())
}

/// Splits a line into its word and its numbers. The numbers are taken from the end, since some of
/// GloVe's words contain spaces.
fn split(text: &str, width: usize) -> RecordResult<(&str, Vec<f32>)> {
    let mut rest = text.trim_ascii_end();
    let mut numbers = Vec::with_capacity(width.min(text.len()));
    while numbers.len() < width {
        let Some(gap) = rest.bytes().rposition(|byte| byte == b' ' || byte == b'\t') else {
            return Err(format!(
                "expected {width} numbers, but found {}",
                numbers.len()
            ));
        };
        let cell = &rest[gap + 1..];
        let number: f32 = cell
            .parse()
            .map_err(|_| format!("{} is not a number", quoted(cell)))?;
        if number.is_infinite() && cell.ends_with(|last: char| last.is_ascii_digit()) {
            return Err(format!("{} is too large for a 32-bit float", quoted(cell)));
        }
        numbers.push(number);
        rest = rest[..gap].trim_ascii_end();
    }
    let word = rest.trim_ascii_start();
    match word.rsplit_once([' ', '\t']) {
        _ if word.is_empty() => Err("the word is missing".into()),
        Some((_, last)) if last.parse::<f32>().is_ok() => {
            Err(format!("it has more than {width} numbers"))
        }
        _ => {
            numbers.reverse();
            Ok((word, numbers))
        }
    }
}

/// Reads word2vec's binary format. After the header, each word is followed by a space, its
/// little-endian floats, and perhaps a line feed.
pub fn read_binary(source: Source, sink: &mut Sink<'_>) -> Result<()> {
    let path = &sink.import.path;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, source.reader);
    let mut text = Vec::new();
    let read_through = |reader: &mut dyn BufRead, end: u8, text: &mut Vec<u8>| {
        text.clear();
        let read = reader.take(MAX_RECORD_BYTES as u64).read_until(end, text);
        read.map_err(|error| Fault::from(error).in_file(path))
    };
    read_through(&mut reader, b'\n', &mut text)?;
    let header = Header::parse(&String::from_utf8_lossy(&text));
    let Some(Header { words, width }) =
        header.filter(|header| header.width <= MAX_RECORD_BYTES / 4)
    else {
        return Err(sink.error(Fault::malformed(
            "it does not start with word2vec's two counts",
        )));
    };

    let key = vector_key(sink, format!("words with {width} binary numbers each"));
    let mut bytes = vec![0; width * size_of::<f32>()];
    for row in 1..=words {
        let place = Place::Row(row);
        read_through(&mut reader, b' ', &mut text)?;
        if text.pop() != Some(b' ') || reader.read_exact(&mut bytes).is_err() {
            return Err(
                Fault::malformed(format!("it promises {words} words, but is cut off"))
                    .at(path, place),
            );
        }
        let (floats, _) = bytes.as_chunks();
        let numbers = floats.iter().copied().map(f32::from_le_bytes).collect();
        match str::from_utf8(text.strip_prefix(b"\n").unwrap_or(&text)) {
            Ok("") => sink.reject(place, "the word is missing")?,
            Ok(word) => write(sink, place, word, key, numbers)?,
            Err(_) => sink.reject(place, "the word is not UTF-8")?,
        }
    }
    read_through(&mut reader, b' ', &mut text)?;
    if !text.trim_ascii().is_empty() {
        return Err(BadRecord::new(
            path,
            Place::Row(words + 1),
            format!("it promises only {words} words"),
        )
        .into());
    }
    Ok(())
}
