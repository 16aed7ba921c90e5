//! Runs a script, an expression or the REPL, with options like Guile's.

use std::io::{IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use crate::Interpreter;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches};
use sexpr::{Error, Result, Source, Value};

use super::options::{load_option, option, values};
use super::shutdown::Shutdown;
use super::{Host, database, devices, explain, progress, repl};

pub fn options() -> [Arg; 8] {
    // As in Guile, all that follows a script or an expression belongs to it.
    let with_arguments = |id, name| {
        Arg::new(id)
            .value_names([name, "ARG"])
            .num_args(1..)
            .allow_hyphen_values(true)
    };
    [
        Arg::new("file")
            .value_name("FILE")
            .num_args(1..)
            .trailing_var_arg(true)
            .help("A script to run, and its arguments"),
        with_arguments("script", "FILE")
            .short('s')
            .help("Run a script"),
        with_arguments("expression", "EXPR")
            .short('c')
            .help("Evaluate an expression"),
        load_option("Load a file first"),
        Arg::new("path")
            .short('L')
            .value_name("DIR")
            .action(ArgAction::Append)
            .help("Add a folder to %load-path"),
        Arg::new("entry")
            .short('e')
            .value_name("NAME")
            .requires("program")
            .help("After the script, call this procedure on the command line"),
        option("use-srfi", "N", "Import (srfi srfi-N)")
            .action(ArgAction::Append)
            .value_delimiter(',')
            .value_parser(clap::value_parser!(u32)),
        // Command lines that were written for Guile have these.
        Arg::new("ignored")
            .long("no-auto-compile")
            .short('q')
            .action(ArgAction::Count)
            .hide(true),
    ]
}

/// At most one of these says what to run.
pub fn program_group() -> ArgGroup {
    ArgGroup::new("program").args(["file", "script", "expression"])
}

/// Makes an interpreter that follows the global options. It is never dropped, since freeing a large
/// space atom by atom would only delay the exit.
pub fn new_interpreter(matches: &ArgMatches, host: &Host) -> ManuallyDrop<Interpreter> {
    let placement = devices::placement(matches);
    let mut interpreter = crate::interpreter();
    explain::set_up_formulas(interpreter.vm().context(), placement, matches);
    progress::show_on_terminal(&interpreter.session());
    if let Some(prepare) = &host.prepare {
        prepare(&mut interpreter);
    }
    ManuallyDrop::new(interpreter)
}

/// Gives `work` a new interpreter with the database of `--db`. Then it reports any error, and
/// closes the stores.
pub fn run_with(
    matches: &ArgMatches,
    host: &Host,
    shutdown: &Shutdown,
    work: fn(&mut Interpreter, &ArgMatches, &Shutdown) -> Result<()>,
) -> ExitCode {
    let mut interpreter = new_interpreter(matches, host);
    let outcome = database::load(&mut interpreter, matches, shutdown)
        .and_then(|()| work(&mut interpreter, matches, shutdown));
    crate::storage::note_current_space(interpreter.vm());
    shutdown.finish(&interpreter.session(), outcome).into()
}

/// Runs the files of `-l`.
pub fn load_files(interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<()> {
    for file in values(matches, "load") {
        interpreter.run_file(file)?;
    }
    Ok(())
}

/// The status of a subcommand that has no script's status to pass on. An error is printed.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report(&error);
            ExitCode::FAILURE
        }
    }
}

/// Whether errors are shown in colour.
pub fn uses_colour() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

/// Prints an error with its place and its callers on standard error.
pub fn report(error: &Error) {
    report_within(error, usize::MAX);
}

/// Like [`report`]. A report of more than `max_bytes` loses its middle.
pub fn report_within(error: &Error, max_bytes: usize) {
    let mut stream = std::io::stderr();
    let mut text = error.report(uses_colour());
    if text.len() > max_bytes {
        let boundary = |from| {
            (from..)
                .find(|&offset| text.is_char_boundary(offset))
                .unwrap_or(from)
        };
        let middle = boundary(max_bytes / 2)..boundary(text.len() - max_bytes / 2);
        let note = format!(" ... {} more bytes ... ", middle.len());
        text.replace_range(middle, &note);
    }
    // With standard error closed, nobody is left to tell.
    let _ = write!(stream, "{text}\n{}", error.backtrace());
}

/// Runs what the options name, or else the REPL.
pub fn run(interpreter: &mut Interpreter, matches: &ArgMatches, shutdown: &Shutdown) -> Result<()> {
    // The first word is the script or the expression, and the others are its arguments.
    let ids = ["file", "script", "expression"];
    let mut words: Vec<String> = ids
        .iter()
        .flat_map(|id| values(matches, id))
        .cloned()
        .collect();
    let is_interactive = words.is_empty();
    let mut script = None;
    let mut expression = None;
    if is_interactive {
        words.push("atomese".into());
    } else if matches.contains_id("expression") {
        expression = Some(std::mem::replace(&mut words[0], "atomese".into()));
    } else {
        script = Some(words[0].clone());
    }
    interpreter.set_command_line(words.clone());
    shutdown.exit_on_signals(interpreter.session())?;
    if !is_interactive {
        shutdown.exit_on_ctrl_c(interpreter.session());
    }

    for folder in values(matches, "path").rev() {
        interpreter.add_to_load_path(folder)?;
    }
    for number in matches.get_many::<u32>("use-srfi").into_iter().flatten() {
        interpreter.import(&format!("srfi srfi-{number}"))?;
    }
    for file in values(matches, "load").chain(&script) {
        run_file(interpreter, file)?;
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
        repl::run(interpreter)?;
    }
    Ok(())
}

/// A name that is no file may be a mistyped subcommand, and the error says so.
fn run_file(interpreter: &mut Interpreter, file: &str) -> Result<()> {
    let is_bare_word = !file.contains(['.', '/']) && !std::path::Path::new(file).exists();
    match interpreter.run_file(file) {
        Ok(_) => Ok(()),
        Err(error) if is_bare_word => {
            Err(error.with_help("it is no command either: `atomese --help` lists those"))
        }
        Err(error) => Err(error),
    }
}
