//! One connection to a server. Commands are pipelined: they go out in batches, and their replies
//! are read afterwards, one on each line.
//!
//! A write has no reply, unless it fails. So a `(ping)` goes between writes and the next request, and
//! the errors before its reply are those of the writes.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use atomspace::internal::text::{Brackets, MAX_RECORD_BYTES, Writer, declaration};
use atomspace::{Result, Type};

use crate::address::Address;
use crate::error::ClientError;
use crate::protocol::{self, ErrorLine, PONG, TOKEN_VARIABLE};
use crate::recipe::recipe;
use crate::tuning::{COMMAND_BUFFER_BYTES, FAREWELL_TIMEOUT, REQUEST_BATCH_BYTES};

const DEFAULT_TIMEOUT_SECONDS: u16 = 120;

const PING: &str = "(ping)\n";

/// What the server owes for a queued command.
enum Expected {
    /// A reply, or an error in its place.
    Reply,
    /// The errors of earlier writes, and then the reply to a `(ping)`.
    Confirmation,
}

pub struct Wire {
    stream: BufReader<TcpStream>,
    /// The commands that have not been sent.
    queue: Writer,
    /// What the queued commands will be answered with, in order.
    expected: Vec<Expected>,
    /// Whether a write has been queued since the last `(ping)`.
    is_unconfirmed: bool,
    /// The first failure of a write, until [`Self::confirm`] reports it.
    failed_write: Option<ErrorLine>,
    /// The types that the server has been told of.
    declared: BTreeSet<Type>,
    /// Why the connection was lost, if it was.
    loss: Option<Arc<io::Error>>,
}

impl Wire {
    /// Connects, presents the token, and checks that the other side is a server.
    pub fn connect(address: &Address) -> Result<Self> {
        let token = read_token(address)?;
        let timeout = address.timeout(DEFAULT_TIMEOUT_SECONDS)?;
        let stream = open_stream(&address.hosts[0], timeout).map_err(ClientError::Connect)?;

        let mut queue = Writer::one_line(MAX_RECORD_BYTES, recipe);
        if let Some(token) = token {
            queue.push("token ").push(&token).push("\n");
        }
        queue.push("sexpr\n").push(PING);
        let mut wire = Self {
            stream: BufReader::new(stream),
            queue,
            expected: Vec::new(),
            is_unconfirmed: false,
            failed_write: None,
            declared: BTreeSet::new(),
            loss: None,
        };
        wire.transfer()?;
        let greeting = wire.read_greeting().map_err(|error| wire.lose(error))?;
        if greeting != PONG {
            return Err(ClientError::WrongProtocol.into());
        }
        Ok(wire)
    }

    /// Reads the first line, without the prompt that may stand before it.
    fn read_greeting(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.read_line(&mut line)?;
        let line = without_prompt(&line).trim();
        check_not_fatal(line)?;
        Ok(line.into())
    }

    pub fn is_connected(&self) -> bool {
        self.loss.is_none()
    }

    /// Queues a command that has no reply. If it fails, [`Self::confirm`] says so.
    pub fn send(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        self.enqueue(write)?;
        self.is_unconfirmed = true;
        if self.queue.out.len() >= COMMAND_BUFFER_BYTES {
            self.transfer()?;
        }
        Ok(())
    }

    /// Queues a command, after the declarations of any new types in it. Returns where it starts.
    fn enqueue(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<usize> {
        let mut start = self.queue.out.len();
        self.queue.line(write)?;
        if self.queue.declared.len() > self.declared.len() {
            let new_types = self.queue.declared.difference(&self.declared);
            let declarations: String = new_types.map(|&ty| declaration(ty) + "\n").collect();
            self.queue.out.insert_str(start, &declarations);
            self.declared.clone_from(&self.queue.declared);
            self.is_unconfirmed = true;
            start += declarations.len();
        }
        Ok(start)
    }

    fn enqueue_request(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let start = self.enqueue(write)?;
        if self.is_unconfirmed {
            self.insert_ping(start);
        }
        self.expected.push(Expected::Reply);
        Ok(())
    }

    fn insert_ping(&mut self, position: usize) {
        self.queue.out.insert_str(position, PING);
        self.expected.push(Expected::Confirmation);
        self.is_unconfirmed = false;
    }

    /// Sends a command, and returns its reply.
    pub fn request(&mut self, write: impl Fn(&mut Writer) -> Result<()>) -> Result<String> {
        Ok(self.request_each([()], |text, ()| write(text))?.remove(0))
    }

    /// Sends one command for each item, and returns their replies.
    pub fn request_each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Writer, T) -> Result<()>,
    ) -> Result<Vec<String>> {
        let mut replies = Vec::new();
        let mut batch_start = self.queue.out.len();
        for item in items {
            if let Err(error) = self.enqueue_request(|text| write(text, item)) {
                // The replies to the earlier commands must not be left for the next request.
                self.transfer()?;
                return Err(error);
            }
            if self.queue.out.len() - batch_start >= REQUEST_BATCH_BYTES {
                replies.extend(self.transfer()?);
                batch_start = 0;
            }
        }
        if !self.expected.is_empty() {
            replies.extend(self.transfer()?);
        }

        match replies.iter().find_map(|reply| ErrorLine::parse(reply)) {
            Some(error) => Err(reported(error).into()),
            None => Ok(replies),
        }
    }

    /// Waits until the server has carried out all commands, and reports the first write that failed.
    pub fn confirm(&mut self) -> Result<()> {
        self.insert_ping(self.queue.out.len());
        self.transfer()?;
        match self.failed_write.take() {
            Some(error) => Err(reported(error).into()),
            None => Ok(()),
        }
    }

    /// Sends the queue, and reads its replies. After an error the connection is lost for good.
    fn transfer(&mut self) -> Result<Vec<String>> {
        let expected = std::mem::take(&mut self.expected);
        let outcome = match &self.loss {
            Some(loss) => Err(ClientError::Lost(loss.clone())),
            None => self.exchange(&expected).map_err(|error| self.lose(error)),
        };
        self.queue.out.clear();
        Ok(outcome?)
    }

    fn lose(&mut self, cause: io::Error) -> ClientError {
        ClientError::Lost(self.loss.insert(Arc::new(name_timeout(cause))).clone())
    }

    fn exchange(&mut self, expected: &[Expected]) -> io::Result<Vec<String>> {
        self.stream.get_mut().write_all(self.queue.out.as_bytes())?;
        let mut replies = Vec::new();
        for next in expected {
            match next {
                Expected::Reply => replies.push(self.read_reply()?),
                Expected::Confirmation => self.read_confirmation()?,
            }
        }
        Ok(replies)
    }

    fn read_confirmation(&mut self) -> io::Result<()> {
        loop {
            let reply = self.read_reply()?;
            match ErrorLine::parse(&reply) {
                Some(error) => _ = self.failed_write.get_or_insert(error),
                None if reply == PONG => return Ok(()),
                None => return Err(io::Error::other(ClientError::WrongProtocol)),
            }
        }
    }

    /// Reads one line of plain text, or lines until the brackets of a form are balanced.
    fn read_reply(&mut self) -> io::Result<String> {
        let mut reply = String::new();
        let mut brackets = Brackets::default();
        while brackets.depth > 0 || reply.trim_start().is_empty() {
            let start = reply.len();
            self.read_line(&mut reply)?;
            if reply.trim_start().starts_with('(') {
                brackets.feed(&reply.as_bytes()[start..]);
            }
        }
        let reply = reply.trim();
        check_not_fatal(reply)?;
        Ok(reply.into())
    }

    fn read_line(&mut self, into: &mut String) -> io::Result<()> {
        if self.stream.read_line(into)? == 0 {
            return Err(io::Error::new(
                ErrorKind::UnexpectedEof,
                "the server closed it",
            ));
        }
        Ok(())
    }

    /// One dot leaves the shell, and the second the server, which then says goodbye.
    fn leave(&mut self) -> io::Result<()> {
        let stream = self.stream.get_mut();
        stream.set_read_timeout(Some(FAREWELL_TIMEOUT))?;
        stream.set_write_timeout(Some(FAREWELL_TIMEOUT))?;
        stream.write_all(b".\n.\n")?;
        stream.shutdown(Shutdown::Write)?;
        stream.read(&mut [0; 64]).map(drop)
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        if self.is_connected() {
            let _ = self.leave();
        }
    }
}

/// A line without a prompt at its start: a word, `> `, and perhaps codes for colours.
fn without_prompt(line: &str) -> &str {
    let Some((_, mut rest)) = line
        .split_once("> ")
        .filter(|(word, _)| !word.contains(' '))
    else {
        return line;
    };
    while let Some((_, after)) = rest
        .strip_prefix("\x1b[")
        .and_then(|code| code.split_once('m'))
    {
        rest = after;
    }
    rest
}

/// Fails if the server ends the connection with this line.
fn check_not_fatal(line: &str) -> io::Result<()> {
    match ErrorLine::parse(line) {
        Some(error) if error.kind == protocol::ErrorKind::Fatal => {
            Err(io::Error::other(reported(error)))
        }
        _ => Ok(()),
    }
}

/// The first word of the URL's `token-file`, or else of the environment's token.
fn read_token(address: &Address) -> Result<Option<String>> {
    let text = match address.setting::<String>("token-file", "a path")? {
        Some(path) => match std::fs::read_to_string(&path) {
            Ok(text) => text,
            Err(source) => return Err(ClientError::TokenFile { path, source }.into()),
        },
        None => std::env::var(TOKEN_VARIABLE).unwrap_or_default(),
    };
    let mut words = text.trim_start_matches('\u{feff}').split_whitespace();
    Ok(words.next().map(String::from))
}

/// Connects to the first of a host's addresses that answers.
fn open_stream(host: &str, timeout: Duration) -> io::Result<TcpStream> {
    let mut stream = Err(ErrorKind::AddrNotAvailable.into());
    for address in host.to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    Ok(stream)
}

/// The system's message for a socket's timeout would be "Resource temporarily unavailable".
fn name_timeout(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            io::Error::new(ErrorKind::TimedOut, "the server did not answer in time")
        }
        _ => error,
    }
}

fn reported(ErrorLine { kind, message }: ErrorLine) -> ClientError {
    match kind {
        protocol::ErrorKind::At(span) => ClientError::ReportedAt { message, span },
        _ => ClientError::Reported { message },
    }
}
