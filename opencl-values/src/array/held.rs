//! Locks several arrays at once, in any order, without deadlock.

use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::{Array, Residence};
use crate::device::Block;

/// Locked arrays.
#[derive(Default)]
pub struct Held<'a>(SmallVec<[(&'a Array, MutexGuard<'a, Residence>); 8]>);

impl<'a> Held<'a> {
    /// Locks `arrays`, of which some may be the same. It never waits while it holds any.
    #[inline]
    pub fn take(&mut self, arrays: impl Iterator<Item = &'a Array> + Clone) {
        while let Some(busy) = arrays.clone().find(|array| !self.try_take(array)) {
            self.0.clear();
            self.0.push((busy, busy.lock()));
        }
    }

    #[inline]
    fn try_take(&mut self, array: &'a Array) -> bool {
        match array.0.cell.try_lock() {
            Some(residence) => self.0.push((array, residence)),
            None => return self.0.iter().any(|(held, _)| held.is_related(array)),
        }
        true
    }

    /// The device memory of one of the arrays that were taken, and then placed.
    #[inline]
    pub fn block(&self, array: &Array) -> &Arc<Block> {
        let found = self.0.iter().find(|(held, _)| held.is_related(array));
        &found
            .and_then(|(_, residence)| residence.buffer())
            .expect("the array was placed")
            .block
    }

    /// The state of one of the arrays that were taken.
    #[inline]
    pub fn residence(&mut self, array: &Array) -> &mut Residence {
        &mut self
            .0
            .iter_mut()
            .find(|(held, _)| held.is_related(array))
            .expect("the array was taken")
            .1
    }
}
