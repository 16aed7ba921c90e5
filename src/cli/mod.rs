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

use std::process::ExitCode;

use clap::Command;

pub use self::memory::Allocator;
use self::shutdown::Shutdown;

pub fn run() -> ExitCode {
    let shutdown = Shutdown::default();
    memory::exit_when_out_of_memory(&shutdown);

    let matches = command().get_matches();
    let status = match matches.subcommand() {
        Some(("describe", own)) => query::describe(own, &shutdown),
        Some(("devices", own)) => devices::run(&devices::placement(&matches), own),
        Some(("explain", own)) => script::run_with(own, &shutdown, explain::run),
        Some(("export", own)) => export::run(own, &shutdown),
        Some(("import", own)) => import::run(own),
        Some(("query", own)) => query::run(own, &shutdown),
        Some(("serve", own)) => script::run_with(own, &shutdown, serve::run),
        Some(("test", own)) => test::run(own),
        _ => profile::around(&matches, || {
            script::run_with(&matches, &shutdown, script::run)
        }),
    };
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
