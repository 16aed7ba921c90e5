//! One client's connection: the greeting, and splitting its text into requests within the limits.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use atomspace::internal::text::{Brackets, Writer};

use super::commands::Client;
use super::error::ConnectionError;
use super::{ClientHandle, Options, Shared};
use crate::limits::MAX_TOKEN_BYTES;
use crate::protocol::CLOSING_MARK;
use crate::recipe::recipe;
use crate::tuning::server::{GREETING_TIMEOUT, SOCKET_BUFFER_BYTES};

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
    input: BufReader<TimedStream<'a>>,
    output: BufWriter<TimedStream<'a>>,
}

/// The reply that reports an error. `mark` follows the message.
pub fn error_line(error: &dyn std::error::Error, mark: &str) -> String {
    let mut text = Writer::one_line(usize::MAX, recipe);
    text.push("(error").quoted(&error.to_string());
    text.push(mark).push(")\n");
    text.out
}

/// Tells a client why its connection ends, without waiting for it to read that.
pub fn turn_away(mut stream: &TcpStream, reason: &ConnectionError) {
    if stream.set_nonblocking(true).is_ok() {
        let _ = stream.write(error_line(reason, CLOSING_MARK).as_bytes());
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
        input: BufReader::with_capacity(SOCKET_BUFFER_BYTES, timed()),
        output: BufWriter::with_capacity(SOCKET_BUFFER_BYTES, timed()),
    };
    let outcome = connection.answer_requests(shared, handle);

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
    fn answer_requests(&mut self, shared: &Shared, handle: &ClientHandle) -> Result<()> {
        handle.stream.set_nodelay(true)?;
        self.read_greeting()?;
        let mut client = Client::new(shared, handle);
        while self.await_request()? {
            let reply = client.handle_request(&self.read_request()?);
            self.writer().write_all(reply.as_bytes())?;
        }
        Ok(())
    }

    /// The output, with a new deadline.
    fn writer(&mut self) -> &mut BufWriter<TimedStream<'a>> {
        self.output.get_mut().allow(self.options.timeout);
        &mut self.output
    }

    fn read_greeting_line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.input)
            .take(2 * MAX_TOKEN_BYTES as u64)
            .read_until(b'\n', &mut line)?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        Ok(line.trim_ascii().into())
    }

    /// Reads the token and the line `sexpr`. Anything else is refused, such as an HTTP request that
    /// a web page has made a browser send.
    fn read_greeting(&mut self) -> Result<()> {
        self.input
            .get_mut()
            .allow(GREETING_TIMEOUT.min(self.options.timeout));
        let mut line = self.read_greeting_line()?;
        let given = line.strip_prefix(b"token ");
        if let Some(token) = &self.options.token
            && !is_same_secret(given.unwrap_or_default(), token.as_bytes())
        {
            return Err(ConnectionError::WrongToken);
        }
        if given.is_some() {
            line = self.read_greeting_line()?;
        }
        if line != b"sexpr" {
            return Err(ConnectionError::WrongGreeting);
        }
        Ok(())
    }

    /// The input that has arrived. Before waiting for more, it sends the replies so far.
    fn fill_input(&mut self) -> Result<&[u8]> {
        if self.input.buffer().is_empty() {
            self.writer().flush()?;
        }
        Ok(self.input.fill_buf()?)
    }

    /// Skips white space and comments, for as long as it takes. Returns `false` if the client
    /// leaves, by closing or with `.` or Ctrl-D.
    fn await_request(&mut self) -> Result<bool> {
        self.input.get_mut().deadline = None;
        let mut is_in_comment = false;
        loop {
            match self.fill_input()?.first() {
                None => return Ok(false),
                Some(b'\n') => is_in_comment = false,
                Some(byte) if is_in_comment || byte.is_ascii_whitespace() => {}
                Some(b';') => is_in_comment = true,
                Some(b'.' | 0x04) => return Ok(false),
                Some(b'(') => return Ok(true),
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
