//! Locks several arrays at once, in any order, without deadlock.
//!
//! It tries each lock. When one is busy, it drops all that it has, waits for that one, and starts
//! again. So it never waits while it holds any.

use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::{Array, Residence};
use crate::device::Block;

#[derive(Default)]
pub struct LockedArrays<'a> {
    locks: SmallVec<[Lock<'a>; 8]>,
}

/// The lock of an array, and so of all its views.
struct Lock<'a> {
    array: &'a Array,
    residence: MutexGuard<'a, Residence>,
}

impl<'a> LockedArrays<'a> {
    /// Locks `arrays`, of which some may be the same.
    #[inline]
    pub fn lock_all(&mut self, arrays: impl Iterator<Item = &'a Array> + Clone) {
        while let Some(busy) = arrays.clone().find(|array| !self.try_lock(array)) {
            self.locks.clear();
            self.locks.push(Lock {
                array: busy,
                residence: busy.lock(),
            });
        }
    }

    #[inline]
    fn try_lock(&mut self, array: &'a Array) -> bool {
        match array.inner.residence.try_lock() {
            Some(residence) => {
                self.locks.push(Lock { array, residence });
                true
            }
            None => self.position(array).is_some(),
        }
    }

    #[inline]
    fn position(&self, array: &Array) -> Option<usize> {
        self.locks
            .iter()
            .position(|lock| lock.array.is_related(array))
    }

    /// The device memory of one of the arrays, which must be on a device.
    #[inline]
    pub fn block(&self, array: &Array) -> &Arc<Block> {
        let index = self.position(array).expect("the array was locked");
        let buffer = self.locks[index].residence.buffer();
        &buffer.expect("the array is on a device").block
    }

    /// The state of one of the arrays.
    #[inline]
    pub fn residence(&mut self, array: &Array) -> &mut Residence {
        let index = self.position(array).expect("the array was locked");
        &mut self.locks[index].residence
    }
}
