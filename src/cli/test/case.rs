//! Runs one script, and compares what it prints with the files beside it.
//!
//! The project's conformance and manual tests include this file, so it uses nothing else of the crate.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// After this long a script counts as hung, unless another limit is given.
pub const TIMEOUT: Duration = Duration::from_secs(120);
/// A script that prints more is stopped, before it fills the disk.
const MOST_BYTES: u64 = 64 << 20;
/// The status after Ctrl-C. What such a script printed is cut short, and must not be recorded.
const INTERRUPTED: i32 = 130;
const MOST_LINES_OF_A_DIFFERENCE: usize = 200;
/// After this long, a rougher difference will do.
const TIME_FOR_A_DIFFERENCE: Duration = Duration::from_secs(1);

/// The error says why a case fails.
pub type Verdict<T = ()> = Result<T, String>;

/// What a script printed. Its own folder is left out of paths.
pub struct Printed {
    pub out: String,
    /// Standard error, if the script failed.
    pub failure: Option<String>,
}

/// The scripts that lie directly in a folder, in order of name. Hidden files, such as an editor's, are none.
pub fn scripts_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut scripts = entries(folder)?;
    scripts.retain(|path| path.extension() == Some("scm".as_ref()) && !path.is_dir());
    Ok(scripts)
}

/// What a folder holds and does not hide, in order of name.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

/// Has `atomese` run a script, in an empty working directory.
pub fn run(atomese: &mut Command, script: &Path, timeout: Duration) -> Verdict<Printed> {
    attempt(atomese, script, timeout).map_err(|error| format!("cannot run the script: {error}"))?
}

fn attempt(atomese: &mut Command, script: &Path, limit: Duration) -> io::Result<Verdict<Printed>> {
    let (scratch, streams) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (script, paths) =
        (std::path::absolute(script)?, ["out", "err"].map(|it| streams.path().join(it)));
    let mut child = atomese
        .arg("-s")
        .arg(&script)
        .current_dir(&scratch)
        .stdin(Stdio::null())
        .stdout(File::create(&paths[0])?)
        .stderr(File::create(&paths[1])?)
        .spawn()?;
    let ending = watch(&mut child, &paths, limit);
    child.kill().and_then(|()| child.wait())?;
    let status = match ending? {
        Ok(status) => status,
        Err(why) => return Ok(Err(why)),
    };
    let folder = format!("{}{MAIN_SEPARATOR}", script.parent().unwrap_or(&script).display());
    let read = |path| read_text(path).map(|text| text.replace(&folder, ""));
    let failure = (!status.success()).then(|| read(&paths[1])).transpose()?;
    Ok(match status.code() {
        Some(INTERRUPTED) => Err("the script was interrupted".into()),
        Some(_) => Ok(Printed { out: read(&paths[0])?, failure }),
        None => {
            Err(format!("the script crashed ({status})\n{}", cut(&failure.unwrap_or_default())))
        }
    })
}

/// Waits until the script ends, or passes a limit.
fn watch(
    child: &mut Child,
    streams: &[PathBuf],
    limit: Duration,
) -> io::Result<Verdict<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if streams.iter().any(|path| path.metadata().is_ok_and(|it| it.len() > MOST_BYTES)) {
            return Ok(Err(format!("the script printed more than {} MiB", MOST_BYTES >> 20)));
        } else if let Some(status) = status {
            return Ok(Ok(status));
        } else if start.elapsed() > limit {
            return Ok(Err(format!("the script was stopped after {} s", limit.as_secs_f64())));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A file's text, whichever line ends and byte order mark an editor or Git has given it.
fn read_text(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// What the file with this extension beside the script holds, if there is one.
pub fn expected(script: &Path, extension: &str) -> Verdict<Option<String>> {
    let path = script.with_extension(extension);
    match read_text(&path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

/// A script must succeed, unless an `.err` file says how it must fail.
pub fn check_status(script: &Path, printed: &Printed) -> Verdict {
    match (&printed.failure, expected(script, "err")?) {
        (Some(failure), None) => Err(format!("the script failed\n{}", cut(failure))),
        (None, Some(_)) => {
            Err("the script succeeded, but its .err file says that it must fail".into())
        }
        _ => Ok(()),
    }
}

/// Compares with the files beside the script.
pub fn check(script: &Path, printed: &Printed) -> Verdict {
    check_status(script, printed)?;
    let out = expected(script, "out")?.ok_or("there is no .out file; --update records one")?;
    compare("standard output", &out, &printed.out)?;
    let failures = expected(script, "err")?.zip(printed.failure.as_ref());
    failures.map_or(Ok(()), |(expected, failure)| compare("standard error", &expected, failure))
}

/// Fails with the lines that differ.
pub fn compare(subject: &str, expected: &str, printed: &str) -> Verdict {
    if expected == printed {
        return Ok(());
    }
    let difference =
        similar::TextDiff::configure().timeout(TIME_FOR_A_DIFFERENCE).diff_lines(expected, printed);
    let lines = difference.unified_diff().header("expected", "printed").to_string();
    Err(format!("{subject} differs\n{}", cut(&lines)))
}

fn cut(text: &str) -> String {
    let mut lines = text.split_inclusive('\n');
    let shown: String = lines.by_ref().take(MOST_LINES_OF_A_DIFFERENCE).collect();
    match lines.count() {
        0 => shown,
        more => format!("{shown}... {more} more lines\n"),
    }
}
