//! Pages of records, and the free slots in them. Threads take and return slots in batches.

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicPtr, Ordering};

use parking_lot::Mutex;

use super::{Id, Record};
use crate::error::{Error, Result};
use crate::limits::ATOMS;

/// 2 MiB, the size of a huge page.
const PAGE_RECORDS: usize = 1 << 16;
const BATCH: usize = 256;

/// A page is mapped before any id in it is made, and never unmapped.
static PAGES: [AtomicPtr<Record>; (ATOMS + 1) / PAGE_RECORDS] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

struct Pool {
    /// The first slot that was never handed out; a multiple of the batch size.
    unused: usize,
    returned: Vec<Id>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    unused: 0,
    returned: Vec::new(),
});

struct Reserve(Vec<Id>);

impl Drop for Reserve {
    fn drop(&mut self) {
        POOL.lock().returned.append(&mut self.0);
    }
}

thread_local!(static RESERVE: RefCell<Reserve> = const { RefCell::new(Reserve(Vec::new())) });

#[inline]
pub(super) fn record(id: Id) -> &'static Record {
    let slot = id.number() as usize;
    let page = PAGES[slot / PAGE_RECORDS % PAGES.len()].load(Ordering::Relaxed);
    // SAFETY: the page was mapped before the id existed, and stays. Its zeroed bytes are valid
    // records, whose fields are all atomics or cells.
    unsafe { &*page.add(slot % PAGE_RECORDS) }
}

#[inline]
pub(super) fn take() -> Result<Id> {
    with_reserve(|reserve| {
        loop {
            match reserve.pop() {
                Some(id) => return Ok(id),
                None => refill(reserve)?,
            }
        }
    })
}

#[inline]
pub(super) fn give_back(id: Id) {
    with_reserve(|reserve| {
        reserve.push(id);
        if reserve.len() > 2 * BATCH {
            POOL.lock().returned.extend(reserve.drain(..BATCH));
        }
    });
}

#[inline]
fn with_reserve<T>(work: impl Fn(&mut Vec<Id>) -> T) -> T {
    // Atoms can outlive the thread's reserve, in other thread-local values.
    RESERVE
        .try_with(|reserve| work(&mut reserve.borrow_mut().0))
        .unwrap_or_else(|_| work(&mut Reserve(Vec::new()).0))
}

#[cold]
fn refill(reserve: &mut Vec<Id>) -> Result<()> {
    let mut pool = POOL.lock();
    if !pool.returned.is_empty() {
        let kept = pool.returned.len().saturating_sub(BATCH);
        reserve.extend(pool.returned.drain(kept..));
        return Ok(());
    }
    let first = pool.unused;
    if first > ATOMS {
        return Err(Error::Limit {
            what: "atoms",
            limit: ATOMS,
        });
    }
    // The next page is made ready while this one fills, or every thread would wait for its clearing.
    let next_page = first / PAGE_RECORDS + 1;
    let prepares = first % PAGE_RECORDS == PAGE_RECORDS / 2 && next_page < PAGES.len();
    if first == 0 || prepares {
        map_page(if prepares { next_page } else { 0 })?;
    }
    pool.unused += BATCH;
    drop(pool);
    if let Some(id) = NonZeroU32::new((next_page * PAGE_RECORDS) as u32).filter(|_| prepares) {
        // The compiler would turn a plain zero into a read, which maps nothing.
        record(Id(id))
            .count
            .fetch_add(std::hint::black_box(0), Ordering::Relaxed);
    }
    let slots = (first..first + BATCH).rev();
    reserve.extend(
        slots
            .filter_map(|slot| NonZeroU32::new(slot as u32))
            .map(Id),
    );
    Ok(())
}

fn map_page(page: usize) -> Result<()> {
    let mut memory = memmap2::MmapMut::map_anon(PAGE_RECORDS * size_of::<Record>())
        .map_err(|error| Error::foreign(format!("no memory for more atoms: {error}")))?;
    // Records are visited at random, so huge pages save most TLB misses. A small program, which
    // stays in the first page, is spared clearing 2 MiB. It is only advice, and may be refused.
    #[cfg(target_os = "linux")]
    if page > 0 {
        let _ = memory.advise(memmap2::Advice::HugePage);
    }
    PAGES[page].store(memory.as_mut_ptr().cast(), Ordering::Release);
    std::mem::forget(memory);
    Ok(())
}
