//! LRU eviction: moves the values that a device used longest ago to the host.
//!
//! Using a buffer only stamps it. When room is needed, all residences are listed once and sorted
//! by their stamps, and the list serves until it is used up.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::residence::{HostCopy, Residence};
use crate::device::Victims;
use crate::driver::MemoryId;
use crate::{Device, Result};

/// A residence, as an array and its views share it.
pub type SharedResidence = Mutex<Residence>;

struct Registry {
    residences: Vec<Weak<SharedResidence>>,
    /// The length at which the dropped ones are next removed.
    sweep_at: usize,
}

/// Every residence. An array is made before it has a device, so no device can own this.
static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    residences: Vec::new(),
    sweep_at: 0,
});

/// A buffer as it was when it was listed. The one that was used longest ago is the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stamp {
    last_use: u64,
    memory: MemoryId,
}

/// A device's buffers, each with the residences that share it.
type Candidates = BTreeMap<Stamp, Vec<Weak<SharedResidence>>>;

/// Makes a residence whose buffer can be evicted.
pub fn register(residence: Residence) -> Arc<SharedResidence> {
    let shared = Arc::new(Mutex::new(residence));
    let mut registry = REGISTRY.lock();
    if registry.residences.len() >= registry.sweep_at {
        registry
            .residences
            .retain(|residence| residence.strong_count() > 0);
        registry.sweep_at = 2 * registry.residences.len() + 8;
    }
    registry.residences.push(Arc::downgrade(&shared));
    shared
}

/// Every residence, and some that are gone.
pub fn all_residences() -> Vec<Weak<SharedResidence>> {
    REGISTRY.lock().residences.clone()
}

/// Moves one value to the host, and says whether there was one.
///
/// The caller may have arrays locked, so this never waits for one: a locked array is in use.
pub fn evict_one(device: Device, victims: Victims) -> Result<bool> {
    let candidates = device.extension(Mutex::<Candidates>::default);
    let mut has_listed = false;
    loop {
        let oldest = candidates.lock().pop_first();
        match oldest {
            Some((stamp, owners)) => {
                if evict(device, Victims::Unconnected, stamp, &owners)? {
                    return Ok(true);
                }
            }
            None if has_listed => break,
            None => {
                *candidates.lock() = list(device, Victims::Unconnected);
                has_listed = true;
            }
        }
    }

    if victims == Victims::Any {
        for (stamp, owners) in list(device, victims) {
            if evict(device, victims, stamp, &owners)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The stamp of a residence's buffer, if that is on `device` and may be evicted.
fn stamp_of(residence: &Residence, device: Device, victims: Victims) -> Option<Stamp> {
    let buffer = residence.buffer.as_ref()?;
    let may_move = victims == Victims::Any || residence.connection.is_none();
    if buffer.device != device || !may_move {
        return None;
    }
    Some(Stamp {
        last_use: buffer.last_use(),
        memory: buffer.block.memory.id,
    })
}

fn list(device: Device, victims: Victims) -> Candidates {
    let mut candidates = Candidates::new();
    for weak in all_residences() {
        if let Some(shared) = weak.upgrade()
            && let Some(residence) = shared.try_lock()
            && let Some(stamp) = stamp_of(&residence, device, victims)
        {
            candidates.entry(stamp).or_default().push(weak);
        }
    }
    candidates
}

/// Frees a buffer, unless it was used since it was listed, or more than these have it.
fn evict(
    device: Device,
    victims: Victims,
    stamp: Stamp,
    listed: &[Weak<SharedResidence>],
) -> Result<bool> {
    let listed: Vec<_> = listed.iter().filter_map(Weak::upgrade).collect();
    let mut owners = Vec::new();
    for shared in &listed {
        if let Some(residence) = shared.try_lock()
            && stamp_of(&residence, device, victims) == Some(stamp)
        {
            owners.push(residence);
        }
    }
    let Some(buffer) = owners.first().and_then(|first| first.buffer.as_ref()) else {
        return Ok(false);
    };
    if Arc::strong_count(buffer) != owners.len() {
        return Ok(false);
    }
    let size = buffer.size;

    // One download serves all owners, and none is needed if one of them has the bytes.
    owners.sort_by_key(|owner| !matches!(owner.host, HostCopy::Bytes(_)));
    let mut known_bytes = None;
    for owner in &mut owners {
        if let HostCopy::Stale = owner.host
            && let Some(bytes) = &known_bytes
        {
            owner.take_host_copy(bytes);
        }
        owner.leave_device()?;
        if let HostCopy::Bytes(bytes) = &owner.host {
            known_bytes = Some(bytes.clone());
        }
    }
    device.state.counters.evictions.add(1);
    device.state.counters.evicted_bytes.add(size);
    Ok(true)
}
