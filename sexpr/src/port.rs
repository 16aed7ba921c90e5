//! Ports: UTF-8 text to and from files, strings and the standard streams.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::text::reader::Reader;
use crate::vm::Cause;
use crate::{Error, Foreign, Result, Value};

const BUFFER_BYTES: usize = 1 << 16;

/// What waits to go to standard output. It is shared, so that standard error can flush it first.
static STANDARD_OUTPUT: Mutex<String> = Mutex::new(String::new());

pub(crate) struct Port {
    pub name: String,
    pub is_input: bool,
    state: Mutex<State>,
    column: AtomicUsize,
    is_buffered: AtomicBool,
    /// Where the port reports a failure to write its last text, if it is dropped while open.
    lost: Option<LostOutput>,
}

type LostOutput = Arc<Mutex<Option<Error>>>;

enum State {
    Input(Input),
    Text(String),
    File(io::BufWriter<File>),
    StandardOutput { by_line: bool },
    StandardError,
    Closed,
}

/// Text to read, which is refilled a line at a time.
pub(crate) struct Input {
    text: String,
    position: usize,
    lines: usize,
    origin: Origin,
}

enum Origin {
    Nothing,
    File(BufReader<File>),
    StandardInput,
}

impl Foreign for Port {
    fn describe(&self) -> String {
        let direction = if self.is_closed() {
            "closed"
        } else if self.is_input {
            "input"
        } else {
            "output"
        };
        format!("#<{direction}: {}>", self.name)
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        if let (State::File(file), Some(lost)) = (self.state.get_mut(), &self.lost)
            && let Err(error) = file.flush()
        {
            lost.lock().get_or_insert(failure(&error, &self.name));
        }
    }
}

/// When the reader of standard output has gone, the script has nothing left to do. Any other broken
/// pipe is an error.
fn failure(error: &io::Error, name: &str) -> Error {
    let is_standard = matches!(name, "standard output" | "/dev/stdout" | "/dev/fd/1");
    if is_standard && error.kind() == io::ErrorKind::BrokenPipe {
        Cause::Exit(None).into()
    } else {
        Error::system(error, name)
    }
}

fn write_standard_output(text: &str, flush: bool) -> io::Result<()> {
    let mut pending = STANDARD_OUTPUT.lock();
    pending.push_str(text);
    if (flush || pending.len() >= BUFFER_BYTES) && !pending.is_empty() {
        let mut out = io::stdout().lock();
        let result = out.write_all(pending.as_bytes()).and_then(|()| out.flush());
        pending.clear();
        result?;
    }
    Ok(())
}

impl Port {
    fn new(name: &str, state: State) -> Port {
        Port {
            name: name.into(),
            is_input: matches!(state, State::Input(_)),
            state: state.into(),
            column: 0.into(),
            is_buffered: true.into(),
            lost: None,
        }
    }

    fn reading(name: &str, text: String, origin: Origin) -> Port {
        Port::new(
            name,
            State::Input(Input {
                text,
                position: 0,
                lines: 0,
                origin,
            }),
        )
    }

    /// Standard input, output and error.
    pub fn standard() -> [Port; 3] {
        [
            Port::reading("standard input", String::new(), Origin::StandardInput),
            Port::new(
                "standard output",
                State::StandardOutput {
                    by_line: io::stdout().is_terminal(),
                },
            ),
            Port::new("standard error", State::StandardError),
        ]
    }

    pub fn from_text(text: String) -> Port {
        Port::reading("string", text, Origin::Nothing)
    }

    pub fn to_text() -> Port {
        Port::new("string", State::Text(String::new()))
    }

    /// Opens a file in the mode `r`, `w` or `a`.
    pub fn open(path: &str, mode: char) -> Result<Port> {
        let file = File::options()
            .read(mode == 'r')
            .write(mode == 'w')
            .append(mode == 'a')
            .create(mode != 'r')
            .truncate(mode == 'w')
            .open(path);
        let file = file.map_err(|error| Error::system(&error, path))?;
        Ok(match mode {
            'r' => Port::reading(
                path,
                String::new(),
                Origin::File(BufReader::with_capacity(BUFFER_BYTES, file)),
            ),
            _ => Port::new(path, State::File(io::BufWriter::new(file))),
        })
    }

    pub fn is_closed(&self) -> bool {
        self.state
            .try_lock()
            .is_some_and(|state| matches!(*state, State::Closed))
    }

    fn unfit(&self, expected: &str) -> Error {
        Error::new(
            "wrong-type-arg",
            format!("the port for {} is not open for {expected}", self.name),
        )
    }

    fn put(&self, text: &str, flush: bool) -> Result<()> {
        let result = match &mut *self.state.lock() {
            State::Text(all) => {
                all.push_str(text);
                Ok(())
            }
            State::File(file) => file
                .write_all(text.as_bytes())
                .and_then(|()| if flush { file.flush() } else { Ok(()) }),
            State::StandardOutput { by_line } => write_standard_output(text, flush || *by_line),
            State::StandardError => {
                // Standard output goes first, so that the two keep their order.
                write_standard_output("", true)
                    .map_err(|error| failure(&error, "standard output"))?;
                io::stderr().write_all(text.as_bytes())
            }
            State::Closed if text.is_empty() && flush => Ok(()),
            _ => return Err(self.unfit("output")),
        };
        result.map_err(|error| failure(&error, &self.name))
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let (start, line) = text
            .rsplit_once('\n')
            .map_or((self.column(), text), |it| (0, it.1));
        self.column.store(start + line.chars().count(), Relaxed);
        self.put(text, !self.is_buffered.load(Relaxed))
    }

    pub fn column(&self) -> usize {
        self.column.load(Relaxed)
    }

    pub fn set_buffered(&self, is_buffered: bool) -> Result<()> {
        self.is_buffered.store(is_buffered, Relaxed);
        self.flush()
    }

    pub fn flush(&self) -> Result<()> {
        if self.is_input {
            Ok(())
        } else {
            self.put("", true)
        }
    }

    pub fn close(&self) -> Result<()> {
        let result = self.flush();
        *self.state.lock() = State::Closed;
        result
    }

    /// All that was written to a string port.
    pub fn written(&self) -> Result<String> {
        if let State::Text(all) = &*self.state.lock() {
            Ok(all.clone())
        } else {
            Err(self.unfit("output to a string"))
        }
    }

    pub fn read<T>(&self, work: impl FnOnce(&mut Input) -> io::Result<T>) -> Result<T> {
        let State::Input(input) = &mut *self.state.lock() else {
            return Err(self.unfit("input"));
        };
        work(input).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => Error::new(
                "decoding-error",
                format!("line {} of {} is not UTF-8", input.lines + 1, self.name),
            ),
            io::ErrorKind::InvalidInput => {
                Error::new("read-error", format!("{}: {error}", self.name))
            }
            _ => Error::system(&error, &self.name),
        })
    }
}

impl Input {
    pub fn rest(&self) -> &str {
        &self.text[self.position..]
    }

    /// Adds a line to the rest, and says whether there was one.
    pub fn fill(&mut self) -> io::Result<bool> {
        self.text.drain(..std::mem::take(&mut self.position));
        let length = match &mut self.origin {
            Origin::Nothing => 0,
            Origin::File(file) => file.read_line(&mut self.text)?,
            Origin::StandardInput => write_standard_output("", true)
                .and_then(|()| io::stdin().read_line(&mut self.text))?,
        };
        if self.lines == 0 && length > 0 && self.text.starts_with('\u{feff}') {
            self.text.remove(0);
        }
        self.lines += usize::from(length > 0);
        Ok(length > 0)
    }

    pub fn peek(&mut self) -> io::Result<Option<char>> {
        if self.rest().is_empty() {
            self.fill()?;
        }
        Ok(self.rest().chars().next())
    }

    pub fn take(&mut self, bytes: usize) -> &str {
        self.position += bytes;
        &self.text[self.position - bytes..self.position]
    }

    pub fn next_char(&mut self) -> io::Result<Option<char>> {
        Ok(self.peek()?.inspect(|c| self.position += c.len_utf8()))
    }

    pub fn characters(&mut self, count: usize) -> io::Result<String> {
        std::iter::from_fn(|| self.next_char().transpose())
            .take(count)
            .collect()
    }

    pub fn unread(&mut self, text: &str) {
        self.text.insert_str(self.position, text);
    }

    pub fn datum(&mut self) -> io::Result<Value> {
        loop {
            let mut reader = Reader::new(self.rest());
            let outcome = match reader.read() {
                Ok(Some(datum)) => {
                    self.position += reader.position;
                    return Ok(datum);
                }
                Ok(None) => Ok(Value::Eof),
                Err(error) if error.is_unfinished() => Err(error.fault),
                Err(error) => {
                    return Err(io::Error::new(io::ErrorKind::InvalidInput, error.fault));
                }
            };
            // A file's text is doubled for each new try, which keeps the cost linear.
            let had = self.rest().len();
            while self.fill()?
                && matches!(self.origin, Origin::File(_))
                && self.text.len() < had * 2
            {}
            if self.text.len() == had {
                self.position = had;
                return outcome
                    .map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message));
            }
        }
    }
}

/// The ports that must be flushed at the end.
#[derive(Default)]
pub(crate) struct Ports {
    open: Mutex<Vec<Weak<Box<dyn Foreign>>>>,
    lost: LostOutput,
}

impl Ports {
    pub fn register(&self, mut port: Port) -> Value {
        port.lost = Some(Arc::clone(&self.lost));
        let port: Arc<Box<dyn Foreign>> = Arc::new(Box::new(port));
        let mut all = self.open.lock();
        if all.len() == all.capacity() {
            all.retain(|port| port.strong_count() > 0);
        }
        all.push(Arc::downgrade(&port));
        Value::Foreign(port)
    }

    /// Lets a reader of a pipe see what was printed before a long wait.
    pub fn flush_standard_output(&self) -> Result<()> {
        Port::new("standard output", State::StandardOutput { by_line: true }).flush()
    }

    /// Flushes every port, and reports the first failure, that of a dropped port included.
    pub fn flush_all(&self) -> Result<()> {
        let all: Vec<_> = self
            .open
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .map(Value::Foreign)
            .collect();
        let lost = self.lost.lock().take().map_or(Ok(()), Err);
        all.iter()
            .filter_map(Value::downcast)
            .map(Port::flush)
            .fold(lost, Result::and)
    }
}
