//! Shares an array's buffer with formulas. A shared buffer is copied before a kernel writes it.

use std::sync::Arc;

use super::{Array, Host};
use crate::device::Buffer;
use crate::{ElementType, Result};

impl Array {
    /// A vector whose contents `buffer` holds.
    pub(crate) fn in_buffer(element: ElementType, len: usize, buffer: Arc<Buffer>) -> Result<Self> {
        let array = Self::new(element, &[len], Host::Stale)?;
        array.lock().adopt(Some(buffer));
        Ok(array)
    }

    /// The present contents, if a device holds them.
    pub(crate) fn buffer(&self) -> Option<Arc<Buffer>> {
        self.lock().buffer().cloned()
    }

    /// If `buffer` still holds the contents: a snapshot, made after the host has them too.
    pub(crate) fn snapshot_on_host(&self, buffer: &Arc<Buffer>) -> Result<Option<Self>> {
        let mut residence = self.lock();
        if !residence.buffer().is_some_and(|own| Arc::ptr_eq(own, buffer)) {
            return Ok(None);
        }
        Ok(Some(Self::from_bytes(self.element_type(), residence.on_host()?)))
    }
}
