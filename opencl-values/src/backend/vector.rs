//! An immutable vector that belongs to a device: a kernel's result, or a snapshot of an array.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use atomspace::Value;
use parking_lot::Mutex;
use tensor::backend::{Backend, DeviceData};
use tensor::{Data, Element, Monitor};

use super::{OpenclBackend, storage_type};
use crate::array::{BufferSlice, ResidentSnapshot};
use crate::device::{Buffer, watch_monitor};
use crate::{Array, Device, ElementType, Result, Scalar};

pub struct DeviceVector {
    /// Nobody writes it. The memory budget may evict it to the host, and a kernel brings it back.
    pub(super) array: Array,
    pub(super) device: Device,
    /// What kernels read the elements as.
    element: Element,
    original: Option<Original>,
    downloaded: Mutex<Option<Data>>,
}

/// The array of which a vector is a snapshot. Until that array changes, the two share one download.
struct Original {
    array: Array,
    /// What tells its memory from any other.
    address: usize,
}

impl DeviceVector {
    pub(super) fn new(array: Array, device: Device, element: Element) -> Self {
        Self {
            array,
            device,
            element,
            original: None,
            downloaded: Mutex::default(),
        }
    }

    /// The output of a kernel.
    pub(super) fn in_buffer(buffer: Buffer, element: Element, len: usize) -> Self {
        let device = buffer.device;
        Self::new(
            Array::in_buffer(storage_type(element), len, Arc::new(buffer)),
            device,
            element,
        )
    }

    /// An array's present contents, if they are real numbers or bits and a device holds them.
    pub fn of_array(original: &Array) -> Option<Self> {
        let element = match original.element_type() {
            ElementType::F32 | ElementType::F16 => Element::F32,
            ElementType::Bool => Element::Bool,
            other if other.is_complex() || other.is_struct() => return None,
            _ => Element::F64,
        };
        let ResidentSnapshot {
            array,
            device,
            address,
        } = original.resident_snapshot()?;
        let original = Some(Original {
            array: original.clone(),
            address,
        });
        Some(Self {
            original,
            ..Self::new(array, device, element)
        })
    }

    /// The numbers of a value, if a device holds them or is going to.
    pub fn of_value(value: &Value) -> atomspace::Result<Option<Arc<Self>>> {
        let Value::Foreign(foreign) = value else {
            return Ok(None);
        };
        Ok(match foreign.device_data()? {
            Some(data) if data.element() != Element::Bool => {
                (data as Arc<dyn Any + Send + Sync>).downcast().ok()
            }
            _ => None,
        })
    }

    /// The vector inside an input, if an OpenCL device holds it.
    pub(super) fn of_data(data: &Data) -> Option<&Self> {
        let Data::Device(data) = data else {
            return None;
        };
        (&**data as &dyn Any).downcast_ref()
    }

    pub(super) fn into_data(self) -> Data {
        Data::Device(Arc::new(self))
    }

    pub fn len(&self) -> usize {
        self.array.len()
    }

    /// The type that the elements read as.
    pub fn element_type(&self) -> ElementType {
        storage_type(self.element)
    }

    /// The type in which a fused kernel gets them. It converts integers as it loads them. Halves
    /// are widened beforehand, and the Booleans of a user's kernel are made 0 or 1.
    pub(super) fn loaded_type(&self) -> ElementType {
        match self.array.element_type() {
            ElementType::F16 | ElementType::Bool => self.element_type(),
            other => other,
        }
    }

    /// Puts the elements on the device, as [`Self::loaded_type`].
    pub(super) fn place(&self) -> Result<BufferSlice> {
        if self.loaded_type() == self.array.element_type() {
            return self.array.place_on(self.device);
        }
        self.to_array(self.loaded_type(), self.len())?
            .place_on(self.device)
    }

    /// Downloads the array, or a view of it.
    fn read(&self, array: &Array) -> Result<Data> {
        Ok(match (self.element, array.element_type()) {
            (Element::Bool, _) => {
                Data::Bool(array.bytes()?.iter().map(|&byte| byte != 0).collect())
            }
            (Element::U32, _) => Data::U32(array.elements()?),
            (Element::F32, ElementType::F32) => Data::F32(array.elements()?),
            (Element::F32, _) => Data::F32(
                array
                    .scalars()?
                    .map(|number| number.to_f64() as f32)
                    .collect(),
            ),
            (Element::F64, ElementType::F64) => Data::F64(array.elements()?),
            (Element::F64, _) => Data::F64(array.scalars()?.map(Scalar::to_f64).collect()),
        })
    }
}

impl DeviceData for DeviceVector {
    fn device(&self) -> Arc<dyn Backend> {
        OpenclBackend::of(self.device).clone()
    }

    fn element(&self) -> Element {
        self.element
    }

    fn element_count(&self) -> usize {
        self.len()
    }

    fn check_exact(&self) -> tensor::Result<()> {
        if self.array.element_type().is_long_integer() {
            self.to_array(ElementType::F64, self.len())?;
        }
        Ok(())
    }

    fn address(&self) -> usize {
        match &self.original {
            Some(original) => original.address,
            None => std::ptr::from_ref(self).addr(),
        }
    }

    fn wait(&self, monitor: Monitor<'_>) -> tensor::Result<()> {
        watch_monitor(monitor);
        Ok(self.array.wait()?)
    }

    fn download(&self, monitor: Monitor<'_>) -> tensor::Result<Data> {
        watch_monitor(monitor);
        let mut downloaded = self.downloaded.lock();
        if let Some(data) = &*downloaded {
            return Ok(data.clone());
        }
        if let Some(original) = &self.original {
            self.array.share_download(&original.array)?;
        }
        Ok(downloaded.insert(self.read(&self.array)?).clone())
    }

    fn download_range(&self, range: Range<usize>, monitor: Monitor<'_>) -> tensor::Result<Data> {
        watch_monitor(monitor);
        Ok(self.read(&self.array.reshape(&[self.len()])?.slice(range)?)?)
    }
}
