//! Caches the device copies of immutable vectors, so that each is uploaded once.
//!
//! A long vector is shared, and has its upload attached until that is evicted. A short one is
//! found by its contents, among the device's recent uploads.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tensor::{Vector, VectorSharing};

use super::eviction::{SharedResidence, register};
use super::{Array, HostCopy, Residence};
use crate::device::Buffer;
use crate::host::HostBytes;
use crate::tuning::{MAX_COMPARED_LEN, MAX_RECENT_UPLOADS};
use crate::{Device, Element, ElementType, Result};

/// A buffer whose contents somebody else has too, so that evicting it downloads nothing.
struct CachedUpload {
    residence: Arc<SharedResidence>,
}

impl CachedUpload {
    fn new() -> Self {
        let empty = Residence::new(ElementType::U8, 0, HostCopy::Unspecified);
        Self {
            residence: register(empty),
        }
    }

    fn buffer(&self) -> Option<Arc<Buffer>> {
        self.residence.lock().buffer().cloned()
    }
}

struct RecentUpload {
    bytes: HostBytes,
    upload: CachedUpload,
}

/// The short vectors that a device used last. The latest is first.
type RecentUploads = Mutex<VecDeque<RecentUpload>>;

/// The buffer of an immutable vector on `device`. Even a short vector then has it attached.
pub fn uploaded_buffer<T: Element>(elements: &Vector<T>, device: Device) -> Result<Arc<Buffer>> {
    let cached = elements.attachment_or_init(CachedUpload::new);
    if let Some(buffer) = cached.and_then(CachedUpload::buffer)
        && buffer.device == device
        && !buffer.block.has_failed()
    {
        buffer.touch();
        return Ok(buffer);
    }

    let buffer = Array::uploaded(elements, device)?.leading_buffer(device)?;
    attach_upload(elements, Arc::clone(&buffer));
    Ok(buffer)
}

/// Makes a buffer that has the elements of an immutable vector its upload.
pub fn attach_upload<T>(elements: &Vector<T>, buffer: Arc<Buffer>) {
    if let Some(cached) = elements.attachment_or_init(CachedUpload::new) {
        cached.residence.lock().set_buffer(Some(buffer));
    }
}

/// The device whose buffer is attached to an immutable vector.
pub fn device_of_upload<T>(elements: &Vector<T>) -> Option<Device> {
    Some(elements.attachment::<CachedUpload>()?.buffer()?.device)
}

impl Array {
    /// A separate array with the elements of an immutable vector, on its way to `device`.
    /// It shares the buffer of an earlier upload of that vector, until it is written.
    pub(crate) fn uploaded<T: Element>(elements: &Vector<T>, device: Device) -> Result<Self> {
        let array = Self::from(elements.clone());
        device.state.dispatcher.make_room()?;
        if elements.len() <= MAX_COMPARED_LEN {
            array.share_recent_upload(device)?;
        } else if let Some(cached) = elements.attachment_or_init(CachedUpload::new) {
            array.share_or_upload(cached, device)?;
        }
        Ok(array)
    }

    fn share_recent_upload(&self, device: Device) -> Result<()> {
        let bytes = self.bytes()?;
        let mut recent = device.extension(RecentUploads::default).lock();
        let position = recent.iter().position(|known| *known.bytes == *bytes);
        let upload = match position.and_then(|index| recent.remove(index)) {
            Some(known) => known.upload,
            None => CachedUpload::new(),
        };
        self.share_or_upload(&upload, device)?;
        recent.truncate(MAX_RECENT_UPLOADS - 1);
        recent.push_front(RecentUpload { bytes, upload });
        Ok(())
    }

    fn share_or_upload(&self, cached: &CachedUpload, device: Device) -> Result<()> {
        let mut cached = cached.residence.lock();
        let mut residence = self.lock();
        residence.set_buffer(cached.buffer().cloned());
        cached.set_buffer(Some(Arc::clone(residence.on_device(device, false)?)));
        Ok(())
    }
}
