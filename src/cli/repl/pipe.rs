//! Feeds the REPL from a pipe or a file, with no prompts.

use crate::Interpreter;
use atomspace::internal::text::Brackets;
use sexpr::{Error, Result};

use super::Repl;

/// A pending form up to this size is read again after every line.
const SMALL_BYTES: usize = 1 << 12;

pub(super) fn run(repl: &mut Repl<'_>) -> Result<()> {
    let mut pending = String::new();
    let mut brackets = Brackets::default();
    loop {
        let start = pending.len();
        let length = std::io::stdin()
            .read_line(&mut pending)
            .map_err(|error| Error::system(&error, "standard input"))?;
        if length == 0 {
            return repl.enter(pending.trim_start_matches('\u{feff}'));
        }
        let mut line = &pending.as_bytes()[start..];
        while let Some(form_end) = brackets.feed(line) {
            line = &line[form_end..];
        }
        // Reading a short text after every line reports a mistake in it at once.
        let is_worth_reading = pending.len() <= SMALL_BYTES || brackets.depth == 0;
        if is_worth_reading && !Interpreter::is_unfinished(&pending) {
            repl.enter(std::mem::take(&mut pending).trim_start_matches('\u{feff}'))?;
            brackets = Brackets::default();
        }
    }
}
