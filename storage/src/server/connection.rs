//! One client's connection: the greeting and the farewell, and splitting its text into requests within the limits.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use atomspace::internal::text::Brackets;

use super::commands::{Client, is_barrier};
use super::error::ConnectionError;
use super::{ClientHandle, Options, Shared};
use crate::limits::MAX_TOKEN_BYTES;
use crate::protocol::{self, ErrorLine};
use crate::tuning::server::{
    GREETING_TIMEOUT, PROMPT_AFTER_CONNECTING, PROMPT_AFTER_SEXPR, SOCKET_BUFFER_BYTES,
};

const PROMPT: &str = "\x1b[0;32mopencog\x1b[1;32m> \x1b[0m";
const FAREWELL: &str = "goodbye!\n";

type Result<T> = std::result::Result<T, ConnectionError>;

/// A socket with a deadline for a whole step. A timeout for each read would let a client trickle
/// bytes forever.
struct TimedStream<'a> {
    stream: &'a TcpStream,
    deadline: Option<Instant>,
}

impl TimedStream<'_> {
    fn time_left(&self) -> io::Result<Option<Duration>> {
        let Some(deadline) = self.deadline else {
            return Ok(None);
        };
        match deadline.saturating_duration_since(Instant::now()) {
            Duration::ZERO => Err(ErrorKind::TimedOut.into()),
            left => Ok(Some(left)),
        }
    }

    fn allow(&mut self, time: Duration) {
        self.deadline = Instant::now().checked_add(time);
    }
}

impl Read for TimedStream<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.time_left()?)?;
        self.stream.read(bytes)
    }
}

impl Write for TimedStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.time_left()?)?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Connection<'a> {
    options: &'a Options,
    handle: &'a ClientHandle,
    input: BufReader<TimedStream<'a>>,
    output: BufWriter<TimedStream<'a>>,
    has_prompted: bool,
}

/// What a client sends between requests.
enum Next {
    Request,
    /// It leaves the `sexpr` shell.
    Dot,
    /// The end of its text, or Ctrl-D.
    End,
}

/// Tells a client why its connection ends, without waiting for it to read that.
pub fn turn_away(mut stream: &TcpStream, reason: &ConnectionError) {
    let line = ErrorLine {
        kind: protocol::ErrorKind::Fatal,
        message: reason.to_string(),
    };
    if stream.set_nonblocking(true).is_ok() {
        let _ = stream.write(line.to_string().as_bytes());
    }
    let _ = stream.shutdown(Shutdown::Write);
}

/// Answers a client until it leaves, or breaks the protocol.
pub fn serve(shared: &Shared, handle: &ClientHandle) {
    let stream = &handle.stream;
    let timed = || TimedStream {
        stream,
        deadline: None,
    };
    let mut connection = Connection {
        options: &shared.options,
        handle,
        has_prompted: false,
        input: BufReader::with_capacity(SOCKET_BUFFER_BYTES, timed()),
        output: BufWriter::with_capacity(SOCKET_BUFFER_BYTES, timed()),
    };
    let outcome = connection.converse(shared);
    handle.activity.set_busy(false);

    if let (Ok(()), Err(reason)) = (connection.output.flush(), outcome) {
        turn_away(stream, &reason);
        // Closing with text unread would reset the connection, and the reason could be lost.
        connection.input.get_mut().allow(Duration::from_secs(1));
        if stream.set_nonblocking(false).is_ok() {
            let _ = io::copy(&mut connection.input, &mut io::sink());
        }
    }
}

/// Compares in constant time, so that the time taken tells nothing about the token.
fn is_same_secret(given: &[u8], token: &[u8]) -> bool {
    let mut difference = u8::from(given.len() != token.len());
    for (left, right) in given.iter().zip(token.iter().cycle()) {
        difference = std::hint::black_box(difference | (left ^ right));
    }
    difference == 0
}

impl<'a> Connection<'a> {
    /// Outside the shell, any line but `sexpr` and `.` is refused, such as an HTTP request that a
    /// web page has made a browser send.
    fn converse(&mut self, shared: &Shared) -> Result<()> {
        self.handle.stream.set_nodelay(true)?;
        self.prompt_after_silence(PROMPT_AFTER_CONNECTING)?;
        let mut line = self.read_line_after_token()?;
        let mut client = Client::new(shared, self.handle);
        while line == b"sexpr" {
            self.prompt_after_silence(PROMPT_AFTER_SEXPR)?;
            match self.run_shell(&mut client)? {
                Some(next) => line = next,
                None => return Ok(()),
            }
        }
        if line != b"." {
            return Err(ConnectionError::WrongGreeting);
        }
        Ok(self.writer().write_all(FAREWELL.as_bytes())?)
    }

    /// Answers requests until the client leaves the shell. Returns its next line, if it sends one.
    fn run_shell(&mut self, client: &mut Client<'_>) -> Result<Option<Vec<u8>>> {
        loop {
            match self.await_request()? {
                Next::Request => {}
                Next::Dot => return self.read_line_after_shell(),
                Next::End => return Ok(None),
            }
            let request = self.read_request()?;
            if is_barrier(&request) {
                // The client may want these replies before its other connections arrive.
                self.writer().flush()?;
            }
            let reply = client.handle_request(&request);
            self.writer().write_all(reply.as_bytes())?;
        }
    }

    /// Sends the one prompt of a connection, if the client seems to be waiting for it.
    fn prompt_after_silence(&mut self, silence: Duration) -> Result<()> {
        if self.has_prompted {
            return Ok(());
        }
        self.input.get_mut().allow(silence);
        match self.fill_input() {
            Err(ConnectionError::TooSlow) => {}
            outcome => return outcome.map(drop),
        }
        self.has_prompted = true;
        self.writer().write_all(PROMPT.as_bytes())?;
        Ok(self.output.flush()?)
    }

    /// The output, with a new deadline.
    fn writer(&mut self) -> &mut BufWriter<TimedStream<'a>> {
        self.output.get_mut().allow(self.options.timeout);
        &mut self.output
    }

    fn read_greeting_line(&mut self) -> Result<Vec<u8>> {
        // A client that has not entered the shell must not hold up a global barrier.
        self.handle.activity.set_busy(false);
        let mut line = Vec::new();
        (&mut self.input)
            .take(2 * MAX_TOKEN_BYTES as u64)
            .read_until(b'\n', &mut line)?;
        self.handle.activity.set_busy(true);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        Ok(line.trim_ascii().into())
    }

    fn allow_greeting(&mut self) {
        let time = GREETING_TIMEOUT.min(self.options.timeout);
        self.input.get_mut().allow(time);
    }

    /// Checks the token, and returns the first line that is not the token's.
    fn read_line_after_token(&mut self) -> Result<Vec<u8>> {
        self.allow_greeting();
        let line = self.read_greeting_line()?;
        let given = line.strip_prefix(b"token ");
        if let Some(token) = &self.options.token
            && !is_same_secret(given.unwrap_or_default(), token.as_bytes())
        {
            return Err(ConnectionError::WrongToken);
        }
        if given.is_some() {
            return self.read_greeting_line();
        }
        Ok(line)
    }

    /// The next line that is not blank, or `None` at the end of the text.
    fn read_line_after_shell(&mut self) -> Result<Option<Vec<u8>>> {
        self.allow_greeting();
        while !self.fill_input()?.is_empty() {
            let line = self.read_greeting_line()?;
            if !line.is_empty() {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// The input that has arrived. Before waiting for more, it sends the replies so far.
    fn fill_input(&mut self) -> Result<&[u8]> {
        if self.input.buffer().is_empty() {
            self.writer().flush()?;
            self.handle.activity.set_busy(false);
        }
        let text = self.input.fill_buf()?;
        self.handle.activity.set_busy(true);
        Ok(text)
    }

    /// Skips white space and comments, for as long as it takes.
    fn await_request(&mut self) -> Result<Next> {
        self.input.get_mut().deadline = None;
        let mut is_in_comment = false;
        loop {
            match self.fill_input()?.first() {
                None => return Ok(Next::End),
                Some(b'\n') => is_in_comment = false,
                Some(byte) if is_in_comment || byte.is_ascii_whitespace() => {}
                Some(b';') => is_in_comment = true,
                Some(0x04) => return Ok(Next::End),
                Some(b'.') => {
                    self.input.consume(1);
                    return Ok(Next::Dot);
                }
                Some(b'(') => return Ok(Next::Request),
                Some(_) => return Err(ConnectionError::NoBracket),
            }
            self.input.consume(1);
        }
    }

    /// Reads up to the bracket that closes the first one.
    fn read_request(&mut self) -> Result<String> {
        let mut request = Vec::new();
        let mut brackets = Brackets::default();
        loop {
            let text = self.fill_input()?;
            if text.is_empty() {
                return Err(ConnectionError::CutOff);
            }
            let is_first_piece = request.is_empty();
            let end = brackets.feed(text);
            let len = end.unwrap_or(text.len());
            request.extend_from_slice(&text[..len]);
            self.input.consume(len);

            if request.len() > self.options.max_request {
                return Err(ConnectionError::TooLong(self.options.max_request));
            }
            if brackets.deepest > self.options.max_depth {
                return Err(ConnectionError::TooDeep(self.options.max_depth));
            }
            if end.is_some() {
                return String::from_utf8(request).map_err(|_| ConnectionError::NotUtf8);
            }
            if is_first_piece {
                self.input.get_mut().allow(self.options.timeout);
            }
        }
    }
}
