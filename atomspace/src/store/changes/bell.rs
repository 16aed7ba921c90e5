//! Tells a listener of many logs which of them to read.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

/// The numbers of the subscriptions that may have changes. Clones share them.
#[derive(Clone, Default)]
pub(in crate::store) struct Bell(Arc<Mutex<BTreeSet<usize>>>);

impl Bell {
    pub(super) fn ring(&self, number: usize) {
        self.0.lock().insert(number);
    }

    /// The numbers that have rung since the last call. Each rings again only after its changes were read.
    pub fn take(&self) -> BTreeSet<usize> {
        std::mem::take(&mut self.0.lock())
    }
}
