//! Procedures that list devices, open programs on them and count their work.

use opencl_values::{Counters, Device, DeviceInfo, OpenclNode, Selector};
use sexpr::{Args, Error, Native, Result, Value, Vm};

use super::device_error;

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
            let warnings = node(args, 0)?.program().map_err(device_error)?.warnings();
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
        "The allocations, uploads, launches, downloads and builds so far, \
as an association list:\n\
         those of a node's device, or of all devices.",
        counters,
    ),
];

/// The state of the `OpenclNode` at this position.
pub fn node(args: Args<'_>, position: usize) -> Result<&OpenclNode> {
    args.expect(position, "an OpenclNode", |value| match value {
        Value::Atom(atom) => OpenclNode::of(atom),
        _ => None,
    })
}

/// The device of an open node, or that with an index or a name.
pub fn device(args: Args<'_>, position: usize) -> Result<Device> {
    match &args[position] {
        Value::Atom(_) => Ok(node(args, position)?
            .program()
            .map_err(device_error)?
            .device()),
        _ => Device::open(&selector(args, position)?).map_err(device_error),
    }
}

fn selector(args: Args<'_>, position: usize) -> Result<Selector> {
    match &args[position] {
        Value::Int(_) => Ok(Selector::Index(args.index(position)?)),
        _ => args
            .string(position)
            .map_err(|_| args.wrong(position, "a device's index or name"))?
            .parse()
            .map_err(device_error),
    }
}

fn open(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let file = args.string(0)?;
    let source = match args.get(1) {
        None | Some(Value::Keyword(_)) => None,
        Some(_) => Some(args.string(1)?),
    };
    let mut wanted = Selector::of_placement(vm.context().placement()).map_err(device_error)?;
    let mut options = Vec::new();
    let first_option = if source.is_some() { 2 } else { 1 };
    for position in (first_option..args.len()).step_by(2) {
        let value = position + 1;
        if value == args.len() {
            return Err(args.wrong(position, "a keyword with a value after it"));
        }
        match &args[position] {
            Value::Keyword(key) if key.name() == "options" => {
                options.push(format!(" {}", args.string(value)?))
            }
            Value::Keyword(key) if key.name() == "include" => {
                options.push(format!("-I{}", args.string(value)?))
            }
            Value::Keyword(key) if key.name() == "device" => wanted = Some(selector(args, value)?),
            _ => return Err(args.wrong(position, "#:options, #:include or #:device")),
        }
    }

    let url = program_url(&file, wanted)?;
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    let node = OpenclNode::open_with(vm.context(), &url, source.as_deref(), &options)?;
    if let Some(state) = OpenclNode::of(&node)
        && let Ok(program) = state.program()
    {
        vm.warn(&program.warnings())?;
    }
    Ok(node.into())
}

/// The `opencl://` URL of a path, or of a file of the built-in library.
fn program_url(file: &str, device: Option<Selector>) -> Result<String> {
    match file.split_once('/') {
        Some(("opencl:", _)) => Ok(file.into()),
        Some(("@kernels", _)) => Ok(format!("opencl://{}/{file}", url_device(device)?)),
        _ => {
            let path = std::path::absolute(file).map_err(|cause| Error::system(&cause, file))?;
            Ok(format!(
                "opencl://{}{}",
                url_device(device)?,
                path.display()
            ))
        }
    }
}

/// The `PLATFORM:DEVICE` of a URL for the device that the user named, or else for the best one.
fn url_device(wanted: Option<Selector>) -> Result<String> {
    let Some(selector) = wanted else {
        return Ok(":".into());
    };
    let info = Device::list()
        .and_then(|all| selector.choose(all))
        .map_err(device_error)?;
    let (platform, device) = info.position;
    Ok(format!("{platform}:{device}"))
}

fn counters(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let devices = match args.optional(0, device)? {
        Some(one) => vec![one],
        None => Device::opened(),
    };
    let total = devices
        .iter()
        .fold(Counters::default(), |sum, device| sum + device.counters());
    let entries = total
        .entries()
        .map(|(name, count)| entry(&name.replace('_', "-"), count));
    Ok(Value::list(entries.collect::<Vec<_>>()))
}

/// A device's association list.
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

/// An entry of an association list.
pub fn entry(name: &str, value: impl Into<Value>) -> Value {
    Value::cons(Value::symbol(name), value.into())
}
