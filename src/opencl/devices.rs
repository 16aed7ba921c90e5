//! Procedures that list devices, open programs on them and count their work.

use opencl_values::{Counters, Device, DeviceInfo, OpenclNode, Selector};
use sexpr::{Args, Error, Native, Result, Value, Vm};

use super::thrown;

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-open file [source]",
        "An open OpenclNode for a kernel file, an opencl:// URL, or \"@kernels/NAME.cl\" of the \
         built-in library.\nWith a source, that text is compiled and the file only names it.",
        open,
    ),
    Native::new(
        "opencl-devices",
        "An association list for each OpenCL device. Empty if there is no driver.",
        |_, _| Ok(Value::list(Device::list().unwrap_or_default().iter().map(described))),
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

fn device(args: Args<'_>, at: usize) -> Result<Device> {
    Ok(node(args, at)?.program().map_err(thrown)?.device())
}

fn open(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (file, source) = (args.string(0)?, args.optional(1, Args::string)?);
    let url = match file.split_once('/') {
        Some(("opencl:", _)) => file.into_owned(),
        Some(("@kernels", _)) => format!("opencl://{}/{file}", chosen_device(vm)?),
        _ => {
            let path =
                std::path::absolute(&*file).map_err(|cause| Error::system(&cause, &*file))?;
            format!("opencl://{}{}", chosen_device(vm)?, path.display())
        }
    };
    Ok(OpenclNode::open(vm.context(), &url, source.as_deref())?.into())
}

/// The `PLATFORM:DEVICE` of a URL for the device that the user named, or else for the best one.
fn chosen_device(vm: &mut Vm) -> Result<String> {
    let Some(selector) = Selector::of_placement(vm.context().placement()).map_err(thrown)? else {
        return Ok(":".into());
    };
    let info = Device::list().and_then(|all| selector.choose(all)).map_err(thrown)?;
    Ok(format!("{}:{}", info.position.0, info.position.1))
}

fn counters(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let devices = args.optional(0, device)?.map_or_else(Device::opened, |one| vec![one]);
    let total = devices.iter().fold(Counters::default(), |sum, device| sum + device.counters());
    let entries = total.entries().map(|(name, count)| entry(&name.replace('_', "-"), count));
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
        entry("f64", info.has_f64),
    ])
}

fn entry(name: &str, value: impl Into<Value>) -> Value {
    Value::cons(Value::symbol(name), value.into())
}
