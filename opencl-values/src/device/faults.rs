//! Makes calls fail on purpose, as a driver that is short of resources does. It is for tests.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Device, Error, Result};

/// `CL_MEM_OBJECT_ALLOCATION_FAILURE` and `CL_OUT_OF_RESOURCES`.
const NO_MEMORY: i32 = -4;
const NO_RESOURCES: i32 = -5;

/// Makes one in so many allocations and commands of a device fail. 0 stands for none.
pub fn inject_faults(device: Device, allocations: u32, commands: u32) {
    let faults = device.state.faults;
    faults.allocations.every.store(allocations, Relaxed);
    faults.commands.every.store(commands, Relaxed);
}

#[derive(Default)]
pub struct Faults {
    allocations: PeriodicFault,
    commands: PeriodicFault,
}

/// Fails one call in so many, or none if that is 0.
#[derive(Default)]
struct PeriodicFault {
    every: AtomicU32,
    calls: AtomicU32,
}

impl PeriodicFault {
    #[inline]
    fn check(&self, code: i32) -> Result<()> {
        let every = self.every.load(Relaxed);
        if every > 0 && self.calls.fetch_add(1, Relaxed).is_multiple_of(every) {
            return Err(Error::Driver {
                call: "an injected fault",
                code,
            });
        }
        Ok(())
    }
}

impl Faults {
    pub fn allocate(&self) -> Result<()> {
        self.allocations.check(NO_MEMORY)
    }

    #[inline]
    pub fn enqueue(&self) -> Result<()> {
        self.commands.check(NO_RESOURCES)
    }
}
