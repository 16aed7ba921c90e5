//! Procedures that list devices, open programs on them and count their work.

use opencl_values::{Counters, Device, DeviceInfo, OpenclNode, Selector};
use sexpr::{Args, Error, Native, Result, Value, Vm};

use super::thrown;

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-open file option ...",
        "An open OpenclNode for a kernel file, an opencl:// URL, or \"@kernels/NAME.cl\" of the \
         built-in library.\nA string after the file is compiled, and the file only names it.\n\
         #:options takes the compiler's options, #:include a folder, #:device an index or a name.\n\
         The node keeps this build. The compiler's warnings go to the current error port.",
        open,
    ),
    Native::new(
        "opencl-warnings node",
        "The compiler's warnings for an open OpenclNode's program, as a list of strings.",
        |_, args| {
            let warnings = node(args, 0)?.program().map_err(thrown)?.warnings();
            Ok(Value::list(Vec::from_iter(
                warnings.lines().map(Value::from),
            )))
        },
    ),
    Native::new(
        "opencl-devices",
        "An association list for each OpenCL device. Empty if there is no driver.",
        |_, _| {
            Ok(Value::list(
                Device::list().unwrap_or_default().iter().map(described),
            ))
        },
    ),
    Native::new(
        "opencl-device node",
        "The association list of the device that an open OpenclNode runs on.",
        |_, args| Ok(described(device(args, 0)?.info())),
    ),
    Native::new(
        "opencl-counters [node]",
        "The allocations, uploads, launches, downloads and builds so far, as an association list:\n\
         those of a node's device, or of all devices.",
        counters,
    ),
];

/// The state of the `OpenclNode` at this position.
pub fn node(args: Args<'_>, at: usize) -> Result<&OpenclNode> {
    args.expect(at, "an OpenclNode", |value| match value {
        Value::Atom(atom) => OpenclNode::of(atom),
        _ => None,
    })
}

/// The device of an open node, or that with an index or a name.
pub fn device(args: Args<'_>, at: usize) -> Result<Device> {
    match &args[at] {
        Value::Atom(_) => Ok(node(args, at)?.program().map_err(thrown)?.device()),
        _ => Device::open(&selector(args, at)?).map_err(thrown),
    }
}

fn selector(args: Args<'_>, at: usize) -> Result<Selector> {
    match &args[at] {
        Value::Int(_) => Ok(Selector::Index(args.index(at)?)),
        _ => args
            .string(at)
            .map_err(|_| args.wrong(at, "a device's index or name"))?
            .parse()
            .map_err(thrown),
    }
}

fn open(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let has_source = args
        .0
        .get(1)
        .is_some_and(|it| !matches!(it, Value::Keyword(_)));
    let (file, source) = (
        args.string(0)?,
        has_source.then(|| args.string(1)).transpose()?,
    );
    let mut wanted = Selector::of_placement(vm.context().placement()).map_err(thrown)?;
    let mut options = Vec::new();
    for at in (1 + usize::from(has_source)..args.len()).step_by(2) {
        match &args[at] {
            _ if at + 1 == args.len() => {
                return Err(args.wrong(at, "a keyword with a value after it"));
            }
            Value::Keyword(key) if key.name() == "options" => {
                options.push(format!(" {}", args.string(at + 1)?))
            }
            Value::Keyword(key) if key.name() == "include" => {
                options.push(format!("-I{}", args.string(at + 1)?))
            }
            Value::Keyword(key) if key.name() == "device" => wanted = Some(selector(args, at + 1)?),
            _ => return Err(args.wrong(at, "#:options, #:include or #:device")),
        }
    }
    let url = match file.split_once('/') {
        Some(("opencl:", _)) => file.into_owned(),
        Some(("@kernels", _)) => format!("opencl://{}/{file}", url_device(wanted)?),
        _ => {
            let path =
                std::path::absolute(&*file).map_err(|cause| Error::system(&cause, &*file))?;
            format!("opencl://{}{}", url_device(wanted)?, path.display())
        }
    };
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    let node = OpenclNode::open_with(vm.context(), &url, source.as_deref(), &options)?;
    if let Some(program) = OpenclNode::of(&node).and_then(|state| state.program().ok()) {
        vm.warn(&program.warnings())?;
    }
    Ok(node.into())
}

/// The `PLATFORM:DEVICE` of a URL for the device that the user named, or else for the best one.
fn url_device(wanted: Option<Selector>) -> Result<String> {
    let Some(selector) = wanted else {
        return Ok(":".into());
    };
    let info = Device::list()
        .and_then(|all| selector.choose(all))
        .map_err(thrown)?;
    Ok(format!("{}:{}", info.position.0, info.position.1))
}

fn counters(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let devices = args
        .optional(0, device)?
        .map_or_else(Device::opened, |one| vec![one]);
    let total = devices
        .iter()
        .fold(Counters::default(), |sum, device| sum + device.counters());
    let entries = total
        .entries()
        .map(|(name, count)| entry(&name.replace('_', "-"), count));
    Ok(Value::list(entries.collect::<Vec<_>>()))
}

fn described(info: &DeviceInfo) -> Value {
    Value::list([
        entry("index", info.index),
        entry("platform", info.platform.as_str()),
        entry("name", info.name.as_str()),
        entry("kind", Value::symbol(&info.kind.to_string())),
        entry("compute-units", info.compute_units),
        entry("memory", info.memory),
        entry("largest-buffer", info.largest_buffer),
        entry("local-memory", info.local_memory),
        entry("largest-group", info.largest_group),
        entry("alignment", info.alignment),
        entry("f64", info.has_f64),
        entry("f16", info.has_f16),
        entry("spirv", info.has_spirv),
        entry(
            "extensions",
            Value::list(
                info.extensions
                    .iter()
                    .map(|name| Value::from(name.as_str())),
            ),
        ),
    ])
}

pub fn entry(name: &str, value: impl Into<Value>) -> Value {
    Value::cons(Value::symbol(name), value.into())
}
