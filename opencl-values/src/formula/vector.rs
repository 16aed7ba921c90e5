//! A vector in a device's memory that never changes: a formula's result, or an array as it was.

use std::any::Any;
use std::sync::Arc;

use atomspace::backend::{Backend, Data, Element, Resident};
use atomspace::{Session, Value, Vector};
use parking_lot::Mutex;

use super::{Runner, steps};
use crate::device::Buffer;
use crate::{Array, ElementType, Scalar, watch_for_interrupts};

pub struct DeviceVector {
    /// An array that shares it gets a copy before a kernel writes that.
    pub(super) buffer: Arc<Buffer>,
    pub(super) stored: ElementType,
    element: Element,
    len: usize,
    /// The array that this came from. Until that changes, the two share one download.
    origin: Option<Array>,
    downloaded: Mutex<Option<Data>>,
}

impl DeviceVector {
    pub(super) fn computed(buffer: Buffer, element: Element, len: usize) -> Self {
        let (buffer, stored) = (Arc::new(buffer), steps::stored_type(element));
        Self { buffer, stored, element, len, origin: None, downloaded: Mutex::default() }
    }

    /// An array's present contents, if a device holds them.
    pub fn of_array(array: &Array) -> Option<Self> {
        let (buffer, stored, len) = (array.buffer()?, array.element_type(), array.len());
        let element = if stored == ElementType::F32 { Element::F32 } else { Element::F64 };
        let origin = Some(array.clone());
        Some(Self { buffer, stored, element, len, origin, downloaded: Mutex::default() })
    }

    /// The numbers of a value, if a device holds them or is going to.
    pub fn of_value(value: &Value) -> atomspace::Result<Option<Arc<Self>>> {
        let Value::Foreign(foreign) = value else { return Ok(None) };
        let numbers = foreign.resident()?.filter(|it| it.element() != Element::Bool);
        Ok(numbers.and_then(|it| (it as Arc<dyn Any + Send + Sync>).downcast().ok()))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The type that the elements read as.
    pub fn element_type(&self) -> ElementType {
        steps::stored_type(self.element)
    }

    /// A separate array that shares the buffer until it is written.
    pub(super) fn share(&self) -> crate::Result<Array> {
        Array::in_buffer(self.stored, self.len, Arc::clone(&self.buffer))
    }

    fn fetch(&self) -> crate::Result<Data> {
        let shared = self.origin.as_ref().map(|it| it.snapshot_on_host(&self.buffer));
        let array = shared.transpose()?.flatten().map_or_else(|| self.share(), Ok)?;
        Ok(match (self.element, self.stored) {
            (Element::Bool, _) => {
                Data::Bool(array.read::<u8>()?.iter().map(|&it| it != 0).collect())
            }
            (Element::F32, _) => Data::F32(array.read()?),
            (Element::F64, ElementType::F64) => Data::F64(array.read()?),
            (Element::F64, _) => Data::F64(Vector::from_iter(array.scalars()?.map(Scalar::to_f64))),
        })
    }
}

impl Resident for DeviceVector {
    fn device(&self) -> Arc<dyn Backend> {
        Runner::of(self.buffer.device).clone()
    }

    fn element(&self) -> Element {
        self.element
    }

    fn count(&self) -> usize {
        self.len
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.buffer).addr()
    }

    fn wait(&self, session: Option<&Session>) -> atomspace::Result<()> {
        session.map(watch_for_interrupts);
        Ok(self.buffer.block.wait(self.buffer.device)?)
    }

    fn download(&self, session: Option<&Session>) -> atomspace::Result<Data> {
        session.map(watch_for_interrupts);
        Ok(match &mut *self.downloaded.lock() {
            Some(data) => data.clone(),
            empty => empty.insert(self.fetch()?).clone(),
        })
    }
}
