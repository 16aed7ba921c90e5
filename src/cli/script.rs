//! Runs what the options ask for, and turns the outcome into an exit status.

use std::io::IsTerminal;
use std::process::ExitCode;

use atomese::Interpreter;
use clap::ArgMatches;
use sexpr::{Error, Result, Source, Value};

pub use super::ending::INTERRUPTED;
use super::ending::{self, end_after_signal};

pub fn run(matches: &ArgMatches) -> ExitCode {
    run_with(matches, evaluate)
}

/// Gives `work` a new interpreter whose formulas follow the options, and reports its error.
pub fn run_with(
    matches: &ArgMatches,
    work: fn(&mut Interpreter, &ArgMatches) -> Result<()>,
) -> ExitCode {
    let placement = super::devices::choose(matches);
    let mut interpreter = atomese::interpreter();
    super::explain::set_up_formulas(interpreter.vm().context(), placement, matches);
    super::progress::show_on_terminal(&interpreter.session());
    let outcome = super::serve::load_database(&mut interpreter, matches)
        .and_then(|()| work(&mut interpreter, matches));
    atomese::storage::note_current_space(interpreter.vm());
    // Freeing a large store atom by atom would only delay the exit.
    std::mem::forget(interpreter);
    ExitCode::from(ending::finish(outcome))
}

/// Prints an error with its place and its callers on standard error.
pub fn report(error: &Error) {
    report_within(error, usize::MAX);
}

/// Like [`report`]. A report of more than `max_bytes` loses its middle.
pub fn report_within(error: &Error, max_bytes: usize) {
    use std::io::Write;
    let mut stream = std::io::stderr();
    let colour = stream.is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let mut text = error.report(colour);
    if text.len() > max_bytes {
        let boundary = |from| {
            (from..)
                .find(|at| text.is_char_boundary(*at))
                .unwrap_or(from)
        };
        let middle = boundary(max_bytes / 2)..boundary(text.len() - max_bytes / 2);
        text.replace_range(
            middle.clone(),
            &format!(" ... {} more bytes ... ", middle.len()),
        );
    }
    // With standard error closed, nobody is left to tell.
    let _ = write!(stream, "{text}\n{}", error.backtrace());
}

fn evaluate(interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<()> {
    let all = |id| {
        matches
            .get_many::<String>(id)
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
    };
    let mut words = [all("file"), all("script"), all("expression")].concat();
    let expression = matches
        .contains_id("expression")
        .then(|| std::mem::replace(&mut words[0], "atomese".into()));
    let script = words.first().filter(|_| expression.is_none()).cloned();
    let is_interactive = words.is_empty();
    interpreter.set_command_line(if is_interactive {
        vec!["atomese".into()]
    } else {
        words.clone()
    });
    ending::end_on_signals(interpreter.session())?;
    if !is_interactive {
        end_on_interrupt(interpreter);
    }

    all("path")
        .iter()
        .rev()
        .try_for_each(|folder| interpreter.add_to_load_path(folder))?;
    for number in matches.get_many::<u32>("srfi").into_iter().flatten() {
        interpreter.import(&format!("srfi srfi-{number}"))?;
    }
    for file in all("load").into_iter().chain(script) {
        let is_bare_word = !file.contains(['.', '/']) && !std::path::Path::new(&file).exists();
        interpreter
            .run_file(file)
            .map_err(|error| match is_bare_word {
                true => error.with_help("it is no command either: `atomese --help` lists those"),
                false => error,
            })?;
    }
    if let Some(expression) = expression {
        interpreter.run(|vm| vm.eval_source(Source::new("-c", expression)))?;
    }
    if let Some(name) = matches.get_one::<String>("entry") {
        interpreter.run(|vm| {
            let entry = vm.eval_source(Source::new("-e", name))?;
            vm.call(&entry, &[Value::list(words)])
        })?;
    }
    if is_interactive {
        super::repl::run(interpreter)
    } else {
        Ok(())
    }
}

pub fn end_on_interrupt(interpreter: &Interpreter) {
    let session = interpreter.session();
    // Without the handler, Ctrl-C still ends the process.
    let _ = ctrlc::set_handler(move || end_after_signal(&session, INTERRUPTED));
}
