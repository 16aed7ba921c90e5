//! A sliding window over a file: the part that is in memory, and where in the file it lies.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::Path;

use memchr::{memchr_iter, memchr2, memrchr, memrchr2};

use super::error::{Fault, LoadError, Place, SpannedFault};
use crate::limits::MAX_RECORD_BYTES;
use crate::text::forms::likely_record_start;
use crate::text::lexer::BYTE_ORDER_MARK;
use crate::tuning::{LOADER_CHUNK_BYTES, LOADER_CHUNKS_PER_CORE};

/// How much of a faulty line an error keeps, on either side of the fault.
const MAX_CONTEXT_BYTES: usize = 1 << 16;

pub const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// Whether a file starts as UTF-16, UTF-32 or binary data does.
pub fn is_wide_or_binary(start: &[u8]) -> bool {
    matches!(
        start,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..]
    )
}

pub struct Window<'a, R> {
    path: &'a Path,
    source: R,
    text: Vec<u8>,
    origin: Origin,
    /// Whether the text reaches the end of the file.
    is_last: bool,
    /// Whether a compressed stream stopped before its end.
    is_truncated: bool,
    /// The least size of a chunk. It doubles while the first record does not fit in one.
    chunk_bytes: usize,
}

/// Where in its file a text starts.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    lines_before: usize,
    /// How many bytes of the text's first line came before it.
    column: usize,
}

impl<'a, R: Read> Window<'a, R> {
    pub fn new(path: &'a Path, source: R) -> Self {
        Self {
            path,
            source,
            text: Vec::new(),
            origin: Origin::default(),
            is_last: false,
            is_truncated: false,
            chunk_bytes: LOADER_CHUNK_BYTES,
        }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn is_last(&self) -> bool {
        self.is_last
    }

    /// Reads on, and says whether there is any text left.
    pub fn fill(&mut self) -> Result<bool, LoadError> {
        // The first window is one chunk, so a small file never starts the thread pool.
        let is_first = self.text.capacity() == 0;
        let size = if is_first {
            LOADER_CHUNK_BYTES
        } else {
            let chunks = LOADER_CHUNKS_PER_CORE * rayon::current_num_threads();
            self.chunk_bytes.max(chunks * LOADER_CHUNK_BYTES)
        };

        if !self.is_last {
            self.read(size.saturating_sub(self.text.len()))?;
        }
        if is_first {
            self.check_encoding()?;
        }
        Ok(!self.text.is_empty())
    }

    fn read(&mut self, wanted: usize) -> Result<(), LoadError> {
        self.text.reserve(wanted);
        let mut limited = self.source.by_ref().take(wanted as u64);
        match limited.read_to_end(&mut self.text) {
            Ok(len) => self.is_last = len < wanted,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.is_last = true;
                self.is_truncated = true;
            }
            Err(source) => {
                let path = self.path.into();
                return Err(LoadError::Io { path, source });
            }
        }
        Ok(())
    }

    fn check_encoding(&mut self) -> Result<(), LoadError> {
        let path = self.path.into();
        if is_wide_or_binary(&self.text) {
            return Err(LoadError::WrongEncoding { path });
        }
        if self.text.starts_with(GZIP_MAGIC) {
            return Err(LoadError::Compressed { path });
        }
        if self.text.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            self.text.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(())
    }

    /// Ranges that cover the text. Each but the first starts where a record seems to.
    pub fn chunks(&self) -> Vec<Range<usize>> {
        let mut chunks = Vec::new();
        let mut start = 0;
        while start < self.text.len() {
            let min_end = self.text.len().min(start + self.chunk_bytes);
            let end = match likely_record_start(&self.text[min_end..]) {
                Some(offset) => min_end + offset,
                None => self.text.len(),
            };
            chunks.push(start..end);
            start = end;
        }
        chunks
    }

    /// Drops the first bytes, which have been loaded.
    pub fn advance(&mut self, loaded: usize) -> Result<(), LoadError> {
        if loaded > 0 {
            self.chunk_bytes = LOADER_CHUNK_BYTES;
        } else if self.chunk_bytes < MAX_RECORD_BYTES {
            self.chunk_bytes *= 2;
        } else {
            return Err(self.error(*Fault::TooLong.at_byte(0)));
        }

        let dropped = &self.text[..loaded];
        self.origin.lines_before += memchr_iter(b'\n', dropped).count();
        self.origin.column = match memrchr(b'\n', dropped) {
            Some(line_end) => loaded - line_end - 1,
            None => self.origin.column + loaded,
        };
        self.text.drain(..loaded);
        Ok(())
    }

    /// Checks how the source ended, once all of it was loaded.
    pub fn finish(&self) -> Result<(), LoadError> {
        if self.is_truncated {
            let path = self.path.into();
            return Err(LoadError::TruncatedGzip { path });
        }
        Ok(())
    }

    pub fn error(&self, fault: SpannedFault) -> LoadError {
        locate(fault, self.path, &self.text, self.origin)
    }
}

/// Makes the error for a fault in `text`, with a copy of its line.
pub fn locate(fault: SpannedFault, path: &Path, text: &[u8], origin: Origin) -> LoadError {
    let SpannedFault { fault, span } = fault;
    let (before, after) = text.split_at(span.start);
    let line_len = memchr2(b'\n', b'\r', after).unwrap_or(after.len());
    let after = &after[..line_len.min(MAX_CONTEXT_BYTES)];
    let (marked, rest) = after.split_at(span.len().min(after.len()));

    let mut line = match memrchr2(b'\n', b'\r', before) {
        Some(line_end) => String::from_utf8_lossy(&before[line_end + 1..]).into_owned(),
        // Spaces stand for the start of the line, which has left the window.
        None => " ".repeat(origin.column.min(MAX_CONTEXT_BYTES)) + &String::from_utf8_lossy(before),
    };
    let marked_start = line.len();
    line += &String::from_utf8_lossy(marked);
    let marked_end = line.len();
    line += &String::from_utf8_lossy(rest);

    let place = Place {
        path: path.into(),
        line: 1 + origin.lines_before + memchr_iter(b'\n', before).count(),
        text: line.replace(BYTE_ORDER_MARK, &" ".repeat(BYTE_ORDER_MARK.len())),
        span: marked_start..marked_end,
    };
    LoadError::Record {
        fault: fault.into(),
        place: place.into(),
    }
}
