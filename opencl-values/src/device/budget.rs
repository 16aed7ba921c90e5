//! Keeps a device's memory within its budget: spare buffers go first, and then the values that
//! were used longest ago.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::command::Allocation;
use super::pool::Pool;
use crate::driver::{Memory, PAGE, Pages};
use crate::{Device, DeviceInfo, DeviceKind, Error, Result};

/// Below this size, copying takes a CPU device less time than sharing.
pub const SMALLEST_SHARED: usize = 1 << 16;

/// A GPU's driver may put allocating off until the first use, when it is too late to make room.
/// Buffers from this size on are used at once.
const SMALLEST_PROBED: usize = 1 << 20;

/// Which values may move to the host.
#[derive(Clone, Copy, PartialEq)]
pub enum Victims {
    Unconnected,
    /// Connected ones too, when no other is left.
    Any,
}

/// Moves one value to the host, and says whether there was one.
type Evict = fn(Device, Victims) -> Result<bool>;

/// The arrays set this.
pub static EVICT: OnceLock<Evict> = OnceLock::new();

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
    let unit = ['K', 'M', 'G', 'T']
        .into_iter()
        .zip(1..)
        .find_map(|(unit, power)| Some((text.strip_suffix(unit)?, power)));
    let (number, power) = unit.unwrap_or((text, 0));
    let bytes = number.trim().parse::<f64>().ok()? * 1024_f64.powi(power);
    (bytes >= 1.0).then_some(bytes as usize)
}

impl Device {
    /// How much memory the device holds, and may hold.
    pub fn memory(&self) -> MemoryUse {
        let pool = self.0.pool.lock();
        MemoryUse {
            budget: self.budget(),
            held: pool.held,
            spare: pool.spare_bytes,
            peak: pool.peak,
        }
    }

    /// Sets the budget, and moves values to the host until it is kept.
    ///
    /// Connected arrays move last. The operands of launches that other threads are just queueing
    /// never do: if nothing else is left, the device goes over its budget for them.
    pub fn set_budget(&self, bytes: usize) -> Result<()> {
        self.0.budget.store(bytes, Relaxed);
        while self.memory().held > bytes && self.make_space(Victims::Any)? {}
        let mut pool = self.0.pool.lock();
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
        self.0.shares_memory.load(Relaxed)
    }

    pub(crate) fn would_share(&self, size: usize) -> bool {
        self.shares_memory() && size >= SMALLEST_SHARED
    }

    /// Has a CPU device share the host's memory, or copy as a GPU does. Other devices always copy.
    pub fn set_shares_memory(&self, shares: bool) {
        self.0
            .shares_memory
            .store(shares && self.info().can_share(), Relaxed);
        self.free_spares();
    }

    #[inline]
    pub(crate) fn budget(&self) -> usize {
        self.0.budget.load(Relaxed)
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

    /// Memory for `size` bytes: the `shared` pages if there are any, and else spare or new memory.
    pub(super) fn allocate(
        &self,
        size: usize,
        shared: Option<&Arc<Pages>>,
    ) -> Result<Arc<Allocation>> {
        let (info, pool) = (self.info(), &self.0.pool);
        let no_room = || Error::OutOfMemory {
            place: info.name.clone(),
            bytes: size,
        };
        let largest = usize::try_from(info.largest_buffer).unwrap_or(usize::MAX);
        if size > largest {
            return Err(no_room());
        }
        self.check_budget(size)?;
        let is_exact = info.checks_bounds() || shared.is_some();
        let size = if is_exact {
            size.max(1)
        } else {
            Pool::block_size(size).min(largest)
        };
        let (mut limit, mut retries) = (self.budget(), 2);
        loop {
            let is_reserved = {
                let mut pool = pool.lock();
                if shared.is_none()
                    && let Some(memory) = pool.take(size)
                {
                    return Ok(memory);
                }
                pool.reserve(size, limit)
            };
            if is_reserved {
                if let Ok(memory) = self.ask_driver(size, shared) {
                    self.0.tally.allocations.add(1);
                    self.0.tally.allocated_bytes.add(size);
                    return Ok(Arc::new(Allocation::new(memory)));
                }
                pool.lock().held -= size;
            }
            match (self.make_space(Victims::Any)?, is_reserved) {
                (true, _) => {}
                (false, false) => limit = usize::MAX,
                (false, true) if retries == 0 => return Err(no_room()),
                (false, true) => {
                    retries -= 1;
                    self.finish()?;
                }
            }
        }
    }

    fn ask_driver(&self, size: usize, shared: Option<&Arc<Pages>>) -> Result<Memory> {
        let context = self.0.context;
        self.0.faults.allocate()?;
        if let Some(pages) = shared {
            return context.share(Arc::clone(pages), size);
        }
        if self.would_share(size) {
            return context.share(Pages::zeroed(size, PAGE)?.into(), size);
        }
        let memory = context.allocate(size)?;
        if size >= SMALLEST_PROBED && self.info().kind != DeviceKind::Cpu {
            self.0.couriers.hire()?.queue.upload(&[0], &memory, 0)?;
        }
        Ok(memory)
    }

    /// Takes one step towards having less memory, and says whether one was left.
    fn make_space(&self, victims: Victims) -> Result<bool> {
        if self.free_spares() {
            // The driver keeps released memory for as long as a command uses it.
            return self.finish().map(|()| true);
        }
        EVICT.get().map_or(Ok(false), |evict| evict(*self, victims))
    }

    fn free_spares(&self) -> bool {
        let freed = self.0.pool.lock().give_up(|_| true);
        freed.iter().for_each(|memory| memory.let_go());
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
