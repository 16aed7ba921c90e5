//! Feeds the REPL from a terminal, with editing over several lines, history and completion.

use std::path::PathBuf;

use atomese::Interpreter;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};
use sexpr::{Error, Result};

use super::Repl;

const HISTORY_ENTRIES: usize = 2000;

pub(super) fn run(repl: &mut Repl<'_>) -> Result<()> {
    let failed =
        |error: ReadlineError| Error::new("system-error", format!("the terminal failed: {error}"));
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .auto_add_history(true)
        .max_history_size(HISTORY_ENTRIES)
        .map_err(failed)?;
    let mut editor = Editor::<Names, FileHistory>::with_config(config.build()).map_err(failed)?;
    // This replaces the editor's handler. At the prompt, Ctrl-C is a key and sends no signal.
    let session = repl.interpreter.session();
    ctrlc::set_handler(move || session.interrupt())
        .map_err(|error| Error::new("system-error", error.to_string()))?;
    let history = history_file();
    // The REPL is of use even where history cannot be kept.
    history.as_ref().map(|file| editor.load_history(file));
    repl.print(concat!("Atomese ", env!("CARGO_PKG_VERSION"), ". Enter ,help for help.\n"))?;
    loop {
        repl.print("")?;
        editor.set_helper(Some(Names(repl.interpreter.names())));
        let prompt = if repl.depth == 0 {
            "atomese> ".into()
        } else {
            format!("atomese [{}]> ", repl.depth)
        };
        match editor.readline(&prompt) {
            Ok(text) => {
                history.as_ref().map(|file| editor.append_history(file));
                repl.enter(&text)?;
            }
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                repl.print("That was not UTF-8.\n")?
            }
            Err(error) => return Err(failed(error)),
        }
    }
}

fn history_file() -> Option<PathBuf> {
    std::env::var_os("ATOMESE_HISTORY")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".atomese_history")))
}

/// What has a meaning at the prompt.
struct Names(Vec<String>);

impl Completer for Names {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let word = line[..at]
            .rsplit(|c: char| c.is_whitespace() || "()[]'`,\"".contains(c))
            .next()
            .unwrap_or_default();
        let matches = self.0.iter().filter(|name| !word.is_empty() && name.starts_with(word));
        Ok((at - word.len(), matches.cloned().collect()))
    }
}

impl Validator for Names {
    fn validate(&self, input: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if Interpreter::is_unfinished(input.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Hinter for Names {
    type Hint = String;
}

impl Highlighter for Names {}

impl Helper for Names {}
