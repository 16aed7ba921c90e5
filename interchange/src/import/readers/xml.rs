//! The XML events that GraphML and RDF/XML are read from. On top of `quick_xml`, this counts lines,
//! refuses a document that is cut off, and refuses entities that would expand exponentially.

use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use atomspace::{Error, Result};
use quick_xml::events::Event;
use quick_xml::{Reader, Writer};

use crate::source::Source;
use crate::tuning::BUFFER_BYTES;
use crate::{Fault, Place};

/// The encoding in `<?xml ... encoding="..."?>`.
pub fn declared_encoding(start: &[u8]) -> Option<String> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(start).read_event() else {
        return None;
    };
    let name = String::from_utf8_lossy(&declaration.encoding()?.ok()?).into_owned();
    // Had the file been UTF-16, its declaration would not have been read as ASCII.
    (!name.to_lowercase().starts_with("utf-16")).then_some(name)
}

/// The local name of the first element, if the text is XML. An IRI or `<unk>` starts with `<` too.
pub fn root_element(start: &str) -> Option<String> {
    let mut reader = Reader::from_str(start);
    let mut has_prolog = false;
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) | Event::Empty(element) => {
                let name = String::from_utf8_lossy(element.local_name().as_ref()).into_owned();
                let has_attribute = matches!(element.attributes().next(), Some(Ok(_)));
                let is_known = ["graphml", "gexf", "html"].contains(&&*name);
                return (has_prolog || has_attribute || is_known).then_some(name);
            }
            Event::Text(text) if text.trim_ascii().is_empty() => {}
            Event::Decl(_) | Event::DocType(_) | Event::Comment(_) | Event::PI(_) => {
                has_prolog = true
            }
            _ => return None,
        }
    }
}

pub struct Events {
    path: PathBuf,
    reader: Reader<BufReader<Box<dyn Read>>>,
    buffer: Vec<u8>,
    /// The line on which the last event starts.
    line: u64,
    /// The line on which the next one starts.
    next_line: u64,
    depth: usize,
}

impl Events {
    /// `source` has been decoded.
    pub fn new(source: Source) -> Self {
        let mut reader = Reader::from_reader(BufReader::with_capacity(BUFFER_BYTES, source.reader));
        reader.config_mut().expand_empty_elements = true;
        Self {
            path: source.path,
            reader,
            buffer: Vec::new(),
            line: 1,
            next_line: 1,
            depth: 0,
        }
    }

    pub fn place(&self) -> Place {
        Place::Line(self.line)
    }

    pub fn error(&self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        Fault::malformed(source).at(&self.path, self.place())
    }

    /// The next event. An end of the file inside an element is an error.
    pub fn next(&mut self) -> Result<Event<'static>> {
        self.line = self.next_line;
        self.buffer.clear();
        let event = self
            .reader
            .read_event_into(&mut self.buffer)
            .map(Event::into_owned);
        let event = event.map_err(|error| self.error(error))?;
        self.next_line += memchr::memchr_iter(b'\n', &event).count() as u64;
        match &event {
            Event::Start(_) => self.depth += 1,
            Event::End(_) => self.depth -= 1,
            Event::Eof if self.depth > 0 => {
                return Err(self.error("it is cut off inside an element"));
            }
            Event::DocType(text) if multiplies_entities(text) => {
                return Err(
                    self.error("an entity is made of several others, and could fill the memory")
                );
            }
            _ => {}
        }
        Ok(event)
    }

    /// Appends the next event as text, and says whether there was one. The declaration is left out,
    /// since the encoding that it names no longer applies.
    pub fn copy_next(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        let event = match self.next()? {
            Event::Eof => return Ok(false),
            Event::Decl(_) => return Ok(true),
            other => other,
        };
        let mut writer = Writer::new(Vec::new());
        writer
            .write_event(event)
            .map_err(|error: io::Error| self.error(error))?;
        let text = String::from_utf8(writer.into_inner()).map_err(|error| self.error(error))?;
        out.extend_from_slice(with_line_feeds(&text).as_bytes());
        Ok(true)
    }
}

/// XML reads CRLF and CR as LF.
pub fn with_line_feeds(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Whether an entity refers to several others, as in the "billion laughs" document.
fn multiplies_entities(document_type: &[u8]) -> bool {
    let mut declarations = document_type.split(|&byte| byte == b'<');
    declarations.any(|declaration| {
        let is_named = |pair: &&[u8]| pair[0] == b'&' && pair[1] != b'#';
        declaration.starts_with(b"!ENTITY") && declaration.windows(2).filter(is_named).count() > 1
    })
}
