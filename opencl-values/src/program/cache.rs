//! The cache of built programs in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Build;
use crate::{Device, Result};

/// How many programs stay in memory after their last use.
const MAX_CACHED: usize = 256;

/// It is locked while its program is built, so that threads which want the same one share a build.
type Slot = Arc<Mutex<Option<Arc<Build>>>>;

struct Cached {
    device: Device,
    digest: [u8; 32],
    slot: Slot,
}

/// The last used comes first.
static CACHE: Mutex<VecDeque<Cached>> = Mutex::new(VecDeque::new());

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
    let mut cache = CACHE.lock();
    let position = cache
        .iter()
        .position(|old| old.device == device && old.digest == digest);
    let slot = position
        .and_then(|at| cache.remove(at))
        .map(|old| old.slot)
        .unwrap_or_default();
    cache.truncate(MAX_CACHED - 1);
    cache.push_front(Cached {
        device,
        digest,
        slot: Arc::clone(&slot),
    });
    slot
}
