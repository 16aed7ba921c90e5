//! The command line: its options, and the choice among a script, the REPL and a subcommand.
//!
//! Each subcommand is a module with `command`, which declares its options, and `run`.

mod database;
mod devices;
mod explain;
mod export;
mod import;
mod memory;
mod options;
mod profile;
mod progress;
mod query;
mod repl;
mod script;
mod serve;
mod shutdown;
mod test;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Command;
use sexpr::Interpreter;

pub use self::memory::Allocator;
use self::shutdown::Shutdown;

/// What a program that carries the command adds to it, as the Python package does.
#[derive(Default)]
pub struct Host {
    /// The file that starts the command, if that is not this process's executable.
    pub program: Option<PathBuf>,
    /// Gets each interpreter before it runs anything.
    pub prepare: Option<Box<Prepare>>,
}

type Prepare = dyn Fn(&mut Interpreter) + Send + Sync;

/// Runs the command, whose first argument is its own name. Returns the status to exit with.
pub fn run(arguments: impl IntoIterator<Item = OsString>, host: &Host) -> u8 {
    let shutdown = Shutdown::default();
    memory::exit_when_out_of_memory(&shutdown);

    let matches = command().get_matches_from(arguments);
    let code = match matches.subcommand() {
        Some(("describe", own)) => query::describe(own, host, &shutdown),
        Some(("devices", own)) => devices::run(&devices::placement(&matches), own),
        Some(("explain", own)) => script::run_with(own, host, &shutdown, explain::run),
        Some(("export", own)) => export::run(own, host, &shutdown),
        Some(("import", own)) => import::run(own),
        Some(("query", own)) => query::run(own, host, &shutdown),
        Some(("serve", own)) => script::run_with(own, host, &shutdown, serve::run),
        Some(("test", own)) => test::run(own, host),
        _ => profile::around(&matches, || {
            script::run_with(&matches, host, &shutdown, script::run)
        }),
    };
    let status = (0..=u8::MAX).find(|&status| ExitCode::from(status) == code);
    let status = status.unwrap_or(1);
    shutdown::exit_if_gpu_is_starting(status);
    opencl_values::shut_down();
    status
}

fn command() -> Command {
    Command::new("atomese")
        .version(env!("CARGO_PKG_VERSION"))
        .about(
            "A hypergraph value store whose values live on the GPU. \
         With no script, starts the REPL.",
        )
        .subcommand(query::command())
        .subcommand(query::describe_command())
        .subcommand(devices::command())
        .subcommand(explain::command())
        .subcommand(import::command())
        .subcommand(export::command())
        .subcommand(serve::command())
        .subcommand(test::command())
        .args(database::options())
        .arg(devices::option())
        .args(profile::options())
        .arg(explain::fusion_option())
        .args(script::options())
        .group(script::program_group())
}
