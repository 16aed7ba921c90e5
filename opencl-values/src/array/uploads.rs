//! Keeps the device copies of immutable vectors, so that each is uploaded once.

use std::collections::VecDeque;
use std::sync::Arc;

use atomspace::Vector;
use parking_lot::Mutex;

use super::Array;
use crate::device::Buffer;
use crate::host::HostBytes;
use crate::{Device, Element, Result};

/// The store hands out a new copy of a short vector at each look, so those are known by their
/// contents. A longer one is shared, and carries its buffer for as long as it lives.
const LONGEST_COMPARED: usize = 4096;
const MOST_RECENT: usize = 16;

/// The short vectors that were last used, the latest first.
static RECENT: Mutex<VecDeque<(HostBytes, Arc<Buffer>)>> = Mutex::new(VecDeque::new());

type Carried = Mutex<Option<Arc<Buffer>>>;

/// The buffer of an immutable vector on `device`. Even a short vector then carries it.
pub fn uploaded_buffer<T: Element>(elements: &Vector<T>, device: Device) -> Result<Arc<Buffer>> {
    let carried = elements.companion(Carried::default);
    let is_usable =
        |buffer: &Arc<Buffer>| buffer.device == device && buffer.block.failure.get().is_none();
    if let Some(buffer) = carried.and_then(|it| it.lock().clone()).filter(is_usable) {
        return Ok(buffer);
    }
    let buffer = Array::uploaded(elements, device)?.lock().on_device(device, false)?.clone();
    if let Some(carried) = carried {
        *carried.lock() = Some(Arc::clone(&buffer));
    }
    Ok(buffer)
}

impl Array {
    /// A separate array with the elements of an immutable vector, on its way to `device`.
    /// It shares the buffer of an earlier upload of that vector, until it is written.
    pub fn uploaded<T: Element>(elements: &Vector<T>, device: Device) -> Result<Self> {
        let array = Self::from(elements.clone());
        device.0.dispatcher.make_room()?;
        if elements.len() <= LONGEST_COMPARED {
            let bytes = array.bytes()?;
            let mut recent = RECENT.lock();
            let found = recent.iter().position(|(known, _)| **known == *bytes);
            let earlier = found.and_then(|at| recent.remove(at)).map(|(_, buffer)| buffer);
            let buffer = array.share_or_upload(earlier, device)?;
            recent.truncate(MOST_RECENT - 1);
            recent.push_front((bytes, buffer));
        } else if let Some(carried) = elements.companion(Carried::default) {
            let mut carried = carried.lock();
            *carried = Some(array.share_or_upload(carried.clone(), device)?);
        }
        Ok(array)
    }

    fn share_or_upload(&self, earlier: Option<Arc<Buffer>>, device: Device) -> Result<Arc<Buffer>> {
        let mut residence = self.lock();
        residence.adopt(earlier);
        residence.on_device(device, false).cloned()
    }
}
