//! Items of which a device can keep a copy until they change.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use crate::buffer::{ExternalMemory, Vector, VectorSharing};

/// It reads as a plain slice. Clones share the items until one of them changes.
#[derive(Clone, Default)]
pub(super) struct Mirrored<T> {
    items: Arc<Vec<T>>,
    /// The same memory. An upload is attached to this.
    words: OnceLock<Vector<u32>>,
}

impl<T: Pod + Send + Sync> Mirrored<T> {
    pub fn edit(&mut self) -> &mut Vec<T> {
        self.words.take();
        Arc::make_mut(&mut self.items)
    }

    pub fn words(&self) -> &Vector<u32> {
        self.words
            .get_or_init(|| Vector::from_external(Words(Arc::clone(&self.items))))
    }
}

impl<T> Deref for Mirrored<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

struct Words<T>(Arc<Vec<T>>);

impl<T: Pod + Send + Sync> ExternalMemory<u32> for Words<T> {
    fn items(&self) -> &[u32] {
        bytemuck::cast_slice(&self.0)
    }

    fn items_mut(&mut self) -> Option<&mut [u32]> {
        None
    }
}
