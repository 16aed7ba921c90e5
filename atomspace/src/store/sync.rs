//! The locks and atomics that threads meet at in the store. The model checker swaps this module.

pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32};

pub use parking_lot::{Mutex, MutexGuard, RawMutex};
