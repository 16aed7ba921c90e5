//! Times work in this process, and collects the figures that other processes print.

use std::env;
use std::process::{Command, Stdio};
use std::time::Instant;

use opencl_values::Profile;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// With this set, NVIDIA's driver keeps no builds on disk. The peers may keep theirs.
pub const NO_CACHE: &str = "CUDA_CACHE_DISABLE";
const PART: &str = "BENCH_PART";

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn resident_bytes() -> Result<f64> {
    let sizes = std::fs::read_to_string("/proc/self/statm")?;
    Ok(sizes
        .split(' ')
        .nth(1)
        .ok_or("no resident size")?
        .parse::<f64>()?
        * 4096.0)
}

pub fn middle(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn seconds(work: impl FnOnce() -> Result) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// The median seconds of a round, of which `work` does so many `times`.
pub fn median(samples: usize, times: u32, mut work: impl FnMut() -> Result) -> Result<f64> {
    let all: Result<Vec<_>> = (0..samples).map(|_| seconds(&mut work)).collect();
    Ok(middle(all?) / f64::from(times))
}

/// With `--profile`, does `work` once more, and prints what the devices did for it.
pub fn profile(work: impl FnOnce() -> Result) -> Result {
    if env::args().any(|argument| argument == "--profile") {
        Profile::start()?;
        work()?;
        eprintln!("{}", Profile::stop()?);
    }
    Ok(())
}

/// The median of each column.
pub fn medians<const N: usize>(
    samples: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let all = (0..samples).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|column| {
        middle(all.iter().map(|row| row[column]))
    }))
}

pub fn atomese() -> Command {
    Command::new(env!("CARGO_BIN_EXE_atomese"))
}

pub fn python(script: &str) -> Command {
    let mut python = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
    python
        .arg("-B")
        .arg(format!("benches/peers/{script}.py"))
        .env_remove(NO_CACHE);
    python
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    match output.map_err(|error| format!("cannot run {command:?}: {error}"))? {
        output if output.status.success() => Ok(String::from_utf8(output.stdout)?),
        _ => Err(format!("{command:?} failed").into()),
    }
}

/// The seconds of each step of a script, which prints `NAME SECONDS ANSWER` and must give these answers.
pub fn steps<const N: usize>(
    command: &mut Command,
    wanted: [(&str, usize); N],
) -> Result<[f64; N]> {
    let (printed, mut times) = (output(command)?, [0.0; N]);
    for ((name, answer), time) in wanted.into_iter().zip(&mut times) {
        let figures = printed
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().split_once(' '));
        match figures {
            Some((seconds, got)) if got.parse() == Ok(answer as f64) => *time = seconds.parse()?,
            _ => {
                return Err(
                    format!("{name} should give {answer}, but the output is {printed}").into(),
                );
            }
        }
    }
    Ok(times)
}

/// The part that [`in_fresh_process`] started this process for.
pub fn part() -> Option<String> {
    env::var(PART).ok()
}

/// The figures that [`crate::suites::measure_part`] prints, with a pool of so many threads.
pub fn in_fresh_process<const N: usize>(part: &str, threads: usize) -> Result<[f64; N]> {
    run_part(Command::new(env::current_exe()?), part, threads)
}

/// The same, in a process whose allocator gives freed memory back at once.
pub fn in_thrifty_process<const N: usize>(part: &str, threads: usize) -> Result<[f64; N]> {
    let mut child = Command::new(env::current_exe()?);
    child.env("MIMALLOC_PURGE_DELAY", "0");
    run_part(child, part, threads)
}

fn run_part<const N: usize>(mut child: Command, part: &str, threads: usize) -> Result<[f64; N]> {
    let printed = output(
        child
            .env(PART, part)
            .env("RAYON_NUM_THREADS", threads.to_string()),
    )?;
    let figures = printed.split_whitespace().map(|figure| Ok(figure.parse()?));
    Ok(figures.collect::<Result<Vec<f64>>>()?[..].try_into()?)
}
