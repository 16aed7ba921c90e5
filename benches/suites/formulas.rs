//! Formulas beside their peers in the same run: NumPy, numexpr and Numba, or PyTorch and CuPy.

use atomspace::types::{AnchorNode, PredicateNode};
use atomspace::{AtomSpace, Context, Formula, Placement, Session};
use opencl_values::{Device, Selector};
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use sexpr::Interpreter;

use crate::measure::{Result, median, python};
use crate::table::Table;

const SAMPLES: usize = 15;

fn interpreter() -> Result<Interpreter> {
    let mut scheme = atomese::interpreter();
    scheme.eval(include_str!("../scripts/formulas.scm"))?;
    Ok(scheme)
}

fn scripted(scheme: &mut Interpreter, call: &str, times: u32) -> Result<f64> {
    let text = format!("({call} {times})");
    median(SAMPLES, times, || Ok(scheme.eval(&text).map(drop)?))
}

pub fn on_cpu(table: &mut Table) -> Result {
    let scheme = &mut interpreter()?;
    table.ask(python("formulas").arg("cpu"))?;
    scheme.eval("(cog-set-placement! \"cpu\") (fill-inputs! 'FloatValue 4000000)")?;
    table.time(
        "The formula, 4M elements",
        scripted(scheme, "read formula", 10)?,
        &[],
    );

    let space = AtomSpace::new();
    let holder = space.node(AnchorNode, "data")?;
    let stored = |name, numbers: [f64; 5]| -> Result<Formula> {
        let key = space.node(PredicateNode, name)?;
        space.set_value(&holder, &key, numbers)?;
        Ok(Formula::value_of(&holder, &key))
    };
    let (a, b) = (
        stored("a", [1., 2., 3., 4., 5.])?,
        stored("b", [2., 3., 5., 7., 11.])?,
    );
    let c = stored("c", [1., 1., 2., 3., 5.])?;
    let mut context = Context::new(&Session::new(), space.clone());
    context.set_placement(Placement::Auto);
    let long = ((&a * &b + &c) * (&a - &c) / (&b + 1.0)).sum();
    for (name, formula) in [("A dot product", (&a * &b).sum()), ("The formula", long)] {
        let atom = space.add(formula.as_atom())?;
        let atoms = space.len();
        let time = median(101, 5000, || {
            Ok((0..5000)
                .try_for_each(|_| context.execute(&atom).map(std::hint::black_box).map(drop))?)
        })?;
        assert_eq!(space.len(), atoms);
        table.time(&format!("{name}, five elements, from Rust"), time, &[]);
    }
    Ok(())
}

pub fn on_gpu(table: &mut Table) -> Result {
    let (scheme, device) = (&mut interpreter()?, Device::open(&Selector::Gpu)?);
    table.uses(device);
    table.ask(python("formulas").arg("gpu"))?;
    scheme.eval("(cog-set-placement! \"gpu\") (fill-inputs! 'FloatValue (expt 2 27))")?;

    let explained = scheme.eval("(with-output-to-string (lambda () (cog-explain formula)))")?;
    let source: String = explained
        .to_string()
        .split_inclusive('\n')
        .skip(1)
        .collect();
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
    let formula = scripted(scheme, "awaited formula", 10)?;
    table.time("The formula, 2^27 elements", formula, &[]);
    table.time(
        "Its first run, nothing cached",
        first,
        &[("a plain build", build)],
    );

    let mut quickest_dot = table
        .peers_of("dot f64 2^27")
        .fold(f64::INFINITY, |best, it| best.min(it.1));
    for (ty, kind) in [("Float32Value", "f32"), ("FloatValue", "f64")] {
        for power in [10, 16, 19, 22, 27] {
            scheme.eval(&format!("(fill-inputs! '{ty} (expt 2 {power}))"))?;
            for work in ["add", "dot"] {
                let times = if power < 24 { 200 } else { 10 };
                let ours = scripted(scheme, &format!("awaited {work}"), times)?;
                table.time(&format!("{work} {kind} 2^{power}"), ours, &[]);
                if (work, kind, power) == ("dot", "f64", 27) {
                    quickest_dot = quickest_dot.min(ours);
                }
            }
        }
    }
    let rate = |vectors: f64, seconds: f64| vectors * f64::from(1 << 30) / seconds / 1e9;
    table.rate(
        "The formula's reading",
        "GB/s",
        rate(3.0, formula),
        &[("the quickest dot", rate(2.0, quickest_dot))],
    );
    scheme.eval("(fill-inputs! 'FloatValue 1024)")?;
    // The first rounds build the kernels that the deferred steps fuse into.
    table.time(
        "1,000 dependent additions, then a read",
        scripted(scheme, "chain", 3)?,
        &[],
    );
    Ok(())
}
