//! Open devices: one context, dispatcher, read queue and memory pool for each.

mod buffer;
mod command;
mod counters;
mod dispatcher;
mod exit;
mod pace;
mod pool;
mod select;
mod timeline;
mod wait;

use std::fmt;
use std::sync::LazyLock;

use parking_lot::Mutex;

pub(crate) use buffer::Buffer;
pub(crate) use command::{Block, Command, Entry, Operand, Work};
pub use counters::Counters;
pub use exit::shut_down;
pub use select::Selector;
pub use wait::watch_for_interrupts;

use crate::driver::{self, Context, Describing, Handle, Queue};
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
    info: &'static DeviceInfo,
    context: Context,
    read_queue: Queue,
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
        if let Some(device) = opened.iter().find(|device| device.info().index == info.index) {
            return Ok(*device);
        }
        let context = Context::new(handles[info.index])?;
        let spare = match info.kind {
            _ if info.is_checker() => 0,
            DeviceKind::Cpu => HOST_POOL_BYTES.min(info.memory / 4),
            _ => info.memory / 4,
        };
        let shared = Box::leak(Box::new(Shared {
            info,
            read_queue: Queue::new(&context)?,
            pool: Mutex::new(pool::Pool::new(spare.try_into().unwrap_or(usize::MAX))),
            dispatcher: dispatcher::Dispatcher::new(Queue::new(&context)?, info.kind),
            tally: counters::Tally::default(),
            context,
        }));
        if !info.is_checker() {
            shared.dispatcher.start();
        }
        exit::arm();
        opened.push(Self(shared));
        Ok(Self(shared))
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

    /// Runs the compiler. The inner error is its log.
    pub(crate) fn compile(
        &self,
        source: &str,
        describing: Describing,
    ) -> Result<Result<driver::Program, String>> {
        self.0.tally.builds.add(1);
        let built = driver::Program::build(&self.0.context, source, describing);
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
