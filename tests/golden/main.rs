//! Each script in `cases/` is a test. With `UPDATE_GOLDEN=1`, what it prints is recorded first.

mod runner;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/cases");
    let trials = runner::scripts_in(&folder).into_iter().map(|script| {
        let name = script.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Trial::test(name, move || test(&script))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn test(script: &Path) -> Result<(), Failed> {
    let printed = runner::run(script, &[])?;
    if std::env::var("UPDATE_GOLDEN").is_ok_and(|it| it == "1") {
        fs::write(script.with_extension("out"), &printed.out)?;
        // A failure is never recorded by accident: its `.err` file must be there already.
        let errors = script.with_extension("err");
        if let Some(failure) = printed.failure.as_ref().filter(|_| errors.exists()) {
            fs::write(errors, failure)?;
        }
    }
    runner::check(script, &printed)
}
