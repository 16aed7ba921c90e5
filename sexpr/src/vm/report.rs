//! Formats errors for people: the message alone, or a report with the source line.

use std::fmt;

use atomspace::internal::text::report;

use super::Cause;
use crate::text::Location;
use crate::{Error, Value};

/// Fills the `~A` and `~S` of a message's template. Large data are abbreviated.
fn fill(template: &str, arguments: &Value) -> String {
    let mut text = String::new();
    let mut arguments = arguments.iter();
    let mut characters = template.chars();
    while let Some(character) = characters.next() {
        if character != '~' {
            text.push(character);
            continue;
        }
        match characters.next() {
            Some('%') => text.push('\n'),
            Some('~') | None => text.push('~'),
            Some(directive @ ('a' | 'A' | 's' | 'S')) => match arguments.next() {
                Some(plain @ (Value::String(_) | Value::Char(_)))
                    if matches!(directive, 'a' | 'A') =>
                {
                    text += &plain.to_string()
                }
                Some(other) => text += &other.brief(),
                None => text.extend(['~', directive]),
            },
            Some(unknown) => text.extend(['~', unknown]),
        }
    }
    text
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Cause::Atomese {
            procedure: Value::Bool(false),
            message,
        } = &self.details.cause
        {
            return f.write_str(message.trim_end());
        }
        let Some((key, arguments)) = self.key_and_arguments() else {
            return match self.details.cause {
                Cause::Interrupt => f.write_str("interrupted"),
                Cause::Exit(Some(status)) => write!(f, "exit with status {status}"),
                Cause::Exit(None) => f.write_str("nobody reads the output any more"),
                _ => f.write_str("a continuation was called outside its thread"),
            };
        };

        let items: Vec<Value> = arguments.iter().collect();
        let (procedure, message) = match (key.to_string().as_str(), items.as_slice()) {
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
        let line = self.details.location.as_ref().map(Location::source_line);
        report(
            &self.to_string(),
            line,
            self.details.help.as_deref(),
            colour,
        )
    }
}
