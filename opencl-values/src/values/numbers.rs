//! The numbers of immutable values, on their way into an array.

use atomspace::types::{Float32Value, FloatValue};
use atomspace::{Context, Result, Value, Vector};

use crate::{Array, Device, ElementType, Kernel, Parameter, Scalar};

/// The device to upload an immutable vector to ahead of its job. One that the kernel writes needs
/// a buffer of its own anyway.
pub fn upload_target(kernel: &Kernel, parameter: &Parameter) -> Option<Device> {
    (!parameter.is_output()).then(|| kernel.device())
}

/// The numbers of an immutable value.
pub enum Numbers {
    F64(Vector<f64>),
    F32(Vector<f32>),
}

impl Numbers {
    /// Reads a numeric vector or a `NumberNode`. A stream gives one sample.
    pub fn of(context: &mut Context, value: &Value) -> Result<Option<Self>> {
        // Reading any other foreign value, such as an open queue, could block for nothing.
        if matches!(value, Value::Foreign(_))
            && !value.is_a(FloatValue)
            && !value.is_a(Float32Value)
        {
            return Ok(None);
        }
        Ok(match &*context.contents(value)? {
            Value::Float(floats) => Some(Self::F64(floats.clone())),
            Value::Float32(floats) => Some(Self::F32(floats.clone())),
            Value::Atom(atom) => atom.numbers().cloned().map(Self::F64),
            _ => None,
        })
    }

    pub fn element_type(&self) -> ElementType {
        match self {
            Self::F64(_) => ElementType::F64,
            Self::F32(_) => ElementType::F32,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::F64(floats) => floats.len(),
            Self::F32(floats) => floats.len(),
        }
    }

    /// The number at `index`, or zero past the end.
    pub fn at(&self, index: usize) -> Scalar {
        match self {
            Self::F64(floats) => floats.get(index).copied().unwrap_or(0.0).into(),
            Self::F32(floats) => floats.get(index).copied().unwrap_or(0.0).into(),
        }
    }

    /// A separate array of these numbers, converted, and cut or padded to `len`.
    /// With a `device`, an earlier upload of the same numbers is used again.
    pub fn to_array(
        &self,
        element: ElementType,
        len: usize,
        device: Option<Device>,
    ) -> crate::Result<Array> {
        match (self, device) {
            _ if element != self.element_type() || len != self.len() => {
                Array::from_scalars(element, (0..len).map(|index| self.at(index)))
            }
            (Self::F64(floats), Some(device)) => Array::uploaded(floats, device),
            (Self::F32(floats), Some(device)) => Array::uploaded(floats, device),
            (Self::F64(floats), None) => Ok(floats.clone().into()),
            (Self::F32(floats), None) => Ok(floats.clone().into()),
        }
    }
}
