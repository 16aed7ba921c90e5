//! `atomese devices`, and the option that names the default device.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::ExitCode;

use atomspace::Placement;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use opencl_values::{Device, DeviceInfo, Result, Selector};

pub fn command() -> Command {
    Command::new("devices")
        .about("List the OpenCL devices with their limits and extensions, and mark the default")
        .arg(
            Arg::new("json")
                .long("json")
                .action(ArgAction::SetTrue)
                .help("Print them as JSON"),
        )
}

pub fn option() -> Arg {
    Arg::new("device")
        .long("device")
        .value_name("DEVICE")
        .global(true)
        .value_parser(checked)
        .help("auto, cpu, gpu, an index, or PLATFORM:DEVICE [default: $ATOMESE_DEVICE, or auto]")
}

fn checked(text: &str) -> Result<Placement> {
    let Ok(placement) = text.parse();
    Selector::of_placement(&placement).map(|_| placement)
}

/// What `--device` or `ATOMESE_DEVICE` asks for. A malformed variable is a wrong call too.
/// This loads no driver.
pub fn choose(matches: &ArgMatches) -> Placement {
    #[cfg(target_os = "linux")]
    follow_oclgrind();
    matches
        .get_one::<Placement>("device")
        .cloned()
        .unwrap_or_else(|| {
            let text = std::env::var_os("ATOMESE_DEVICE").unwrap_or_default();
            checked(&text.to_string_lossy()).unwrap_or_else(|error| {
                clap::Error::raw(
                    ErrorKind::InvalidValue,
                    format!("ATOMESE_DEVICE: {error}\n"),
                )
                .exit()
            })
        })
}

/// `oclgrind` preloads its library, which a loader opened by name would bypass and then crash
/// on. This starts the command afresh with that library as the one to open.
#[cfg(target_os = "linux")]
fn follow_oclgrind() {
    use std::env;
    use std::os::unix::process::CommandExt;

    const LIBRARY: &str = "OPENCL_DYLIB_PATH";
    let preloaded = env::var("LD_PRELOAD").unwrap_or_default();
    if let Some(oclgrind) = preloaded
        .split([':', ' '])
        .find(|it| it.contains("liboclgrind-rt"))
        && env::var_os(LIBRARY).is_none()
        && let Ok(program) = env::current_exe()
    {
        let mut again = std::process::Command::new(program);
        let error = again
            .args(env::args_os().skip(1))
            .env(LIBRARY, oclgrind)
            .exec();
        eprintln!("warning: cannot run under oclgrind: {error}");
    }
}

pub fn run(placement: &Placement, matches: &ArgMatches) -> ExitCode {
    let (devices, default) = (Device::list(), default_device(placement));
    let chosen = default.clone().ok().flatten();
    let mut text = listing(devices.clone().unwrap_or_default(), chosen);
    if matches.get_flag("json") {
        let all = devices.clone().unwrap_or_default();
        text = format!(
            "{:#}\n",
            serde_json::json!({"default": chosen.map(|it| it.index), "devices": all})
        );
    } else if default.is_ok() && chosen.is_none() {
        text.push_str("* cpu  the host, without OpenCL\n");
    }
    // A reader that has left, such as `head`, wanted no more.
    let _ = std::io::stdout().write_all(text.as_bytes());
    match (default, devices) {
        (Err(error), _) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
        (_, Err(reason)) => eprintln!("note: {reason}"),
        _ => {}
    }
    ExitCode::SUCCESS
}

/// `None` stands for the host. Having no device is an error only if one was asked for.
fn default_device(placement: &Placement) -> Result<Option<&'static DeviceInfo>> {
    match Selector::of_placement(placement)? {
        Some(selector) => selector.choose(Device::list()?).map(Some),
        None if *placement == Placement::Cpu => Ok(None),
        None => Ok(Device::list()
            .and_then(|all| Selector::Any.choose(all))
            .ok()),
    }
}

fn listing(devices: &[DeviceInfo], default: Option<&DeviceInfo>) -> String {
    let mut text = String::new();
    for platform in devices.chunk_by(|a, b| a.position.0 == b.position.0) {
        let _ = writeln!(
            text,
            "{} (driver {})",
            platform[0].platform, platform[0].driver
        );
        for device in platform {
            let DeviceInfo {
                index,
                name,
                kind,
                compute_units,
                ..
            } = device;
            let mark = if Some(device) == default { '*' } else { ' ' };
            let gibibytes = device.memory as f64 / f64::from(1 << 30);
            let doubles = if device.has_f64 { "f64" } else { "no f64" };
            let _ = writeln!(
                text,
                "{mark} {index}  {name}: {kind}, {compute_units} units, {gibibytes:.1} GiB, {doubles}"
            );
            text.push_str(&limits(device));
        }
    }
    text
}

fn limits(device: &DeviceInfo) -> String {
    let DeviceInfo {
        version,
        largest_group,
        group_extents,
        alignment,
        ..
    } = device;
    let (buffer, local, constant) = (
        device.largest_buffer >> 20,
        device.local_memory >> 10,
        device.constant_memory >> 10,
    );
    let [halves, spirv] =
        [device.has_f16, device.has_spirv].map(|has| if has { "yes" } else { "no" });
    let mut text = format!(
        "     version:     {version}
     memory:      buffers up to {buffer} MiB, aligned to {alignment} bytes; {local} KiB local; {constant} KiB constant
     work-groups: up to {largest_group} items, and {group_extents:?} along the axes
     f16: {halves}, SPIR-V: {spirv}\n"
    );
    for (at, names) in device.extensions.chunks(3).enumerate() {
        let _ = writeln!(
            text,
            "     {:12} {}",
            if at == 0 { "extensions:" } else { "" },
            names.join(" ")
        );
    }
    text
}
