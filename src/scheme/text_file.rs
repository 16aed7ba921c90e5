//! `TextFileNode`: a file that is read a line at a time, followed as it grows, and appended to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use atomspace::types::{self, Type};
use atomspace::{Atom, Context, Error, ForeignValue, Object, Result, Session, Value, WaitError};

/// How often a read that follows the file looks for more.
const POLL: Duration = Duration::from_millis(10);

pub fn register() {
    atomspace::register_object(types::TextFileNode, |url| {
        Ok(Arc::new(TextFile(Arc::new(Shared {
            url: url.into(),
            state: Mutex::default(),
        }))))
    });
}

struct TextFile(Arc<Shared>);

/// Each sample is the next line, or no string at the end.
struct Stream(Arc<Shared>);

struct Shared {
    url: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    follows: bool,
}

struct Open {
    reader: BufReader<File>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    is_at_start: bool,
    /// Opened by the first write, so that a file without that right can be read.
    writer: Option<File>,
    gives: Type,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::foreign(format!("{}: {cause}", self.url))
    }

    fn path(&self) -> Result<&str> {
        let path = self
            .url
            .strip_prefix("file://")
            .filter(|path| path.starts_with('/'));
        path.ok_or_else(|| self.failure("a TextFile's URL is file:// and an absolute path"))
    }

    fn open(&self, argument: &Value) -> Result<()> {
        let named = argument.as_atom().and_then(Atom::named_type);
        let gives = named
            .filter(|ty| *ty == types::StringValue || ty.is_a(types::Node))
            .ok_or_else(|| {
                Error::wrong_operand(
                    "opening a TextFile",
                    "(Type 'StringValue) or a type of node",
                    argument,
                )
            })?;
        let path = self.path()?;
        let create = |_| {
            File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)
        };
        let file = File::open(path)
            .or_else(create)
            .map_err(|cause| self.failure(cause))?;
        if file.metadata().is_ok_and(|it| it.is_dir()) {
            return Err(self.failure("it is a folder"));
        }
        let reader = BufReader::new(file);
        self.state().open = Some(Open {
            reader,
            line: Vec::new(),
            is_at_start: true,
            writer: None,
            gives,
        });
        Ok(())
    }

    /// The next line, and the type that reads give. The end of the file closes the node.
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
                let mut line = line.map_err(|_| self.failure("a line is not UTF-8"))?;
                if std::mem::take(&mut open.is_at_start) && line.starts_with('\u{feff}') {
                    line.remove(0);
                }
                return Ok(Some((line, open.gives)));
            }
            if !follows {
                state.open = None;
                return Ok(None);
            }
            drop(state);
            if session.is_some_and(Session::is_interrupted) {
                return Err(WaitError::Interrupted.into());
            }
            std::thread::sleep(POLL);
        }
    }

    fn append(&self, text: &str) -> Result<()> {
        let (path, mut state) = (self.path()?, self.state());
        let open = state
            .open
            .as_mut()
            .ok_or_else(|| self.failure("it is not open\nhelp: send it *-open-* first"))?;
        let mut write = || -> io::Result<()> {
            let writer = open
                .writer
                .take()
                .map_or_else(|| File::options().append(true).open(path), Ok)?;
            open.writer.insert(writer).write_all(text.as_bytes())
        };
        write().map_err(|cause| self.failure(cause))
    }

    /// A stream is written a sample at a time, until one is empty. Anything else is written at
    /// once, or after an error not at all.
    fn write(self: &Arc<Self>, context: &mut Context, value: Value) -> Result<()> {
        self.append("")?;
        let value = match &value {
            Value::Atom(atom) if atom.is_executable() => context.compute(atom)?,
            _ => value,
        };
        if value
            .downcast_ref::<Stream>()
            .is_some_and(|stream| stream.0.url == self.url)
        {
            return Err(self.failure("writing its own lines to it would never end"));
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
    let (mut text, mut left) = (String::new(), vec![value]);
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
            ("*-open-*", _) => self.0.open(&value)?,
            ("*-close-*", _) => *self.0.state() = State::default(),
            ("*-write-*", _) => self.0.write(context, value)?,
            ("*-follow-*", Value::Bool(bits)) if bits.len() == 1 => {
                self.0.state().follows = bits[0]
            }
            ("*-follow-*", _) => {
                return Err(Error::wrong_operand(
                    "*-follow-*",
                    "one truth value",
                    &value,
                ));
            }
            _ => return Err(self.0.failure(format!("{message} is asked for, not sent"))),
        }
        Ok(())
    }

    fn ask(&self, context: &mut Context, _: &Atom, message: &str) -> Result<Option<Value>> {
        Ok(Some(match message {
            "*-connected?-*" => [self.0.state().open.is_some()].into(),
            "*-stream-*" => Value::foreign(Stream(Arc::clone(&self.0))),
            "*-read-*" => match self.0.read(Some(context.session()))? {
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
        let line = self.0.read(caller.as_deref().map(Context::session))?;
        Ok(Vec::from_iter(line.map(|(line, _)| line)).into())
    }

    fn compared_contents(&self) -> Option<Value> {
        None
    }
}
