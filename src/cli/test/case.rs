//! Runs one script, and compares what it prints with the files beside it.
//!
//! The project's conformance and manual tests include this file, so it uses nothing else of the
//! crate.

use std::fs::{
    File, {self},
};
use std::io::{
    ErrorKind, {self},
};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// After this long a script counts as hung, unless another limit is given.
pub const TIMEOUT: Duration = Duration::from_secs(120);
/// A script that prints more is stopped, before it fills the disk.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
/// The status after Ctrl-C. What such a script printed is cut short, and must not be
/// recorded.
const INTERRUPTED: i32 = 130;
/// The most lines that are shown of a difference, or of an error.
const MAX_SHOWN_LINES: usize = 200;
/// So many of the last lines that a failed script printed are shown.
const LAST_LINES: usize = 20;
/// The most characters that are shown of any line.
const MAX_LINE_CHARACTERS: usize = 2000;
/// After this long, the diff settles for a result that is not minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// The outcome of a case. The error is the report of why it fails.
pub type Verdict<T = ()> = Result<T, String>;

/// What a script printed. Its own folder is left out of paths.
pub struct Printed {
    pub out: String,
    /// Standard error, if the script failed.
    pub failure: Option<String>,
    /// The SRFI-64 checks that failed, each with its values.
    pub failed_checks: String,
}

impl Printed {
    /// Standard error as an `.err` file has it: without backtraces, which change with any caller.
    pub fn stable_failure(&self) -> Option<String> {
        let mut stable = String::new();
        let mut is_in_backtrace = false;
        for line in self.failure.as_ref()?.split_inclusive('\n') {
            is_in_backtrace = line == "backtrace:\n" || (is_in_backtrace && line.starts_with("  "));
            stable.push_str(if is_in_backtrace { "" } else { line });
        }
        Some(stable)
    }

    /// The part of the output that shows how far a script got, and what it found wrong.
    fn evidence(&self) -> String {
        if !self.failed_checks.is_empty() {
            return format!("these checks failed:\n{}", shortened(&self.failed_checks));
        }
        let lines = Vec::from_iter(self.out.lines());
        match &lines[lines.len().saturating_sub(LAST_LINES)..] {
            [] => String::new(),
            last => format!("the end of its output:\n{}\n", shortened(&last.join("\n"))),
        }
    }
}

/// The scripts that lie directly in a folder, in order of name. Hidden files, such as an editor's,
/// are none.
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
    let scratch = tempfile::tempdir()?;
    let streams = tempfile::tempdir()?;
    let script = std::path::absolute(script)?;
    let paths = ["out", "err"].map(|name| streams.path().join(name));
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
    let ending = ending?;
    let folder = format!(
        "{}{MAIN_SEPARATOR}",
        script.parent().unwrap_or(&script).display()
    );
    let read = |path| read_text(path).map(|text| text.replace(&folder, ""));
    let out = read(&paths[0])?;
    let failure = match &ending {
        Ok(status) if status.success() => None,
        _ => Some(read(&paths[1])?),
    };
    let failed_checks = failed_checks(&out, scratch.path()).replace(&folder, "");
    let printed = Printed {
        out,
        failure,
        failed_checks,
    };
    let why = match ending.map(|status| (status.code(), status)) {
        Ok((Some(INTERRUPTED), _)) => return Ok(Err("the script was interrupted".into())),
        Ok((Some(_), _)) => return Ok(Ok(printed)),
        Ok((None, status)) => format!("the script crashed ({status})"),
        Err(why) => why,
    };
    Ok(Err(with_evidence(&why, &printed)))
}

/// SRFI-64 prints a line for each failure, and writes its values to a log in the working directory.
fn failed_checks(out: &str, folder: &Path) -> String {
    let logs = entries(folder)
        .unwrap_or_default()
        .into_iter()
        .filter(|path| {
            let is_small = path
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= MAX_OUTPUT_BYTES);
            is_small && path.extension() == Some("log".as_ref())
        });
    let logged: String = logs.filter_map(|log| read_text(&log).ok()).collect();
    let logged = failures_in(&logged, true);
    let printed = failures_in(out, false);
    // A log is missing if it could not be made, and cut short if the script was stopped.
    if logged.len() >= printed.len() {
        logged.concat()
    } else {
        printed.concat()
    }
}

/// Each line that reports an unexpected result, and if asked the values that follow it.
fn failures_in(text: &str, with_values: bool) -> Vec<String> {
    let mut failures: Vec<String> = Vec::new();
    let mut is_in_failure = false;
    for line in text.lines() {
        let is_value = ["  expected-", "  actual-"]
            .iter()
            .any(|key| line.starts_with(key));
        if let Some(last) = failures.last_mut().filter(|_| is_value && is_in_failure) {
            last.extend([line, "\n"]);
        } else if !line.starts_with("  ") {
            let reports = |part: &str| matches!(part.split(' ').next(), Some("FAIL" | "XPASS"));
            let is_failure = line.split(": ").take(2).any(reports);
            if is_failure {
                failures.push(format!("{line}\n"));
            }
            is_in_failure = is_failure && with_values;
        }
    }
    failures
}

fn with_evidence(why: &str, printed: &Printed) -> String {
    let errors = shortened(printed.failure.as_deref().unwrap_or_default());
    let parts = [why, errors.trim_end(), &printed.evidence()];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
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
        if streams.iter().any(|path| {
            path.metadata()
                .is_ok_and(|file| file.len() > MAX_OUTPUT_BYTES)
        }) {
            return Ok(Err(format!(
                "the script printed more than {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )));
        } else if let Some(status) = status {
            return Ok(Ok(status));
        } else if start.elapsed() > limit {
            return Ok(Err(format!(
                "the script was stopped after {} s",
                limit.as_secs_f64()
            )));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A file's text, whichever line ends and byte order mark an editor or Git has given it.
fn read_text(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n"))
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
        (Some(_), None) => Err(with_evidence("the script failed", printed)),
        (None, Some(_)) => {
            Err("the script succeeded, but its .err file says that it must fail".into())
        }
        _ => Ok(()),
    }
}

/// Compares with the files beside the script.
pub fn check(script: &Path, printed: &Printed) -> Verdict {
    check_status(script, printed)?;
    compare_streams(script, printed).map_err(|why| match printed.failed_checks.as_str() {
        "" => why,
        _ => format!("{}\n{}", why.trim_end(), printed.evidence()),
    })
}

fn compare_streams(script: &Path, printed: &Printed) -> Verdict {
    let out = expected(script, "out")?.ok_or("there is no .out file; --update records one")?;
    compare("standard output", &out, &printed.out)?;
    if let (Some(expected), Some(failure)) = (expected(script, "err")?, printed.stable_failure()) {
        compare("standard error", &expected, &failure)?;
    }
    Ok(())
}

/// Fails with the lines that differ.
pub fn compare(subject: &str, expected: &str, printed: &str) -> Verdict {
    if expected == printed {
        return Ok(());
    }
    let difference = similar::TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(expected, printed);
    let lines = difference
        .unified_diff()
        .header("expected", "printed")
        .to_string();
    Err(format!("{subject} differs\n{}", shortened(&lines)))
}

/// A text with its long lines cut short, and without those past the limit.
fn shortened(text: &str) -> String {
    let mut lines = text.split_inclusive('\n');
    let mut shown = String::new();
    for line in lines.by_ref().take(MAX_SHOWN_LINES) {
        match line.char_indices().nth(MAX_LINE_CHARACTERS) {
            Some((end, _)) => shown.extend([&line[..end], " ...\n"]),
            None => shown.push_str(line),
        }
    }
    match lines.count() {
        0 => shown,
        more => format!("{shown}... {more} more lines\n"),
    }
}
