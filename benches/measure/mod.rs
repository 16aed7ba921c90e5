//! Times our side of a benchmark, and prints it beside the peers'.

use std::env;
use std::process::{Command, Stdio};
use std::time::Instant;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// With this set, NVIDIA's driver keeps no builds on disk. The peers may keep theirs.
pub const NO_CACHE: &str = "CUDA_CACHE_DISABLE";

/// The lines that a Python script printed: work, peer and microseconds.
pub struct Peers(Vec<(String, String, f64)>);

impl Peers {
    pub fn measure(script: &str, part: &str) -> Self {
        let mut python = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
        python.args(["-c", script, part]).env_remove(NO_CACHE);
        let printed = python.stderr(Stdio::inherit()).output().map(|it| it.stdout);
        let row = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
            [work, peer, micros] => Some((work.into(), peer.into(), micros.parse().ok()?)),
            _ => None,
        };
        Self(
            String::from_utf8_lossy(&printed.unwrap_or_default()).lines().filter_map(row).collect(),
        )
    }

    pub fn of(&self, work: &str) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().filter(move |row| row.0 == work).map(|row| (&*row.1, row.2))
    }

    pub fn report(&self, work: &str, ours: f64) {
        let peers =
            self.of(work).map(|(peer, time)| format!("  {peer} {time:.1} ({:.2} ×)", time / ours));
        println!("{work:24} {ours:11.1} µs{}", peers.collect::<String>());
    }
}

/// The median microseconds of a round, of which `run` does so many `times`.
pub fn median(samples: usize, times: u32, mut run: impl FnMut() -> Result) -> Result<f64> {
    let mut all = Vec::new();
    for _ in 0..samples {
        let start = Instant::now();
        run()?;
        all.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(times));
    }
    all.sort_by(f64::total_cmp);
    Ok(all[samples / 2])
}
