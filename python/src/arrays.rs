//! Numbers as bytes, through Python's buffer protocol. Python reads ours in place. We copy those of
//! Python, since a value must never change, and an array may.

#![allow(unsafe_code)]

use std::ffi::c_int;

use atomese::opencl_values::{Array, ElementType};
use atomspace::{ArrayBytes, Vector, types};
use bytemuck::NoUninit;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::atoms::named_type;
use crate::errors::refusal;
use crate::process::detached;
use crate::values::Value;

crate::exports!(classes: Bytes; functions: array_value, array_of, write_array);

/// Bytes that can only be read. A buffer of them keeps them alive.
#[pyclass(frozen, module = "atomese._native")]
pub struct Bytes(Box<dyn AsBytes>);

trait AsBytes: Send + Sync {
    fn as_bytes(&self) -> &[u8];
}

impl<T: NoUninit + Send + Sync> AsBytes for Vector<T> {
    fn as_bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

impl Bytes {
    pub fn new<T: NoUninit + Send + Sync>(items: Vector<T>) -> Self {
        Self(Box::new(items))
    }
}

#[pymethods]
impl Bytes {
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut pyo3::ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let bytes = this.get().0.as_bytes();
        let start = bytes.as_ptr().cast_mut().cast();
        // SAFETY: Python gives the view. It takes a reference to `this`, whose bytes never move or
        // change, and it is marked as read-only.
        let status = unsafe {
            pyo3::ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, bytes.len() as isize, 1, flags)
        };
        if status == 0 {
            Ok(())
        } else {
            Err(PyErr::fetch(this.py()))
        }
    }
}

/// The elements of a buffer, as a value of this type. A plain type gives a flat vector.
#[pyfunction]
fn array_value(
    py: Python<'_>,
    elements: &Bound<'_, PyAny>,
    ty: &str,
    shape: Vec<usize>,
) -> PyResult<Value> {
    let ty = named_type(ty)?;
    if ty == types::FloatValue {
        return Ok(Value(PyBuffer::<f64>::get(elements)?.to_vec(py)?.into()));
    }
    if ty == types::Float32Value {
        return Ok(Value(PyBuffer::<f32>::get(elements)?.to_vec(py)?.into()));
    }
    let bytes = PyBuffer::<u8>::get(elements)?.to_vec(py)?;
    if ty == types::BoolValue {
        return Ok(Value(
            Vec::from_iter(bytes.into_iter().map(|byte| byte != 0)).into(),
        ));
    }
    let bytes = bytes.into();
    Ok(Value(detached(py, || {
        Ok(ArrayBytes { bytes, shape, ty }.into_value()?)
    })?))
}

/// The elements of a numeric value, their value type and their shape. A device's are downloaded.
#[pyfunction]
fn array_of(py: Python<'_>, value: &Value) -> PyResult<(Bytes, &'static str, Vec<usize>)> {
    use atomspace::Value::*;
    Ok(detached(py, || {
        let mut shape = None;
        if let Foreign(foreign) = &value.0 {
            if let Some(ArrayBytes { bytes, shape, ty }) = foreign.array_bytes()? {
                return Ok((Bytes::new(bytes), ty.name(), shape));
            }
            shape = foreign.shape();
        }
        let plain = value.0.contents()?.into_owned();
        let ty = plain.value_type().name();
        let (len, bytes) = match plain {
            Float(floats) => (floats.len(), Bytes::new(floats)),
            Float32(floats) => (floats.len(), Bytes::new(floats)),
            Bool(bits) => (bits.len(), Bytes::new(bits)),
            _ => {
                return Err(refusal(
                    "ArgumentError",
                    format!("a {ty} is not an array of numbers"),
                ));
            }
        };
        Ok((bytes, ty, shape.unwrap_or(vec![len])))
    })?)
}

/// Copies a device's array into a buffer of as many bytes.
#[pyfunction]
fn write_array(py: Python<'_>, value: &Value, target: PyBuffer<u8>) -> PyResult<()> {
    let bytes = detached(py, || {
        let array = value.0.downcast_ref::<Array>();
        let array = array.ok_or_else(|| refusal("ArgumentError", "it is no array"))?;
        Ok(array.cast(ElementType::U8)?.read::<u8>()?)
    })?;
    target.copy_from_slice(py, &bytes)
}
