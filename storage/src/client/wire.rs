//! One connection to a server: commands go out in batches, and replies come back a line each.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};

use atomspace::internal::text::{Brackets, MAX_RECORD_BYTES, Writer, declaration, items};
use atomspace::{Error, Result, Type};

use crate::address::Address;

/// Questions that go out before their replies are read. They fit a socket's buffer, so that
/// neither side waits for the other to read.
const BATCH: usize = 1 << 15;
pub const TOKEN: &str = "ATOMESE_TOKEN";

pub struct Wire {
    stream: BufReader<TcpStream>,
    waiting: Writer,
    declared: BTreeSet<Type>,
    /// Why the connection is of no more use.
    pub fault: Option<String>,
}

impl Wire {
    pub fn connect(address: &Address) -> Result<Self> {
        let token = match address.setting::<String>("token-file", "a path")? {
            Some(path) => Some(
                std::fs::read_to_string(&path)
                    .map_err(|error| Error::foreign(format!("{path}: {error}")))?,
            ),
            None => std::env::var(TOKEN).ok(),
        };
        let timeout = address.timeout(120)?;
        let connect = || {
            let mut stream = Err(io::Error::from(ErrorKind::AddrNotAvailable));
            for place in address.hosts[0].to_socket_addrs()? {
                stream = stream.or_else(|_| TcpStream::connect_timeout(&place, timeout));
            }
            let stream = stream?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(timeout))?;
            stream.set_write_timeout(Some(timeout)).map(|()| stream)
        };
        let stream = connect()
            .map_err(|error: io::Error| Error::foreign(format!("cannot connect: {error}")))?;
        let mut waiting = Writer::one_line(MAX_RECORD_BYTES, crate::recipe::recipe);
        if let Some(token) = token.as_deref().and_then(|text| {
            text.trim_start_matches('\u{feff}')
                .split_whitespace()
                .next()
        }) {
            waiting.push("token ").push(token).push("\n");
        }
        waiting.push("sexpr\n");
        let mut wire = Self {
            stream: BufReader::new(stream),
            waiting,
            declared: BTreeSet::new(),
            fault: None,
        };
        wire.confirm().map(|()| wire)
    }

    /// Lines up a command that has no reply.
    pub fn tell(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        self.line_up(write)?;
        if self.waiting.out.len() < 8 * BATCH {
            Ok(())
        } else {
            self.transfer(0).map(drop)
        }
    }

    fn line_up(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let start = self.waiting.out.len();
        self.waiting.line(write)?;
        if self.waiting.declared.len() > self.declared.len() {
            let new = self.waiting.declared.difference(&self.declared);
            let declarations: String = new.map(|&ty| declaration(ty) + "\n").collect();
            self.waiting.out.insert_str(start, &declarations);
            self.declared.clone_from(&self.waiting.declared);
        }
        Ok(())
    }

    pub fn ask(&mut self, write: impl Fn(&mut Writer) -> Result<()>) -> Result<String> {
        Ok(self.ask_each([()], |text, ()| write(text))?.remove(0))
    }

    /// The replies to one question for each item.
    pub fn ask_each<T>(
        &mut self,
        subjects: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Writer, T) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (mut replies, mut subjects) = (Vec::new(), subjects.into_iter().peekable());
        while subjects.peek().is_some() {
            let (start, mut count, mut lined_up) = (self.waiting.out.len(), 0, Ok(()));
            while let Some(subject) =
                subjects.next_if(|_| lined_up.is_ok() && self.waiting.out.len() - start < BATCH)
            {
                lined_up = self
                    .line_up(|text| write(text, subject))
                    .map(|()| count += 1);
            }
            replies.extend(self.transfer(count)?);
            lined_up?;
        }
        match replies.iter().find(|reply| reply.starts_with("(error ")) {
            Some(reply) => Err(Error::foreign(message_in(reply))),
            None => Ok(replies),
        }
    }

    /// Waits until the server has carried out all commands, and reports the first that failed.
    pub fn confirm(&mut self) -> Result<()> {
        match &*self.ask(|text| Ok(_ = text.push("(ping)")))? {
            "()" => Ok(()),
            _ => Err(Error::foreign(
                "the other side does not speak the sexpr protocol",
            )),
        }
    }

    /// Sends what is waiting, and reads so many replies.
    fn transfer(&mut self, count: usize) -> Result<Vec<String>> {
        if self.fault.is_none() {
            let sent = self.stream.get_mut().write_all(self.waiting.out.as_bytes());
            self.waiting.out.clear();
            self.fault = Some(
                match sent.and_then(|()| (0..count).map(|_| self.reply()).collect()) {
                    Ok(replies) => return Ok(replies),
                    Err(error)
                        if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) =>
                    {
                        "the server did not answer in time".into()
                    }
                    Err(error) => error.to_string(),
                },
            );
        }
        self.waiting.out.clear();
        let fault = self.fault.as_deref().unwrap_or_default();
        Err(Error::foreign(format!("the connection is lost: {fault}")))
    }

    fn reply(&mut self) -> io::Result<String> {
        let (mut reply, mut brackets) = (String::new(), Brackets::default());
        while brackets.depth > 0 || reply.trim_start().is_empty() {
            let start = reply.len();
            if self.stream.read_line(&mut reply)? == 0 {
                return Err(io::Error::other("the server closed it"));
            }
            brackets.feed(&reply.as_bytes()[start..]);
        }
        // After a refusal that ends the connection, nothing else will come.
        match reply.trim() {
            last if last.starts_with("(error ") && last.ends_with(" 'closing)") => {
                Err(io::Error::other(message_in(last)))
            }
            reply => Ok(reply.into()),
        }
    }
}

fn message_in(reply: &str) -> String {
    let quoted = items(reply)
        .and_then(|items| items.get(1).copied())
        .unwrap_or(reply);
    let node = atomspace::text::read_atom(&format!("(Node {quoted})"));
    format!(
        "the server says: {}",
        node.as_ref().map_or(quoted, |node| node.name())
    )
}
