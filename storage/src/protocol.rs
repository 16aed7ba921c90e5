//! What the client and the server of the `sexpr` protocol share.
//!
//! A client sends the line `token WORD` if the server needs one, and then the line `sexpr`. Each
//! request after that is one bracketed command. A reply is one line. Commands that only write have
//! no reply. A failure of any command is a line of plain text, so a client that has written learns
//! which lines are whose from `(ping)`, which always gets [`PONG`].

use std::fmt;
use std::ops::Range;

pub const DEFAULT_PORT: u16 = 17001;

/// The environment variable that holds the token, for both sides.
pub const TOKEN_VARIABLE: &str = "ATOMESE_TOKEN";

/// The reply to `(ping)`.
pub const PONG: &str = "()";

/// The marks before, between and after a key and its value, in the reply to `cog-keys->alist`.
pub const DOTTED_PAIR: [&str; 3] = ["(", " . ", ")"];

/// The text of a string literal, if that is what `quoted` is.
pub fn parse_string(quoted: &str) -> Option<String> {
    if !quoted.starts_with('"') {
        return None;
    }
    let node = atomspace::text::read_atom(&format!("(Node {quoted})")).ok()?;
    Some(node.name().into())
}

/// A failure, as one line of plain text.
pub struct ErrorLine {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(PartialEq)]
pub enum ErrorKind {
    /// `error: message`
    Plain,
    /// `error at START-END: message`, for a fault in these bytes of a `select`.
    At(Range<usize>),
    /// `fatal: message`, after which the server ends the connection.
    Fatal,
}

impl ErrorLine {
    /// Reads a trimmed line. It is `None` for a reply, which is a form, a truth or a version.
    pub fn parse(line: &str) -> Option<Self> {
        if line
            .chars()
            .next()
            .is_none_or(|first| "(#".contains(first) || first.is_ascii_digit())
        {
            return None;
        }
        if let Some((head, message)) = line.split_once(": ")
            && let Some(kind) = ErrorKind::parse(head)
        {
            let pieces = message.split(r"\\").map(|piece| piece.replace(r"\n", "\n"));
            let message = Vec::from_iter(pieces).join(r"\");
            return Some(Self { kind, message });
        }
        // OpenCog's server has no fixed form.
        Some(Self {
            kind: ErrorKind::Plain,
            message: line.into(),
        })
    }
}

impl ErrorKind {
    fn parse(head: &str) -> Option<Self> {
        match head {
            "error" => Some(Self::Plain),
            "fatal" => Some(Self::Fatal),
            _ => {
                let (start, end) = head.strip_prefix("error at ")?.split_once('-')?;
                Some(Self::At(start.parse().ok()?..end.parse().ok()?))
            }
        }
    }
}

/// Writes the line with its end.
impl fmt::Display for ErrorLine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.replace('\\', r"\\").replace('\n', r"\n");
        match &self.kind {
            ErrorKind::Plain => writeln!(out, "error: {message}"),
            ErrorKind::At(span) => writeln!(out, "error at {}-{}: {message}", span.start, span.end),
            ErrorKind::Fatal => writeln!(out, "fatal: {message}"),
        }
    }
}
