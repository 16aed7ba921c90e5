//! Times each script in this folder under `atomese` and under Guile's interpreter.
//!
//! `cargo bench --bench scheme [NAME]` needs `guile` on the path.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const RUNS: usize = 5;

/// The least wall time of several runs in milliseconds, and what was printed.
fn time(command: &mut Command) -> Result<(f64, Vec<u8>), Box<dyn Error>> {
    let (mut best, mut printed) = (f64::INFINITY, Vec::new());
    for _ in 0..RUNS {
        let start = Instant::now();
        let output =
            command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
        best = best.min(start.elapsed().as_secs_f64() * 1e3);
        if !output.status.success() {
            return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        printed = output.stdout;
    }
    Ok((best, printed))
}

fn main() -> Result<(), Box<dyn Error>> {
    let wanted = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/scheme");
    let mut scripts: Vec<_> =
        folder.read_dir()?.map(|entry| entry.map(|it| it.path())).collect::<Result<_, _>>()?;
    scripts.sort();
    // An empty cache keeps Guile from finding compiled code.
    let cache = tempfile::tempdir()?;
    println!("| Script | Atomese, ms | Guile, ms | Ratio |\n|---|--:|--:|--:|");
    for script in scripts.iter().filter(|it| it.extension() == Some("scm".as_ref())) {
        let name = script.file_stem().unwrap_or_default().to_string_lossy();
        if !name.contains(&wanted) {
            continue;
        }
        let (ours, answer) = time(Command::new(env!("CARGO_BIN_EXE_atomese")).arg(script))?;
        let (theirs, expected) = time(
            Command::new("guile")
                .env("XDG_CACHE_HOME", cache.path())
                .arg("--no-auto-compile")
                .arg(script),
        )?;
        if answer != expected {
            return Err(format!("{name} prints another answer than under Guile").into());
        }
        println!("| {name} | {ours:.1} | {theirs:.1} | {:.1} |", theirs / ours);
    }
    Ok(())
}
