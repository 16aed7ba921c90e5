//! One connection to a server. Commands are pipelined: they go out in batches, and their replies
//! are read afterwards, one on each line.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use atomspace::internal::text::{Brackets, MAX_RECORD_BYTES, Writer, declaration, items};
use atomspace::{Result, Type};

use crate::address::Address;
use crate::error::ClientError;
use crate::protocol::{CLOSING_MARK, TOKEN_VARIABLE, parse_string};
use crate::recipe::recipe;
use crate::tuning::{COMMAND_BUFFER_BYTES, REQUEST_BATCH_BYTES};

const DEFAULT_TIMEOUT_SECONDS: u16 = 120;

pub struct Wire {
    stream: BufReader<TcpStream>,
    /// The commands that have not been sent.
    queue: Writer,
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
        queue.push("sexpr\n");
        let mut wire = Self {
            stream: BufReader::new(stream),
            queue,
            declared: BTreeSet::new(),
            loss: None,
        };
        wire.confirm()?;
        Ok(wire)
    }

    pub fn is_connected(&self) -> bool {
        self.loss.is_none()
    }

    /// Queues a command that has no reply. If it fails, [`Self::confirm`] says so.
    pub fn send(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        self.enqueue(write)?;
        if self.queue.out.len() >= COMMAND_BUFFER_BYTES {
            self.transfer(0)?;
        }
        Ok(())
    }

    /// Queues a command, after the declarations of any new types in it.
    fn enqueue(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let start = self.queue.out.len();
        self.queue.line(write)?;
        if self.queue.declared.len() > self.declared.len() {
            let new_types = self.queue.declared.difference(&self.declared);
            let declarations: String = new_types.map(|&ty| declaration(ty) + "\n").collect();
            self.queue.out.insert_str(start, &declarations);
            self.declared.clone_from(&self.queue.declared);
        }
        Ok(())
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
        let mut queued = 0;
        for item in items {
            if let Err(error) = self.enqueue(|text| write(text, item)) {
                // The replies to the earlier commands must not be left for the next request.
                self.transfer(queued)?;
                return Err(error);
            }
            queued += 1;
            if self.queue.out.len() - batch_start >= REQUEST_BATCH_BYTES {
                replies.extend(self.transfer(queued)?);
                batch_start = 0;
                queued = 0;
            }
        }
        if queued > 0 {
            replies.extend(self.transfer(queued)?);
        }

        match replies.iter().find(|reply| reply.starts_with("(error ")) {
            Some(reply) => Err(reported_error(reply).into()),
            None => Ok(replies),
        }
    }

    /// Waits until the server has carried out all commands, and reports the first that failed.
    pub fn confirm(&mut self) -> Result<()> {
        let reply = self.request(|text| {
            text.push("(ping)");
            Ok(())
        })?;
        if reply != "()" {
            return Err(ClientError::WrongProtocol.into());
        }
        Ok(())
    }

    /// Sends the queue, and reads so many replies. After an error the connection is lost for good.
    fn transfer(&mut self, count: usize) -> Result<Vec<String>> {
        let loss = match self.loss.clone() {
            Some(loss) => loss,
            None => match self.exchange(count) {
                Ok(replies) => return Ok(replies),
                Err(error) => Arc::new(name_timeout(error)),
            },
        };
        self.queue.out.clear();
        self.loss = Some(loss.clone());
        Err(ClientError::Lost(loss).into())
    }

    fn exchange(&mut self, count: usize) -> io::Result<Vec<String>> {
        self.stream.get_mut().write_all(self.queue.out.as_bytes())?;
        self.queue.out.clear();
        (0..count).map(|_| self.read_reply()).collect()
    }

    /// Reads lines until their brackets are balanced.
    fn read_reply(&mut self) -> io::Result<String> {
        let mut reply = String::new();
        let mut brackets = Brackets::default();
        while brackets.depth > 0 || reply.trim_start().is_empty() {
            let start = reply.len();
            if self.stream.read_line(&mut reply)? == 0 {
                return Err(io::Error::new(
                    ErrorKind::UnexpectedEof,
                    "the server closed it",
                ));
            }
            brackets.feed(&reply.as_bytes()[start..]);
        }

        let reply = reply.trim();
        let is_last = reply
            .strip_suffix(')')
            .is_some_and(|rest| rest.ends_with(CLOSING_MARK));
        if is_last && reply.starts_with("(error ") {
            return Err(io::Error::other(reported_error(reply)));
        }
        Ok(reply.into())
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

/// The error in a reply `(error "message")`, or `(error "message" start end)`.
fn reported_error(reply: &str) -> ClientError {
    let words = items(reply).unwrap_or_default();
    let quoted = words.get(1).copied().unwrap_or(reply);
    let message = parse_string(quoted).unwrap_or_else(|| quoted.into());
    if let [_, _, start, end] = words[..]
        && let (Ok(start), Ok(end)) = (start.parse(), end.parse())
    {
        let span = start..end;
        return ClientError::ReportedAt { message, span };
    }
    ClientError::Reported { message }
}
