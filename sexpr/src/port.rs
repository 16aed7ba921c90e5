//! Ports: UTF-8 text to and from files, strings and the standard streams.
//!
//! [`Ports`] tracks an interpreter's open files, so that no buffered output is lost in silence.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::text::reader::Reader;
use crate::tuning::PORT_BUFFER_BYTES;
use crate::vm::Cause;
use crate::{Error, Foreign, Result, Value};

/// The buffer of standard output. It is static because the stream is: standard error flushes it
/// first, whichever interpreter writes.
static STANDARD_OUTPUT: Mutex<String> = Mutex::new(String::new());

/// A Scheme port. Threads may share it.
pub(crate) struct Port {
    pub name: String,
    pub is_input: bool,
    state: Mutex<State>,
    /// The number of characters written since the last newline.
    column: AtomicUsize,
    is_buffered: AtomicBool,
    /// Where the port reports a failure to write its last text, if it is dropped while open.
    drop_error: Option<DropError>,
}

/// The first failure to flush a port that was dropped.
type DropError = Arc<Mutex<Option<Error>>>;

enum State {
    Input(Input),
    /// An output port that collects a string.
    Text(String),
    File(io::BufWriter<File>),
    StandardOutput {
        by_line: bool,
    },
    StandardError,
    Closed,
}

/// Text to read, which is refilled a line at a time.
pub(crate) struct Input {
    text: String,
    /// The offset in `text` of the first unread byte.
    position: usize,
    /// How many lines have been fetched from `origin`.
    lines: usize,
    origin: Origin,
}

/// Where an input port gets more text.
enum Origin {
    /// A string port has all its text from the start.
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
        if let (State::File(file), Some(drop_error)) = (self.state.get_mut(), &self.drop_error)
            && let Err(error) = file.flush()
        {
            drop_error.lock().get_or_insert(failure(&error, &self.name));
        }
    }
}

/// Converts the failure of a write. A broken pipe on standard output ends the script quietly, as
/// in `script | head`. Any other failure is an error.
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
    if (flush || pending.len() >= PORT_BUFFER_BYTES) && !pending.is_empty() {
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
            drop_error: None,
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
                Origin::File(BufReader::with_capacity(PORT_BUFFER_BYTES, file)),
            ),
            _ => Port::new(path, State::File(io::BufWriter::new(file))),
        })
    }

    pub fn is_closed(&self) -> bool {
        self.state
            .try_lock()
            .is_some_and(|state| matches!(*state, State::Closed))
    }

    fn not_open_for(&self, expected: &str) -> Error {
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
            State::File(file) if flush => {
                file.write_all(text.as_bytes()).and_then(|()| file.flush())
            }
            State::File(file) => file.write_all(text.as_bytes()),
            State::StandardOutput { by_line } => write_standard_output(text, flush || *by_line),
            State::StandardError => {
                // Standard output goes first, so that the two keep their order.
                write_standard_output("", true)
                    .map_err(|error| failure(&error, "standard output"))?;
                io::stderr().write_all(text.as_bytes())
            }
            State::Closed if text.is_empty() && flush => Ok(()),
            _ => return Err(self.not_open_for("output")),
        };
        result.map_err(|error| failure(&error, &self.name))
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let column = match text.rsplit_once('\n') {
            Some((_, last_line)) => last_line.chars().count(),
            None => self.column() + text.chars().count(),
        };
        self.column.store(column, Relaxed);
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
            Err(self.not_open_for("output to a string"))
        }
    }

    /// Runs `work` on the port's input, and converts its failure to a Scheme error.
    pub fn read<T>(&self, work: impl FnOnce(&mut Input) -> io::Result<T>) -> Result<T> {
        let State::Input(input) = &mut *self.state.lock() else {
            return Err(self.not_open_for("input"));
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
    /// The text that has been fetched but not yet read.
    pub fn rest(&self) -> &str {
        &self.text[self.position..]
    }

    /// Fetches one more line. Returns `false` at the end of the input.
    pub fn fill(&mut self) -> io::Result<bool> {
        self.text.drain(..std::mem::take(&mut self.position));
        let length = match &mut self.origin {
            Origin::Nothing => 0,
            Origin::File(file) => file.read_line(&mut self.text)?,
            Origin::StandardInput => {
                // A prompt must be visible before the wait.
                write_standard_output("", true)?;
                io::stdin().read_line(&mut self.text)?
            }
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
        let next = self.peek()?;
        if let Some(character) = next {
            self.position += character.len_utf8();
        }
        Ok(next)
    }

    /// Reads `count` characters, or all that are left.
    pub fn characters(&mut self, count: usize) -> io::Result<String> {
        let mut text = String::new();
        for _ in 0..count {
            let Some(character) = self.next_char()? else {
                break;
            };
            text.push(character);
        }
        Ok(text)
    }

    pub fn unread(&mut self, text: &str) {
        self.text.insert_str(self.position, text);
    }

    /// Scheme's `read`. It parses the fetched text, and starts again with more if that ends early.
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
            let tried = self.rest().len();
            let is_file = matches!(self.origin, Origin::File(_));
            while self.fill()? && is_file && self.text.len() < tried * 2 {}
            if self.text.len() == tried {
                self.position = tried;
                return outcome
                    .map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message));
            }
        }
    }
}

/// An interpreter's open files and standard streams, which are flushed when a run ends.
#[derive(Default)]
pub(crate) struct Ports {
    open: Mutex<Vec<Weak<Box<dyn Foreign>>>>,
    drop_error: DropError,
}

impl Ports {
    /// Starts to track a port, and wraps it as a value.
    pub fn register(&self, mut port: Port) -> Value {
        port.drop_error = Some(Arc::clone(&self.drop_error));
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
        let mut first_error = self.drop_error.lock().take();
        for port in all.iter().filter_map(Value::downcast::<Port>) {
            if let Err(error) = port.flush() {
                first_error.get_or_insert(error);
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}
