//! Importing WordNet's triples beside Ladybug's `COPY`, and a million vectors beside `numpy.load`.
//!
//! `scripts/make-wordnet.py data && pip install ladybug numpy && cargo bench --bench interchange`
//!
//! Our time is that of the whole process; a peer's is that of its work alone.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

const RUNS: usize = 5;
const ROWS: usize = 1_000_000;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// What a command prints, and its seconds.
fn run(command: &mut Command) -> Outcome<(String, f64)> {
    let start = Instant::now();
    let output = command.output()?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    match output.status.success() {
        true => Ok((printed, start.elapsed().as_secs_f64())),
        false => Err(format!("{command:?}: {printed}").into()),
    }
}

fn peer(arguments: &[&str]) -> Outcome<f64> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/interchange/peers.py");
    Ok(run(Command::new("python3").arg(script).args(arguments))?.0.trim().parse()?)
}

/// The command must say that it imported so many records.
fn ours(arguments: &[&str], records: usize) -> Outcome<f64> {
    let (printed, seconds) = run(Command::new(env!("CARGO_BIN_EXE_atomese")).args(arguments))?;
    assert!(printed.contains(&format!(" {records}")), "{printed}");
    Ok(seconds)
}

fn in_memory(file: &str, records: usize) -> Outcome<f64> {
    let script =
        "(use-modules (opencog interchange)) (display (import-file (cadr (command-line))))";
    ours(&["-c", script, file], records)
}

/// The two take turns, each round in a new folder.
fn compare(title: &str, peer: &str, round: impl Fn(&str) -> Outcome<[f64; 2]>) -> Outcome<()> {
    let rounds = (0..RUNS).map(|_| round(&tempfile::tempdir()?.path().to_string_lossy()));
    let rounds: Vec<_> = rounds.collect::<Outcome<_>>()?;
    let [ours, theirs] = [0, 1].map(|side| {
        let mut times = Vec::from_iter(rounds.iter().map(|round| round[side]));
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    });
    println!("{title:28} {ours:6.3} s, {peer} {theirs:6.3} s: {:.2} of its time", ours / theirs);
    Ok(())
}

fn main() -> Outcome<()> {
    let data = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or("data".into());
    let triples = format!("{data}/triples.tsv");
    let count =
        std::fs::read_to_string(&triples).map_err(|it| format!("{triples}: {it}"))?.lines().count();
    compare("triples into memory", "Ladybug", |folder| {
        Ok([in_memory(&triples, count)?, peer(&["copy", &triples, ":memory:", folder])?])
    })?;
    compare("triples into a database", "Ladybug", |folder| {
        let imported = ours(&["import", &triples, "--db", &format!("{folder}/ours")], count)?;
        Ok([imported, peer(&["copy", &triples, &format!("{folder}/theirs"), folder])?])
    })?;

    let folder = tempfile::tempdir()?;
    let array = format!("{}/vectors.npy", folder.path().display());
    peer(&["make", &array, &ROWS.to_string()])?;
    compare("1M × 384 floats onto atoms", "numpy.load", |_| {
        Ok([in_memory(&array, ROWS)?, peer(&["load", &array])?])
    })
}
