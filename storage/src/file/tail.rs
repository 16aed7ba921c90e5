//! Makes sure that a file ends between two records before more are appended. After a crash, it may
//! end inside one.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use atomspace::internal::text::Brackets;

use super::{append, is_gzip};
use crate::error::Fault;

/// Ends the file with a line break. A last record that is cut off is an error, unless
/// `may_truncate` allows removing it.
pub fn make_ready(path: &Path, may_truncate: bool) -> Result<(), Fault> {
    if !path.is_file() || path.metadata()?.len() == 0 {
        return Ok(());
    }
    let is_compressed = is_gzip(path);
    check_start(open_text(path, is_compressed)?)?;
    if !is_compressed && last_line_is_a_record(path)? {
        return Ok(());
    }

    let ending = scan(open_text(path, is_compressed)?)?;
    let mut file = OpenOptions::new().append(true).open(path)?;
    match ending.unfinished {
        None if ending.has_line_break => {}
        None => append(&mut file, is_compressed, ["\n"])?,
        Some(Record {
            offset,
            line,
            has_more_after: false,
        }) if may_truncate && !is_compressed => {
            let path = path.display();
            let _ = writeln!(
                io::stderr(),
                "warning: {path}:{line}: removed a record that was cut off"
            );
            file.set_len(offset)?;
        }
        Some(Record { line, .. }) => return Err(Fault::UnclosedRecord { line }),
    }
    Ok(())
}

fn open_text(path: &Path, is_compressed: bool) -> io::Result<Box<dyn Read>> {
    let file = File::open(path)?;
    Ok(if is_compressed {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    })
}

/// Fails unless the text starts as Atomese does. Records would spoil a table, a database or UTF-16,
/// and could not be read back from it.
fn check_start(text: impl Read) -> Result<(), Fault> {
    let mut start = Vec::new();
    text.take(4096).read_to_end(&mut start)?;
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    match start.trim_ascii_start() {
        // In UTF-16, a zero byte follows the bracket.
        [b'(' | b';', 0, ..] => Err(Fault::NotAtomese),
        [] | [b'(' | b';', ..] | [b'#', b'|', ..] => Ok(()),
        _ => Err(Fault::NotAtomese),
    }
}

/// Whether the last line is a whole record. That spares reading the rest of the file.
fn last_line_is_a_record(path: &Path) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut end = Vec::new();
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(1 << 16),
    ))?;
    file.read_to_end(&mut end)?;

    let Some(start) = end.windows(2).rposition(|pair| pair == b"\n(") else {
        return Ok(false);
    };
    let record_len = Brackets::default().feed(&end[start..]);
    Ok(record_len.is_some_and(|len| &end[start + len..] == b"\n"))
}

/// How a file ends.
struct Ending {
    unfinished: Option<Record>,
    has_line_break: bool,
}

/// The start of a record that is never closed.
struct Record {
    offset: u64,
    line: usize,
    /// Whether a later line starts like a record. Then this one has a mistake, and was not cut off.
    has_more_after: bool,
}

fn scan(text: impl Read) -> io::Result<Ending> {
    let mut text = BufReader::new(text);
    let mut brackets = Brackets::default();
    let mut ending = Ending {
        unfinished: None,
        has_line_break: true,
    };
    let mut bytes = Vec::new();
    let mut offset = 0;
    for line in 1.. {
        bytes.clear();
        offset += match text.read_until(b'\n', &mut bytes)? {
            0 => break,
            length => length as u64,
        };
        if let Some(record) = &mut ending.unfinished {
            record.has_more_after |= bytes.starts_with(b"(");
        }
        let mut rest = &bytes[..];
        while let Some(length) = brackets.feed(rest) {
            rest = &rest[length..];
            ending.unfinished = None;
        }
        if brackets.depth > 0 {
            let offset = offset - rest.len() as u64;
            ending.unfinished.get_or_insert(Record {
                offset,
                line,
                has_more_after: false,
            });
        }
        ending.has_line_break = bytes.ends_with(b"\n");
    }
    Ok(ending)
}
