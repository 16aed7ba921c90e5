//! Each device's LRU cache of built programs, in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Build;
use crate::tuning::MAX_CACHED_PROGRAMS;
use crate::{Device, Result};

/// It is locked while its program is built, so that threads which want the same one share a build.
type Slot = Arc<Mutex<Option<Arc<Build>>>>;

struct Cached {
    digest: [u8; 32],
    slot: Slot,
}

/// The last used comes first.
type Cache = Mutex<VecDeque<Cached>>;

/// The build of the source with this digest. One that has state of its own is never shared.
pub fn get_or_build(
    device: Device,
    digest: [u8; 32],
    build: impl FnOnce() -> Result<Build>,
) -> Result<Arc<Build>> {
    let slot = slot(device, digest);
    let mut slot = slot.lock();
    if let Some(cached) = &*slot {
        return Ok(Arc::clone(cached));
    }
    let built = Arc::new(build()?);
    if built.digest.is_some() {
        *slot = Some(Arc::clone(&built));
    }
    Ok(built)
}

fn slot(device: Device, digest: [u8; 32]) -> Slot {
    let mut cache = device.extension(Cache::default).lock();
    let position = cache.iter().position(|cached| cached.digest == digest);
    let slot = match position.and_then(|index| cache.remove(index)) {
        Some(cached) => cached.slot,
        None => Slot::default(),
    };
    cache.truncate(MAX_CACHED_PROGRAMS - 1);
    cache.push_front(Cached {
        digest,
        slot: Arc::clone(&slot),
    });
    slot
}
