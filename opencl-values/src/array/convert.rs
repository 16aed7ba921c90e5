//! Conversions between arrays and what Rust programs already have.

use atomspace::Vector;

use super::Array;
use crate::driver::Pages;
use crate::host::{HostBytes, PageSlice};
use crate::{Bool, Element, HostArray};

impl Array {
    /// An array that reads the memory of `owner`, such as an `Arc<[T]>` or a mapped file, without
    /// copying it. That memory is never written: a job that writes the array gets a copy.
    pub fn from_owner<T: Element>(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        let pages = Pages::of_owner(owner, |owner| bytemuck::cast_slice(owner.as_ref()));
        PageSlice::all(pages.into()).into_vector::<T>().into()
    }

    /// An array of `Bool`.
    pub fn from_bools(bits: &[bool]) -> Self {
        bits.iter().map(|&bit| Bool::from(bit)).collect()
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(elements: Vec<T>) -> Self {
        Self::from_bytes(T::TYPE, HostBytes::adopt(elements))
    }
}

impl<T: Element> From<HostArray<T>> for Array {
    fn from(elements: HostArray<T>) -> Self {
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

/// Takes the memory over if it is in row-major order, and else copies the elements in that order.
#[cfg(feature = "ndarray")]
impl<T: Element, D: ndarray::Dimension> From<ndarray::Array<T, D>> for Array {
    fn from(array: ndarray::Array<T, D>) -> Self {
        if !array.is_standard_layout() {
            return array.view().into();
        }
        let shape = array.shape().to_vec();
        let len = array.len();
        let (mut elements, start) = array.into_raw_vec_and_offset();
        elements.drain(..start.unwrap_or(0));
        elements.truncate(len);
        Self::from(elements)
            .reshape(&shape)
            .expect("the shape is that of the elements")
    }
}

#[cfg(feature = "ndarray")]
impl<T: Element, D: ndarray::Dimension> From<ndarray::ArrayView<'_, T, D>> for Array {
    fn from(view: ndarray::ArrayView<'_, T, D>) -> Self {
        Self::from_iter(view.iter().copied())
            .reshape(view.shape())
            .expect("the shape is that of the elements")
    }
}

#[cfg(feature = "ndarray")]
impl<T: Element, D: ndarray::Dimension> TryFrom<&Array> for ndarray::Array<T, D> {
    type Error = crate::Error;

    fn try_from(array: &Array) -> crate::Result<Self> {
        let wanted = format!(
            "form as an `ndarray` of {} axes",
            D::NDIM.unwrap_or(array.shape().len())
        );
        ndarray::ArrayD::from_shape_vec(array.shape(), array.elements::<T>()?.to_vec())
            .and_then(ndarray::ArrayD::into_dimensionality)
            .map_err(|_| crate::Error::View {
                shape: array.shape().into(),
                wanted,
            })
    }
}
