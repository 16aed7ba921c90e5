//! The one array type under every numeric device value.

mod held;
mod residence;
mod sharing;
mod uploads;

use std::fmt;
use std::sync::Arc;

use atomspace::Vector;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

pub(crate) use held::Held;
use residence::{Host, Residence};
pub(crate) use uploads::uploaded_buffer;

use crate::element::Bits;
use crate::host::HostBytes;
use crate::{Device, Element, ElementType, Error, Result, Scalar};

/// Numbers that live on the host, on a device, or on both.
///
/// An array needs no device until a job uses it, and its bytes move only when the side that
/// needs them has no current copy. Jobs change it in place. Clones are the same array.
#[derive(Clone)]
pub struct Array(Arc<Inner>);

struct Inner {
    element: ElementType,
    shape: SmallVec<[usize; 2]>,
    len: usize,
    writable: bool,
    residence: Mutex<Residence>,
}

impl Array {
    fn new(element: ElementType, shape: &[usize], host: Host) -> Result<Self> {
        let size = shape.iter().try_fold(element.size(), |size, extent| size.checked_mul(*extent));
        let size = size
            .filter(|size| isize::try_from(*size).is_ok())
            .ok_or_else(|| Error::Shape { shape: shape.into(), element })?;
        let residence = Mutex::new(Residence::new(element, size, host));
        let len = size / element.size();
        Ok(Self(Arc::new(Inner { element, shape: shape.into(), len, writable: true, residence })))
    }

    fn from_bytes(element: ElementType, bytes: HostBytes) -> Self {
        Self::new(element, &[bytes.len() / element.size()], Host::Bytes(bytes))
            .expect("memory that exists has a valid size")
    }

    /// An array of zeros. It takes no memory until it is used, and is never uploaded.
    pub fn zeros(element: ElementType, shape: &[usize]) -> Result<Self> {
        Self::new(element, shape, Host::Uniform(Bits::zero(element)))
    }

    /// An array of one number repeated, as cheap as [`Self::zeros`].
    pub fn filled(element: ElementType, shape: &[usize], fill: impl Into<Scalar>) -> Result<Self> {
        Self::new(element, shape, Host::Uniform(element.encode(fill.into())?))
    }

    /// An array with arbitrary contents, for a kernel that writes every element.
    pub fn unspecified(element: ElementType, shape: &[usize]) -> Result<Self> {
        Self::new(element, shape, Host::Unspecified)
    }

    /// A vector of `numbers`, converted. A number that the type cannot hold is an error.
    pub fn from_scalars(
        element: ElementType,
        numbers: impl ExactSizeIterator<Item = Scalar>,
    ) -> Result<Self> {
        let bytes =
            HostBytes::make(element, numbers.len().saturating_mul(element.size()), |bytes| {
                for (place, number) in bytes.chunks_exact_mut(element.size()).zip(numbers) {
                    place.copy_from_slice(element.encode(number)?.bytes());
                }
                Ok(())
            })?;
        Ok(Self::from_bytes(element, bytes))
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.0.element
    }

    /// The extent along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// Whether jobs may change the array, which is so unless it is a [`Self::snapshot`].
    pub fn is_writable(&self) -> bool {
        self.0.writable
    }

    /// The device that has a current copy, if any has.
    pub fn device(&self) -> Option<Device> {
        self.lock().buffer().map(|buffer| buffer.device)
    }

    /// The elements, after every job so far that writes them. Reading twice downloads once,
    /// and later jobs do not change what was read.
    pub fn read<T: Element>(&self) -> Result<Vector<T>> {
        self.expect_type(T::TYPE)?;
        Ok(self.bytes()?.elements().cloned().expect("the host's copy has the array's type"))
    }

    /// Like [`Self::read`], for elements of any type.
    pub fn scalars(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = Scalar> + DoubleEndedIterator + use<>> {
        let (element, bytes) = (self.0.element, self.bytes()?);
        let size = element.size();
        Ok((0..self.len()).map(move |at| element.decode(&bytes[at * size..][..size])))
    }

    /// One element, or `None` past the end.
    pub fn get(&self, index: usize) -> Result<Option<Scalar>> {
        let element = self.0.element;
        Ok(self.bytes()?.chunks_exact(element.size()).nth(index).map(|bytes| element.decode(bytes)))
    }

    fn bytes(&self) -> Result<HostBytes> {
        self.lock().on_host()
    }

    /// Replaces all elements. Jobs that are already queued still see the old ones.
    pub fn write<T: Element>(&self, elements: Vec<T>) -> Result<()> {
        self.assign(&elements.into())
    }

    /// Like [`Self::write`], with the present contents of another array. No bytes move: the two
    /// share their memory until either is written.
    pub fn assign(&self, from: &Self) -> Result<()> {
        self.expect_type(from.element_type())?;
        if !self.is_writable() {
            return Err(Error::ReadOnly);
        }
        if from.len() != self.len() {
            return Err(Error::Length { actual: self.len(), wanted: from.len() });
        }
        let contents = from.lock().clone();
        *self.lock() = contents;
        Ok(())
    }

    /// Starts moving the array to `device`, unless it is there. Jobs do this by themselves.
    pub fn upload(&self, device: Device) -> Result<()> {
        device.0.dispatcher.make_room()?;
        self.lock().on_device(device, false).map(|_| ())
    }

    /// Waits for every job so far that writes the array, and downloads nothing.
    pub fn wait(&self) -> Result<()> {
        let residence = self.lock();
        let Some(buffer) = residence.buffer() else { return Ok(()) };
        let (device, block) = (buffer.device, Arc::clone(&buffer.block));
        drop(residence);
        block.wait(device)
    }

    /// An array that keeps the present contents for ever, queued jobs included. It shares this
    /// one's memory until this one is next written.
    pub fn snapshot(&self) -> Self {
        if self.is_writable() { self.fork(false) } else { self.clone() }
    }

    /// A separate array with the present contents. It shares this one's memory until either is
    /// written.
    pub fn duplicate(&self) -> Self {
        self.fork(true)
    }

    fn fork(&self, writable: bool) -> Self {
        let Inner { element, ref shape, len, .. } = *self.0;
        let residence = Mutex::new(self.lock().clone());
        Self(Arc::new(Inner { element, shape: shape.clone(), len, writable, residence }))
    }

    fn expect_type(&self, wanted: ElementType) -> Result<()> {
        let actual = self.0.element;
        if actual == wanted { Ok(()) } else { Err(Error::ElementType { actual, wanted }) }
    }

    /// Several arrays are locked through [`Held`].
    fn lock(&self) -> MutexGuard<'_, Residence> {
        self.0.residence.lock()
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(elements: Vec<T>) -> Self {
        Vector::from(elements).into()
    }
}

impl<T: Element> From<Vector<T>> for Array {
    fn from(elements: Vector<T>) -> Self {
        Self::from_bytes(T::TYPE, HostBytes::share(elements))
    }
}

impl<T: Element> FromIterator<T> for Array {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Array<{}>{:?}", self.0.element, self.shape())
    }
}
