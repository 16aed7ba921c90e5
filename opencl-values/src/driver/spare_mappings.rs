//! Keeps the host memory of large downloads for the next ones: faulting fresh pages in costs as
//! much as the transfer.

use memmap2::MmapMut;
use parking_lot::Mutex;

use crate::tuning::{MAX_SPARE_MAPPED_BYTES, MAX_SPARE_MAPPINGS};

/// The oldest comes first. Host memory belongs to no device, so this is the process's.
static SPARES: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

/// A mapping at most an eighth longer than `len`. Each page must be written before it is read.
pub fn take(len: usize) -> Option<MmapMut> {
    let mut spares = SPARES.lock();
    let sizes = len..=len + len / 8;
    let newest = spares
        .iter()
        .rposition(|spare| sizes.contains(&spare.len()))?;
    Some(spares.remove(newest))
}

/// Keeps a mapping, if the system can take its pages back whenever it is short of memory.
pub fn keep(mapping: MmapMut) {
    if mapping.len() > MAX_SPARE_MAPPED_BYTES || !mark_reclaimable(&mapping) {
        return;
    }
    let mut spares = SPARES.lock();
    spares.push(mapping);
    while spares.len() > MAX_SPARE_MAPPINGS
        || spares.iter().map(|spare| spare.len()).sum::<usize>() > MAX_SPARE_MAPPED_BYTES
    {
        spares.remove(0);
    }
}

#[cfg(target_os = "linux")]
fn mark_reclaimable(mapping: &MmapMut) -> bool {
    // SAFETY: nothing borrows the mapping, and its next user writes a page before reading it.
    unsafe { mapping.unchecked_advise(memmap2::UncheckedAdvice::Free) }.is_ok()
}

#[cfg(not(target_os = "linux"))]
fn mark_reclaimable(_: &MmapMut) -> bool {
    false
}
