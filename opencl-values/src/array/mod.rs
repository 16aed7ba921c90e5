//! [`Array`]: the mutable array under every numeric device value.
//!
//! An array is a typed window on a `Residence`, which it shares with its views. The residence has
//! the copies on the host and on a device, and keeps them coherent.

mod borrow;
mod control;
mod convert;
mod eviction;
mod locking;
mod parts;
mod ragged;
mod raw;
mod residence;
mod sharing;
mod uploads;
mod views;

use std::fmt;
use std::sync::{Arc, OnceLock};

use atomspace::Vector;
use parking_lot::MutexGuard;
use smallvec::SmallVec;

pub use control::{Access, Transfer};
use eviction::{SharedResidence, register};
pub(crate) use locking::LockedArrays;
pub use ragged::Ragged;
pub use raw::Raw;
use residence::{HostCopy, Residence};
pub(crate) use sharing::{BufferSlice, ResidentSnapshot};
pub(crate) use uploads::{attach_upload, device_of_upload, uploaded_buffer};

use crate::element::ElementBits;
use crate::host::HostBytes;
use crate::structs::Fields;
use crate::{Device, Element, ElementType, Error, Result, Scalar};

/// Numbers that live on the host, on a device, or on both.
///
/// An array needs no device until a job uses it, and its bytes move only when the side that
/// needs them has no current copy. Jobs change it in place. Clones are the same array.
#[derive(Clone)]
pub struct Array {
    inner: Arc<Inner>,
}

#[derive(Clone)]
struct Inner {
    element: ElementType,
    shape: SmallVec<[usize; 2]>,
    len: usize,
    writable: bool,
    /// It is shared with the array's views.
    residence: Arc<SharedResidence>,
    /// The bytes of the residence. Of those, `size` from `offset` on are this array's.
    root_size: usize,
    offset: usize,
    size: usize,
    /// What [`Array::dimensions`] gives, once it has been asked for.
    dimensions: OnceLock<Array>,
    /// What the bytes are, if they came from a [`Struct`](crate::Struct). A view has none.
    fields: Option<Arc<Fields>>,
}

/// The size of an array. An extent of zero does not excuse others that overflow.
fn byte_size(element: ElementType, shape: &[usize]) -> Result<usize> {
    let mut size = element.size();
    for &extent in shape {
        size = size.saturating_mul(extent.max(1));
    }
    if isize::try_from(size).is_err() {
        return Err(Error::Shape {
            shape: shape.into(),
            element,
        });
    }
    Ok(if shape.contains(&0) { 0 } else { size })
}

impl Array {
    fn of_inner(inner: Inner) -> Self {
        Self {
            inner: Arc::new(inner),
        }
    }

    fn new(element: ElementType, shape: &[usize], host: HostCopy) -> Result<Self> {
        let residence = Residence::new(element, byte_size(element, shape)?, host);
        Ok(Self::of_residence(residence, shape))
    }

    /// A writable array of all of a residence, whose size is that of the shape.
    fn of_residence(residence: Residence, shape: &[usize]) -> Self {
        Self::of_inner(Inner {
            element: residence.element,
            shape: shape.into(),
            len: shape.iter().product(),
            writable: true,
            root_size: residence.size,
            offset: 0,
            size: residence.size,
            residence: register(residence),
            dimensions: OnceLock::new(),
            fields: None,
        })
    }

    pub(crate) fn from_bytes(element: ElementType, bytes: HostBytes) -> Self {
        Self::new(
            element,
            &[bytes.len() / element.size()],
            HostCopy::Bytes(bytes),
        )
        .expect("memory that exists has a valid size")
    }

    /// An array of zeros. It takes no memory until it is used, and is never uploaded.
    pub fn zeros(element: ElementType, shape: &[usize]) -> Result<Self> {
        Self::new(
            element,
            shape,
            HostCopy::Uniform(ElementBits::zero(element)),
        )
    }

    /// An array of one number repeated, as cheap as [`Self::zeros`].
    pub fn filled(element: ElementType, shape: &[usize], fill: impl Into<Scalar>) -> Result<Self> {
        Self::new(
            element,
            shape,
            HostCopy::Uniform(element.encode(fill.into())?),
        )
    }

    /// An array with arbitrary contents, for a kernel that writes every element.
    pub fn unspecified(element: ElementType, shape: &[usize]) -> Result<Self> {
        Self::new(element, shape, HostCopy::Unspecified)
    }

    /// A vector of `numbers`, converted. A number that an integer type cannot hold is an error.
    pub fn from_scalars(
        element: ElementType,
        numbers: impl ExactSizeIterator<Item = Scalar>,
    ) -> Result<Self> {
        let size = numbers.len().saturating_mul(element.size());
        let bytes = HostBytes::make(element, size, |bytes| {
            for (place, number) in bytes.chunks_exact_mut(element.size()).zip(numbers) {
                place.copy_from_slice(element.encode(number)?.bytes());
            }
            Ok(())
        })?;
        Ok(Self::from_bytes(element, bytes))
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.inner.element
    }

    /// The extent along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.inner.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.inner.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.inner.len == 0
    }

    /// Whether jobs may change the array, which is so unless it is a [`Self::snapshot`].
    pub fn is_writable(&self) -> bool {
        self.inner.writable
    }

    /// The device that has a current copy, if any has.
    pub fn device(&self) -> Option<Device> {
        self.lock().buffer().map(|buffer| buffer.device)
    }

    /// The elements, after every job so far that writes them. Reading twice downloads once,
    /// and later jobs do not change what was read.
    ///
    /// Those of a whole array start at a multiple of 4,096 bytes, unless they are still in the
    /// memory of a `Vector` or of another owner.
    pub fn read<T: Element>(&self) -> Result<Vector<T>> {
        if !self.is_whole() {
            return self.elements();
        }
        self.expect_type(T::TYPE)?;
        Ok(self.lock().aligned_on_host()?.elements())
    }

    /// Like [`Self::read`], wherever the elements start.
    pub(crate) fn elements<T: Element>(&self) -> Result<Vector<T>> {
        self.expect_type(T::TYPE)?;
        Ok(self.bytes()?.elements())
    }

    /// Like [`Self::read`], for numbers of any type. Structs give their bytes.
    pub fn scalars(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = Scalar> + DoubleEndedIterator + use<>> {
        let element = self.inner.element;
        let bytes = self.bytes()?;
        let size = if element.is_struct() {
            1
        } else {
            element.size()
        };
        Ok((0..bytes.len() / size).map(move |at| element.decode(&bytes[at * size..][..size])))
    }

    /// Refuses an array that would change as doubles. Only 64-bit integers are read for that.
    pub(crate) fn check_exact_as_f64(&self) -> Result<()> {
        if !self.inner.element.is_long_integer() {
            return Ok(());
        }
        self.scalars()?.try_for_each(Scalar::check_exact_as_f64)
    }

    /// One element, or `None` past the end.
    pub fn get(&self, index: usize) -> Result<Option<Scalar>> {
        let element = self.inner.element;
        let bytes = self.bytes()?;
        let found = bytes.chunks_exact(element.size()).nth(index);
        Ok(found.map(|bytes| element.decode(bytes)))
    }

    pub(crate) fn bytes(&self) -> Result<HostBytes> {
        self.lock()
            .part_on_host(self.inner.element, self.byte_range())
    }

    /// Replaces all elements. Jobs that are already queued still see the old ones.
    pub fn write<T: Element>(&self, elements: Vec<T>) -> Result<()> {
        self.assign(&elements.into())
    }

    /// Like [`Self::write`], with the present contents of another array. Unless one is a view, no
    /// bytes move: the two share their memory until either is written.
    pub fn assign(&self, from: &Self) -> Result<()> {
        self.expect_replacement(from.element_type(), from.len())?;
        let mut locked = LockedArrays::default();
        locked.lock_all([self, from].into_iter());
        let mut source = locked.residence(from).fork();
        let target = locked.residence(self);

        if self.is_whole() && from.is_whole() {
            if let Some(connection) = target.connection
                && source.home() != Some(connection.device)
            {
                source.leave_device()?;
            }
            *target = Residence {
                connection: target.connection,
                revision: target.revision + 1,
                ..source
            };
            return Ok(());
        }

        let mut range = from.byte_range();
        let mut buffer = match source.buffer() {
            Some(buffer) if target.home() == Some(buffer.device) && !range.is_empty() => {
                Arc::clone(buffer)
            }
            _ => {
                let bytes = source.part_on_host(from.element_type(), range)?;
                return target.write(self.inner.offset, &bytes);
            }
        };
        if self.is_related(from) {
            // The two may overlap, and the target's buffer must have no other owner.
            buffer = Arc::new(buffer.duplicate(range.clone())?);
            range = 0..range.len();
        }
        drop(source);
        let target_buffer = target.on_device(buffer.device, true)?;
        target_buffer.copy_from(self.inner.offset, &buffer, range.start, range.len())?;
        target.written_on_device();
        Ok(())
    }

    /// How often it was written, or any other view of its elements.
    pub(crate) fn write_count(&self) -> u64 {
        self.lock().revision
    }

    /// Waits for every job so far that writes the array, and downloads nothing.
    pub fn wait(&self) -> Result<()> {
        let residence = self.lock();
        if let HostCopy::Lost(failure) = &residence.host {
            return Err(Error::clone(failure));
        }
        let Some(buffer) = &residence.buffer else {
            return Ok(());
        };
        let device = buffer.device;
        let block = Arc::clone(&buffer.block);
        drop(residence);
        block.wait(device)
    }

    /// An array that keeps the present contents for ever, queued jobs included. It shares this
    /// one's memory until this one is next written.
    pub fn snapshot(&self) -> Self {
        if self.is_writable() {
            self.fork(false)
        } else {
            self.clone()
        }
    }

    /// A separate array with the present contents. It shares this one's memory until either is
    /// written.
    pub fn duplicate(&self) -> Self {
        self.fork(true)
    }

    fn fork(&self, writable: bool) -> Self {
        let residence = self.lock().fork();
        self.with_residence(residence, writable)
    }

    fn with_residence(&self, residence: Residence, writable: bool) -> Self {
        Self::of_inner(Inner {
            residence: register(residence),
            writable,
            ..Inner::clone(&self.inner)
        })
    }

    /// The same bytes, known to be these fields.
    pub(crate) fn with_fields(&self, fields: Arc<Fields>) -> Self {
        Self::of_inner(Inner {
            fields: Some(fields),
            ..Inner::clone(&self.inner)
        })
    }

    #[inline]
    pub(crate) fn fields(&self) -> Option<&Fields> {
        self.inner.fields.as_deref()
    }

    fn expect_replacement(&self, element: ElementType, len: usize) -> Result<()> {
        self.expect_elements(element, len)?;
        if self.is_writable() {
            Ok(())
        } else {
            Err(Error::ReadOnly)
        }
    }

    fn expect_elements(&self, element: ElementType, wanted: usize) -> Result<()> {
        self.expect_type(element)?;
        if wanted == self.len() {
            Ok(())
        } else {
            Err(Error::Length {
                actual: self.len(),
                wanted,
            })
        }
    }

    fn expect_type(&self, wanted: ElementType) -> Result<()> {
        let actual = self.inner.element;
        if actual == wanted {
            Ok(())
        } else {
            Err(Error::ElementType { actual, wanted })
        }
    }

    /// Several arrays are locked through [`LockedArrays`].
    fn lock(&self) -> MutexGuard<'_, Residence> {
        self.inner.residence.lock()
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.inner, &other.inner)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Array<{}>{:?}", self.inner.element, self.shape())
    }
}
