//! Keeps a device's memory within its budget: spare buffers go first, and then the values that
//! were used longest ago.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::Allocation;
use super::pool::Pool;
use crate::driver::{Memory, PAGE, Pages};
use crate::tuning::{MIN_PROBED_BYTES, MIN_SHARED_BYTES};
use crate::{Device, DeviceInfo, DeviceKind, Error, Result};

/// Which values may move to the host.
#[derive(Clone, Copy, PartialEq)]
pub enum Victims {
    Unconnected,
    /// Connected ones too, when no other is left.
    Any,
}

/// Moves one value to the host, and says whether there was one.
pub type Evictor = fn(Device, Victims) -> Result<bool>;

/// The state of a device's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// What the device may hold.
    pub budget: usize,
    /// What it holds, spare buffers included.
    pub held: usize,
    /// The part of that which waits in the pool.
    pub spare: usize,
    /// The most that it has held since the budget was set.
    pub peak: usize,
}

/// What `ATOMESE_DEVICE_MEMORY` says, or else nine tenths of the device's memory.
pub fn initial_budget(info: &DeviceInfo) -> Result<usize> {
    let setting = std::env::var_os("ATOMESE_DEVICE_MEMORY").unwrap_or_default();
    match setting.to_string_lossy().trim() {
        "" => Ok((info.memory / 10 * 9).try_into().unwrap_or(usize::MAX)),
        text => parse_size(text).ok_or_else(|| Error::BadBudget(text.into())),
    }
}

/// Reads bytes with an optional K, M, G or T, which are powers of 1,024.
fn parse_size(text: &str) -> Option<usize> {
    let text = text.to_ascii_uppercase();
    let text = text
        .strip_suffix("IB")
        .or(text.strip_suffix('B'))
        .unwrap_or(&text);
    let mut number = text;
    let mut power = 0;
    for (unit_power, unit) in (1..).zip(['K', 'M', 'G', 'T']) {
        if let Some(digits) = text.strip_suffix(unit) {
            number = digits;
            power = unit_power;
        }
    }
    let bytes = number.trim().parse::<f64>().ok()? * 1024_f64.powi(power);
    (bytes >= 1.0).then_some(bytes as usize)
}

impl Device {
    /// How much memory the device holds, and may hold.
    pub fn memory(&self) -> MemoryUse {
        let pool = self.state.pool.lock();
        MemoryUse {
            budget: self.budget(),
            held: pool.held,
            spare: pool.spare_bytes,
            peak: pool.peak,
        }
    }

    /// Sets the budget, and moves values to the host until the rest fits in it.
    ///
    /// Connected arrays move last. The operands of launches that other threads are just queueing
    /// never do: if nothing else is left, the device goes over its budget for them.
    pub fn set_budget(&self, bytes: usize) -> Result<()> {
        self.state.budget.store(bytes, Relaxed);
        while self.memory().held > bytes && self.make_space(Victims::Any)? {}
        let mut pool = self.state.pool.lock();
        pool.peak = pool.held;
        Ok(())
    }

    /// Frees the spare buffers, and moves every value that is not connected to the host.
    pub fn evict_all(&self) -> Result<()> {
        while self.make_space(Victims::Unconnected)? {}
        Ok(())
    }

    /// Whether the device works on the host's memory in place, as a CPU does by default.
    pub fn shares_memory(&self) -> bool {
        self.state.shares_memory.load(Relaxed)
    }

    pub(crate) fn would_share(&self, size: usize) -> bool {
        self.shares_memory() && size >= MIN_SHARED_BYTES
    }

    /// Has a CPU device share the host's memory, or copy as a GPU does. Other devices always copy.
    pub fn set_shares_memory(&self, shares: bool) {
        self.state
            .shares_memory
            .store(shares && self.info().can_share(), Relaxed);
        self.free_spares();
    }

    #[inline]
    pub(crate) fn budget(&self) -> usize {
        self.state.budget.load(Relaxed)
    }

    /// Refuses work that needs more than the whole budget at once.
    #[inline]
    pub(crate) fn check_budget(&self, bytes: usize) -> Result<()> {
        match self.budget() {
            budget if bytes <= budget => Ok(()),
            budget => Err(Error::OverBudget {
                place: self.info().name.clone(),
                bytes,
                budget,
            }),
        }
    }

    /// Tells the device how values give up their buffers. The layer of arrays calls this.
    #[inline]
    pub(crate) fn set_evictor(&self, evictor: Evictor) {
        self.state.evictor.get_or_init(|| evictor);
    }

    /// Memory for `size` bytes: the `shared` pages if there are any, and else spare or new memory.
    pub(super) fn allocate(
        &self,
        size: usize,
        shared: Option<&Arc<Pages>>,
    ) -> Result<Arc<Allocation>> {
        let info = self.info();
        let no_room = || Error::OutOfMemory {
            place: info.name.clone(),
            bytes: size,
        };
        let max_size = usize::try_from(info.largest_buffer).unwrap_or(usize::MAX);
        if size > max_size {
            return Err(no_room());
        }
        self.check_budget(size)?;
        let size = if info.checks_bounds() || shared.is_some() {
            size.max(1)
        } else {
            Pool::size_class(size).min(max_size)
        };

        let mut limit = self.budget();
        let mut retries = 2;
        loop {
            let mut pool = self.state.pool.lock();
            if shared.is_none()
                && let Some(memory) = pool.take(size)
            {
                return Ok(memory);
            }
            let is_within_limit = pool.reserve(size, limit);
            drop(pool);

            if is_within_limit {
                if let Ok(memory) = self.ask_driver(size, shared) {
                    self.state.counters.allocations.add(1);
                    self.state.counters.allocated_bytes.add(size);
                    return Ok(Arc::new(Allocation::new(memory)));
                }
                self.state.pool.lock().held -= size;
            }
            if self.make_space(Victims::Any)? {
                continue;
            }

            // Nothing is left to evict.
            if !is_within_limit {
                limit = usize::MAX;
            } else if retries > 0 {
                retries -= 1;
                self.finish()?;
            } else {
                return Err(no_room());
            }
        }
    }

    fn ask_driver(&self, size: usize, shared: Option<&Arc<Pages>>) -> Result<Memory> {
        let context = self.state.context;
        self.state.faults.allocate()?;
        if let Some(pages) = shared {
            return context.share(Arc::clone(pages), size);
        }
        if self.would_share(size) {
            return context.share(Pages::zeroed(size, PAGE)?.into(), size);
        }
        let memory = context.allocate(size)?;
        if size >= MIN_PROBED_BYTES && self.info().kind != DeviceKind::Cpu {
            self.state
                .transfer_queues
                .acquire()?
                .queue
                .upload(&[0], &memory, 0)?;
        }
        Ok(memory)
    }

    /// Takes one step towards having less memory, and says whether one was left.
    fn make_space(&self, victims: Victims) -> Result<bool> {
        if self.free_spares() {
            // The driver keeps released memory for as long as a command uses it.
            self.finish()?;
            return Ok(true);
        }
        match self.state.evictor.get() {
            Some(evict) => evict(*self, victims),
            None => Ok(false),
        }
    }

    fn free_spares(&self) -> bool {
        let freed = self.state.pool.lock().drop_spares_except(None);
        for memory in &freed {
            memory.release_early();
        }
        !freed.is_empty()
    }
}

#[test]
fn sizes_are_read_with_their_units() {
    let sizes = ["1000", "4k", "1.5 MiB", "2G", "0", "-1M", "lots", "NaN"].map(parse_size);
    assert_eq!(
        sizes,
        [
            Some(1000),
            Some(4096),
            Some(3 << 19),
            Some(2 << 30),
            None,
            None,
            None,
            None
        ]
    );
}
