//! Kernel launches from a script, beside bare OpenCL on the same device in the same run.
//!
//! `cargo bench --bench devices`. `ATOMESE_DEVICE` picks the device. `peers.py` measures PyTorch
//! and CuPy on the same work.

mod plain;

use std::error::Error;
use std::time::Instant;

use opencl_values::{Device, DeviceKind};
use plain::Plain;
use sexpr::Interpreter;

const SAMPLES: usize = 21;
const SMALL: usize = 256;

/// A piece of work: its title, its procedure in `jobs.scm`, and one round of it in bare OpenCL.
type Case = (&'static str, &'static str, fn(&Plain));

const IN_A_ROW: Case = ("calls in a row", "in-a-row", Plain::launch);
const ALL_DIFFERENT: Case = ("the same, a new scalar", "all-different", |plain| {
    plain.raise_bound();
    plain.launch();
});
const WITH_A_WAIT: Case = ("call and wait", "with-a-wait", launch_and_finish);
const WITH_A_READ: Case = ("call and read", "with-a-read", |plain| {
    plain.launch();
    plain.read(&mut [0.0; SMALL]);
});
const WRITE_AND_READ: Case = ("*-write-* and *-read-*", "write-and-read", launch_and_finish);

fn launch_and_finish(plain: &Plain) {
    plain.launch();
    plain.finish();
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut scheme = atomese::interpreter();
    scheme.eval(include_str!("jobs.scm"))?;
    let info = Device::opened()[0].info();
    let large = if info.kind == DeviceKind::Cpu { 1 << 23 } else { 1 << 27 };
    println!("{} ({}, driver {}); medians of {SAMPLES}", info.name, info.platform, info.driver);
    println!("{:>10} {:24} {:>12} {:>12} {:>6}", "f64", "a + b", "script", "plain", "ratio");

    let small_cases = [IN_A_ROW, ALL_DIFFERENT, WITH_A_WAIT, WITH_A_READ, WRITE_AND_READ];
    for (len, times, cases) in [(SMALL, 2000, &small_cases[..]), (large, 10, &[WITH_A_WAIT])] {
        let plain = Plain::new(info.position, len)?;
        scheme.eval(&format!("(prepare {len})"))?;
        for case in cases {
            let [ours, theirs] = measure(&mut scheme, &plain, case, times)?;
            print!("{len:10} {:24} {ours:9.2} µs {theirs:9.2} µs {:6.3}", case.0, ours / theirs);
            let [ours, theirs] = [ours, theirs].map(|time| 24.0 * len as f64 / time / 1e3);
            if len == large {
                print!("   {ours:.0} and {theirs:.0} GB/s");
            }
            println!();
        }
        let mut expected = [0.0; SMALL];
        plain.read(&mut expected);
        assert_eq!(scheme.eval("(cog-value-ref out 255)")?.to_f64(), Some(expected[255]));
    }
    Ok(())
}

/// The median microseconds of one round, from the script and in bare OpenCL. The two take turns.
fn measure(
    scheme: &mut Interpreter,
    plain: &Plain,
    (_, procedure, round): &Case,
    times: u32,
) -> sexpr::Result<[f64; 2]> {
    let each = |start: Instant| start.elapsed().as_secs_f64() * 1e6 / f64::from(times);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        let start = Instant::now();
        scheme.eval(&format!("({procedure} {times})"))?;
        ours.push(each(start));

        let start = Instant::now();
        (0..times).for_each(|_| round(plain));
        plain.finish();
        theirs.push(each(start));
    }
    Ok([ours, theirs].map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[SAMPLES / 2]
    }))
}
