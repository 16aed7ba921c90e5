//! Feeds the REPL from a pipe or a file, with no prompts.

use atomese::Interpreter;
use sexpr::{Error, Result};

use super::Repl;

/// A pending form up to this size is read again after every line.
const SMALL_BYTES: usize = 1 << 12;

pub(super) fn run(repl: &mut Repl<'_>) -> Result<()> {
    let (mut pending, mut open, mut tried) = (String::new(), 0, 0);
    loop {
        let start = pending.len();
        let length = std::io::stdin()
            .read_line(&mut pending)
            .map_err(|error| Error::system(&error, "standard input"))?;
        if length == 0 {
            return repl.enter(pending.trim_start_matches('\u{feff}'));
        }
        open += pending[start..]
            .bytes()
            .map(|byte| i64::from(byte == b'(') - i64::from(byte == b')'))
            .sum::<i64>();
        // The count is only a guess, so a long form is also tried each time that it has doubled.
        if pending.len() <= SMALL_BYTES || open == 0 || pending.len() >= 2 * tried {
            tried = pending.len();
            if !Interpreter::is_unfinished(&pending) {
                repl.enter(std::mem::take(&mut pending).trim_start_matches('\u{feff}'))?;
                (open, tried) = (0, 0);
            }
        }
    }
}
