//! Opens a file or standard input, decompresses gzip, and decodes text to UTF-8.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atomspace::{Result, Session};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::Fault;
use crate::conventions::is_stdio;
use crate::progress::{CountingReader, Progress};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The decompressed bytes of a file.
pub struct Source {
    pub path: PathBuf,
    pub reader: Box<dyn Read>,
    /// The file itself, if it is a regular file whose bytes `reader` gives unchanged.
    pub file: Option<File>,
    /// Counts the bytes that were taken from the file.
    pub progress: Arc<Progress>,
}

impl Source {
    /// Opens a path, or `-` for standard input. With a session, reading reports its progress.
    pub fn open(path: &Path, session: Option<&Session>) -> Result<Self> {
        let opened = Self::open_raw(path, &session.cloned().unwrap_or_default());
        let mut source = opened.map_err(|error| Fault::from(error).in_file(path))?;
        if source.peek(GZIP_MAGIC.len())? == GZIP_MAGIC {
            source.reader = Box::new(MultiGzDecoder::new(source.reader));
            source.file = None;
        }
        Ok(source)
    }

    fn open_raw(path: &Path, session: &Session) -> io::Result<Self> {
        let mut regular_file = None;
        let mut len = None;
        let inner: Box<dyn Read> = if is_stdio(path) {
            Box::new(io::stdin())
        } else {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_file() {
                len = Some(metadata.len());
                regular_file = Some(file.try_clone()?);
            }
            Box::new(file)
        };

        let progress = Arc::new(Progress::new(session, "bytes read", len));
        let reader = CountingReader {
            inner,
            progress: progress.clone(),
        };
        Ok(Self {
            path: path.into(),
            reader: Box::new(reader),
            file: regular_file,
            progress,
        })
    }

    /// Returns the next `len` bytes, or all that are left, without consuming them.
    pub fn peek(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        let outcome = (&mut self.reader).take(len as u64).read_to_end(&mut start);
        outcome.map_err(|error| self.error(error))?;
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        self.reader = Box::new(Cursor::new(start.clone()).chain(rest));
        Ok(start)
    }

    /// Decodes the text to UTF-8. A byte order mark takes precedence over `encoding`.
    pub fn decoded(self, encoding: Option<&str>) -> Result<Self> {
        let mut foreign_encoding = None;
        if let Some(name) = encoding {
            let Some(found) = Encoding::for_label_no_replacement(name.as_bytes()) else {
                let cause = format!("`{name}` is not the name of an encoding");
                let help = "give one such as windows-1252 or utf-16le";
                return Err(self.error(Fault::mismatch(cause, help)));
            };
            // UTF-8 passes through as it is, so that invalid bytes are reported and not replaced.
            if found != encoding_rs::UTF_8 {
                foreign_encoding = Some(found);
            }
        }

        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(foreign_encoding)
            .utf8_passthru(true)
            .strip_bom(true)
            .bom_override(true)
            .build(self.reader);
        Ok(Self {
            reader: Box::new(decoder),
            file: None,
            ..self
        })
    }

    /// Copies the bytes that are left to a temporary file, for a reader that must seek.
    pub fn spool(&mut self) -> Result<File> {
        let mut file = tempfile::tempfile().map_err(|error| self.error(error))?;
        let copied = io::copy(&mut self.reader, &mut file).and_then(|_| file.rewind());
        copied.map_err(|error| self.error(error))?;
        Ok(file)
    }

    pub fn error(&self, fault: impl Into<Fault>) -> atomspace::Error {
        fault.into().in_file(&self.path)
    }
}
