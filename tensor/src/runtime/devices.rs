//! How the runtime finds devices, without depending on the crate that drives them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::backend::{Backend, Data};
use crate::error::{Error, Result};

/// What a crate of devices offers to the runtime.
pub trait DeviceProvider: Sync {
    /// Opens the device that a name picks: `gpu`, or anything else that `--device` takes.
    fn open(&self, name: &str) -> Result<Arc<dyn Backend>>;

    /// The device that has a copy of a vector on the host.
    fn holder_of_copy(&self, data: &Data) -> Option<Arc<dyn Backend>>;
}

struct Devices {
    provider: OnceLock<&'static dyn DeviceProvider>,
    /// The GPU that automatic placement uses, once it has looked for one.
    gpu: OnceLock<Option<Arc<dyn Backend>>>,
    /// The work that a GPU could have done so far. When it has cost as much as starting a GPU,
    /// one is started. This is the ski-rental rule, and at worst doubles that cost.
    work_on_cpu: AtomicU64,
}

/// This belongs to the process, because a driver is loaded and a GPU is started once in each.
static DEVICES: Devices = Devices {
    provider: OnceLock::new(),
    gpu: OnceLock::new(),
    work_on_cpu: AtomicU64::new(0),
};

/// Lets graphs run on devices. Only the first call has an effect.
pub fn register_devices(provider: &'static dyn DeviceProvider) {
    DEVICES.provider.get_or_init(|| provider);
}

pub(super) fn open(name: &str) -> Result<Arc<dyn Backend>> {
    match DEVICES.provider.get() {
        Some(provider) => provider.open(name),
        None => Err(Error::NoBackend { name: name.into() }),
    }
}

/// Starts the GPU on first use.
pub(super) fn gpu() -> Option<Arc<dyn Backend>> {
    DEVICES.gpu.get_or_init(|| open("gpu").ok()).clone()
}

/// The device that has the elements, or a copy of them.
pub(super) fn holder_of(data: &Data) -> Option<Arc<dyn Backend>> {
    match data {
        Data::Device(data) => Some(data.device()),
        on_host => DEVICES.provider.get()?.holder_of_copy(on_host),
    }
}

pub(super) fn work_on_cpu() -> u64 {
    DEVICES.work_on_cpu.load(Relaxed)
}

pub(super) fn add_work_on_cpu(work: u64) {
    DEVICES.work_on_cpu.fetch_add(work, Relaxed);
}
