//! Runs a script, and compares what it prints with the `.out` file beside it.
//!
//! A script must exit with status 0, unless an `.err` file beside it holds its standard error.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Failed;

/// After this long, a script counts as hung.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// What a script printed. Its own folder is left out of paths.
pub struct Printed {
    pub out: String,
    /// Standard error, if the script failed.
    pub failure: Option<String>,
}

/// The scripts that lie directly in a folder, in order of name.
pub fn scripts_in(folder: &Path) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let paths = entries.map(|entry| entry.expect("a readable folder").path());
    let mut scripts: Vec<_> =
        paths.filter(|path| path.extension() == Some("scm".as_ref())).collect();
    scripts.sort();
    scripts
}

/// Runs a script in an empty working directory.
pub fn run(script: &Path, environment: &[(&str, &str)]) -> Result<Printed, Failed> {
    let (scratch, streams) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let [out, err] = ["out", "err"].map(|name| streams.path().join(name));
    let mut child = Command::new(env!("CARGO_BIN_EXE_atomese"))
        .arg("-s")
        .arg(script)
        .envs(environment.iter().copied())
        .current_dir(&scratch)
        .stdin(Stdio::null())
        .stdout(File::create(&out)?)
        .stderr(File::create(&err)?)
        .spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < TIME_LIMIT {
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill()?;
    let status = child.wait()?;
    let folder = format!("{}/", script.parent().unwrap_or(script).display());
    let read = |path| fs::read_to_string(path).map(|text| text.replace(&folder, ""));
    if status.code().is_none() {
        return Err(format!("the script hung or crashed ({status})\n{}", read(&err)?).into());
    }
    Ok(Printed { out: read(&out)?, failure: (!status.success()).then(|| read(&err)).transpose()? })
}

/// Compares with the files beside the script.
pub fn check(script: &Path, printed: &Printed) -> Result<(), Failed> {
    let expected = |extension| {
        let path = script.with_extension(extension);
        fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))
    };
    match (&printed.failure, expected("err")) {
        (Some(failure), Ok(expected)) => compare(&expected, failure)?,
        (Some(failure), Err(_)) => return Err(format!("the script failed:\n{failure}").into()),
        (None, Ok(_)) => return Err("the script should have failed".into()),
        (None, Err(_)) => {}
    }
    compare(&expected("out")?, &printed.out)
}

/// Fails with the lines that differ.
pub fn compare(expected: &str, printed: &str) -> Result<(), Failed> {
    let expected = expected.replace("\r\n", "\n");
    let difference = similar::TextDiff::from_lines(expected.as_str(), printed);
    if expected == printed {
        Ok(())
    } else {
        Err(difference.unified_diff().header("expected", "printed").into())
    }
}
