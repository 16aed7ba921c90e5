//! The one array type under every numeric device value.

mod borrow;
mod control;
mod convert;
mod eviction;
mod held;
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
use eviction::{Cell, enrol};
pub(crate) use held::Held;
pub use ragged::Ragged;
pub use raw::Raw;
use residence::{Host, Residence};
pub(crate) use sharing::Placed;
pub(crate) use uploads::{holder_of, uploaded_buffer};

use crate::element::Bits;
use crate::host::HostBytes;
use crate::structs::Fields;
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
    /// Shared with the array's views. Of its `root_size` bytes, `size` from `offset` on are this one's.
    cell: Arc<Cell>,
    offset: usize,
    size: usize,
    root_size: usize,
    dimensions: OnceLock<Array>,
    /// What the bytes are, if they came from a [`Struct`](crate::Struct). A view has none.
    fields: Option<Arc<Fields>>,
}

impl Inner {
    /// The shape has passed [`byte_size`].
    fn new(
        element: ElementType,
        shape: &[usize],
        cell: Arc<Cell>,
        offset: usize,
        root_size: usize,
        writable: bool,
    ) -> Self {
        let (len, dimensions) = (shape.iter().product(), OnceLock::new());
        Self {
            element,
            shape: shape.into(),
            len,
            writable,
            cell,
            offset,
            size: len * element.size(),
            root_size,
            dimensions,
            fields: None,
        }
    }
}

/// An extent of zero does not excuse others that overflow.
fn byte_size(element: ElementType, shape: &[usize]) -> Result<usize> {
    let size = shape.iter().try_fold(element.size(), |size, extent| {
        size.checked_mul(*extent.max(&1))
    });
    match size.filter(|size| isize::try_from(*size).is_ok()) {
        Some(size) => Ok(if shape.contains(&0) { 0 } else { size }),
        None => Err(Error::Shape {
            shape: shape.into(),
            element,
        }),
    }
}

impl Array {
    fn new(element: ElementType, shape: &[usize], host: Host) -> Result<Self> {
        Ok(Self::of_residence(
            Residence::new(element, byte_size(element, shape)?, host),
            shape,
        ))
    }

    fn of_residence(residence: Residence, shape: &[usize]) -> Self {
        let (element, size) = (residence.element, residence.size);
        Self(Arc::new(Inner::new(
            element,
            shape,
            enrol(residence),
            0,
            size,
            true,
        )))
    }

    pub(crate) fn from_bytes(element: ElementType, bytes: HostBytes) -> Self {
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

    /// A vector of `numbers`, converted. A number that an integer type cannot hold is an error.
    pub fn from_scalars(
        element: ElementType,
        numbers: impl ExactSizeIterator<Item = Scalar>,
    ) -> Result<Self> {
        let bytes = HostBytes::make(
            element,
            numbers.len().saturating_mul(element.size()),
            |bytes| {
                for (place, number) in bytes.chunks_exact_mut(element.size()).zip(numbers) {
                    place.copy_from_slice(element.encode(number)?.bytes());
                }
                Ok(())
            },
        )?;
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
        let (element, bytes) = (self.0.element, self.bytes()?);
        let size = if element.is_struct() {
            1
        } else {
            element.size()
        };
        Ok((0..bytes.len() / size).map(move |at| element.decode(&bytes[at * size..][..size])))
    }

    /// Refuses an array that would change as doubles. Only 64-bit integers are read for that.
    pub(crate) fn check_exact_as_f64(&self) -> Result<()> {
        if !self.0.element.is_long_integer() {
            return Ok(());
        }
        self.scalars()?.try_for_each(Scalar::check_exact_as_f64)
    }

    /// One element, or `None` past the end.
    pub fn get(&self, index: usize) -> Result<Option<Scalar>> {
        let element = self.0.element;
        Ok(self
            .bytes()?
            .chunks_exact(element.size())
            .nth(index)
            .map(|bytes| element.decode(bytes)))
    }

    pub(crate) fn bytes(&self) -> Result<HostBytes> {
        self.lock().part_on_host(self.0.element, self.byte_range())
    }

    /// Replaces all elements. Jobs that are already queued still see the old ones.
    pub fn write<T: Element>(&self, elements: Vec<T>) -> Result<()> {
        self.assign(&elements.into())
    }

    /// Like [`Self::write`], with the present contents of another array. Unless one is a view, no
    /// bytes move: the two share their memory until either is written.
    pub fn assign(&self, from: &Self) -> Result<()> {
        self.expect_replacement(from.element_type(), from.len())?;
        let mut held = Held::default();
        held.take([self, from].into_iter());
        let (mut source, range) = (held.residence(from).fork(), from.byte_range());
        let target = held.residence(self);
        if self.is_whole() && from.is_whole() {
            if target
                .connection
                .is_some_and(|(device, _)| source.home() != Some(device))
            {
                source.leave_device()?;
            }
            let revision = target.revision + 1;
            *target = Residence {
                connection: target.connection,
                revision,
                ..source
            };
            return Ok(());
        }
        match source.buffer().cloned() {
            Some(buffer) if target.home() == Some(buffer.device) && !range.is_empty() => {
                let (buffer, start) = match self.is_related(from) {
                    true => (Arc::new({ buffer }.duplicate(range.clone())?), 0),
                    false => (buffer, range.start),
                };
                drop(source);
                target.on_device(buffer.device, true)?.copy_from(
                    self.0.offset,
                    &buffer,
                    start,
                    range.len(),
                )?;
                target.written_on_device();
                Ok(())
            }
            _ => target.write(
                self.0.offset,
                &source.part_on_host(from.element_type(), range)?,
            ),
        }
    }

    /// How often it was written, or any other view of its elements.
    pub(crate) fn write_count(&self) -> u64 {
        self.lock().revision
    }

    /// Waits for every job so far that writes the array, and downloads nothing.
    pub fn wait(&self) -> Result<()> {
        let residence = self.lock();
        if let Host::Lost(failure) = &residence.host {
            return Err(Error::clone(failure));
        }
        let Some(buffer) = &residence.buffer else {
            return Ok(());
        };
        let (device, block) = (buffer.device, Arc::clone(&buffer.block));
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
        let Inner {
            element,
            ref shape,
            offset,
            root_size,
            ..
        } = *self.0;
        let inner = Inner::new(
            element,
            shape,
            enrol(residence),
            offset,
            root_size,
            writable,
        );
        Self(Arc::new(Inner {
            fields: self.0.fields.clone(),
            ..inner
        }))
    }

    /// The same bytes, known to be these fields.
    pub(crate) fn with_fields(&self, fields: Arc<Fields>) -> Self {
        let Inner {
            element,
            ref shape,
            ref cell,
            offset,
            root_size,
            writable,
            ..
        } = *self.0;
        let inner = Inner::new(
            element,
            shape,
            Arc::clone(cell),
            offset,
            root_size,
            writable,
        );
        Self(Arc::new(Inner {
            fields: Some(fields),
            ..inner
        }))
    }

    #[inline]
    pub(crate) fn fields(&self) -> Option<&Fields> {
        self.0.fields.as_deref()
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
        let actual = self.0.element;
        if actual == wanted {
            Ok(())
        } else {
            Err(Error::ElementType { actual, wanted })
        }
    }

    /// Several arrays are locked through [`Held`].
    fn lock(&self) -> MutexGuard<'_, Residence> {
        self.0.cell.lock()
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Array<{}>{:?}", self.0.element, self.shape())
    }
}
