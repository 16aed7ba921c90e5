//! Open devices. Each has one context, one memory pool, and a few queues that all its users share.
//!
//! A `Command` goes to the `Dispatcher`, which hands it to the `StreamSet`, which chooses a `Stream`.
//! Transfers that the host waits for take the `TransferQueues` instead. A `Buffer` is memory from
//! the `Pool`, within the device's budget.

mod binary_cache;
mod budget;
mod buffer;
mod command;
mod compile;
mod counters;
mod dispatcher;
mod exit;
mod faults;
mod memory;
mod pool;
mod select;
mod stream;
mod streams;
mod ticket;
mod timing;
mod transfer_queues;
mod wait;

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;

pub(crate) use binary_cache::digest;
pub use binary_cache::set_cache_folder;
pub use budget::MemoryUse;
pub(crate) use budget::Victims;
pub(crate) use buffer::{Buffer, Download};
pub(crate) use command::{Command, KernelObject, Operand, Part, Work};
pub use counters::Counters;
pub(crate) use exit::register_handler as register_exit_handler;
pub use exit::shut_down;
pub use faults::inject_faults;
pub(crate) use memory::Block;
pub use select::Selector;
pub(crate) use ticket::Ticket;
pub use wait::watch_for_interrupts;
pub(crate) use wait::{is_interrupted, watch_monitor};

use self::counters::AtomicCounters;
use self::dispatcher::Dispatcher;
use self::faults::Faults;
use self::pool::Pool;
use self::streams::StreamSet;
use self::transfer_queues::TransferQueues;
use crate::driver::{self, Context, Discovered, Handle};
use crate::{DeviceInfo, Error, Result};

/// How many kinds of state the layers above can keep on a device.
const MAX_EXTENSIONS: usize = 6;

/// The machine's devices. Drivers are loaded once for a whole process.
static DISCOVERED: LazyLock<Result<Discovered>> = LazyLock::new(driver::discover);

/// The devices that are open. They own all other state, and cannot be closed: see `exit`.
static OPENED: Mutex<Vec<Device>> = Mutex::new(Vec::new());

/// An open OpenCL device. It stays open until the process ends, and all its users share it, so
/// an array that one program wrote is another's argument at no cost.
#[derive(Clone, Copy)]
pub struct Device {
    pub(crate) state: &'static DeviceState,
}

pub(crate) struct DeviceState {
    info: &'static DeviceInfo,
    pub context: &'static Context,
    pub dispatcher: Dispatcher,
    pub transfer_queues: TransferQueues,
    pub counters: AtomicCounters,
    faults: &'static Faults,
    pool: Mutex<Pool>,
    /// The bytes that the pool may hold.
    budget: AtomicUsize,
    evictor: OnceLock<budget::Evictor>,
    shares_memory: AtomicBool,
    /// A logical clock that ticks at each use of a buffer. Eviction goes by it.
    clock: AtomicU64,
    next_id: AtomicU64,
    extensions: [OnceLock<Box<dyn Any + Send + Sync>>; MAX_EXTENSIONS],
}

impl DeviceState {
    fn new(handle: Handle, info: &'static DeviceInfo) -> Result<Self> {
        let budget = budget::initial_budget(info)?;
        let context = &*Box::leak(Box::new(Context::new(handle, info.index)?));
        let faults = &*Box::leak(Box::default());
        let is_sharing_off =
            std::env::var_os("ATOMESE_SHARED_MEMORY").is_some_and(|setting| setting == "off");
        Ok(Self {
            info,
            context,
            transfer_queues: TransferQueues::new(context)?,
            dispatcher: Dispatcher::new(StreamSet::new(context, faults, info)?, info.kind),
            counters: AtomicCounters::default(),
            faults,
            pool: Mutex::new(Pool::new(info)),
            budget: budget.into(),
            evictor: OnceLock::new(),
            shares_memory: (info.can_share() && !is_sharing_off).into(),
            clock: AtomicU64::new(0),
            next_id: AtomicU64::new(0),
            extensions: Default::default(),
        })
    }
}

impl Device {
    /// Lists the machine's devices without opening any. The first call loads the drivers.
    pub fn list() -> Result<&'static [DeviceInfo]> {
        Ok(&discovered()?.infos)
    }

    /// Opens the first GPU, or else the first device.
    pub fn best() -> Result<Self> {
        Self::open(&Selector::Any)
    }

    /// Opens the device that `selector` names.
    pub fn open(selector: &Selector) -> Result<Self> {
        let discovered = discovered()?;
        let info = selector.choose(&discovered.infos)?;
        let mut opened = OPENED.lock();
        for device in opened.iter() {
            if device.info().index == info.index {
                return Ok(*device);
            }
        }

        let state = DeviceState::new(discovered.handles[info.index], info)?;
        let state = &*Box::leak(Box::new(state));
        if info.is_thread_safe() {
            state.dispatcher.start();
        }
        exit::register_handler();
        opened.push(Self { state });
        Ok(Self { state })
    }

    /// The devices that are open. This loads no driver.
    pub fn opened() -> Vec<Self> {
        OPENED.lock().clone()
    }

    /// What the driver reports about the device.
    pub fn info(&self) -> &'static DeviceInfo {
        self.state.info
    }

    /// The work that the device has been given, by all its users.
    pub fn counters(&self) -> Counters {
        self.state.counters.read()
    }

    /// Waits for all queued work. A failure is reported by its job and its arrays, not here.
    pub fn finish(&self) -> Result<()> {
        self.state.dispatcher.finish()
    }

    /// A number that this device has not given out before.
    pub(crate) fn next_id(self) -> u64 {
        self.state.next_id.fetch_add(1, Relaxed)
    }

    /// The device's one value of type `T`, made on first use. Higher layers keep caches here.
    pub(crate) fn extension<T: Any + Send + Sync>(self, make: impl Fn() -> T) -> &'static T {
        for slot in &self.state.extensions {
            if let Some(found) = slot.get_or_init(|| Box::new(make())).downcast_ref() {
                return found;
            }
        }
        unreachable!("there is a slot for each type of extension")
    }
}

fn discovered() -> Result<&'static Discovered> {
    DISCOVERED.as_ref().map_err(Error::clone)
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.state, other.state)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Device").field(&self.info().name).finish()
    }
}
