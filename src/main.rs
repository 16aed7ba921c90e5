//! The `atomese` command.

mod cli;
mod repl;

fn main() -> std::process::ExitCode {
    cli::run()
}
