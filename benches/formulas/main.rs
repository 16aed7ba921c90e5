//! Formulas beside their peers in the same run: NumPy and numexpr, or PyTorch and CuPy.
//!
//! `cargo bench --bench formulas [-- cpu | gpu]`. `PYTHON` names the interpreter that has the peers.

#[path = "../measure/mod.rs"]
mod measure;

use std::env;
use std::process::{Command, ExitCode};

use atomspace::types::{AnchorNode, PredicateNode};
use atomspace::{AtomSpace, Context, Formula, Placement, Session};
use measure::{NO_CACHE, Peers, Result, median};
use opencl_values::{Device, Selector};
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use sexpr::Interpreter;

const SAMPLES: usize = 15;

fn main() -> Result<ExitCode> {
    if env::var_os(NO_CACHE).is_none() {
        let mut again = Command::new(env::current_exe()?);
        let status = again.args(env::args_os().skip(1)).env(NO_CACHE, "1").status()?;
        return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let asked = |part| env::args().any(|argument| argument == part);
    let mut scheme = atomese::interpreter();
    scheme.eval(include_str!("work.scm"))?;
    if !asked("gpu") {
        on_cpu(&mut scheme)?;
    }
    if !asked("cpu") {
        match Device::open(&Selector::Gpu) {
            Ok(device) => on_gpu(&mut scheme, device)?,
            Err(error) => println!("No GPU is measured: {error}"),
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn scripted(scheme: &mut Interpreter, call: &str, times: u32) -> Result<f64> {
    let text = format!("({call} {times})");
    median(SAMPLES, times, || Ok(scheme.eval(&text).map(drop)?))
}

fn on_cpu(scheme: &mut Interpreter) -> Result {
    println!("The CPU, {} cores; medians of {SAMPLES}", std::thread::available_parallelism()?);
    let peers = Peers::measure(include_str!("peers.py"), "cpu");
    scheme.eval("(cog-set-placement! \"cpu\") (fill-inputs! 'FloatValue 4000000)")?;
    peers.report("formula", scripted(scheme, "read formula", 10)?);

    let space = AtomSpace::new();
    let holder = space.node(AnchorNode, "data")?;
    let stored = |name, numbers: [f64; 5]| -> Result<Formula> {
        let key = space.node(PredicateNode, name)?;
        space.set_value(&holder, &key, numbers)?;
        Ok(Formula::value_of(&holder, &key))
    };
    let (a, b) = (stored("a", [1., 2., 3., 4., 5.])?, stored("b", [2., 3., 5., 7., 11.])?);
    let c = stored("c", [1., 1., 2., 3., 5.])?;
    let mut context = Context::new(&Session::new(), space.clone());
    context.set_placement(Placement::Auto);
    let long = ((&a * &b + &c) * (&a - &c) / (&b + 1.0)).sum();
    for (name, formula) in [("dot", (&a * &b).sum()), ("formula", long)] {
        let atom = space.add(formula.as_atom())?;
        let atoms = space.len();
        let micros = median(101, 5000, || {
            Ok((0..5000)
                .try_for_each(|_| context.execute(&atom).map(std::hint::black_box).map(drop))?)
        })?;
        let growth = space.len() - atoms;
        println!("{name} on five numbers, from Rust: {:.0} ns, {growth} new atoms", micros * 1e3);
    }
    Ok(())
}

fn on_gpu(scheme: &mut Interpreter, device: Device) -> Result {
    println!("{} (driver {}); medians of {SAMPLES}", device.info().name, device.info().driver);
    let peers = Peers::measure(include_str!("peers.py"), "gpu");
    scheme.eval("(cog-set-placement! \"gpu\") (fill-inputs! 'FloatValue (expt 2 27))")?;

    let explained = scheme.eval("(with-output-to-string (lambda () (cog-explain formula)))")?;
    let source: String = explained.to_string().split_inclusive('\n').skip(1).collect();
    let first = median(1, 1, || Ok(scheme.eval("(read formula 1)").map(drop)?))?;
    let (platform, within) = device.info().position;
    let id = get_platforms()?[platform].get_devices(CL_DEVICE_TYPE_ALL)?[within];
    let plain = opencl3::context::Context::from_device(&opencl3::device::Device::new(id))?;
    let mut builds = 0;
    let build = median(3, 1, || {
        builds += 1;
        let source = format!("{source}\nconstant int unseen = {builds};");
        Ok(Program::create_and_build_from_source(&plain, &source, "").map(drop)?)
    })?;
    peers.report("first run", first);
    println!("  {:.2} × a plain build of its source, {build:.0} µs", first / build);

    let formula = scripted(scheme, "awaited formula", 10)?;
    peers.report("formula", formula);
    let mut quickest_dot = peers.of("dot f64 2^27").fold(f64::INFINITY, |best, it| best.min(it.1));
    for (ty, kind) in [("Float32Value", "f32"), ("FloatValue", "f64")] {
        for power in [10, 13, 16, 19, 22, 24, 27] {
            scheme.eval(&format!("(fill-inputs! '{ty} (expt 2 {power}))"))?;
            for work in ["add", "dot"] {
                let times = if power < 24 { 200 } else { 10 };
                let ours = scripted(scheme, &format!("awaited {work}"), times)?;
                peers.report(&format!("{work} {kind} 2^{power}"), ours);
                if (work, kind, power) == ("dot", "f64", 27) {
                    quickest_dot = quickest_dot.min(ours);
                }
            }
        }
    }
    let rate = |vectors: f64, micros: f64| vectors * f64::from(1 << 30) / micros / 1e3;
    let (reached, limit) = (rate(3.0, formula), rate(2.0, quickest_dot));
    let share = 100.0 * reached / limit;
    println!("The formula reads {reached:.0} GB/s: {share:.1}% of the quickest dot's {limit:.0}");
    scheme.eval("(fill-inputs! 'FloatValue 1024)")?;
    // The first rounds build the kernels that the deferred steps fuse into.
    peers.report("chain", scripted(scheme, "chain", 3)?);
    Ok(())
}
