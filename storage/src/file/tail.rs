//! Makes sure that a file ends between two records, before more are added to it.

use atomspace::internal::text::Brackets;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::{append, is_gzip};

/// A last record that is cut off is an error, unless it `may_cut` that away.
pub fn make_ready(path: &Path, may_cut: bool) -> io::Result<()> {
    let packs = is_gzip(path);
    if !path.is_file() || path.metadata()?.len() == 0 {
        return Ok(());
    }
    let text = || -> io::Result<Box<dyn Read>> {
        let file = File::open(path)?;
        Ok(if packs {
            Box::new(flate2::read::MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        })
    };
    check_start(text()?)?;
    if !packs && plainly_ends_well(path)? {
        return Ok(());
    }
    let (ending, mut file) = (scan(text()?)?, OpenOptions::new().append(true).open(path)?);
    match ending.unfinished {
        None if ending.has_line_break => Ok(()),
        None => append(&mut file, packs, ["\n"]),
        Some(record) if may_cut && !packs && !record.has_more_after => {
            let (path, line) = (path.display(), record.line);
            let _ = writeln!(
                io::stderr(),
                "warning: {path}:{line}: removed a record that was cut off"
            );
            file.set_len(record.offset)
        }
        Some(record) => Err(io::Error::other(format!(
            "the record on line {} is not closed, so nothing can be added after it; \
             mend it, or if it was cut off, open the file with #:allow-truncated #t",
            record.line
        ))),
    }
}

/// Records would spoil a table, a database or UTF-16, and could not be read back from it.
fn check_start(text: impl Read) -> io::Result<()> {
    let mut start = Vec::new();
    text.take(4096).read_to_end(&mut start)?;
    match start
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&start)
        .trim_ascii_start()
    {
        [] | [b'(' | b';', 1..=u8::MAX, ..] | [b'(' | b';'] | [b'#', b'|', ..] => Ok(()),
        _ => Err(io::Error::other(
            "it is not Atomese in UTF-8, so nothing is added to it",
        )),
    }
}

/// Whether the last line is a whole record. That spares reading the rest.
fn plainly_ends_well(path: &Path) -> io::Result<bool> {
    let (mut file, mut end) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(1 << 16),
    ))?;
    file.read_to_end(&mut end)?;
    let Some(start) = end.windows(2).rposition(|pair| pair == b"\n(") else {
        return Ok(false);
    };
    Ok(Brackets::default()
        .feed(&end[start..])
        .is_some_and(|length| &end[start + length..] == b"\n"))
}

struct Ending {
    unfinished: Option<Record>,
    has_line_break: bool,
}

struct Record {
    offset: u64,
    line: usize,
    has_more_after: bool,
}

fn scan(text: impl Read) -> io::Result<Ending> {
    let (mut text, mut brackets) = (BufReader::new(text), Brackets::default());
    let mut ending = Ending {
        unfinished: None,
        has_line_break: true,
    };
    let (mut bytes, mut offset) = (Vec::new(), 0);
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
            (rest, ending.unfinished) = (&rest[length..], None);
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
