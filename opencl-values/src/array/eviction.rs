//! Finds the values that a device used longest ago, and moves them to the host.
//!
//! Using a buffer only stamps it. When room is needed, all residences are listed once and sorted
//! by their stamps, and the list serves until it is used up.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::residence::{Host, Residence};
use crate::device::{EVICT, Victims};
use crate::{Device, Result};

/// A residence, as an array and its views share it.
pub type Cell = Mutex<Residence>;

/// Every cell, and the length at which the dead ones are next removed.
static CELLS: Mutex<(Vec<Weak<Cell>>, usize)> = Mutex::new((Vec::new(), 0));

/// For each device's index: its buffers by stamp and memory, with the cells that share each.
type Listing = BTreeMap<(u64, u64), Vec<Weak<Cell>>>;
static LISTINGS: Mutex<BTreeMap<usize, Listing>> = Mutex::new(BTreeMap::new());

/// Makes a residence whose buffer can be evicted.
pub fn enrol(residence: Residence) -> Arc<Cell> {
    let cell = Arc::new(Mutex::new(residence));
    let (cells, limit) = &mut *CELLS.lock();
    if cells.len() >= *limit {
        EVICT.get_or_init(|| evict_one);
        cells.retain(|cell| cell.strong_count() > 0);
        *limit = 2 * cells.len() + 8;
    }
    cells.push(Arc::downgrade(&cell));
    cell
}

/// Every residence, and some that are gone.
pub fn all_cells() -> Vec<Weak<Cell>> {
    CELLS.lock().0.clone()
}

/// The caller may have arrays locked, so this never waits for one: a locked array is in use.
fn evict_one(device: Device, victims: Victims) -> Result<bool> {
    let mut has_listed = false;
    loop {
        let oldest = LISTINGS
            .lock()
            .entry(device.info().index)
            .or_default()
            .pop_first();
        match oldest {
            Some((key, cells)) if evict(device, Victims::Unconnected, key, &cells)? => {
                return Ok(true);
            }
            Some(_) => {}
            None if has_listed => break,
            None => {
                let listing = list(device, Victims::Unconnected);
                LISTINGS.lock().insert(device.info().index, listing);
                has_listed = true;
            }
        }
    }
    if victims == Victims::Any {
        for (key, cells) in list(device, victims) {
            if evict(device, victims, key, &cells)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn key(residence: &Residence, device: Device, victims: Victims) -> Option<(u64, u64)> {
    let may_move = victims == Victims::Any || residence.connection.is_none();
    let buffer = residence
        .buffer
        .as_ref()
        .filter(|it| it.device == device && may_move)?;
    Some((buffer.last_use(), buffer.block.memory.id))
}

fn list(device: Device, victims: Victims) -> Listing {
    let mut listing = Listing::new();
    for cell in all_cells() {
        if let Some(key) = cell
            .upgrade()
            .and_then(|cell| key(&*cell.try_lock()?, device, victims))
        {
            listing.entry(key).or_default().push(cell);
        }
    }
    listing
}

/// Frees a buffer, unless it was used since it was listed, or somebody else has it too.
fn evict(
    device: Device,
    victims: Victims,
    listed: (u64, u64),
    cells: &[Weak<Cell>],
) -> Result<bool> {
    let cells: Vec<_> = cells.iter().filter_map(Weak::upgrade).collect();
    let locked = cells.iter().filter_map(|cell| cell.try_lock());
    let mut holders: Vec<_> = locked
        .filter(|it| key(it, device, victims) == Some(listed))
        .collect();
    let buffer = holders.first().and_then(|first| first.buffer.as_ref());
    let Some(size) = buffer
        .filter(|it| Arc::strong_count(it) == holders.len())
        .map(|it| it.size)
    else {
        return Ok(false);
    };
    // One download serves all holders.
    let mut known: Option<(usize, Host)> = None;
    holders.sort_by_key(|holder| !matches!(holder.host, Host::Bytes(_)));
    for holder in &mut holders {
        if let (Host::Stale, Some((size, host))) = (&holder.host, &known)
            && *size == holder.size
        {
            holder.parts.forget_fetched();
            holder.host = host.clone();
        }
        holder.leave_device()?;
        if matches!(holder.host, Host::Bytes(_)) {
            known = Some((holder.size, holder.host.clone()));
        }
    }
    device.0.tally.evictions.add(1);
    device.0.tally.evicted_bytes.add(size);
    Ok(true)
}
