//! The `atomese` command.

use atomese::cli::{self, Allocator, Host};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> std::process::ExitCode {
    cli::run(std::env::args_os(), &Host::default()).into()
}
