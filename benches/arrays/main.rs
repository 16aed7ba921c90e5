//! Transfers, allocation, streaming and array arithmetic, beside bare OpenCL in the same run.
//!
//! `cargo bench --bench arrays`. `ATOMESE_DEVICE` picks the device. `peers.py` measures PyOpenCL
//! and CuPy on the same work.

mod plain;

use std::time::Instant;

use atomese::{AtomSpace, Context, Formula, Placement, Session, Value};
use opencl_values::{Array, Device, DeviceKind, ElementType, HostArray, Program, Range};
use plain::Plain;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const SOURCE: &str = "
kernel void set(global uint *x, uint to) { x[get_global_id(0)] = to; }
kernel void add(global double *out, global const double *a, global const double *b)
{ size_t i = get_global_id(0); out[i] = a[i] + b[i]; }
kernel void churn(global ulong *cell, ulong rounds)
{ ulong x = cell[0]; while (rounds--) x = (x ^ (x >> 7)) * 6364136223846793005UL + 1; cell[0] = x; }";

/// The words in 8 MiB.
const WORDS: usize = 2 << 20;

/// The median seconds of `work`, after a round to warm up.
fn time(samples: usize, mut work: impl FnMut() -> Outcome) -> Outcome<f64> {
    work()?;
    let mut times = Vec::new();
    for _ in 0..samples {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[samples / 2])
}

fn main() -> Outcome {
    opencl_values::register();
    let name = std::env::var("ATOMESE_DEVICE").unwrap_or_else(|_| ":".into());
    let device = Device::open(&name.parse()?)?;
    device.set_shares_memory(false);
    let info = device.info();
    let len = if info.kind == DeviceKind::Cpu { 1 << 24 } else { 1 << 27 };
    println!("{} (driver {}); vectors of {} MiB", info.name, info.driver, len >> 17);
    let mut context = Context::new(&Session::new(), AtomSpace::new());
    context.set_placement(Placement::Device(name));

    let upload_rate = transfers(device, len)?;
    streaming(device, &mut context, len, upload_rate)?;
    launches(&Program::from_source(device, "bench.cl", SOURCE)?)?;
    arithmetic(device, &mut context, len)
}

/// Returns our rate of uploading ordinary memory.
fn transfers(device: Device, len: usize) -> Outcome<f64> {
    let (mut plain, array) =
        (Plain::new(device.info().position, len)?, Array::zeros(ElementType::F64, &[len])?);
    array.move_to(device)?;
    let (mut pinned, mut ordinary) =
        (HostArray::pinned(device, len)?, [vec![1.0; len], vec![1.0; len]]);
    let [first, second] = &mut ordinary;
    let (rate, mut last) = (|seconds: f64| 8e-9 * len as f64 / seconds, 0.0);
    for (kind, ours, theirs) in
        [("pinned", &mut pinned[..], plain.pinned()?), ("ordinary", first, second)]
    {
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
        for (way, [ours, theirs]) in [("upload", up.map(rate)), ("download", down.map(rate))] {
            println!("{way:8} {kind:8} {ours:6.1} GB/s, plain {theirs:6.1}: {:.2}", ours / theirs);
        }
        last = rate(up[0]);
    }
    Ok(last)
}

fn streaming(device: Device, context: &mut Context, len: usize, upload_rate: f64) -> Outcome {
    let budget = device.memory().budget;
    device.set_budget(4 * len)?;
    let [a, b] = [1.0, 2.0].map(|number| Formula::from(Value::from(vec![number; len])));
    let mut kept = Vec::new();
    for (title, formula, first, keeps) in [
        ("sum(a * b)", (&a * &b).sum(), 2.0 * len as f64, false),
        ("a + b, each result in fresh memory,", &a + &b, 3.0, true),
        ("a + b", &a + &b, 3.0, false),
    ] {
        let seconds = time(5, || {
            let result = formula.compute(context)?.to_floats()?;
            assert_eq!(result[0], first);
            kept.extend(keeps.then_some(result));
            Ok(())
        })?;
        let rate = 16e-9 * len as f64 / seconds;
        println!(
            "{title} over four times the budget: {rate:.1} GB/s of input, {:.2} of the upload rate",
            rate / upload_rate
        );
    }
    Ok(device.set_budget(budget)?)
}

fn launches(program: &Program) -> Outcome {
    let (device, set) = (program.device(), program.kernel("set")?);
    let fresh = || Array::unspecified(ElementType::U32, &[WORDS]);
    let kept = fresh()?;
    let in_a_row = |launch: &dyn Fn() -> opencl_values::Result<()>| {
        time(21, || Ok((0..200).try_for_each(|_| launch()).and_then(|()| device.finish())?))
            .map(|all| all * 1e6 / 200.0)
    };
    let alone = in_a_row(&|| set.call([(&kept).into(), 1.into()]).map(drop))?;
    let allocating = in_a_row(&|| set.call([fresh()?.into(), 1.into()]).map(drop))?;
    println!(
        "allocate, use and drop 8 MiB: {allocating:.2} µs, the launch alone {alone:.2}: {:.2}",
        allocating / alone
    );

    let [out, a, b] = [0.0, 1.0, 2.0].map(|number| Array::from(vec![number; 256]));
    let add = program.kernel("add")?;
    println!(
        "256 elements, calls in a row: {:.2} µs",
        in_a_row(&|| add.call([&out, &a, &b].map(Into::into)).map(drop))?
    );

    let finished = [(); 5].map(|()| set.call([fresh()?.into(), 7.into()]));
    device.finish()?;
    let rounds = if device.info().kind == DeviceKind::Cpu { 600_000_000 } else { 80_000_000 };
    let long = program
        .kernel("churn")?
        .job([Array::from(vec![1_u64]).into(), rounds.into()], Range::default())?;
    let (start, mut slowest) = (Instant::now(), 0_f64);
    long.run()?;
    std::thread::sleep(std::time::Duration::from_millis(100));
    for job in finished {
        let start = Instant::now();
        assert_eq!(job?.array(0).ok_or("no output")?.read::<u32>()?[WORDS - 1], 7);
        slowest = slowest.max(start.elapsed().as_secs_f64() * 1e3);
    }
    assert!(!long.is_finished());
    long.wait()?;
    println!(
        "reading 8 MiB beside a kernel of {:.1} s: {slowest:.2} ms at worst",
        start.elapsed().as_secs_f64()
    );
    Ok(())
}

fn arithmetic(device: Device, context: &mut Context, len: usize) -> Outcome {
    let matrix = |number| -> Outcome<Formula> {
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
        println!("{title:16} {:9.1} µs", seconds * 1e6);
    }
    Ok(())
}
