//! The command line: its options, and the choice among a script, the REPL and a subcommand.

mod devices;
mod ending;
mod explain;
mod export;
mod import;
mod memory;
mod profile;
mod progress;
mod repl;
mod script;
mod serve;
mod test;

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgGroup, Command, value_parser};

pub use self::memory::Allocator;

pub fn run() -> ExitCode {
    memory::end_in_order_when_out_of_memory();
    let matches = command().get_matches();
    let status = match matches.subcommand() {
        Some(("devices", own)) => devices::run(&devices::choose(&matches), own),
        Some(("explain", matches)) => explain::run(matches),
        Some(("export", matches)) => export::run(matches),
        Some(("import", matches)) => import::run(matches),
        Some(("serve", matches)) => serve::run(matches),
        Some(("test", matches)) => test::run(matches),
        _ => profile::around(&matches, || script::run(&matches)),
    };
    opencl_values::shut_down();
    status
}

fn command() -> Command {
    // As in Guile, all that follows a script or an expression belongs to it.
    let with_arguments = |arg: Arg, name| {
        arg.value_names([name, "ARG"])
            .num_args(1..)
            .allow_hyphen_values(true)
    };
    let repeated = |id, name| Arg::new(id).value_name(name).action(ArgAction::Append);
    Command::new("atomese")
        .version(env!("CARGO_PKG_VERSION"))
        .about("A hypergraph value store whose values live on the GPU. With no script, starts the REPL.")
        .subcommand(devices::command())
        .subcommand(explain::command())
        .subcommand(import::command())
        .subcommand(export::command())
        .subcommand(serve::command())
        .subcommand(test::command())
        .args(serve::database_options())
        .arg(devices::option())
        .args(profile::options())
        .arg(explain::fusion_option())
        .arg(Arg::new("file").value_name("FILE").num_args(1..).trailing_var_arg(true).help("A script to run, and its arguments"))
        .arg(with_arguments(Arg::new("script").short('s'), "FILE").help("Run a script"))
        .arg(with_arguments(Arg::new("expression").short('c'), "EXPR").help("Evaluate an expression"))
        .group(ArgGroup::new("program").args(["file", "script", "expression"]))
        .arg(repeated("load", "FILE").short('l').help("Load a file first"))
        .arg(repeated("path", "DIR").short('L').help("Add a folder to %load-path"))
        .arg(Arg::new("entry").short('e').value_name("NAME").requires("program").help("After the script, call this procedure on the command line"))
        .arg(repeated("srfi", "N").long("use-srfi").value_delimiter(',').value_parser(value_parser!(u32)).help("Import (srfi srfi-N)"))
        .arg(Arg::new("ignored").long("no-auto-compile").short('q').action(ArgAction::Count).hide(true))
}
