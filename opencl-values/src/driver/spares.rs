//! Keeps the host memory of large downloads for the next ones: faulting fresh pages in costs as
//! much as the transfer.

use memmap2::MmapMut;
use parking_lot::Mutex;

const MOST_MAPPINGS: usize = 8;
const MOST_BYTES: usize = 2 << 30;

/// The oldest first.
static SPARES: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

/// A mapping at most an eighth longer than `len`. Each page must be written before it is read.
pub fn take(len: usize) -> Option<MmapMut> {
    let mut spares = SPARES.lock();
    let at = spares
        .iter()
        .rposition(|it| (len..=len + len / 8).contains(&it.len()))?;
    Some(spares.remove(at))
}

/// Keeps a mapping, if the system can take its pages back whenever it is short of memory.
pub fn keep(mapping: MmapMut) {
    if mapping.len() > MOST_BYTES || !offer(&mapping) {
        return;
    }
    let mut spares = SPARES.lock();
    spares.push(mapping);
    while spares.len() > MOST_MAPPINGS
        || spares.iter().map(|it| it.len()).sum::<usize>() > MOST_BYTES
    {
        spares.remove(0);
    }
}

#[cfg(target_os = "linux")]
fn offer(mapping: &MmapMut) -> bool {
    // SAFETY: nothing borrows the mapping, and its next user writes a page before reading it.
    unsafe { mapping.unchecked_advise(memmap2::UncheckedAdvice::Free) }.is_ok()
}

#[cfg(not(target_os = "linux"))]
fn offer(_: &MmapMut) -> bool {
    false
}
