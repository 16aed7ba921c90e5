//! Shows an error as a compiler does: the message, the source line with a mark, and help.

use std::borrow::Cow;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::passwords::mask;

/// The line that an error lies on.
pub struct SourceLine<'a> {
    /// The name of its file.
    pub file: Cow<'a, str>,
    /// Its number, from 1.
    pub number: usize,
    /// Its text, without the line break.
    pub text: &'a str,
    /// The bytes of `text` to mark.
    pub marked: Range<usize>,
}

/// The report of an error. Passwords in the message and in the line are masked.
pub fn report(
    message: &str,
    line: Option<SourceLine<'_>>,
    help: Option<&str>,
    colour: bool,
) -> String {
    let message = mask(message);
    let (title, details) = match message.split_once('\n') {
        Some((title, details)) => (title, Some(details)),
        None => (&*message, None),
    };

    let mut group = Group::with_title(Level::ERROR.primary_title(title));
    if let Some(line) = line {
        let snippet = Snippet::source(mask(line.text))
            .line_start(line.number)
            .path(line.file)
            .annotation(AnnotationKind::Primary.span(line.marked));
        group = group.element(snippet);
    }
    let renderer = if colour {
        Renderer::styled()
    } else {
        Renderer::plain()
    };

    let mut report = renderer.render(&[group]);
    if let Some(details) = details {
        report.extend(["\n", details]);
    }
    if let Some(help) = help {
        report.extend(["\nhelp: ", help]);
    }
    report
}
