//! One client's connection: the greeting, and cutting its text into requests within the limits.

use atomspace::internal::text::{Brackets, Writer};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use super::commands::Client;
use super::{Options, Shared, Visitor};

pub const LONGEST_TOKEN: usize = 1024;
const GREETING: Duration = Duration::from_secs(10);
const BUFFER: usize = 1 << 16;

/// A socket on which each step must end by a deadline, however slowly its bytes trickle.
struct Timed<'a> {
    stream: &'a TcpStream,
    deadline: Option<Instant>,
}

impl Timed<'_> {
    fn time_left(&self) -> io::Result<Option<Duration>> {
        let left = self
            .deadline
            .map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            Err(ErrorKind::TimedOut.into())
        } else {
            Ok(left)
        }
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.time_left()?)?;
        self.stream.read(bytes)
    }
}

impl Write for Timed<'_> {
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
    input: BufReader<Timed<'a>>,
    output: BufWriter<Timed<'a>>,
}

/// The reply that says what went wrong.
pub fn error_line(message: &str, rest: &str) -> String {
    let mut text = Writer::one_line(usize::MAX, crate::recipe::recipe);
    text.push("(error").quoted(message);
    text.push(rest).push(")\n");
    text.out
}

/// Gives the reason for ending a connection, without waiting for the client.
pub fn turn_away(mut stream: &TcpStream, reason: &str) {
    let _ = stream
        .set_nonblocking(true)
        .and_then(|()| stream.write(error_line(reason, " 'closing").as_bytes()));
    let _ = stream.shutdown(Shutdown::Write);
}

pub fn serve(shared: &Shared, visitor: &Visitor) {
    let timed = || Timed {
        stream: &visitor.stream,
        deadline: None,
    };
    let mut connection = Connection {
        options: &shared.options,
        input: BufReader::with_capacity(BUFFER, timed()),
        output: BufWriter::with_capacity(BUFFER, timed()),
    };
    let mut converse = || {
        visitor.stream.set_nodelay(true)?;
        connection.greet()?;
        let mut client = Client::new(shared, visitor);
        while let Some(request) = connection.request()? {
            let reply = client.obey(&request);
            connection.writer().write_all(reply.as_bytes())?;
        }
        io::Result::Ok(())
    };
    let outcome = converse();
    let reason = outcome.err().map(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => "the client was too slow".into(),
        _ => error.to_string(),
    });
    if let (Ok(()), Some(reason)) = (connection.output.flush(), reason) {
        turn_away(&visitor.stream, &reason);
        // Closing with text unread would reset the connection, and the reason could be lost.
        connection.input.get_mut().deadline = Some(Instant::now() + Duration::from_secs(1));
        let _ = visitor
            .stream
            .set_nonblocking(false)
            .and_then(|()| io::copy(&mut connection.input, &mut io::sink()));
    }
}

/// Takes as long wherever the two differ.
fn is_same_secret(given: &[u8], token: &[u8]) -> bool {
    let differences = given.iter().zip(token.iter().cycle()).map(|(a, b)| a ^ b);
    differences.fold(u8::from(given.len() != token.len()), |all, one| {
        std::hint::black_box(all | one)
    }) == 0
}

impl<'a> Connection<'a> {
    fn writer(&mut self) -> &mut BufWriter<Timed<'a>> {
        self.output.get_mut().deadline = Instant::now().checked_add(self.options.timeout);
        &mut self.output
    }

    fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.input)
            .take(2 * LONGEST_TOKEN as u64)
            .read_until(b'\n', &mut line)?;
        Ok(line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&line)
            .trim_ascii()
            .into())
    }

    /// Anything else, such as a request that a web page has made a browser send, is refused.
    fn greet(&mut self) -> io::Result<()> {
        self.input.get_mut().deadline = Some(Instant::now() + GREETING.min(self.options.timeout));
        let mut line = self.line()?;
        let given = line.strip_prefix(b"token ");
        if self
            .options
            .token
            .as_ref()
            .is_some_and(|token| !is_same_secret(given.unwrap_or_default(), token.as_bytes()))
        {
            return Err(io::Error::other(
                "the token is missing or wrong; start with the line `token WORD`",
            ));
        }
        if given.is_some() {
            line = self.line()?;
        }
        if line == b"sexpr" {
            Ok(())
        } else {
            Err(io::Error::other("start with the line `sexpr`"))
        }
    }

    /// The next form. Replies go out whenever there is nothing more to read at once.
    fn request(&mut self) -> io::Result<Option<String>> {
        let (mut request, mut brackets, mut is_in_comment) =
            (Vec::new(), Brackets::default(), false);
        self.input.get_mut().deadline = None;
        loop {
            if self.input.buffer().is_empty() {
                self.writer().flush()?;
            }
            let text = self.input.fill_buf()?;
            match (text.first(), request.is_empty()) {
                (None, false) => return Err(io::Error::other("the text ends inside a request")),
                (None, true) => return Ok(None),
                (Some(&byte), true)
                    if is_in_comment || byte == b';' || byte.is_ascii_whitespace() =>
                {
                    is_in_comment = byte != b'\n' && (is_in_comment || byte == b';');
                    self.input.consume(1);
                    continue;
                }
                (Some(b'.' | 0x04), true) => return Ok(None),
                (Some(b'('), _) | (_, false) => {}
                _ => return Err(io::Error::other("a request starts with a bracket")),
            }
            let (end, is_first) = (brackets.feed(text), request.is_empty());
            let length = end.unwrap_or(text.len());
            request.extend_from_slice(&text[..length]);
            self.input.consume(length);
            let Options {
                max_request,
                max_depth,
                timeout,
                ..
            } = *self.options;
            if request.len() > max_request {
                return Err(io::Error::other(format!(
                    "the request is longer than the limit of {max_request} bytes"
                )));
            }
            if brackets.deepest > max_depth {
                return Err(io::Error::other(format!(
                    "the request is nested deeper than the limit of {max_depth}"
                )));
            }
            if end.is_some() {
                return String::from_utf8(request)
                    .map(Some)
                    .map_err(|_| io::Error::other("the request is not UTF-8"));
            }
            if is_first {
                self.input.get_mut().deadline = Instant::now().checked_add(timeout);
            }
        }
    }
}
