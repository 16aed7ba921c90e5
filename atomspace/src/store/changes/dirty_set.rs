//! Tells a subscriber of many logs which of them to read.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

/// The numbers of the subscriptions that may have changes. Clones share them.
#[derive(Clone, Default)]
pub(in crate::store) struct DirtySet {
    numbers: Arc<Mutex<BTreeSet<usize>>>,
}

impl DirtySet {
    pub(super) fn insert(&self, number: usize) {
        self.numbers.lock().insert(number);
    }

    /// Empties the set. A number comes back only after its subscription's changes were read.
    pub fn take(&self) -> BTreeSet<usize> {
        std::mem::take(&mut self.numbers.lock())
    }
}
