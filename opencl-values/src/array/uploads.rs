//! Keeps the device copies of immutable vectors, so that each is uploaded once.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tensor::{Vector, VectorSharing};

use super::eviction::{Cell, enrol};
use super::{Array, Host, Residence};
use crate::device::Buffer;
use crate::host::HostBytes;
use crate::{Device, Element, ElementType, Result};

/// The store hands out a new copy of a short vector at each look, so those are known by their
/// contents. A longer one is shared, and carries its buffer until that is evicted.
const LONGEST_COMPARED: usize = 4096;
const MOST_RECENT: usize = 16;

/// The short vectors that were last used, the latest first.
static RECENT: Mutex<VecDeque<(HostBytes, Carried)>> = Mutex::new(VecDeque::new());

/// A buffer whose contents somebody else has too, so that evicting it downloads nothing.
struct Carried(Arc<Cell>);

impl Carried {
    fn new() -> Self {
        Self(enrol(Residence::new(ElementType::U8, 0, Host::Unspecified)))
    }

    fn usable_on(&self, device: Device) -> Option<Arc<Buffer>> {
        let buffer = self.0.lock().buffer().cloned();
        buffer
            .filter(|it| it.device == device && it.block.failure.get().is_none())
            .inspect(|it| it.touch())
    }
}

/// The buffer of an immutable vector on `device`. Even a short vector then carries it.
pub fn uploaded_buffer<T: Element>(elements: &Vector<T>, device: Device) -> Result<Arc<Buffer>> {
    let carried = elements.attachment_or_init(Carried::new);
    if let Some(buffer) = carried.and_then(|it| it.usable_on(device)) {
        return Ok(buffer);
    }
    let buffer = Array::uploaded(elements, device)?.leading_buffer(device)?;
    if let Some(carried) = carried {
        carried.0.lock().adopt(Some(Arc::clone(&buffer)));
    }
    Ok(buffer)
}

/// The device that an immutable vector carries a buffer of.
pub fn holder_of<T>(elements: &Vector<T>) -> Option<Device> {
    elements
        .attachment::<Carried>()?
        .0
        .lock()
        .buffer()
        .map(|buffer| buffer.device)
}

impl Array {
    /// A separate array with the elements of an immutable vector, on its way to `device`.
    /// It shares the buffer of an earlier upload of that vector, until it is written.
    #[doc(hidden)]
    pub fn uploaded<T: Element>(elements: &Vector<T>, device: Device) -> Result<Self> {
        let array = Self::from(elements.clone());
        device.0.dispatcher.make_room()?;
        if elements.len() <= LONGEST_COMPARED {
            let bytes = array.bytes()?;
            let mut recent = RECENT.lock();
            let found = recent.iter().position(|(known, _)| **known == *bytes);
            let carried = found
                .and_then(|at| recent.remove(at))
                .map_or_else(Carried::new, |it| it.1);
            array.share_or_upload(&carried, device)?;
            recent.truncate(MOST_RECENT - 1);
            recent.push_front((bytes, carried));
        } else if let Some(carried) = elements.attachment_or_init(Carried::new) {
            array.share_or_upload(carried, device)?;
        }
        Ok(array)
    }

    fn share_or_upload(&self, carried: &Carried, device: Device) -> Result<()> {
        let (mut carried, mut residence) = (carried.0.lock(), self.lock());
        residence.adopt(carried.buffer().cloned());
        carried.adopt(Some(Arc::clone(residence.on_device(device, false)?)));
        Ok(())
    }
}
