//! The allocator, and an orderly end when it has nothing left.
//!
//! Code that can do without an allocation sees it fail, and goes on. Otherwise Rust aborts, and the
//! handler of that signal ends the process.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mimalloc::MiMalloc;

use super::ending::DATABASE;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// mimalloc, which notes that it has failed.
pub struct Allocator;

#[inline]
fn noted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        HAS_FAILED.store(true, Relaxed);
    }
    memory
}

// SAFETY: each call goes to mimalloc with its arguments, and returns what that gives.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        noted(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        noted(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        noted(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}

pub fn end_in_order_when_out_of_memory() {
    let on_abort = || {
        if HAS_FAILED.load(Relaxed) {
            let message = match DATABASE.get() {
                Some(_) => "error: out of memory; the database is as at its last barrier\n",
                None => "error: out of memory\n",
            };
            // SAFETY: the pointer and the length are those of one string.
            unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
            signal_hook::low_level::exit(1);
        }
    };
    // SAFETY: the handler reads atomics, and calls only `write` and `_exit`.
    let _then_it_aborts = unsafe { signal_hook::low_level::register(libc::SIGABRT, on_abort) };
}
