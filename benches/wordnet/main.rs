//! Loads WordNet and counts its word pairs from scripts, beside compiled Guile with a hash table.
//!
//! `scripts/make-wordnet.py data && cargo bench --bench wordnet` needs `guile` on the path.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::Command;

const RUNS: usize = 5;

/// For each step: its answer, and its times.
type Steps = BTreeMap<String, (String, Vec<f64>)>;

fn run(program: &str, script: &str, steps: &mut Steps) -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let output = Command::new(program)
        .arg("-s")
        .arg(root.join("benches/wordnet").join(script))
        .arg(root.join("data"))
        .output()?;
    if !output.status.success() {
        return Err(
            format!("{program} {script}: {}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    for line in String::from_utf8(output.stdout)?.lines() {
        let [name, seconds, answer] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        steps.entry(name.into()).or_insert((answer.into(), Vec::new())).1.push(seconds.parse()?);
    }
    Ok(())
}

fn median(times: &mut [f64]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut ours, mut theirs) = (Steps::new(), Steps::new());
    for _ in 0..RUNS {
        run(env!("CARGO_BIN_EXE_atomese"), "load.scm", &mut ours)?;
        run(env!("CARGO_BIN_EXE_atomese"), "counting.scm", &mut ours)?;
        run("guile", "peer.scm", &mut theirs)?;
    }
    println!("| Step | Answer | Atomese, s | Guile with a hash table, s | Ratio |");
    for ((name, (answer, mut times)), (expected, mut peer_times)) in
        ours.into_iter().zip(theirs.into_values())
    {
        if answer != expected {
            return Err(format!("{name} gives {answer}, but {expected} under Guile").into());
        }
        let (ours, theirs) = (median(&mut times), median(&mut peer_times));
        println!("| {name} | {answer} | {ours:.2} | {theirs:.2} | {:.1} |", theirs / ours);
    }
    Ok(())
}
