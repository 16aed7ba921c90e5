//! Every benchmark, each beside its peers in one run: `cargo bench [-- SUITE... --write]`.
//!
//! `--write` puts the tables into `docs/performance.md`, which says what the peers need.

mod bare;
mod measure;
mod suites;
mod table;

use std::env;
use std::process::{Command, ExitCode};

use measure::{NO_CACHE, Result};
use opencl_values::{Device, Selector};
use suites::{Needs, SUITES};
use table::Table;

/// As in the command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Names the suite that this process is for.
const SUITE: &str = "BENCH_SUITE";

/// `cargo bench` passes the first.
const OPTIONS: [&str; 4] = ["--bench", "--write", "--profile", "--no-peers"];

fn main() -> Result<ExitCode> {
    if let Ok(name) = env::var(SUITE) {
        return run(&name).map(|()| ExitCode::SUCCESS);
    }
    let names = SUITES.iter().map(|suite| suite.0.to_owned());
    let (options, asked): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|word| word.starts_with('-'));
    if let Some(unknown) = options
        .iter()
        .find(|word| !OPTIONS.contains(&word.as_str()))
    {
        return Err(format!("there is no option {unknown}, only {}", OPTIONS.join(", ")).into());
    }
    let mut status = ExitCode::SUCCESS;
    for name in if asked.is_empty() {
        names.collect()
    } else {
        asked
    } {
        // A process of its own gives each suite fresh memory and an untouched driver.
        let mut child = Command::new(env::current_exe()?);
        if !child
            .args(env::args().skip(1))
            .env(SUITE, name)
            .env(NO_CACHE, "1")
            .status()?
            .success()
        {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn run(name: &str) -> Result {
    let Some((_, needs, measure)) = SUITES.iter().find(|suite| suite.0 == name) else {
        let names = Vec::from_iter(SUITES.iter().map(|suite| suite.0));
        return Err(format!("there is no suite {name}, only {}", names.join(", ")).into());
    };
    if let Some(part) = measure::part() {
        return suites::measure_part(&part);
    }
    let lacking = match *needs {
        Needs::Gpu if Device::open(&Selector::Gpu).is_err() => Some("a GPU".into()),
        Needs::Cores(least) if measure::cores() < least => Some(format!("{least} cores")),
        _ => None,
    };
    if let Some(lacking) = lacking {
        println!("\n{name} is not measured: it needs {lacking}");
        return Ok(());
    }
    let mut table = Table::new(name);
    measure(&mut table)?;
    table.finish(env::args().any(|it| it == "--write"))
}
