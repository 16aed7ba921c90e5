//! The locks and atomics through which the store's threads meet.
//!
//! Under `--cfg shuttle`, `sync_scheduled.rs` takes this module's place, for model checking.

pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32};

pub use parking_lot::{Mutex, MutexGuard, RawMutex};
