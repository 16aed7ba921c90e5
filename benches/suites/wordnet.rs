//! Loads WordNet and counts its word pairs from scripts, beside compiled Guile with a hash table, and DuckDB.

use std::process::Command;

use crate::measure::{Result, atomese, medians, python, steps};
use crate::table::Table;

pub const LOAD: (&str, usize) = ("load", 939_942);
const COUNT: (&str, usize) = ("count-pairs", 14_316);

pub fn measure(table: &mut Table) -> Result {
    let ours = |script, step| medians(5, || steps(atomese().args([script, "data"]), [step]));
    let ([load], [count]) = (
        ours("benches/scripts/load.scm", LOAD)?,
        ours("benches/scripts/counting.scm", COUNT)?,
    );
    let peer = steps(
        Command::new("guile").args(["benches/peers/wordnet.scm", "data"]),
        [LOAD, COUNT],
    )?;
    let [duckdb] = medians(5, || {
        steps(python("jobs").args([COUNT.0, "data/glosses.tsv"]), [COUNT])
    })?;
    table.time("`load-file` of 939,942 atoms", load, &[("Guile", peer[0])]);
    table.time(
        "Counting the word pairs of all glosses",
        count,
        &[("Guile", peer[1]), ("DuckDB", duckdb)],
    );
    Ok(())
}
