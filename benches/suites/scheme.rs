//! Times each script of a folder under `atomese` and under Guile, which has compiled it beforehand.

use std::path::Path;
use std::process::Command;

use crate::measure::{Result, atomese, median, output};
use crate::table::Table;

fn time(command: &mut Command) -> Result<(f64, String)> {
    let mut printed = String::new();
    Ok((
        median(5, 1, || output(command).map(|text| printed = text))?,
        printed,
    ))
}

pub fn measure(table: &mut Table) -> Result {
    let entries = Path::new("benches/scripts/scheme").read_dir()?;
    let mut scripts = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    scripts.sort();
    let cache = tempfile::tempdir()?;
    for script in &scripts {
        let name = script.file_stem().unwrap_or_default().to_string_lossy();
        let (ours, answer) = time(atomese().arg(script))?;
        let mut guile = Command::new("guile");
        guile
            .env("XDG_CACHE_HOME", cache.path())
            .arg("--auto-compile")
            .arg(script);
        // The first run fills the cache of compiled code.
        guile.output()?;
        let (theirs, expected) = time(&mut guile)?;
        if answer != expected {
            return Err(format!("{name} prints another answer than under Guile").into());
        }
        table.time(&name, ours, &[("Guile", theirs)]);
    }
    Ok(())
}
