//! Errors as people read them.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use atomspace::internal::passwords::mask;

use super::Cause;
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
        let message = mask(&self.to_string()).into_owned();
        let (title, details) = message
            .split_once('\n')
            .map_or((&*message, None), |it| (it.0, Some(it.1)));
        let mut group = Group::with_title(Level::ERROR.primary_title(title));
        if let Some(location) = &self.0.location {
            let (text, start) = (&location.source.text, location.span.start as usize);
            let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
            let line_end = text[start..].find('\n').map_or(text.len(), |at| start + at);
            let marked = start - line_start..line_end.min(location.span.end as usize) - line_start;
            let snippet = Snippet::source(mask(&text[line_start..line_end]))
                .line_start(location.line())
                .path(&location.source.name);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(marked)));
        }
        let mut report = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        }
        .render(&[group]);
        report.extend(details.into_iter().flat_map(|details| ["\n", details]));
        report.extend(self.0.help.iter().flat_map(|help| ["\nhelp: ", help]));
        report
    }
}
