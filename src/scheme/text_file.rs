//! `TextFileNode`: a file that is read a line at a time, followed as it grows, and appended to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use atomspace::types::{self, Type};
use atomspace::{Atom, Context, Error, ForeignValue, Object, Result, Session, Value, WaitError};

/// How often a read that follows the file looks for more.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub fn register() {
    atomspace::register_object(types::TextFileNode, |url| {
        let file = Arc::new(Shared {
            url: url.into(),
            state: Mutex::default(),
        });
        Ok(Arc::new(TextFile { file }))
    });
}

/// Why a `TextFileNode` failed.
#[derive(Debug, thiserror::Error)]
#[error("{url}: {source}")]
struct TextFileError {
    url: String,
    source: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a TextFile's URL is file:// and an absolute path")]
    BadUrl,
    #[error("it is a folder")]
    Folder,
    #[error("it is not open\nhelp: send it *-open-* first")]
    NotOpen,
    #[error("a line is not UTF-8")]
    NotUtf8,
    #[error("writing its own lines to it would never end")]
    WritesItself,
    #[error("{0} is asked for, not sent")]
    NotSendable(String),
}

/// The object behind the node.
struct TextFile {
    file: Arc<Shared>,
}

/// Each sample is the next line, or no string at the end.
struct Stream {
    file: Arc<Shared>,
}

/// What the node and its streams share.
struct Shared {
    url: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<OpenFile>,
    /// Whether a read at the end of the file waits for more, as `tail -f` does.
    follows: bool,
}

struct OpenFile {
    reader: BufReader<File>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    is_at_start: bool,
    /// Opened by the first write, so that a file without that right can be read.
    writer: Option<File>,
    /// `StringValue`, or the type of node that a line becomes.
    line_type: Type,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn failure(&self, fault: impl Into<Fault>) -> Error {
        Error::foreign(TextFileError {
            url: self.url.clone(),
            source: fault.into(),
        })
    }

    fn path(&self) -> Result<&str> {
        match self.url.strip_prefix("file://") {
            Some(path) if path.starts_with('/') => Ok(path),
            _ => Err(self.failure(Fault::BadUrl)),
        }
    }

    fn open(&self, argument: &Value) -> Result<()> {
        let line_type = match argument.as_atom().and_then(Atom::named_type) {
            Some(ty) if ty == types::StringValue || ty.is_a(types::Node) => ty,
            _ => {
                let expected = "(Type 'StringValue) or a type of node";
                return Err(Error::wrong_operand(
                    "opening a TextFile",
                    expected,
                    argument,
                ));
            }
        };
        let path = self.path()?;
        let mut creating = File::options();
        creating.read(true).append(true).create(true);
        let file = File::open(path).or_else(|_| creating.open(path));
        let file = file.map_err(|cause| self.failure(cause))?;
        if file.metadata().is_ok_and(|metadata| metadata.is_dir()) {
            return Err(self.failure(Fault::Folder));
        }

        let reader = BufReader::new(file);
        self.state().open = Some(OpenFile {
            reader,
            line: Vec::new(),
            is_at_start: true,
            writer: None,
            line_type,
        });
        Ok(())
    }

    /// The next line, and the type that the reader asked for. The end of the file closes the node.
    fn read(&self, session: Option<&Session>) -> Result<Option<(String, Type)>> {
        loop {
            let mut state = self.state();
            let follows = state.follows;
            let Some(open) = &mut state.open else {
                return Ok(None);
            };
            open.reader
                .read_until(b'\n', &mut open.line)
                .map_err(|cause| self.failure(cause))?;
            if open.line.ends_with(b"\n") || (!follows && !open.line.is_empty()) {
                let line = String::from_utf8(std::mem::take(&mut open.line));
                let mut line = line.map_err(|_| self.failure(Fault::NotUtf8))?;
                if std::mem::take(&mut open.is_at_start) && line.starts_with('\u{feff}') {
                    line.remove(0);
                }
                return Ok(Some((line, open.line_type)));
            }
            if !follows {
                state.open = None;
                return Ok(None);
            }
            drop(state);
            if session.is_some_and(Session::is_interrupted) {
                return Err(WaitError::Interrupted.into());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn append(&self, text: &str) -> Result<()> {
        let path = self.path()?;
        let mut state = self.state();
        let Some(open) = &mut state.open else {
            return Err(self.failure(Fault::NotOpen));
        };
        let writer = match open.writer.take() {
            Some(writer) => writer,
            None => File::options()
                .append(true)
                .open(path)
                .map_err(|cause| self.failure(cause))?,
        };
        let written = open.writer.insert(writer).write_all(text.as_bytes());
        written.map_err(|cause| self.failure(cause))
    }

    /// A stream is written a sample at a time, until one is empty. Anything else is written at
    /// once, or after an error not at all.
    fn write(self: &Arc<Self>, context: &mut Context, value: Value) -> Result<()> {
        // If the file cannot be written, that shows before anything is executed.
        self.append("")?;
        let value = match &value {
            Value::Atom(atom) if atom.is_executable() => context.compute(atom)?,
            _ => value,
        };
        if let Some(stream) = value.downcast_ref::<Stream>()
            && stream.file.url == self.url
        {
            return Err(self.failure(Fault::WritesItself));
        }
        if !value
            .value_type()
            .is_any(&[types::StringStream, types::StreamValue])
        {
            return self.append(&text_of(context, value)?);
        }
        loop {
            if context.session().is_interrupted() {
                return Err(WaitError::Interrupted.into());
            }
            let sample = context.contents(&value)?.into_owned();
            match &*text_of(context, sample)? {
                "" => return Ok(()),
                text => self.append(text)?,
            }
        }
    }
}

/// The strings and the names in a value, with nothing between them.
fn text_of(context: &mut Context, value: Value) -> Result<String> {
    let mut text = String::new();
    let mut left = vec![value];
    while let Some(value) = left.pop() {
        if context.session().is_interrupted() {
            return Err(WaitError::Interrupted.into());
        }
        match &*context.contents(&value)? {
            Value::Void => {}
            Value::String(all) => text.extend(all.iter().map(String::as_str)),
            Value::Link(members) => left.extend(members.iter().rev().cloned()),
            Value::Atom(node) if node.is_a(types::Node) => text += node.name(),
            Value::Atom(link) if link.atom_type().is_any(&[types::ListLink, types::SetLink]) => {
                left.extend(link.members().iter().rev().map(Value::from));
            }
            other => {
                return Err(Error::wrong_operand(
                    "writing to a TextFile",
                    "strings or nodes",
                    other,
                ));
            }
        }
    }
    Ok(text)
}

impl Object for TextFile {
    fn messages(&self) -> &[&str] {
        &[
            "*-open-*",
            "*-close-*",
            "*-connected?-*",
            "*-read-*",
            "*-stream-*",
            "*-write-*",
            "*-follow-*",
        ]
    }

    fn send(&self, context: &mut Context, _: &Atom, message: &str, value: Value) -> Result<()> {
        match (message, &value) {
            ("*-open-*", _) => self.file.open(&value)?,
            ("*-close-*", _) => *self.file.state() = State::default(),
            ("*-write-*", _) => self.file.write(context, value)?,
            ("*-follow-*", Value::Bool(bits)) if bits.len() == 1 => {
                self.file.state().follows = bits[0]
            }
            ("*-follow-*", _) => {
                return Err(Error::wrong_operand(
                    "*-follow-*",
                    "one truth value",
                    &value,
                ));
            }
            _ => return Err(self.file.failure(Fault::NotSendable(message.into()))),
        }
        Ok(())
    }

    fn ask(&self, context: &mut Context, _: &Atom, message: &str) -> Result<Option<Value>> {
        Ok(Some(match message {
            "*-connected?-*" => [self.file.state().open.is_some()].into(),
            "*-stream-*" => Value::foreign(Stream {
                file: self.file.clone(),
            }),
            "*-read-*" => match self.file.read(Some(context.session()))? {
                Some((line, types::StringValue)) => [line].into(),
                Some((line, ty)) => Atom::node(ty, &line)?.into(),
                None => Value::Void,
            },
            _ => return Ok(None),
        }))
    }
}

impl ForeignValue for Stream {
    fn value_type(&self) -> Type {
        types::StringStream
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let line = self.file.read(caller.as_deref().map(Context::session))?;
        Ok(Vec::from_iter(line.map(|(line, _)| line)).into())
    }

    fn compared_contents(&self) -> Option<Value> {
        None
    }
}
