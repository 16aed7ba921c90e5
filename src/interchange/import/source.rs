//! Opens a file or standard input, unpacks and decodes it, and cuts it into lines.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use atomspace::Result;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use super::{BadRecord, Place};
use crate::interchange::{Format, failure, is_standard, progress};

/// The most bytes in a line, or in a record that spans lines.
pub const LONGEST_RECORD: usize = 16 << 20;
const LARGEST_SAMPLE: usize = 4 << 20;

/// The bytes of a file, unpacked.
pub struct Source {
    pub path: PathBuf,
    pub reader: Box<dyn Read>,
    /// The file itself, if it is a plain one and not compressed.
    pub file: Option<File>,
    pub bar: ProgressBar,
}

impl Source {
    pub fn open(path: &Path, shows_progress: bool) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let file = (!is_standard(path)).then(|| File::open(path)).transpose()?;
            let facts = file.as_ref().map(File::metadata).transpose()?.filter(|it| it.is_file());
            let bar = progress::of_bytes(shows_progress, facts.as_ref().map(|it| it.len()));
            let reader: Box<dyn Read> = match &file {
                Some(file) => Box::new(bar.wrap_read(file.try_clone()?)),
                None => Box::new(bar.wrap_read(io::stdin())),
            };
            let mut source = Self { path: path.into(), reader, file: facts.and(file), bar };
            if source.start()?.starts_with(b"\x1f\x8b") {
                source.reader = Box::new(MultiGzDecoder::new(source.reader));
                source.file = None;
            }
            Ok(source)
        };
        open().map_err(|cause| failure(path, cause))
    }

    /// The first bytes, which stay to be read.
    fn start(&mut self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        (&mut self.reader).take(8).read_to_end(&mut start)?;
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        self.reader = Box::new(Cursor::new(start.clone()).chain(rest));
        Ok(start)
    }

    /// The format that the first bytes show, if it is not text.
    pub(super) fn binary_format(&mut self) -> Result<Option<Format>> {
        let other = match self.start().map_err(|cause| failure(&self.path, cause))?[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => return Ok(Some(Format::Npy)),
            [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => return Ok(Some(Format::Parquet)),
            [b'P', b'K', 3, 4, ..] => {
                "a zip archive, such as .xlsx or .npz; save it as CSV or .npy"
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', b'X', ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', ..] => {
                "compressed, and not with gzip; unpack it into a pipe, and import `-`"
            }
            _ => return Ok(None),
        };
        Err(failure(&self.path, format!("it is {other}")))
    }

    /// A byte order mark goes before `encoding`.
    pub fn lines(self, encoding: Option<&str>) -> Result<Lines> {
        let named = |name: &str| {
            Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                failure(&self.path, format!("`{name}` is not the name of an encoding"))
            })
        };
        let encoding = encoding.map(named).transpose()?.filter(|it| *it != encoding_rs::UTF_8);
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .strip_bom(true)
            .bom_override(true)
            .build(self.reader);
        let reader = Box::new(BufReader::with_capacity(1 << 16, decoded));
        Ok(Lines { path: self.path, reader, count: 0, returned: VecDeque::new() })
    }
}

/// A line without its ending.
#[derive(Clone, Default)]
pub struct Line {
    pub number: u64,
    pub text: String,
    /// What ended it. CRLF counts as LF.
    pub ending: char,
    /// Why the text is not what the file has.
    fault: Option<&'static str>,
}

impl Line {
    pub fn place(&self) -> Place {
        Place::Line(self.number)
    }

    #[inline]
    pub fn checked(&self) -> Result<&str, String> {
        self.fault.map_or(Ok(&self.text), |fault| Err(fault.into()))
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub struct Lines {
    path: PathBuf,
    reader: Box<dyn BufRead>,
    count: u64,
    /// Lines that were read ahead.
    returned: VecDeque<Line>,
}

impl Lines {
    /// The same lines again.
    pub fn of_sample(sample: &[Line]) -> Self {
        let returned = sample.iter().cloned().collect();
        Self { path: PathBuf::new(), reader: Box::new(io::empty()), count: 0, returned }
    }

    /// Overwrites `line` with the next, and says whether there was one.
    pub fn read(&mut self, line: &mut Line) -> Result<bool> {
        if let Some(next) = self.returned.pop_front() {
            *line = next;
            return Ok(true);
        }
        let mut bytes = std::mem::take(&mut line.text).into_bytes();
        bytes.clear();
        let ending = self.read_bytes(&mut bytes);
        let place = Place::Line(self.count + 1);
        let ending = ending.map_err(|cause| BadRecord::at(&self.path, place, cause.to_string()))?;
        if ending.is_none() && bytes.is_empty() {
            return Ok(false);
        }
        self.count += 1;
        let fault = memchr::memchr(0, &bytes).map(|_| {
            "it holds a NUL byte, so it is not text\nhelp: for UTF-16 without a byte order mark, give --encoding utf-16le"
        });
        let (text, fault) = match String::from_utf8(bytes) {
            Ok(text) => (text, fault),
            Err(error) => (
                String::from_utf8_lossy(error.as_bytes()).into(),
                fault.or(Some(
                    "it is not UTF-8\nhelp: name its encoding, as in --encoding windows-1252",
                )),
            ),
        };
        *line = Line { number: self.count, text, ending: ending.unwrap_or('\n'), fault };
        Ok(true)
    }

    fn read_bytes(&mut self, bytes: &mut Vec<u8>) -> io::Result<Option<char>> {
        loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let (len, ending) = (end.unwrap_or(buffer.len()), end.map(|at| buffer[at]));
            bytes.extend_from_slice(&buffer[..len]);
            if bytes.len() > LONGEST_RECORD {
                return Err(io::Error::other("the line is longer than 16 MiB"));
            }
            self.reader.consume(len + end.iter().len());
            match ending {
                Some(b'\r') if self.reader.fill_buf()?.starts_with(b"\n") => {
                    self.reader.consume(1);
                    return Ok(Some('\n'));
                }
                None if len > 0 => {}
                _ => return Ok(ending.map(char::from)),
            }
        }
    }

    /// Has these lines read again, before all others.
    pub fn put_back(&mut self, lines: Vec<Line>) {
        lines.into_iter().rev().for_each(|line| self.returned.push_front(line));
    }

    /// The next lines, which stay to be read: `most`, or fewer if they are long.
    pub fn sample(&mut self, most: usize) -> Result<Vec<Line>> {
        let (mut sample, mut line, mut bytes) = (Vec::new(), Line::default(), 0);
        while sample.len() < most && bytes < LARGEST_SAMPLE && self.read(&mut line)? {
            bytes += line.text.len();
            sample.push(std::mem::take(&mut line));
        }
        self.put_back(sample.clone());
        Ok(sample)
    }
}
