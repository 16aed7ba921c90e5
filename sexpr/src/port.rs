//! Ports: text and bytes to and from files, memory and the standard streams.
//!
//! [`Ports`] tracks an interpreter's open files, so that no buffered output is lost in silence.

use std::fs::File;
use std::io::{self, BufReader, Cursor, IsTerminal, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::encoding::Encoding;
use crate::input::{Input, Origin};
use crate::tuning::PORT_BUFFER_BYTES;
use crate::vm::Cause;
use crate::{Error, Foreign, Result, Value};

/// The buffer of standard output. It is static because the stream is: standard error flushes it
/// first, whichever interpreter writes.
static STANDARD_OUTPUT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// A Scheme port. Threads may share it.
pub(crate) struct Port {
    pub name: String,
    pub is_input: bool,
    state: Mutex<State>,
    /// The number of characters written since the last newline.
    column: AtomicUsize,
    is_buffered: AtomicBool,
    /// Whether text has one byte for each character. Otherwise it is UTF-8.
    is_latin1: AtomicBool,
    /// The program at the other end, if this is a pipe.
    pub child: Mutex<Option<std::process::Child>>,
    /// Where the port reports a failure to write its last text, if it is dropped while open.
    drop_error: Option<DropError>,
}

/// The first failure to flush a port that was dropped.
type DropError = Arc<Mutex<Option<Error>>>;

enum State {
    Input(Input),
    /// An output port that collects a string or a bytevector.
    Memory(Cursor<Vec<u8>>),
    File(io::BufWriter<File>),
    StandardOutput {
        by_line: bool,
    },
    StandardError,
    Closed,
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

pub(crate) fn write_standard_output(bytes: &[u8], flush: bool) -> io::Result<()> {
    let mut pending = STANDARD_OUTPUT.lock();
    pending.extend_from_slice(bytes);
    if (flush || pending.len() >= PORT_BUFFER_BYTES) && !pending.is_empty() {
        let mut out = io::stdout().lock();
        let result = out.write_all(&pending).and_then(|()| out.flush());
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
            is_latin1: false.into(),
            child: Mutex::default(),
            drop_error: None,
        }
    }

    fn reading(name: &str, origin: Origin) -> Port {
        Port::new(name, State::Input(Input::new(origin)))
    }

    /// Standard input, output and error.
    pub fn standard() -> [Port; 3] {
        [
            Port::reading("standard input", Origin::StandardInput),
            Port::new(
                "standard output",
                State::StandardOutput {
                    by_line: io::stdout().is_terminal(),
                },
            ),
            Port::new("standard error", State::StandardError),
        ]
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Port {
        Port::reading("string", Origin::Memory(Cursor::new(bytes)))
    }

    /// A port that gathers what is written to it.
    pub fn to_text() -> Port {
        Port::new("string", State::Memory(Cursor::default()))
    }

    pub fn of_file(name: &str, file: File, is_input: bool) -> Port {
        if is_input {
            Port::reading(
                name,
                Origin::File(BufReader::with_capacity(PORT_BUFFER_BYTES, file)),
            )
        } else {
            Port::new(name, State::File(io::BufWriter::new(file)))
        }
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
        Ok(Port::of_file(path, file, mode == 'r'))
    }

    pub fn is_latin1(&self) -> bool {
        self.is_latin1.load(Relaxed)
    }

    pub fn set_latin1(&self, is_latin1: bool) {
        self.is_latin1.store(is_latin1, Relaxed);
        if let State::Input(input) = &mut *self.state.lock() {
            input.set_latin1(is_latin1);
        }
    }

    /// Moves to an offset in bytes, and returns it.
    pub fn seek(&self, target: SeekFrom) -> Result<u64> {
        let offset = match &mut *self.state.lock() {
            State::Input(input) => input.seek(target),
            State::File(file) => file.seek(target),
            State::Memory(bytes) => {
                // A write far past the end would have to fill the gap.
                let old = bytes.position();
                match bytes.seek(target) {
                    Ok(offset) if offset > bytes.get_ref().len() as u64 => {
                        bytes.set_position(old);
                        Err(io::ErrorKind::InvalidInput.into())
                    }
                    result => result,
                }
            }
            State::Closed => return Err(self.not_open_for("seeking")),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        };
        offset.map_err(|error| Error::system(&error, &self.name))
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

    fn put(&self, bytes: &[u8], flush: bool) -> Result<()> {
        let result = match &mut *self.state.lock() {
            State::Memory(all) => all.write_all(bytes),
            State::File(file) if flush => file.write_all(bytes).and_then(|()| file.flush()),
            State::File(file) => file.write_all(bytes),
            State::StandardOutput { by_line } => write_standard_output(bytes, flush || *by_line),
            State::StandardError => {
                // Standard output goes first, so that the two keep their order.
                write_standard_output(b"", true)
                    .map_err(|error| failure(&error, "standard output"))?;
                io::stderr().write_all(bytes)
            }
            State::Closed if bytes.is_empty() && flush => Ok(()),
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
        if self.is_latin1() {
            self.write_bytes(&Encoding::Latin1.encode(text, Some('?'))?)
        } else {
            self.write_bytes(text.as_bytes())
        }
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.put(bytes, !self.is_buffered.load(Relaxed))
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
            self.put(b"", true)
        }
    }

    pub fn close(&self) -> Result<()> {
        let result = self.flush();
        *self.state.lock() = State::Closed;
        result
    }

    /// All that was written to a string port.
    pub fn written(&self) -> Result<String> {
        let bytes = self.with_written(|all| all.get_ref().clone())?;
        if self.is_latin1() {
            return Encoding::Latin1.decode(&bytes, None);
        }
        Ok(String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    /// Removes and returns all that was written to a port in memory.
    pub fn take_written(&self) -> Result<Vec<u8>> {
        self.with_written(|all| std::mem::take(all).into_inner())
    }

    fn with_written(&self, work: impl FnOnce(&mut Cursor<Vec<u8>>) -> Vec<u8>) -> Result<Vec<u8>> {
        match &mut *self.state.lock() {
            State::Memory(all) => Ok(work(all)),
            _ => Err(self.not_open_for("output to a string")),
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
