//! Imports WordNet's triples beside DuckDB and Ladybug, and a million vectors beside `numpy.load`.
//! Our time is that of the whole process; a peer's is that of its work alone.

use crate::measure::{Result, atomese, medians, output, python, seconds};
use crate::table::Table;

const TRIPLES: &str = "data/triples.tsv";
const ROWS: usize = 1_000_000;

fn peer(arguments: &[&str]) -> Result<f64> {
    Ok(output(python("imports").args(arguments))?.trim().parse()?)
}

/// The command must say that it imported so many records.
fn ours(arguments: &[&str], records: usize) -> Result<f64> {
    seconds(|| {
        let output = atomese().args(arguments).output()?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        let is_whole = output.status.success() && printed.contains(&format!(" {records}"));
        if is_whole {
            Ok(())
        } else {
            Err(printed.into())
        }
    })
}

fn in_memory(file: &str, records: usize) -> Result<f64> {
    let script =
        "(use-modules (opencog interchange)) (display (import-file (cadr (command-line))))";
    ours(&["-c", script, file], records)
}

pub fn measure(table: &mut Table) -> Result {
    let count = std::fs::read_to_string(TRIPLES)?.lines().count();
    for (work, is_durable) in [
        ("`triples.tsv` into memory", false),
        ("`triples.tsv` into a database", true),
    ] {
        // The three take turns, each round in a new folder.
        let [imported, duckdb, ladybug] = medians(5, || {
            let scratch = tempfile::tempdir()?;
            let folder = scratch.path().to_string_lossy();
            let place = |name| {
                if is_durable {
                    format!("{folder}/{name}")
                } else {
                    ":memory:".into()
                }
            };
            let imported = match is_durable {
                true => ours(&["import", TRIPLES, "--db", &place("ours")], count)?,
                false => in_memory(TRIPLES, count)?,
            };
            let duckdb = peer(&["table", TRIPLES, &place("duckdb")])?;
            Ok([
                imported,
                duckdb,
                peer(&["copy", TRIPLES, &place("ladybug"), &folder])?,
            ])
        })?;
        table.time(work, imported, &[("DuckDB", duckdb), ("Ladybug", ladybug)]);
    }

    let folder = tempfile::tempdir()?;
    let array = format!("{}/vectors.npy", folder.path().display());
    peer(&["make", &array, &ROWS.to_string()])?;
    let [imported, loaded] = medians(5, || {
        Ok([in_memory(&array, ROWS)?, peer(&["load", &array])?])
    })?;
    table.time(
        "A 1M × 384 `.npy` onto atoms",
        imported,
        &[("`numpy.load`", loaded)],
    );
    Ok(())
}
