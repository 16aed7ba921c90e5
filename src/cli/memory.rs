//! The allocator, and an orderly end when memory runs out. Code that can do without an allocation
//! sees it fail, and goes on. Otherwise Rust aborts. The handler of that signal then prints a
//! message, and exits with status 1.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;

use super::shutdown::Shutdown;

/// Whether an allocation has failed. It is a static since the allocator is one.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// mimalloc, which notes that it has failed.
pub struct Allocator;

#[inline]
fn note_failure(memory: *mut u8) -> *mut u8 {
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
        note_failure(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        note_failure(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        note_failure(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}

pub fn exit_when_out_of_memory(shutdown: &Shutdown) {
    let shutdown = shutdown.clone();
    let on_abort = move || {
        if HAS_FAILED.load(Relaxed) {
            let message = if shutdown.has_database() {
                "error: out of memory; the database is as at its last barrier\n"
            } else {
                "error: out of memory\n"
            };
            // SAFETY: the pointer and the length are those of one string.
            unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
            signal_hook::low_level::exit(1);
        }
    };
    // SAFETY: the handler reads atomics, and calls only `write` and `_exit`.
    let _ = unsafe { signal_hook::low_level::register(libc::SIGABRT, on_abort) };
}
