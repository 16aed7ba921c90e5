//! Transfers, allocation, streaming and array arithmetic, beside bare OpenCL, PyOpenCL and CuPy.

use std::time::Instant;

use atomese::{AtomSpace, Context, Formula, Placement, Session, Value};
use opencl_values::{Array, Device, ElementType, HostArray, Program, Range, Selector};

use crate::bare::transfers::Plain;
use crate::measure::{Result, median, middle, python};
use crate::table::{Table, duration};

const SOURCE: &str = "
kernel void set(global uint *x, uint to) { x[get_global_id(0)] = to; }
kernel void add(global double *out, global const double *a, global const double *b)
{ size_t i = get_global_id(0); out[i] = a[i] + b[i]; }
kernel void churn(global ulong *cell, ulong rounds)
{ ulong x = cell[0]; while (rounds--) x = (x ^ (x >> 7)) * 6364136223846793005UL + 1; cell[0] = x; }";

/// The words in 8 MiB.
const WORDS: usize = 2 << 20;

/// The median seconds of `work`, after a round to warm up.
fn time(samples: usize, mut work: impl FnMut() -> Result) -> Result<f64> {
    work()?;
    median(samples, 1, work)
}

pub fn measure(table: &mut Table) -> Result {
    opencl_values::register();
    let (device, len) = (Device::open(&Selector::Gpu)?, 1 << 27);
    table.uses(device);
    table.ask(&mut python("arrays"))?;
    let mut context = Context::new(&Session::new(), AtomSpace::new());
    context.set_placement(Placement::Device("gpu".into()));

    let upload_rate = transfers(table, device, len)?;
    streaming(table, device, &mut context, len, upload_rate)?;
    launches(table, &Program::from_source(device, "bench.cl", SOURCE)?)?;
    arithmetic(table, device, &mut context, len)
}

/// Returns our rate of uploading ordinary memory.
fn transfers(table: &mut Table, device: Device, len: usize) -> Result<f64> {
    let (mut plain, array) = (
        Plain::new(device.info().position, len)?,
        Array::zeros(ElementType::F64, &[len])?,
    );
    array.move_to(device)?;
    let (mut pinned, mut ordinary) = (
        HostArray::pinned(device, len)?,
        [vec![1.0; len], vec![1.0; len]],
    );
    let [first, second] = &mut ordinary;
    let (rate, mut last) = (|seconds: f64| 8e-9 * len as f64 / seconds, 0.0);
    for (kind, ours, theirs) in [
        ("pinned", &mut pinned[..], plain.pinned()?),
        ("ordinary", first, second),
    ] {
        let up = [
            time(7, || Ok(array.write_from(ours)?))?,
            time(5, || {
                plain.upload(theirs);
                Ok(())
            })?,
        ];
        let down = [
            time(7, || Ok(array.read_into(ours)?))?,
            time(5, || {
                plain.download(theirs);
                Ok(())
            })?,
        ];
        for (way, [ours, theirs]) in [("Upload", up), ("Download", down)] {
            let work = format!("{way}, {kind} memory");
            let peers = [("bare OpenCL", theirs)]
                .into_iter()
                .chain(table.peers_of(&work));
            let peers = Vec::from_iter(peers.map(|(peer, time)| (peer.to_owned(), rate(time))));
            let peers = Vec::from_iter(peers.iter().map(|(peer, rate)| (&**peer, *rate)));
            table.rate(&work, "GB/s", rate(ours), &peers);
        }
        last = rate(up[0]);
    }
    Ok(last)
}

fn streaming(
    table: &mut Table,
    device: Device,
    context: &mut Context,
    len: usize,
    upload_rate: f64,
) -> Result {
    let budget = device.memory().budget;
    device.set_budget(4 * len)?;
    let [a, b] = [1.0, 2.0].map(|number| Formula::from(Value::from(vec![number; len])));
    let mut kept = Vec::new();
    for (title, formula, first, keeps) in [
        ("`sum(a * b)`", (&a * &b).sum(), 2.0 * len as f64, false),
        ("`a + b` into fresh memory", &a + &b, 3.0, true),
        ("`a + b`", &a + &b, 3.0, false),
    ] {
        let seconds = time(5, || {
            let result = formula.compute(context)?.to_floats()?;
            assert_eq!(result[0], first);
            kept.extend(keeps.then_some(result));
            Ok(())
        })?;
        let rate = 16e-9 * len as f64 / seconds;
        table.rate(
            &format!("{title}, on four times the budget"),
            "GB/s in",
            rate,
            &[("our upload", upload_rate)],
        );
    }
    Ok(device.set_budget(budget)?)
}

fn launches(table: &mut Table, program: &Program) -> Result {
    let (device, set) = (program.device(), program.kernel("set")?);
    let fresh = || Array::unspecified(ElementType::U32, &[WORDS]);
    let kept = fresh()?;
    let in_a_row = |launch: &dyn Fn() -> opencl_values::Result<()>| {
        time(21, || {
            Ok((0..200)
                .try_for_each(|_| launch())
                .and_then(|()| device.finish())?)
        })
        .map(|all| all / 200.0)
    };
    let alone = in_a_row(&|| set.call([(&kept).into(), 1.into()]).map(drop))?;
    let allocating = in_a_row(&|| set.call([fresh()?.into(), 1.into()]).map(drop))?;
    table.time(
        "Allocate, use and drop 8 MiB",
        allocating,
        &[("the launch alone", alone)],
    );

    let [out, a, b] = [0.0, 1.0, 2.0].map(|number| Array::from(vec![number; 256]));
    let add = program.kernel("add")?;
    table.time(
        "256 elements, calls in a row",
        in_a_row(&|| add.call([&out, &a, &b].map(Into::into)).map(drop))?,
        &[],
    );

    let finished = [(); 5].map(|()| set.call([fresh()?.into(), 7.into()]));
    device.finish()?;
    let rounds = 80_000_000;
    let long = program.kernel("churn")?.job(
        [Array::from(vec![1_u64]).into(), rounds.into()],
        Range::default(),
    )?;
    let (start, mut times) = (Instant::now(), Vec::new());
    long.run()?;
    std::thread::sleep(std::time::Duration::from_millis(100));
    for job in finished {
        let start = Instant::now();
        assert_eq!(
            job?.array(0).ok_or("no output")?.read::<u32>()?[WORDS - 1],
            7
        );
        times.push(start.elapsed().as_secs_f64());
    }
    assert!(!long.is_finished());
    long.wait()?;
    let (first, kernel) = (duration(times[0]), duration(start.elapsed().as_secs_f64()));
    let beside = format!("the first of five {first}; the kernel takes {kernel}");
    table.row(
        "Reading 8 MiB beside a kernel",
        &duration(middle(times)),
        &beside,
    );
    Ok(())
}

fn arithmetic(table: &mut Table, device: Device, context: &mut Context, len: usize) -> Result {
    let matrix = |number| -> Result<Formula> {
        let array = Array::filled(ElementType::F64, &[len >> 14, 1 << 14], number)?;
        Ok(array.move_to(device).map(|()| Value::from(array).into())?)
    };
    let (a, b) = (matrix(1.5)?, matrix(2.5)?);
    for (title, formula) in [
        ("add", &a + &b),
        ("dot", (&a * &b).sum()),
        ("sum along axis 0", a.sum().along(0)),
        ("sum along axis 1", a.sum().along(1)),
    ] {
        let seconds = time(41, || {
            let _result = formula.compute(context)?;
            Ok(device.finish()?)
        })?;
        table.time(title, seconds, &[]);
    }
    Ok(())
}
