//! Open devices: one context, dispatcher, set of queues and memory pool for each.

mod binaries;
mod budget;
mod buffer;
mod command;
mod counters;
mod couriers;
mod dispatcher;
mod exit;
mod faults;
mod lane;
mod pace;
mod pool;
mod select;
mod timeline;
mod wait;

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

pub(crate) use binaries::digest;
pub use binaries::set_cache_folder;
pub use budget::MemoryUse;
pub(crate) use budget::{EVICT, Victims};
pub(crate) use buffer::Buffer;
pub(crate) use command::{Block, Command, Entry, Operand, Part, Ticket, Work};
pub use counters::Counters;
pub(crate) use couriers::team_size;
pub use exit::shut_down;
pub use select::Selector;
pub use wait::watch_for_interrupts;
pub(crate) use wait::{is_interrupted, watch_monitor};

use crate::driver::{self, Context, Describing, Handle};
use crate::{DeviceInfo, DeviceKind, Error, Result};

/// The spare memory that a device which shares the host's may keep.
const HOST_POOL_BYTES: u64 = 512 << 20;

static FOUND: LazyLock<Result<(Vec<Handle>, Vec<DeviceInfo>)>> =
    LazyLock::new(|| Ok(driver::discover()?.into_iter().unzip()));

static OPENED: Mutex<Vec<Device>> = Mutex::new(Vec::new());

/// An open OpenCL device. It stays open until the process ends, and all its users share it, so
/// an array that one program wrote is another's argument at no cost.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static Shared);

pub(crate) struct Shared {
    extension: std::sync::OnceLock<Box<dyn std::any::Any + Send + Sync>>,
    info: &'static DeviceInfo,
    pub context: &'static Context,
    pub couriers: couriers::Couriers,
    faults: &'static faults::Faults,
    budget: AtomicUsize,
    shares_memory: AtomicBool,
    /// Counts the uses of buffers.
    clock: AtomicU64,
    pool: Mutex<pool::Pool>,
    pub dispatcher: dispatcher::Dispatcher,
    pub tally: counters::Tally,
}

impl Device {
    /// Lists the machine's devices without opening any. The first call loads the drivers.
    pub fn list() -> Result<&'static [DeviceInfo]> {
        Ok(&FOUND.as_ref().map_err(Error::clone)?.1)
    }

    /// Opens the first GPU, or else the first device.
    pub fn best() -> Result<Self> {
        Self::open(&Selector::Any)
    }

    /// Opens the device that `selector` names.
    pub fn open(selector: &Selector) -> Result<Self> {
        let (handles, infos) = FOUND.as_ref().map_err(Error::clone)?;
        let info = selector.choose(infos)?;
        let mut opened = OPENED.lock();
        if let Some(device) = opened
            .iter()
            .find(|device| device.info().index == info.index)
        {
            return Ok(*device);
        }
        let budget = budget::initial_budget(info)?;
        let context = &*Box::leak(Box::new(Context::new(handles[info.index], info.index)?));
        let faults = &*Box::leak(Box::default());
        let copies = std::env::var_os("ATOMESE_SHARED_MEMORY").is_some_and(|it| it == "off");
        let spare = match info.kind {
            _ if info.checks_bounds() => 0,
            DeviceKind::Cpu => HOST_POOL_BYTES.min(info.memory / 4),
            _ => info.memory / 4,
        };
        let shared = Box::leak(Box::new(Shared {
            info,
            couriers: couriers::Couriers::new(context),
            faults,
            budget: budget.into(),
            shares_memory: (info.can_share() && !copies).into(),
            clock: 0.into(),
            pool: Mutex::new(pool::Pool::new(spare.try_into().unwrap_or(usize::MAX))),
            dispatcher: dispatcher::Dispatcher::new(
                timeline::Timeline::new(context, faults, info)?,
                info.kind,
            ),
            tally: counters::Tally::default(),
            extension: std::sync::OnceLock::new(),
            context,
        }));
        // The first read should not have to wait for its queue to be made.
        shared.couriers.hire()?;
        if info.is_thread_safe() {
            shared.dispatcher.start();
        }
        exit::arm();
        opened.push(Self(shared));
        Ok(Self(shared))
    }

    /// What the tensor back end keeps for this device. It is made on first use.
    pub(crate) fn extension<T: std::any::Any + Send + Sync>(
        self,
        make: impl FnOnce() -> T,
    ) -> &'static T {
        let extension = self.0.extension.get_or_init(|| Box::new(make()));
        extension
            .downcast_ref()
            .expect("there is one type of extension")
    }

    /// The devices that are open. This loads no driver.
    pub fn opened() -> Vec<Self> {
        OPENED.lock().clone()
    }

    /// What the driver reports about the device.
    pub fn info(&self) -> &'static DeviceInfo {
        self.0.info
    }

    /// The work that the device has been given, by all its users.
    pub fn counters(&self) -> Counters {
        self.0.tally.read()
    }

    /// Waits for all queued work. A failure is reported by its job and its arrays, not here.
    pub fn finish(&self) -> Result<()> {
        self.0.dispatcher.finish()
    }

    /// Makes one in so many allocations and commands fail, as a driver may. 0 stands for none.
    #[doc(hidden)]
    pub fn inject_faults(&self, allocations: u32, commands: u32) {
        self.0.faults.allocations.set(allocations);
        self.0.faults.commands.set(commands);
    }

    /// Compiles a source that includes no files. The inner error is the compiler's log.
    pub(crate) fn compile(
        &self,
        source: &str,
        describing: Describing,
    ) -> Result<Result<driver::Program, String>> {
        self.compile_with(source, "", describing, true)
    }

    /// Runs the compiler, unless the source is `self_contained` and its binary is on disk.
    pub(crate) fn compile_with(
        &self,
        source: &str,
        options: &str,
        describing: Describing,
        self_contained: bool,
    ) -> Result<Result<driver::Program, String>> {
        // PoCL's devices would share a kernel's code, which must not run twice at once.
        let options = &match self.info().position {
            (_, within @ 1..) if self.info().is_pocl() => {
                format!("{options} -D ATOMESE_DEVICE={within}")
            }
            _ => options.into(),
        };
        let slot = self_contained
            .then(|| binaries::Slot::of(self.info(), source, options, describing))
            .flatten();
        let restore = |(binary, description): (Vec<u8>, _)| {
            driver::Program::restore(self.0.context, &binary, description, options, describing)
        };
        let built = match slot
            .as_ref()
            .and_then(binaries::Slot::load)
            .and_then(restore)
        {
            Some(program) => {
                self.0.tally.cached_builds.add(1);
                Ok(Ok(program))
            }
            None => {
                self.0.tally.builds.add(1);
                let built =
                    driver::Program::from_source(self.0.context, source, options, describing);
                if let (Some(slot), Ok(Ok(program))) = (slot, &built)
                    && let Some((binary, description)) = program.save(describing)
                {
                    slot.store(&binary, &description);
                }
                built
            }
        };
        exit::arm();
        built
    }

    pub(crate) fn compile_spirv(
        &self,
        module: &[u8],
        options: &str,
    ) -> Result<Result<driver::Program, String>> {
        self.0.tally.builds.add(1);
        let built = driver::Program::from_spirv(self.0.context, module, options);
        exit::arm();
        built
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Device").field(&self.info().name).finish()
    }
}
