//! Kernel launches from a script, beside bare OpenCL on the same device.

use opencl_values::{Device, DeviceKind, Selector};

use crate::bare::launches::Plain;
use crate::measure::{Result, medians, python, seconds};
use crate::table::Table;

const SAMPLES: usize = 21;
const SMALL: usize = 256;

/// A piece of work: its title, its procedure in `jobs.scm`, and one round of it in bare OpenCL.
type Case = (&'static str, &'static str, fn(&Plain));

const IN_A_ROW: Case = ("calls in a row", "in-a-row", Plain::launch);
const ALL_DIFFERENT: Case = ("calls with a new scalar", "all-different", |plain| {
    plain.raise_bound();
    plain.launch();
});
const WITH_A_WAIT: Case = ("call and wait", "with-a-wait", launch_and_finish);
const WITH_A_READ: Case = ("call and read", "with-a-read", |plain| {
    plain.launch();
    plain.read(&mut [0.0; SMALL]);
});
const WRITE_AND_READ: Case = (
    "`*-write-*` and `*-read-*`",
    "write-and-read",
    launch_and_finish,
);

fn launch_and_finish(plain: &Plain) {
    plain.launch();
    plain.finish();
}

pub fn on_cpu(table: &mut Table) -> Result {
    measure(table, Device::open(&"Portable:".parse()?)?, "Portable:")
}

pub fn on_gpu(table: &mut Table) -> Result {
    table.ask(&mut python("launches"))?;
    measure(table, Device::open(&Selector::Gpu)?, "gpu")
}

fn measure(table: &mut Table, device: Device, name: &str) -> Result {
    let mut scheme = atomese::interpreter();
    scheme.eval(&format!(
        "(define device-name {name:?}) {}",
        include_str!("../scripts/jobs.scm")
    ))?;
    table.uses(device);
    let large = if device.info().kind == DeviceKind::Cpu {
        1 << 23
    } else {
        1 << 27
    };
    let small_cases = [
        IN_A_ROW,
        ALL_DIFFERENT,
        WITH_A_WAIT,
        WITH_A_READ,
        WRITE_AND_READ,
    ];
    for (len, times, cases) in [(SMALL, 2000, &small_cases[..]), (large, 10, &[WITH_A_WAIT])] {
        let plain = Plain::new(device.info().position, len)?;
        scheme.eval(&format!("(prepare {len})"))?;
        for (title, procedure, round) in cases {
            let [ours, theirs] = medians(SAMPLES, || {
                let ours =
                    seconds(|| Ok(scheme.eval(&format!("({procedure} {times})")).map(drop)?))?;
                let theirs = seconds(|| {
                    (0..times).for_each(|_| round(&plain));
                    plain.finish();
                    Ok(())
                })?;
                Ok([ours, theirs].map(|all| all / f64::from(times)))
            })?;
            table.time(
                &format!("2^{}, {title}", len.ilog2()),
                ours,
                &[("bare OpenCL", theirs)],
            );
        }
        let mut expected = [0.0; SMALL];
        plain.read(&mut expected);
        assert_eq!(
            scheme.eval("(cog-value-ref out 255)")?.to_f64(),
            Some(expected[255])
        );
    }
    Ok(())
}
