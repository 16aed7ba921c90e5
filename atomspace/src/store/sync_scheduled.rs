//! What `sync` is under `--cfg shuttle`: before each step, shuttle may switch to another thread.
//!
//! Shuttle's own types would not do, since a record must be 32 bytes, and valid when all are zero.

#![allow(unsafe_code)]
#![allow(dead_code, reason = "no width needs every operation")]

use std::sync::atomic::{self, Ordering};

use parking_lot::lock_api;

fn switch() {
    if !std::thread::panicking() {
        shuttle::thread::sleep(std::time::Duration::ZERO);
    }
}

macro_rules! scheduled {
    ($name:ident, $inner:ty $(, $update:ident)*) => {
        #[repr(transparent)]
        pub struct $name(atomic::$name);

        impl From<$inner> for $name {
            fn from(value: $inner) -> Self {
                Self(value.into())
            }
        }

        impl $name {
            pub fn load(&self, order: Ordering) -> $inner {
                switch();
                self.0.load(order)
            }

            pub fn store(&self, value: $inner, order: Ordering) {
                switch();
                self.0.store(value, order);
            }

            pub fn fetch_update(
                &self,
                set: Ordering,
                fetch: Ordering,
                update: impl FnMut($inner) -> Option<$inner>,
            ) -> Result<$inner, $inner> {
                switch();
                self.0.fetch_update(set, fetch, update)
            }

            $(pub fn $update(&self, value: $inner, order: Ordering) -> $inner {
                switch();
                self.0.$update(value, order)
            })*
        }
    };
}

scheduled!(AtomicBool, bool);
scheduled!(AtomicU8, u8, fetch_or, fetch_and);
scheduled!(AtomicU16, u16, fetch_or, fetch_and);
scheduled!(AtomicU32, u32, fetch_add, fetch_sub);

/// A deadlock shows as a run that exceeds shuttle's limit of steps.
pub struct RawMutex(atomic::AtomicBool);

// SAFETY: only the thread that turned the flag on holds the lock.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self(atomic::AtomicBool::new(false));
    type GuardMarker = lock_api::GuardNoSend;

    fn lock(&self) {
        while !self.try_lock() {
            shuttle::thread::yield_now();
        }
    }

    fn try_lock(&self) -> bool {
        switch();
        !self.0.swap(true, Ordering::Acquire)
    }

    unsafe fn unlock(&self) {
        self.0.store(false, Ordering::Release);
    }
}

pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawMutex, T>;
