//! Feeds the REPL from a terminal, with editing over several lines, history and completion.

use std::cell::RefCell;
use std::path::PathBuf;

use crate::Interpreter;
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};
use sexpr::Result;

use super::{Repl, completion};
use crate::cli::shutdown::system_error;

const HISTORY_ENTRIES: usize = 2000;

pub(super) fn run(repl: &mut Repl<'_>) -> Result<()> {
    let failed = |error: ReadlineError| system_error(format!("the terminal failed: {error}"));
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .max_history_size(HISTORY_ENTRIES)
        .map_err(failed)?;
    let mut editor = Editor::<_, FileHistory>::with_config(config.build()).map_err(failed)?;
    // This replaces the editor's handler. At the prompt, Ctrl-C is a key and sends no signal.
    let session = repl.interpreter.session();
    ctrlc::set_handler(move || session.interrupt()).map_err(system_error)?;
    let history = history_file();
    // The REPL is of use even where history cannot be kept.
    if let Some(file) = &history {
        let _ = editor.load_history(file);
    }
    repl.print(concat!(
        "Atomese ",
        env!("CARGO_PKG_VERSION"),
        ". Enter ,help for help.\n"
    ))?;
    editor.set_helper(Some(EditorHelper {
        repl: RefCell::new(repl),
    }));
    let mut prompt = String::from("atomese> ");
    loop {
        let entry = editor.readline(&prompt);
        if let Ok(text) = &entry {
            editor
                .add_history_entry(atomspace::internal::passwords::mask(text))
                .map_err(failed)?;
            if let Some(file) = &history {
                let _ = editor.append_history(file);
            }
        }
        let helper = editor.helper_mut().expect("the editor has its helper");
        let repl = helper.repl.get_mut();
        match entry {
            Ok(text) => repl.enter(&text)?,
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                repl.print("That was not UTF-8.\n")?
            }
            Err(error) => return Err(failed(error)),
        }
        repl.print("")?;
        prompt = match repl.depth {
            0 => "atomese> ".into(),
            depth => format!("atomese [{depth}]> "),
        };
    }
}

fn history_file() -> Option<PathBuf> {
    std::env::var_os("ATOMESE_HISTORY")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".atomese_history")))
}

/// What the editor asks while a form is typed.
struct EditorHelper<'a, 'b> {
    repl: RefCell<&'a mut Repl<'b>>,
}

impl Completer for EditorHelper<'_, '_> {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let mut repl = self.repl.borrow_mut();
        Ok(completion::complete(repl.interpreter, &line[..cursor]))
    }
}

impl Validator for EditorHelper<'_, '_> {
    fn validate(&self, input: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if Interpreter::is_unfinished(input.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Hinter for EditorHelper<'_, '_> {
    type Hint = String;
}

impl Highlighter for EditorHelper<'_, '_> {}

impl Helper for EditorHelper<'_, '_> {}
