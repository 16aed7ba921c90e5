//! The read-eval-print loop, on a terminal or on a pipe.

mod completion;
mod editor;
mod help;
mod matrix;
mod pipe;

use std::io::IsTerminal;
use std::time::Instant;

use crate::Interpreter;
use crate::select::Table;
use sexpr::{Error, Result, Source, Value, Vm};

use super::script::report_within;

/// The most items of a list or vector that a result shows.
const SHOWN_ITEMS: usize = 32;
/// The most rows of a table that a result shows.
const SHOWN_ROWS: usize = 20;
/// About the most bytes of all results of a form, or of an error's report.
const SHOWN_BYTES: usize = 8000;

const COMMANDS: &str = "\
,describe NAME  ,d   how to use a name, or each name of a module such as (atomese query)
,apropos TEXT   ,a   the names that hold the text, in all built-in modules
,time EXPR      ,t   evaluate, and show how long it took
,help           ,h   this list
,quit           ,q   leave the prompt that an error opened, or else the REPL
Tab completes a name, a keyword, a module or a path.
Ctrl-C stops an evaluation, and Ctrl-D leaves.
";

/// Runs until the input ends. An error is the script's wish to exit, or a failure of the terminal.
pub fn run(interpreter: &mut Interpreter) -> Result<()> {
    let mut repl = Repl {
        interpreter,
        results: 0,
        depth: 0,
    };
    if std::io::stdin().is_terminal() {
        editor::run(&mut repl)
    } else {
        pipe::run(&mut repl)
    }
}

/// Where the text's first form is. An unfinished one counts too, so that evaluating it reports the
/// mistake.
fn next_form(text: &str) -> Option<std::ops::Range<usize>> {
    match Interpreter::first_form(text) {
        None if Interpreter::is_unfinished(text) => Some(0..text.len()),
        form => form,
    }
}

struct Repl<'a> {
    interpreter: &'a mut Interpreter,
    /// How many of `$1`, `$2` and so on are bound.
    results: usize,
    /// How many errors `,q` has not yet dismissed. Text written for Guile's REPL counts on this.
    depth: usize,
}

impl Repl<'_> {
    /// Runs each form and command of a text, and reports their errors.
    fn enter(&mut self, text: &str) -> Result<()> {
        let mut rest = text;
        while let Some(form) = next_form(rest) {
            let outcome = match rest[form.start..].strip_prefix(',') {
                Some(command) => {
                    rest = command;
                    self.command(&mut rest)
                }
                None => {
                    let outcome = self.evaluate(&rest[form.clone()]);
                    rest = &rest[form.end..];
                    outcome
                }
            };
            let Err(error) = outcome else { continue };
            if error.exit_status().is_some() {
                return Err(error);
            }
            // The terminal has echoed ^C.
            self.print(if error.is_interrupt() { "\n" } else { "" })?;
            report_within(&error, SHOWN_BYTES);
            if error.is_interrupt() {
                break;
            }
            self.depth += 1;
        }
        Ok(())
    }

    fn evaluate(&mut self, text: &str) -> Result<()> {
        self.interpreter.run(|vm| {
            let outcome = vm.eval_source(Source::new("<repl>", text));
            // What is shown has been saved. So is what a failed entry did, since later ones build
            // on it.
            let saved = crate::storage::commit(vm);
            let values = outcome?.into_values();
            saved?;
            show_results(vm, values, &mut self.results)
        })
    }

    /// Prints from the start of a line.
    fn print(&mut self, text: &str) -> Result<()> {
        self.interpreter
            .run(|vm| vm.fresh_line().and_then(|()| vm.print(text)))
    }

    /// Runs the command whose comma came just before `rest`, and moves past it.
    fn command(&mut self, rest: &mut &str) -> Result<()> {
        let (name, after) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
        if let ("t" | "time", Some(form)) = (name, Interpreter::first_form(after)) {
            *rest = &after[form.end..];
            let start = Instant::now();
            self.evaluate(&after[form])?;
            return self.print(&format!(";; {:.6} s\n", start.elapsed().as_secs_f64()));
        }
        let (line, later) = after.split_once('\n').unwrap_or((after, ""));
        *rest = later;
        let text = match (name, line.trim()) {
            ("q" | "quit", _) => {
                self.depth = self
                    .depth
                    .checked_sub(1)
                    .ok_or_else(|| Error::throw("quit", &[]))?;
                return Ok(());
            }
            ("h" | "help" | "d" | "describe" | "t" | "time", "") => COMMANDS.into(),
            ("h" | "help" | "d" | "describe", subject) => {
                // Guile opens no prompt for an unknown name here.
                return match help::describe(self.interpreter, subject) {
                    Ok(text) => self.print(&text),
                    Err(error) => {
                        self.print("")?;
                        report_within(&error, SHOWN_BYTES);
                        Ok(())
                    }
                };
            }
            ("a" | "apropos", part) => help::apropos(self.interpreter, part),
            _ => format!("There is no command ,{name}. These are all:\n{COMMANDS}"),
        };
        self.print(&text)
    }
}

/// Binds each value to the next of `$1`, `$2` and so on, and prints as many as there is room for.
/// `count` is how many are bound.
fn show_results(
    vm: &mut Vm,
    values: impl IntoIterator<Item = Value>,
    count: &mut usize,
) -> Result<()> {
    let mut room = SHOWN_BYTES;
    let mut shown = 0;
    let mut hidden = 0;
    for value in values {
        if matches!(value, Value::Unspecified) {
            continue;
        }
        *count += 1;
        let name = format!("${count}");
        vm.define(&name, &value);
        if room == 0 || shown == SHOWN_ITEMS {
            hidden += 1;
            continue;
        }

        let text = abbreviate(vm, &value, room)?;
        room = room.saturating_sub(text.len());
        shown += 1;
        vm.fresh_line()?;
        vm.print(&format!("{name} = {}\n", text.trim_end_matches('\n')))?;
    }
    if hidden > 0 {
        vm.print(&format!("... {hidden} more, up to ${count}\n"))?;
    }
    Ok(())
}

/// A value's text, in about `room` bytes.
fn abbreviate(vm: &mut Vm, value: &Value, room: usize) -> Result<String> {
    if let Some(value) = value.to_atomese() {
        if let Some(table) = value.downcast_ref::<Table>() {
            return Ok(format!("table\n{table:.SHOWN_ROWS$}"));
        }
        if let Some(table) = matrix::table(vm.context(), &value)? {
            return Ok(table);
        }
    }
    vm.abbreviate(value, SHOWN_ITEMS, room)
}
