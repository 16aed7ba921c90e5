//! Backtraces: the calls that were in progress when an error was raised.
//!
//! Repeated frames are merged, and the middle of a long trace is left out, so a backtrace stays
//! small however deep the recursion was.

use std::fmt::Write;

use crate::text::Location;
use crate::{Error, Symbol};

/// How many of the innermost calls are shown.
const INNERMOST: usize = 12;
/// How many of the outermost calls are shown.
const OUTERMOST: usize = 4;
/// The most characters of a call's source that are shown.
const MAX_EXCERPT: usize = 60;

/// A place in a procedure, and how many frames in a row were there.
#[derive(Clone)]
struct Call {
    procedure: Option<Symbol>,
    location: Location,
    count: usize,
}

/// The calls that an error has passed through, the innermost first.
#[derive(Clone, Default)]
pub(crate) struct Backtrace {
    calls: Vec<Call>,
    /// The frames that are left out after the innermost.
    omitted: usize,
}

impl Backtrace {
    /// Adds the next frame outwards.
    pub fn push(&mut self, procedure: Option<Symbol>, location: Location) {
        if let Some(last) = self.calls.last_mut()
            && last.location == location
        {
            last.count += 1;
            return;
        }
        if self.calls.len() == INNERMOST + OUTERMOST {
            self.omitted += self.calls.remove(INNERMOST).count;
        }
        self.calls.push(Call {
            procedure,
            location,
            count: 1,
        });
    }
}

impl Error {
    /// The calls that led to the error, the innermost first, under the heading `backtrace:`.
    /// It is empty if there was no caller. A tail call leaves no trace.
    pub fn backtrace(&self) -> String {
        let Backtrace { calls, omitted } = &self.details.backtrace;
        if matches!(calls[..], [] | [Call { count: 1, .. }]) {
            return String::new();
        }
        let mut text = String::from("backtrace:\n");
        for (index, call) in calls.iter().enumerate() {
            let Call {
                procedure,
                location,
                count,
            } = call;
            if index == INNERMOST && *omitted > 0 {
                let _ = writeln!(text, "  ... {omitted} more");
            }
            let _ = write!(
                text,
                "  {}:{}:{}",
                location.source.name,
                location.line(),
                location.column()
            );
            if let Some(procedure) = procedure {
                let _ = write!(text, " in {procedure}");
            }
            let _ = write!(text, ": {}", excerpt(location));
            if *count > 1 {
                let _ = write!(text, ", {count} times");
            }
            text.push('\n');
        }
        text
    }
}

/// The start of the source at `location`.
fn excerpt(location: &Location) -> String {
    let source = &location.source.text[location.span.start as usize..location.span.end as usize];
    let line = source.chars().take_while(|letter| *letter != '\n');
    let shown: String = line.take(MAX_EXCERPT).collect();
    if shown.len() < source.len() {
        shown + " ..."
    } else {
        shown
    }
}
