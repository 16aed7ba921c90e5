//! `atomese query` and `atomese describe`, which ask a store one question and print the table.
//!
//! A server answers by itself. Any other store is loaded first, and so is a server if a script of
//! `-l` might change what the question sees.

use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::process::ExitCode;

use crate::interchange::{self, Export};
use crate::select::{self, Cell, Fault, Select, Table};
use crate::storage::{ClientError, Storage, StorageError};
use crate::{AtomSpace, Context, Interpreter};
use atomspace::internal::text::{SourceLine, report};
use atomspace::text::{read_atom, read_value};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use sexpr::{Error, Result};
use storage::internal::{Exit, close_all};

use super::Host;
use super::database::{open_for_reading, store_option, store_url};
use super::options::{exit_with_usage_error, flag, load_option, option};
use super::script;
use super::shutdown::{INTERRUPTED, Shutdown};

pub fn command() -> Command {
    let command = Command::new("query")
        .about("Run a select, and print its table")
        .arg(
            Arg::new("text")
                .value_name("TEXT")
                .required(true)
                .help("The select, such as '(select (?b) (knows ,who ?b))'"),
        );
    with_store_options(command).args([
        option(
            "param",
            "NAME=VALUE",
            "The value of ,NAME: a number, #t, #f, an atom or a value in brackets, or else a text",
        )
        .value_parser(split_parameter)
        .action(ArgAction::Append),
        flag(
            "explain",
            "Print the steps that it took, in place of its rows",
        ),
    ])
}

pub fn describe_command() -> Command {
    with_store_options(
        Command::new("describe")
            .about("List a graph's relations, types and keys, with their counts"),
    )
}

fn with_store_options(command: Command) -> Command {
    command
        .args([
            store_option("The graph"),
            load_option("Run a script first"),
            option("format", "FORMAT", "How the table is printed")
                .value_parser(["table", "csv", "tsv", "jsonl"])
                .default_value("table"),
        ])
        .group(
            ArgGroup::new("source")
                .args(["db", "load"])
                .multiple(true)
                .required(true),
        )
}

/// One `--param`. Its value is read later, since the store may declare its type.
#[derive(Clone)]
struct Parameter {
    name: String,
    written: String,
}

fn split_parameter(text: &str) -> Result<Parameter, &'static str> {
    match text.split_once('=') {
        Some((name, written)) if !name.is_empty() => Ok(Parameter {
            name: name.into(),
            written: written.into(),
        }),
        _ => Err("write it as NAME=VALUE"),
    }
}

pub fn run(matches: &ArgMatches, host: &Host, shutdown: &Shutdown) -> ExitCode {
    let text = matches.get_one::<String>("text").expect("it is required");
    let given: Vec<&Parameter> = matches.get_many("param").into_iter().flatten().collect();
    for (position, Parameter { name, .. }) in given.iter().enumerate() {
        if given[..position]
            .iter()
            .any(|earlier| earlier.name == *name)
        {
            exit_with_usage_error(format!("--param {name} is given twice"));
        }
    }

    with_graph(matches, host, shutdown, |context, server| {
        let mut scratch = Context::new(context.session(), AtomSpace::new());
        let parameters = read_parameters(&mut scratch, &given);
        let shows_plan = matches.get_flag("explain");
        match ask(context, server, text, &parameters, shows_plan) {
            Ok(table) => print(context, &table, Width::Whole, matches)?,
            Err(error) => {
                let Some(marked) = marked_report(&error, text) else {
                    return Err(error.into());
                };
                // With standard error closed, nobody is left to tell.
                let _ = writeln!(std::io::stderr(), "{marked}");
                return Ok(ExitCode::FAILURE);
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

pub fn describe(matches: &ArgMatches, host: &Host, shutdown: &Shutdown) -> ExitCode {
    with_graph(matches, host, shutdown, |context, server| {
        let table = match server {
            Some(server) => server.describe(context.space())?,
            None => select::describe(context.space())?,
        };
        print(context, &table, Width::Cut, matches)?;
        Ok(ExitCode::SUCCESS)
    })
}

/// Gives `work` a context with the graph of the options, or else the server that has it.
fn with_graph(
    matches: &ArgMatches,
    host: &Host,
    shutdown: &Shutdown,
    work: impl FnOnce(&Context, Option<&Storage>) -> Result<ExitCode>,
) -> ExitCode {
    let mut interpreter = script::new_interpreter(matches, host);
    shutdown.exit_on_ctrl_c(interpreter.session());
    let outcome = load_graph(&mut interpreter, matches)
        .and_then(|server| work(interpreter.vm().context(), server.as_ref()));
    // A script of `-l` may have left stores open, with writes in their buffers.
    let closed = close_all(&interpreter.session(), Exit::Success);

    match (outcome, closed) {
        (Ok(status), Ok(())) => status,
        (Err(error), _) if error.is_interrupt() => {
            script::report(&error);
            INTERRUPTED.into()
        }
        (Err(error), _) => script::exit_code(Err(error)),
        (_, Err(error)) => script::exit_code(Err(error.into())),
    }
}

/// Loads the store and runs the scripts. A server that can answer by itself is returned instead.
fn load_graph(interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<Option<Storage>> {
    if let Some(url) = store_url(matches) {
        let store = open_for_reading(&url)?;
        if url.starts_with("cog://") && !matches.contains_id("load") {
            return Ok(Some(store));
        }
        store.load_space(interpreter.vm().context().space())?;
    }
    script::load_files(interpreter, matches)?;
    Ok(None)
}

/// A wrong value ends the process. The atoms inside a value go to the space of `scratch`.
fn read_parameters<'a>(scratch: &mut Context, given: &[&'a Parameter]) -> Vec<(&'a str, Cell)> {
    let mut parameters = Vec::new();
    for Parameter { name, written } in given {
        match read_cell(scratch, written) {
            Ok(cell) => parameters.push((name.as_str(), cell)),
            Err(error) => exit_with_usage_error(format!(
                "--param {name}: {error}\nhelp: a text that starts with ( or \" goes inside double quotes"
            )),
        }
    }
    parameters
}

fn read_cell(scratch: &mut Context, written: &str) -> Result<Cell> {
    if written.starts_with('(') {
        return Ok(match read_atom(written) {
            Ok(atom) => atom.into(),
            Err(_) => Cell::of_value(read_value(scratch, written)?)?,
        });
    }
    if written.starts_with('"') {
        let text = serde_json::from_str::<String>(written);
        return Ok(text
            .map_err(|cause| Error::atomese(cause.to_string()))?
            .into());
    }

    // JSON's numbers leave out names such as `007`, `+1` and `nan`.
    if let Ok(number) = written.parse::<serde_json::Number>() {
        if let Some(integer) = number.as_i64() {
            return Ok(integer.into());
        }
        if let Some(number) = number.as_f64() {
            return Ok(number.into());
        }
    }
    Ok(match written {
        "#t" => true.into(),
        "#f" => false.into(),
        text => text.into(),
    })
}

fn ask(
    context: &Context,
    server: Option<&Storage>,
    text: &str,
    parameters: &[(&str, Cell)],
    shows_plan: bool,
) -> crate::Result<Table> {
    match server {
        Some(server) if shows_plan => server.select_plan(context.space(), text, parameters),
        Some(server) => server.select(context.space(), text, parameters),
        None => {
            let table = Select::new(text)?.run(context, parameters)?;
            Ok(if shows_plan { table.plan() } else { table })
        }
    }
}

/// The report of a fault of the select, with its place marked. `None` for any other error.
fn marked_report(error: &crate::Error, text: &str) -> Option<String> {
    let colour = script::uses_colour();
    if let crate::Error::Select(error) = error {
        let help = match &error.fault {
            Fault::MissingParameter { name } => Some(format!("give it as --param {name}=VALUE")),
            _ => error.help.clone(),
        };
        let line = line_at(text, &error.span);
        return Some(report(
            &error.fault.to_string(),
            line,
            help.as_deref(),
            colour,
        ));
    }
    match &StorageError::of(error)?.fault {
        storage::Fault::Client(ClientError::ReportedAt { message, span }) => {
            Some(report(message, line_at(text, span), None, colour))
        }
        _ => None,
    }
}

/// The line on which `span` starts. `None` if the span is empty, or is no part of the text.
fn line_at<'a>(text: &'a str, span: &Range<usize>) -> Option<SourceLine<'a>> {
    if text.get(span.clone())?.is_empty() {
        return None;
    }
    let before = &text[..span.start];
    let start = before.rfind('\n').map_or(0, |line_end| line_end + 1);
    let line = text[start..].lines().next()?;
    Some(SourceLine {
        file: "query".into(),
        number: before.matches('\n').count() + 1,
        text: line,
        marked: (span.start - start).min(line.len())..(span.end - start).min(line.len()),
    })
}

/// How much of a long cell the format `table` shows.
enum Width {
    Whole,
    Cut,
}

fn print(context: &Context, table: &Table, width: Width, matches: &ArgMatches) -> Result<()> {
    let format = matches
        .get_one::<String>("format")
        .expect("it has a default");
    if let Ok(format) = format.parse() {
        let mut export = Export::new("-");
        export.format = Some(format);
        return Ok(export.table(context, &interchange::Table::of_select(table))?);
    }

    let text = match width {
        Width::Whole => format!("{table}\n"),
        // A precision cuts long cells, and this is the greatest that there is.
        Width::Cut => format!("{table:.*}\n", usize::from(u16::MAX)),
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        // A reader that has left, such as `head`, wanted no more.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::system(&cause, "standard output"))
        }
        _ => Ok(()),
    }
}
