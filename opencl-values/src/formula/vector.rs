//! A vector for a device that never changes: a formula's result, or an array as it was.

use std::any::Any;
use std::sync::Arc;

use atomspace::backend::{Backend, Data, Element, Resident};
use atomspace::{Session, Value, Vector};
use parking_lot::Mutex;

use super::{Runner, steps};
use crate::array::Placed;
use crate::device::Buffer;
use crate::{Array, Device, ElementType, Scalar, watch_for_interrupts};

pub struct DeviceVector {
    /// Nobody writes it. The budget may move it to the host, and a formula brings it back.
    pub(super) array: Array,
    pub(super) device: Device,
    element: Element,
    /// The array that this came from, and what tells its memory from any other. Until that array
    /// changes, the two share one download.
    origin: Option<(Array, usize)>,
    downloaded: Mutex<Option<Data>>,
}

impl DeviceVector {
    pub(super) fn computed(buffer: Buffer, element: Element, len: usize) -> Self {
        let device = buffer.device;
        Self::new(
            Array::in_buffer(steps::stored_type(element), len, Arc::new(buffer)),
            device,
            element,
        )
    }

    pub(super) fn new(array: Array, device: Device, element: Element) -> Self {
        Self {
            array,
            device,
            element,
            origin: None,
            downloaded: Mutex::default(),
        }
    }

    /// An array's present contents, if they are real numbers or bits and a device holds them.
    pub fn of_array(origin: &Array) -> Option<Self> {
        let element = match origin.element_type() {
            ElementType::F32 | ElementType::F16 => Element::F32,
            ElementType::Bool => Element::Bool,
            other if other.is_complex() || other.is_struct() => return None,
            _ => Element::F64,
        };
        let (array, device, address) = origin.resident_snapshot()?;
        Some(Self {
            origin: Some((origin.clone(), address)),
            ..Self::new(array, device, element)
        })
    }

    /// The numbers of a value, if a device holds them or is going to.
    pub fn of_value(value: &Value) -> atomspace::Result<Option<Arc<Self>>> {
        let Value::Foreign(foreign) = value else {
            return Ok(None);
        };
        let numbers = foreign
            .resident()?
            .filter(|it| it.element() != Element::Bool);
        Ok(numbers.and_then(|it| (it as Arc<dyn Any + Send + Sync>).downcast().ok()))
    }

    /// What a back end was handed as an input on its own device.
    pub(super) fn of(resident: &dyn Resident) -> &Self {
        (resident as &dyn Any)
            .downcast_ref()
            .expect("this device holds the input")
    }

    pub fn len(&self) -> usize {
        self.array.len()
    }

    /// The type that the elements read as.
    pub fn element_type(&self) -> ElementType {
        steps::stored_type(self.element)
    }

    /// The type that a formula's kernel gets them in. Halves are widened first, and the Booleans
    /// of a user's kernel are made 0 or 1.
    pub(super) fn stored(&self) -> ElementType {
        match self.array.element_type() {
            ElementType::F16 | ElementType::Bool => self.element_type(),
            other => other,
        }
    }

    /// Where the elements are, as [`Self::stored`].
    pub(super) fn placed(&self) -> crate::Result<Placed> {
        if self.stored() == self.array.element_type() {
            return self.array.place_on(self.device);
        }
        self.to_array(self.stored(), self.len())?
            .place_on(self.device)
    }

    fn fetch(&self) -> crate::Result<Data> {
        let array = &self.array;
        self.origin
            .iter()
            .try_for_each(|(origin, _)| array.share_download(origin))?;
        Ok(match (self.element, array.element_type()) {
            (Element::Bool, _) => Data::Bool(array.bytes()?.iter().map(|&it| it != 0).collect()),
            (Element::F32, ElementType::F32) => Data::F32(array.elements()?),
            (Element::F32, _) => Data::F32(array.scalars()?.map(|it| it.to_f64() as f32).collect()),
            (Element::F64, ElementType::F64) => Data::F64(array.elements()?),
            (Element::F64, _) => Data::F64(Vector::from_iter(array.scalars()?.map(Scalar::to_f64))),
        })
    }
}

impl Resident for DeviceVector {
    fn device(&self) -> Arc<dyn Backend> {
        Runner::of(self.device).clone()
    }

    fn element(&self) -> Element {
        self.element
    }

    fn count(&self) -> usize {
        self.len()
    }

    fn check_exact(&self) -> atomspace::Result<()> {
        if self.array.element_type().is_long_integer() {
            self.to_array(ElementType::F64, self.len())?;
        }
        Ok(())
    }

    fn address(&self) -> usize {
        self.origin
            .as_ref()
            .map_or(std::ptr::from_ref(self).addr(), |(_, address)| *address)
    }

    fn wait(&self, session: Option<&Session>) -> atomspace::Result<()> {
        session.map(watch_for_interrupts);
        Ok(self.array.wait()?)
    }

    fn download(&self, session: Option<&Session>) -> atomspace::Result<Data> {
        session.map(watch_for_interrupts);
        Ok(match &mut *self.downloaded.lock() {
            Some(data) => data.clone(),
            empty => empty.insert(self.fetch()?).clone(),
        })
    }
}
