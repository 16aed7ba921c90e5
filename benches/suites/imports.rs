//! Imports WordNet's triples beside Ladybug's `COPY`, and a million vectors beside `numpy.load`.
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
        if is_whole { Ok(()) } else { Err(printed.into()) }
    })
}

fn in_memory(file: &str, records: usize) -> Result<f64> {
    let script =
        "(use-modules (opencog interchange)) (display (import-file (cadr (command-line))))";
    ours(&["-c", script, file], records)
}

pub fn measure(table: &mut Table) -> Result {
    // The two take turns, each round in a new folder.
    let mut compare = |work, peer, round: &dyn Fn(&str) -> Result<[f64; 2]>| -> Result {
        let [ours, theirs] = medians(5, || round(&tempfile::tempdir()?.path().to_string_lossy()))?;
        table.time(work, ours, &[(peer, theirs)]);
        Ok(())
    };
    let count = std::fs::read_to_string(TRIPLES)?.lines().count();
    compare("`triples.tsv` into memory", "Ladybug", &|folder| {
        Ok([in_memory(TRIPLES, count)?, peer(&["copy", TRIPLES, ":memory:", folder])?])
    })?;
    compare("`triples.tsv` into a database", "Ladybug", &|folder| {
        let imported = ours(&["import", TRIPLES, "--db", &format!("{folder}/ours")], count)?;
        Ok([imported, peer(&["copy", TRIPLES, &format!("{folder}/theirs"), folder])?])
    })?;

    let folder = tempfile::tempdir()?;
    let array = format!("{}/vectors.npy", folder.path().display());
    peer(&["make", &array, &ROWS.to_string()])?;
    compare("A 1M × 384 `.npy` onto atoms", "`numpy.load`", &|_| {
        Ok([in_memory(&array, ROWS)?, peer(&["load", &array])?])
    })
}
