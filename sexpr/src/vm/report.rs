//! Errors as people read them.

use std::fmt;

use atomspace::internal::text::report;

use super::Cause;
use crate::text::Location;
use crate::{Error, Value};

/// Fills a message's `~A` and `~S`. Big data are cut short.
fn fill(template: &str, arguments: &Value) -> String {
    let (mut text, mut arguments, mut characters) =
        (String::new(), arguments.iter(), template.chars());
    while let Some(c) = characters.next() {
        match (c, if c == '~' { characters.next() } else { None }) {
            (_, Some(mark @ ('a' | 'A' | 's' | 'S'))) => match arguments.next() {
                Some(plain @ (Value::String(_) | Value::Char(_)))
                    if mark.eq_ignore_ascii_case(&'a') =>
                {
                    text += &plain.to_string()
                }
                Some(other) => text += &other.brief(),
                None => text.extend([c, mark]),
            },
            (_, Some('%')) => text.push('\n'),
            (_, Some('~') | None) => text.push(c),
            (_, Some(mark)) => text.extend([c, mark]),
        }
    }
    text
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Cause::Atomese {
            procedure: Value::Bool(false),
            message,
        } = &self.0.cause
        {
            return f.write_str(message.trim_end());
        }
        let Some((key, arguments)) = self.key_and_arguments() else {
            return match self.0.cause {
                Cause::Interrupt => f.write_str("interrupted"),
                Cause::Exit(Some(status)) => write!(f, "exit with status {status}"),
                Cause::Exit(None) => f.write_str("nobody reads the output any more"),
                _ => f.write_str("a continuation was called outside its thread"),
            };
        };
        let (procedure, message) =
            match (&*key.to_string(), &arguments.iter().collect::<Vec<_>>()[..]) {
                (_, [procedure, Value::String(template), arguments, _]) => {
                    (procedure.clone(), fill(&template.as_str(), arguments))
                }
                ("C++-EXCEPTION", [procedure, message]) => (procedure.clone(), message.to_string()),
                ("%exception", [object]) => {
                    return write!(f, "uncaught exception: {}", object.brief());
                }
                _ => return write!(f, "uncaught throw to {key}: {}", arguments.brief()),
            };
        if procedure.is_true() {
            write!(f, "In procedure {procedure}: ")?;
        }
        f.write_str(message.trim_end())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report(false))
    }
}

impl Error {
    /// The message with its file, line, column, source line and help.
    pub fn report(&self, colour: bool) -> String {
        let line = self.0.location.as_ref().map(Location::source_line);
        report(&self.to_string(), line, self.0.help.as_deref(), colour)
    }
}
