//! `--profile` and `--trace`, which record what a script has the devices do.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, value_parser};
use opencl_values::Profile;

use super::options::{flag, option};

pub fn options() -> [Arg; 2] {
    [
        flag(
            "profile",
            "At the end, print the time of each kernel and transfer",
        ),
        option("trace", "FILE", "Write the devices' work as a Chrome trace")
            .value_parser(value_parser!(PathBuf)),
    ]
}

#[derive(Debug, thiserror::Error)]
enum ProfileError {
    #[error("cannot write {path}: {source}")]
    Create {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error(transparent)]
    Write(#[from] std::io::Error),
    #[error(transparent)]
    Device(#[from] opencl_values::Error),
}

/// Runs `work`, and records it if the options ask for that.
pub fn around(matches: &ArgMatches, work: impl FnOnce() -> ExitCode) -> ExitCode {
    let prints_table = matches.get_flag("profile");
    let trace = matches.get_one::<PathBuf>("trace");
    if !prints_table && trace.is_none() {
        return work();
    }
    record(prints_table, trace, work).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn record(
    prints_table: bool,
    trace: Option<&PathBuf>,
    work: impl FnOnce() -> ExitCode,
) -> Result<ExitCode, ProfileError> {
    // The file is made first, so that a bad path shows before the work.
    let mut file = None;
    if let Some(path) = trace.cloned() {
        file = Some(File::create(&path).map_err(|source| ProfileError::Create { path, source })?);
    }

    Profile::start()?;
    let status = work();
    let profile = Profile::stop()?;
    if prints_table {
        write!(std::io::stderr(), "{profile}")?;
    }
    if let Some(file) = file {
        profile.write_chrome_trace(BufWriter::new(file))?;
    }
    Ok(status)
}
