//! Computed elements, on the host or on a device.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::{Backend, Monitor};
use crate::buffer::{Element, NarrowRows, Vector};
use crate::error::Result;

/// A flat, immutable vector, wherever it is. Cloning one is cheap.
#[derive(Clone)]
#[allow(
    missing_docs,
    reason = "the variants on the host are named after their elements"
)]
pub enum Data {
    Bool(Vector<bool>),
    U32(Vector<u32>),
    F32(Vector<f32>),
    F64(Vector<f64>),
    /// `F32` numbers on the host, in fewer bits. Only what [reads them](super::Routine::reads_narrow) gets
    /// them so, and all else gets them widened.
    Narrow(NarrowRows),
    /// The device may still be computing it.
    Device(Arc<dyn DeviceData>),
}

/// An immutable vector on a device.
pub trait DeviceData: Any + Send + Sync {
    /// The device that holds it.
    fn device(&self) -> Arc<dyn Backend>;

    /// The type that kernels read it as. The device may store another, such as `f16` or `i64`.
    fn element(&self) -> Element;

    /// The number of elements.
    fn element_count(&self) -> usize;

    /// Fails if a stored integer would change when it is read as [`Self::element`].
    fn check_exact(&self) -> Result<()>;

    /// A number that is the same for two vectors only if they share their elements.
    fn address(&self) -> usize;

    /// Waits until it has been computed.
    fn wait(&self, monitor: Monitor<'_>) -> Result<()>;

    /// A copy on the host. It is downloaded once.
    fn download(&self, monitor: Monitor<'_>) -> Result<Data>;

    /// A copy of some elements on the host. No others are downloaded.
    fn download_range(&self, range: Range<usize>, monitor: Monitor<'_>) -> Result<Data>;
}

/// Evaluates one expression for any plain vector on the host, one for narrow rows, and one for a device's vector.
macro_rules! match_location {
    ($data:expr, host($vector:ident) => $on_host:expr, narrow($rows:pat) => $when_narrow:expr, device($held:pat) => $on_device:expr $(,)?) => {
        match $data {
            Data::Bool($vector) => $on_host,
            Data::U32($vector) => $on_host,
            Data::F32($vector) => $on_host,
            Data::F64($vector) => $on_host,
            Data::Narrow($rows) => $when_narrow,
            Data::Device($held) => $on_device,
        }
    };
}

/// Evaluates an expression with `$name` as the Rust type of an [`Element`].
macro_rules! with_element_type {
    ($element:expr, $name:ident => $body:expr) => {
        match $element {
            Element::Bool => {
                type $name = bool;
                $body
            }
            Element::U32 => {
                type $name = u32;
                $body
            }
            Element::F32 => {
                type $name = f32;
                $body
            }
            Element::F64 => {
                type $name = f64;
                $body
            }
        }
    };
}
pub(crate) use with_element_type;

impl Data {
    /// Rounds doubles to the type `element`.
    pub fn from_f64s(element: Element, numbers: &[f64]) -> Self {
        with_element_type!(element, T => T::into_data(numbers.iter().copied().map(T::from_f64).collect()))
    }

    /// The type of the elements.
    pub fn element(&self) -> Element {
        match self {
            Self::Bool(_) => Element::Bool,
            Self::U32(_) => Element::U32,
            Self::F32(_) | Self::Narrow(_) => Element::F32,
            Self::F64(_) => Element::F64,
            Self::Device(data) => data.element(),
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match_location!(self, host(vector) => vector.len(), narrow(rows) => rows.height() * rows.packing.width, device(data) => data.element_count())
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of the elements, in bytes.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Narrow(rows) => size_of_val(&rows.words[..]),
            _ => self.len() * self.element().size(),
        }
    }

    /// A number that is the same for two vectors only if they share their elements.
    pub fn address(&self) -> usize {
        match_location!(self, host(vector) => vector.as_ptr().addr(), narrow(rows) => rows.words.as_ptr().addr(), device(data) => data.address())
    }

    /// Whether a device holds the elements.
    pub fn is_on_device(&self) -> bool {
        matches!(self, Self::Device(_))
    }

    /// Waits until a device has computed the elements. Nothing is downloaded.
    pub fn wait(&self, monitor: Monitor<'_>) -> Result<()> {
        match self {
            Self::Device(data) => data.wait(monitor),
            _ => Ok(()),
        }
    }

    /// The same elements as a plain vector on the host.
    pub fn to_host(&self, monitor: Monitor<'_>) -> Result<Self> {
        match self {
            Self::Narrow(rows) => Ok(rows.unpack(0..self.len())?.into()),
            _ => self.downloaded(monitor),
        }
    }

    /// Like [`Self::to_host`], but narrow rows stay narrow.
    pub fn downloaded(&self, monitor: Monitor<'_>) -> Result<Self> {
        match self {
            Self::Device(data) => data.download(monitor),
            on_host => Ok(on_host.clone()),
        }
    }

    /// A copy of some elements on the host. No others are downloaded.
    pub fn slice_to_host(&self, range: Range<usize>, monitor: Monitor<'_>) -> Result<Self> {
        if range.is_empty() {
            return Ok(Self::from_f64s(self.element(), &[]));
        }
        match_location!(
            self,
            host(vector) => Ok(HostElement::into_data(vector[range].into())),
            narrow(rows) => Ok(rows.unpack(range)?.into()),
            device(data) => data.download_range(range, monitor),
        )
    }

    /// The elements as doubles, on the host.
    pub fn to_f64s(&self, monitor: Monitor<'_>) -> Result<Vector<f64>> {
        if let Self::F64(doubles) = self {
            return Ok(doubles.clone());
        }
        match_location!(
            self,
            host(vector) => Ok(vector.iter().copied().map(HostElement::to_f64).collect()),
            narrow(_) => self.to_host(monitor)?.to_f64s(monitor),
            device(data) => data.download(monitor)?.to_f64s(monitor),
        )
    }

    /// The elements as indices, on the host.
    pub fn to_indices(&self, monitor: Monitor<'_>) -> Result<Vector<u32>> {
        match self.to_host(monitor)? {
            Self::U32(indices) => Ok(indices),
            other => Ok(other
                .to_f64s(monitor)?
                .iter()
                .copied()
                .map(u32::from_f64)
                .collect()),
        }
    }

    /// The first element, if there is one and it is on the host.
    pub(crate) fn first_on_host(&self) -> Option<f64> {
        match_location!(self, host(vector) => Some(vector.first()?.to_f64()), narrow(_) => None, device(_) => None)
    }

    /// The work that the CPU has done on these elements, where a GPU might have.
    pub(crate) fn rent(&self) -> u64 {
        match_location!(self, host(vector) => vector.rent(), narrow(rows) => rows.words.rent(), device(_) => 0)
    }

    pub(crate) fn add_rent(&self, work: u64) {
        match_location!(self, host(vector) => vector.add_rent(work), narrow(rows) => rows.words.add_rent(work), device(_) => ());
    }
}

/// The Rust type behind an [`Element`].
pub(crate) trait HostElement:
    Copy + Default + Send + Sync + bytemuck::Zeroable + 'static
{
    /// The vector inside `data`, which must be on the host and of this type.
    fn vector_of(data: &Data) -> &Vector<Self>;
    fn into_data(vector: Vector<Self>) -> Data;
    fn from_f64(number: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! host_elements {
    ($($ty:ty: $variant:ident, |$number:ident| $from_f64:expr;)*) => {$(
        impl HostElement for $ty {
            #[inline]
            fn vector_of(data: &Data) -> &Vector<Self> {
                match data {
                    Data::$variant(vector) => vector,
                    _ => unreachable!("the graph has settled the type of each input"),
                }
            }

            fn into_data(vector: Vector<Self>) -> Data {
                Data::$variant(vector)
            }

            #[inline(always)]
            fn from_f64($number: f64) -> Self {
                $from_f64
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }

        impl From<Vector<$ty>> for Data {
            fn from(vector: Vector<$ty>) -> Self {
                Self::$variant(vector)
            }
        }

        impl From<Vec<$ty>> for Data {
            fn from(vector: Vec<$ty>) -> Self {
                Self::$variant(vector.into())
            }
        }
    )*};
}

host_elements! {
    bool: Bool, |number| number != 0.0;
    u32: U32, |number| number as u32;
    f32: F32, |number| number as f32;
    f64: F64, |number| number;
}
