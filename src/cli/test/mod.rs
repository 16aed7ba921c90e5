//! `atomese test`: finds golden-file cases, runs them side by side, and reports or records what
//! they print.

mod case;

use std::io::{
    Write, {self},
};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{
    ExitCode, {self},
};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc;
use std::time::Duration;

use case::{Printed, Verdict};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::options::{exit_with_usage_error, values};
use super::shutdown::INTERRUPTED;

pub fn command() -> Command {
    let option = |id, name| Arg::new(id).long(id).value_name(name);
    Command::new("test")
        .about(
            "Run each script of a folder, and compare what it prints with the .out file beside it",
        )
        .arg(
            Arg::new("paths")
                .value_name("FOLDER")
                .required(true)
                .num_args(1..)
                .value_parser(value_parser!(PathBuf))
                .help("Folders of cases, or single scripts"),
        )
        .arg(
            Arg::new("update")
                .long("update")
                .action(ArgAction::SetTrue)
                .help("Record what each script prints"),
        )
        .arg(
            option("filter", "TEXT")
                .action(ArgAction::Append)
                .help("Run only the cases whose names hold this text"),
        )
        .arg(
            option("jobs", "N")
                .short('j')
                .value_parser(value_parser!(NonZeroUsize))
                .help("How many cases run at once [default: one for each core]"),
        )
        .arg(
            option("timeout", "SECONDS")
                .value_parser(seconds)
                .help(format!(
                    "Stop a case after this long [default: {}]",
                    case::TIMEOUT.as_secs()
                )),
        )
        .arg(
            Arg::new("path")
                .short('L')
                .value_name("DIR")
                .action(ArgAction::Append)
                .value_parser(|path: &str| std::path::absolute(path))
                .help("Add a folder to each script's %load-path"),
        )
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(length)) if !length.is_zero() => Ok(length),
        _ => Err("expected a number of seconds above 0"),
    }
}

struct Case {
    name: String,
    script: PathBuf,
}

pub fn run(matches: &ArgMatches, host: &super::Host) -> ExitCode {
    let placement = super::devices::placement(matches).to_string();
    let cases = chosen_cases(matches).unwrap_or_else(|why| exit_with_usage_error(why));
    let jobs = matches
        .get_one("jobs")
        .copied()
        .or(std::thread::available_parallelism().ok());
    let workers = jobs.map_or(1, usize::from).min(cases.len());

    // The scripts get the signal too. Without a handler, their folders would be left behind.
    let is_interrupted = std::sync::Arc::new(AtomicBool::new(false));
    let flag = is_interrupted.clone();
    let _ = ctrlc::set_handler(move || flag.store(true, Relaxed));

    let next = AtomicUsize::new(0);
    let work = |sender: mpsc::Sender<_>| {
        while !is_interrupted.load(Relaxed)
            && let Some(case) = cases.get(next.fetch_add(1, Relaxed))
        {
            let verdict = test(&case.script, &placement, matches, host);
            if sender.send((case, verdict)).is_err() {
                return;
            }
        }
    };
    let failures = std::thread::scope(|scope| {
        let (sender, verdicts) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, workers) {
            scope.spawn(|| work(sender));
        }
        report(verdicts)
    });

    if is_interrupted.load(Relaxed) {
        INTERRUPTED.into()
    } else if failures > 0 {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

fn chosen_cases(matches: &ArgMatches) -> Result<Vec<Case>, String> {
    let paths = Vec::from_iter(matches.get_many::<PathBuf>("paths").into_iter().flatten());
    let mut cases = Vec::new();
    for &path in &paths {
        let scripts = scripts_at(path).map_err(|error| format!("{}: {error}", path.display()))?;
        // With one folder, its name would only repeat on every line.
        let folder = if paths.len() == 1 && path.is_dir() {
            path
        } else {
            Path::new("")
        };
        for script in scripts {
            let name = script
                .strip_prefix(folder)
                .unwrap_or(&script)
                .with_extension("");
            cases.push(Case {
                name: name.display().to_string(),
                script,
            });
        }
    }
    let filters = Vec::from_iter(values(matches, "filter"));
    let found = cases.len();
    cases.retain(|case| filters.is_empty() || filters.iter().any(|text| case.name.contains(*text)));
    if cases.is_empty() {
        return Err(format!("the filter leaves none of the {found} cases"));
    }
    Ok(cases)
}

/// The script at a path, or those in a folder and its subfolders.
fn scripts_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        let is_script = path.extension() == Some("scm".as_ref());
        return if is_script {
            Ok(vec![path.into()])
        } else {
            Err(io::Error::other("a case is a file whose name ends in .scm"))
        };
    }
    let mut scripts = Vec::new();
    let mut waiting = vec![path.to_owned()];
    while let Some(folder) = waiting.pop() {
        let here = case::scripts_in(&folder)?;
        // A subfolder with no expected output holds what the cases load.
        if folder == path
            || here
                .iter()
                .any(|script| script.with_extension("out").exists())
        {
            scripts.extend(here);
        }
        waiting.extend(
            case::entries(&folder)?
                .into_iter()
                .rev()
                .filter(|entry| entry.is_dir() && !entry.is_symlink()),
        );
    }
    if scripts.is_empty() {
        return Err(io::Error::other(
            "there is no case here: a case is NAME.scm, beside its NAME.out",
        ));
    }
    Ok(scripts)
}

/// Runs one case, and checks or records its output. Returns whether a file was updated.
fn test(script: &Path, placement: &str, matches: &ArgMatches, host: &super::Host) -> Verdict<bool> {
    let program = host.program.clone().map_or_else(std::env::current_exe, Ok);
    let program = program.map_err(|error| format!("cannot find atomese: {error}"))?;
    let mut atomese = process::Command::new(program);
    atomese.env("ATOMESE_DEVICE", placement);
    atomese.args(matches.get_flag("no-fusion").then_some("--no-fusion"));
    for folder in matches.get_many::<PathBuf>("path").into_iter().flatten() {
        atomese.arg("-L").arg(folder);
    }
    let timeout = matches.get_one("timeout").copied().unwrap_or(case::TIMEOUT);
    let mut printed = case::run(&mut atomese, script, timeout)?;
    if has_failed_suite(&printed) {
        printed.failure.get_or_insert_default();
    }
    if matches.get_flag("update") {
        record(script, &printed)
    } else {
        case::check(script, &printed).map(|()| false)
    }
}

/// Plain SRFI-64 leaves the exit status at 0. A script without a suite may print `FAIL` as it
/// likes.
fn has_failed_suite(printed: &Printed) -> bool {
    let has_suite = printed.out.contains("%%%% Starting test ");
    let has_logged_values = printed.failed_checks.contains("\n  actual-");
    has_logged_values || (has_suite && !printed.failed_checks.is_empty())
}

/// A failure is never recorded by accident: its `.err` file must be there already.
fn record(script: &Path, printed: &Printed) -> Verdict<bool> {
    case::check_status(script, printed)?;
    let mut is_updated = false;
    let failure = printed.stable_failure();
    for (extension, text) in [("out", Some(&printed.out)), ("err", failure.as_ref())] {
        let path = script.with_extension(extension);
        let earlier = case::expected(script, extension)?;
        if let Some(text) = text.filter(|&text| earlier.as_ref() != Some(text)) {
            std::fs::write(&path, text)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            is_updated = true;
        }
    }
    Ok(is_updated)
}

/// Prints a line as each case ends, and then the failures in order. Returns their number.
fn report<'a>(verdicts: impl IntoIterator<Item = (&'a Case, Verdict<bool>)>) -> usize {
    // The exit status is right even if the reader has left.
    let print = |line: String| drop(writeln!(io::stdout(), "{line}"));
    let mut passed = 0;
    let mut updated = 0;
    let mut failures = Vec::new();
    for (case, verdict) in verdicts {
        let word = match verdict {
            Ok(false) => {
                passed += 1;
                "ok"
            }
            Ok(true) => {
                updated += 1;
                "updated"
            }
            Err(why) => {
                failures.push((&case.script, why));
                "FAILED"
            }
        };
        print(format!("{word:8}{}", case.name));
    }
    failures.sort();
    for (script, why) in &failures {
        print(format!("\n{}: {}", script.display(), why.trim_end()));
    }
    let updated = if updated > 0 {
        format!(", {updated} updated")
    } else {
        String::new()
    };
    print(format!(
        "\n{passed} passed{updated}, {} failed",
        failures.len()
    ));
    failures.len()
}
