//! A slab allocator for records: pages of slots, a shared free list, and a cache for each thread.
//!
//! The arena belongs to the process. That is what lets a handle be four bytes, and lets an atom be
//! read without its space.

use std::cell::RefCell;
use std::sync::atomic::{AtomicPtr, Ordering};

use parking_lot::Mutex;

use super::{Id, Record};
use crate::error::{Error, Result};
use crate::limits::MAX_ATOMS;
use crate::tuning::SLOT_BATCH;

/// The records in 2 MiB, which is the size of a huge page.
const PAGE_RECORDS: usize = 1 << 16;

/// A page is mapped before any id in it is made, and never unmapped.
static PAGES: [AtomicPtr<Record>; (MAX_ATOMS + 1) / PAGE_RECORDS] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

struct FreeSlots {
    /// The first slot that was never handed out. It is a multiple of [`SLOT_BATCH`].
    first_unused: usize,
    returned: Vec<Id>,
}

static FREE_SLOTS: Mutex<FreeSlots> = Mutex::new(FreeSlots {
    first_unused: 0,
    returned: Vec::new(),
});

/// The free slots that one thread takes from without a lock.
struct ThreadCache {
    slots: Vec<Id>,
}

impl ThreadCache {
    const fn new() -> Self {
        Self { slots: Vec::new() }
    }
}

impl Drop for ThreadCache {
    fn drop(&mut self) {
        FREE_SLOTS.lock().returned.append(&mut self.slots);
    }
}

thread_local!(static CACHE: RefCell<ThreadCache> = const { RefCell::new(ThreadCache::new()) });

#[inline]
pub(super) fn record(id: Id) -> &'static Record {
    let slot = id.number() as usize;
    let page = PAGES[slot / PAGE_RECORDS % PAGES.len()].load(Ordering::Relaxed);
    // SAFETY: the page was mapped before the id existed, and stays. Its zeroed bytes are valid
    // records, whose fields are all atomics or cells.
    unsafe { &*page.add(slot % PAGE_RECORDS) }
}

/// Whether a number is that of a slot whose page exists.
#[inline]
pub(super) fn exists(number: u32) -> bool {
    let page = PAGES.get(number as usize / PAGE_RECORDS);
    page.is_some_and(|page| !page.load(Ordering::Acquire).is_null())
}

#[inline]
pub(super) fn allocate() -> Result<Id> {
    with_cache(|slots| {
        loop {
            match slots.pop() {
                Some(id) => return Ok(id),
                None => refill(slots)?,
            }
        }
    })
}

#[inline]
pub(super) fn free(id: Id) {
    with_cache(|slots| {
        slots.push(id);
        if slots.len() > 2 * SLOT_BATCH {
            FREE_SLOTS.lock().returned.extend(slots.drain(..SLOT_BATCH));
        }
    });
}

#[inline]
fn with_cache<T>(work: impl Fn(&mut Vec<Id>) -> T) -> T {
    // Atoms in other thread-local values can outlive the thread's cache.
    CACHE
        .try_with(|cache| work(&mut cache.borrow_mut().slots))
        .unwrap_or_else(|_| work(&mut ThreadCache::new().slots))
}

#[cold]
fn refill(slots: &mut Vec<Id>) -> Result<()> {
    let mut free = FREE_SLOTS.lock();
    if !free.returned.is_empty() {
        let last_batch = free.returned.len().saturating_sub(SLOT_BATCH);
        slots.extend(free.returned.drain(last_batch..));
        return Ok(());
    }

    let first = free.first_unused;
    if first > MAX_ATOMS {
        return Err(Error::Limit {
            what: "atoms",
            limit: MAX_ATOMS,
        });
    }
    // The next page is made ready when this one is half full. Otherwise every thread would wait for
    // the kernel to clear it.
    let next_page = first / PAGE_RECORDS + 1;
    let prepares_next = first % PAGE_RECORDS == PAGE_RECORDS / 2 && next_page < PAGES.len();
    if first == 0 {
        map_page(0)?;
    } else if prepares_next {
        map_page(next_page)?;
    }
    free.first_unused += SLOT_BATCH;
    drop(free);

    if prepares_next {
        touch_page(next_page);
    }
    // Slot 0 has no id, and is skipped.
    let numbers = (first..first + SLOT_BATCH).rev();
    slots.extend(numbers.filter_map(|number| Id::new(number as u32)));
    Ok(())
}

fn map_page(page: usize) -> Result<()> {
    let mut memory = memmap2::MmapMut::map_anon(PAGE_RECORDS * size_of::<Record>())
        .map_err(|source| Error::NoRoomForAtoms { source })?;
    // Records are visited at random, so huge pages save most TLB misses. A small program, which
    // stays in the first page, is spared clearing 2 MiB. The advice may be refused.
    #[cfg(target_os = "linux")]
    if page > 0 {
        let _ = memory.advise(memmap2::Advice::HugePage);
    }
    PAGES[page].store(memory.as_mut_ptr().cast(), Ordering::Release);
    std::mem::forget(memory);
    Ok(())
}

/// Writes to a page without changing it, so that the kernel backs it with memory now.
fn touch_page(page: usize) {
    if let Some(id) = Id::new((page * PAGE_RECORDS) as u32) {
        // The compiler would turn adding a plain zero into a read, which maps nothing.
        let zero = std::hint::black_box(0);
        record(id).count.fetch_add(zero, Ordering::Relaxed);
    }
}
