//! Opens a file or standard input, and unpacks and decodes it.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use atomspace::Result;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use super::{Fault, is_standard, progress};

/// The bytes of a file, unpacked.
pub struct Source {
    pub path: PathBuf,
    pub reader: Box<dyn Read>,
    /// The file itself, while it is a regular one and `reader` gives its very bytes.
    pub file: Option<File>,
    pub bar: ProgressBar,
}

impl Source {
    pub fn open(path: &Path, shows_progress: bool) -> Result<Self> {
        let opened = Self::open_packed(path, shows_progress);
        let mut source = opened.map_err(|error| Fault::from(error).in_file(path))?;
        if source.peek(2)? == b"\x1f\x8b" {
            source.reader = Box::new(MultiGzDecoder::new(source.reader));
            source.file = None;
        }
        Ok(source)
    }

    fn open_packed(path: &Path, shows_progress: bool) -> io::Result<Self> {
        if is_standard(path) {
            let bar = progress::of_bytes(shows_progress, None);
            let reader = Box::new(bar.wrap_read(io::stdin()));
            return Ok(Self {
                path: path.into(),
                reader,
                file: None,
                bar,
            });
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let bar = progress::of_bytes(shows_progress, metadata.is_file().then_some(metadata.len()));
        let reader = Box::new(bar.wrap_read(file.try_clone()?));
        Ok(Self {
            path: path.into(),
            reader,
            file: metadata.is_file().then_some(file),
            bar,
        })
    }

    /// The next `len` bytes, or all that are left. They stay to be read.
    pub fn peek(&mut self, len: u64) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        let outcome = (&mut self.reader).take(len).read_to_end(&mut start);
        outcome.map_err(|error| self.error(error))?;
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        self.reader = Box::new(Cursor::new(start.clone()).chain(rest));
        Ok(start)
    }

    /// The same text in UTF-8. A byte order mark goes before `encoding`.
    pub fn decoded(self, encoding: Option<&str>) -> Result<Self> {
        let find = |name: &str| {
            Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                let cause = format!("`{name}` is not the name of an encoding");
                self.error(Fault::mismatch(
                    cause,
                    "give one such as windows-1252 or utf-16le",
                ))
            })
        };
        // UTF-8 passes through as it is, so that its faults are reported and not replaced.
        let encoding = encoding
            .map(find)
            .transpose()?
            .filter(|found| *found != encoding_rs::UTF_8);
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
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
        let mut copy = || -> io::Result<File> {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut self.reader, &mut file)?;
            file.rewind()?;
            Ok(file)
        };
        copy().map_err(|error| self.error(error))
    }

    pub fn error(&self, fault: impl Into<Fault>) -> atomspace::Error {
        fault.into().in_file(&self.path)
    }
}
