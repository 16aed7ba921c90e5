//! `atomese devices`, and the option that names the default device.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::ExitCode;

use atomspace::Placement;
use clap::{Arg, ArgMatches, Command};
use opencl_values::{Device, DeviceInfo, Result, Selector};

use crate::cli::options::exit_with_usage_error;

pub fn command() -> Command {
    Command::new("devices")
        .about("List the OpenCL devices with their limits and extensions, and mark the default")
        .arg(super::options::flag("json", "Print them as JSON"))
}

pub fn option() -> Arg {
    Arg::new("device")
        .long("device")
        .value_name("DEVICE")
        .global(true)
        .value_parser(parse_placement)
        .help("auto, cpu, gpu, an index, or PLATFORM:DEVICE [default: $ATOMESE_DEVICE, or auto]")
}

fn parse_placement(text: &str) -> Result<Placement> {
    let Ok(placement) = text.parse();
    Selector::of_placement(&placement)?;
    Ok(placement)
}

/// What `--device` or `ATOMESE_DEVICE` asks for. A malformed variable counts as a wrong call. This
/// loads no driver.
pub fn placement(matches: &ArgMatches) -> Placement {
    if let Some(placement) = matches.get_one::<Placement>("device") {
        return placement.clone();
    }
    let variable = std::env::var_os("ATOMESE_DEVICE").unwrap_or_default();
    match parse_placement(&variable.to_string_lossy()) {
        Ok(placement) => placement,
        Err(error) => exit_with_usage_error(format!("ATOMESE_DEVICE: {error}")),
    }
}

pub fn run(placement: &Placement, matches: &ArgMatches) -> ExitCode {
    let devices = Device::list();
    let default = default_device(placement);
    let listed = devices.clone().unwrap_or_default();
    let chosen = default.clone().unwrap_or_default();

    let mut text;
    if matches.get_flag("json") {
        let index = chosen.map(|device| device.index);
        text = format!(
            "{:#}\n",
            serde_json::json!({"default": index, "devices": listed})
        );
    } else {
        text = listing(listed, chosen);
        if matches!(default, Ok(None)) {
            text.push_str("* cpu  the host, without OpenCL\n");
        }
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
    let platform_of = |device: &DeviceInfo| {
        let (platform, _) = device.position;
        platform
    };
    for platform in devices.chunk_by(|a, b| platform_of(a) == platform_of(b)) {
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
            let summary = format!("{kind}, {compute_units} units, {gibibytes:.1} GiB, {doubles}");
            let _ = writeln!(text, "{mark} {index}  {name}: {summary}");
            text.push_str(&limits(device));
        }
    }
    text
}

/// The lines below a device's own.
fn limits(device: &DeviceInfo) -> String {
    let yes_or_no = |has| if has { "yes" } else { "no" };
    let memory = format!(
        "buffers up to {} MiB, aligned to {} bytes; {} KiB local; {} KiB constant",
        device.largest_buffer >> 20,
        device.alignment,
        device.local_memory >> 10,
        device.constant_memory >> 10,
    );
    let groups = format!(
        "up to {} items, and {:?} along the axes",
        device.largest_group, device.group_extents
    );
    let mut lines = vec![
        format!("version:     {}", device.version),
        format!("memory:      {memory}"),
        format!("work-groups: {groups}"),
        format!(
            "f16: {}, SPIR-V: {}",
            yes_or_no(device.has_f16),
            yes_or_no(device.has_spirv)
        ),
    ];
    for (row, names) in device.extensions.chunks(3).enumerate() {
        let label = if row == 0 { "extensions:" } else { "" };
        lines.push(format!("{label:12} {}", names.join(" ")));
    }
    lines.iter().map(|line| format!("     {line}\n")).collect()
}
