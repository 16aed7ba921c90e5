//! Finds the devices of every installed platform.

use std::fmt;

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::platform::{Platform, get_platforms};

use super::entry_points;
use crate::{Error, Result};

/// The driver's name for a device.
pub type Handle = opencl3::device::Device;

/// What sort of processor a device is. The order is that of preference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    #[default]
    Gpu,
    /// Neither a GPU nor a CPU.
    Accelerator,
    /// The host's own cores.
    Cpu,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Gpu => "gpu",
            Self::Accelerator => "accelerator",
            Self::Cpu => "cpu",
        })
    }
}

/// What the driver reports about a device.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The position among all devices.
    pub index: usize,
    /// The position of the platform, and that of the device within the platform.
    pub position: (usize, usize),
    /// The platform's name.
    pub platform: String,
    /// The device's name.
    pub name: String,
    /// The sort of processor.
    pub kind: DeviceKind,
    /// The driver's version.
    pub driver: String,
    /// How many work-groups can run at once, at least.
    pub compute_units: usize,
    /// Global memory in bytes.
    pub memory: u64,
    /// The size of the largest single buffer in bytes.
    pub largest_buffer: u64,
    /// Local memory of one work-group in bytes.
    pub local_memory: u64,
    /// The most work-items that a group may have along each axis.
    pub group_extents: Vec<usize>,
    /// Whether kernels can use `double`. `ATOMESE_F64=off` hides that from formulas.
    pub has_f64: bool,
    /// Whether kernels can compute with `half`. Every device can store it.
    pub has_f16: bool,
    /// Whether the driver takes SPIR-V.
    pub has_spirv: bool,
    /// The version of OpenCL that the device reports.
    pub version: String,
    /// The most work-items in one group.
    pub largest_group: usize,
    /// The size of the largest `constant` argument in bytes.
    pub constant_memory: u64,
    /// Buffers start at a multiple of this many bytes.
    pub alignment: usize,
    /// The names of its extensions.
    pub extensions: Vec<String>,
    /// Whether products in TF32, `bf16` and `f16` run on matrix units.
    #[serde(skip)]
    pub(crate) has_matrix_units: bool,
    /// Whether those are Hopper's, with a driver that is known to run `mma_groups.cl`.
    #[serde(skip)]
    pub(crate) has_warpgroups: bool,
}

impl DeviceInfo {
    pub(crate) fn is_nvidia(&self) -> bool {
        self.platform == "NVIDIA CUDA"
    }

    /// Whether several threads may use its queues. Oclgrind's checks crash if they do.
    pub(crate) fn is_thread_safe(&self) -> bool {
        self.platform != "Oclgrind"
    }

    /// Whether it reports accesses past the end of a buffer, as Oclgrind does. Buffers then have
    /// their exact sizes, and are not pooled, so that no such access goes unseen.
    pub(crate) fn checks_bounds(&self) -> bool {
        self.platform == "Oclgrind"
    }

    /// The local memory that a kernel may use, if it declares so much. Hopper's driver reports 48 KiB, but runs
    /// whatever its compiler has taken.
    pub(crate) fn local_memory_for(&self, declared: u64) -> u64 {
        if self.has_warpgroups {
            self.local_memory.max(declared)
        } else {
            self.local_memory
        }
    }

    pub(crate) fn is_pocl(&self) -> bool {
        self.platform == "Portable Computing Language"
    }

    /// The rounds of all its loops together that a work-item may take. Past those, Mesa's llvmpipe
    /// leaves each loop early, and reports nothing.
    pub(crate) fn max_rounds(&self) -> usize {
        if self.name.starts_with("llvmpipe") {
            65_535
        } else {
            usize::MAX
        }
    }

    /// Whether its memory is the host's.
    pub(crate) fn can_share(&self) -> bool {
        self.kind == DeviceKind::Cpu
    }
}

/// The machine's devices, by their indices.
#[derive(Default)]
pub struct Discovered {
    pub handles: Vec<Handle>,
    pub infos: Vec<DeviceInfo>,
}

/// Lists every device that answers. A broken platform does not hide the others.
pub fn discover() -> Result<Discovered> {
    entry_points()?;
    let mut found = Discovered::default();
    for (platform_index, platform) in platforms().iter().enumerate() {
        let name = platform.name().unwrap_or_default();
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        for (device_index, handle) in ids.into_iter().map(Handle::new).enumerate() {
            let position = (platform_index, device_index);
            if let Ok(info) = describe(handle, found.infos.len(), position, &name) {
                found.handles.push(handle);
                found.infos.push(info);
            }
        }
    }
    if found.infos.is_empty() {
        return Err(Error::NoPlatform);
    }
    Ok(found)
}

/// NVIDIA's loader cuts its list of drivers up in the environment itself, so that a process which
/// this one starts would find only the first. The list is put back.
fn platforms() -> Vec<Platform> {
    const DRIVERS: &str = "OCL_ICD_FILENAMES";
    let before = std::env::var_os(DRIVERS);
    let platforms = get_platforms().unwrap_or_default();
    if let Some(list) = before
        && std::env::var_os(DRIVERS).as_ref() != Some(&list)
    {
        // SAFETY: the variable exists, so the C library only swaps one pointer and frees nothing.
        unsafe { std::env::set_var(DRIVERS, list) };
    }
    platforms
}

fn describe(
    device: Handle,
    index: usize,
    position: (usize, usize),
    platform: &str,
) -> opencl3::Result<DeviceInfo> {
    let kind = match device.dev_type()? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let extensions: Vec<_> = device
        .extensions()?
        .split_whitespace()
        .map(String::from)
        .collect();
    let is_nvidia = extensions
        .iter()
        .any(|name| name == "cl_nv_device_attribute_query");
    let generation = is_nvidia
        .then(|| device.compute_capability_major_nv().ok())
        .flatten();
    let driver = device.driver_version()?;
    let release = driver
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok());
    Ok(DeviceInfo {
        has_f16: extensions.iter().any(|name| name == "cl_khr_fp16"),
        has_spirv: device
            .il_version()
            .is_ok_and(|versions| versions.contains("SPIR-V")),
        has_matrix_units: generation >= Some(8),
        has_warpgroups: generation == Some(9) && release >= Some(580),
        version: device.version()?.trim().into(),
        largest_group: device.max_work_group_size()?,
        constant_memory: device.max_constant_buffer_size()?,
        alignment: (device.mem_base_addr_align()? as usize / 8).max(1),
        extensions,
        index,
        position,
        platform: platform.trim().into(),
        name: device.name()?.trim().into(),
        kind,
        driver,
        compute_units: device.max_compute_units()? as usize,
        memory: device.global_mem_size()?,
        largest_buffer: device.max_mem_alloc_size()?,
        local_memory: device.local_mem_size()?,
        group_extents: device.max_work_item_sizes()?,
        has_f64: device.double_fp_config().is_ok_and(|config| config != 0)
            && std::env::var_os("ATOMESE_F64").is_none_or(|setting| setting != "off"),
    })
}
