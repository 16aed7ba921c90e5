//! `--profile` and `--trace`, which record what a script has the devices do.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use opencl_values::Profile;

pub fn options() -> [Arg; 2] {
    [
        Arg::new("profile")
            .long("profile")
            .action(ArgAction::SetTrue)
            .help("At the end, print the time of each kernel and transfer"),
        Arg::new("trace")
            .long("trace")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Write the devices' work as a Chrome trace"),
    ]
}

/// Runs `work`, and records it if the options ask for that.
pub fn around(matches: &ArgMatches, work: impl FnOnce() -> ExitCode) -> ExitCode {
    let (prints, path) = (
        matches.get_flag("profile"),
        matches.get_one::<PathBuf>("trace"),
    );
    if !prints && path.is_none() {
        return work();
    }
    let recorded = || -> Result<ExitCode, Box<dyn std::error::Error>> {
        let create = |path: &PathBuf| {
            File::create(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))
        };
        let file = path.map(create).transpose()?;
        Profile::start()?;
        let status = work();
        let profile = Profile::stop()?;
        if prints {
            write!(std::io::stderr(), "{profile}")?;
        }
        file.map(|file| profile.write_chrome_trace(BufWriter::new(file)))
            .transpose()?;
        Ok(status)
    };
    recorded().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
