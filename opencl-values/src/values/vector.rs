//! Arrays as values: `OpenclFloatValue`, `OpenclInt32Value` and the like.

use std::fmt;
use std::sync::Arc;

use atomspace::internal::{ArrayMaker, ArrayParts, Elements};
use atomspace::types;
use atomspace::{
    ArrayBytes, ArrayPlugin, Context, Error, ForeignValue, Result, Type, Value, Vector,
};
use tensor::{VectorSharing, backend::DeviceData};

use crate::backend::DeviceVector;
use crate::element::with_type;
use crate::{Array, ElementType, Scalar, watch_for_interrupts};

impl ElementType {
    /// The type that an [`Array`] of these elements has as a [`Value`]. Integers read as doubles
    /// if those hold them, a complex number as its two parts, and a struct as its bytes.
    pub fn value_type(self) -> Type {
        match self {
            Self::F64 => types::OpenclFloatValue,
            Self::F32 => types::OpenclFloat32Value,
            Self::I8 => types::OpenclInt8Value,
            Self::I16 => types::OpenclInt16Value,
            Self::I32 => types::OpenclInt32Value,
            Self::I64 => types::OpenclInt64Value,
            Self::U8 => types::OpenclUint8Value,
            Self::U16 => types::OpenclUint16Value,
            Self::U32 => types::OpenclUint32Value,
            Self::U64 => types::OpenclUint64Value,
            Self::F16 => types::OpenclFloat16Value,
            Self::Bool => types::OpenclBoolValue,
            Self::ComplexF32 => types::OpenclComplex32Value,
            Self::ComplexF64 => types::OpenclComplexValue,
            Self::Struct(_) => types::OpenclDataValue,
        }
    }

    /// The inverse of [`Self::value_type`].
    pub fn of_value_type(ty: Type) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|element| element.value_type() == ty)
    }
}

/// The type of a device vector's elements.
pub fn element_type_of(ty: Type) -> Result<ElementType> {
    ElementType::of_value_type(ty).ok_or(Error::WrongType {
        expected: "a device vector type",
        got: ty,
    })
}

impl ForeignValue for Array {
    fn value_type(&self) -> Type {
        self.element_type().value_type()
    }

    fn revision(&self) -> Option<u64> {
        Some(self.write_count())
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        if let Some(caller) = caller {
            watch_for_interrupts(caller.session());
        }
        Ok(match self.element_type() {
            ElementType::F64 => self.elements::<f64>()?.into(),
            ElementType::F32 => self.elements::<f32>()?.into(),
            ElementType::ComplexF64 => self.cast(ElementType::F64)?.elements::<f64>()?.into(),
            ElementType::ComplexF32 => self.cast(ElementType::F32)?.elements::<f32>()?.into(),
            ElementType::Struct(_) => self.cast(ElementType::U8)?.contents(None)?,
            ElementType::F16 => Value::Float32(converted(self, |half: crate::f16| half.to_f32())?),
            ElementType::Bool => Value::Bool(converted(self, |bit: crate::Bool| bit.into())?),
            ElementType::I64 => exact_doubles::<i64>(self)?.into(),
            ElementType::U64 => exact_doubles::<u64>(self)?.into(),
            integer => {
                with_type!(integer, T => converted(self, |whole: T| Scalar::from(whole).to_f64())?.into())
            }
        })
    }

    fn known_len(&self) -> Option<usize> {
        Some(match self.element_type() {
            element if element.is_complex() => 2 * self.len(),
            ElementType::Struct(_) => self.byte_range().len(),
            _ => self.len(),
        })
    }

    fn shape(&self) -> Option<Vec<usize>> {
        (Self::shape(self).len() > 1).then(|| Self::shape(self).into())
    }

    fn array_bytes(&self) -> Result<Option<ArrayBytes>> {
        let bytes = self.cast(ElementType::U8)?;
        let typed = match self.element_type() {
            ElementType::Struct(_) => &bytes,
            _ => self,
        };
        Ok(Some(ArrayBytes {
            ty: typed.value_type(),
            shape: Self::shape(typed).into(),
            bytes: bytes.read()?,
        }))
    }

    fn array_parts(&self) -> Result<Option<ArrayParts>> {
        let element = self.element_type();
        let elements = match element {
            ElementType::Struct(_) => return self.cast(ElementType::U8)?.array_parts(),
            ElementType::F64 | ElementType::F32 | ElementType::Bool
                if Self::shape(self).len() == 1 =>
            {
                return Ok(None);
            }
            ElementType::U64 => Elements::Unsigned(self.read()?.to_vec()),
            ElementType::I64 => Elements::Signed(self.read()?.to_vec()),
            _ if element.is_integer() => {
                Elements::Signed(self.scalars()?.map(|whole| whole.to_f64() as i64).collect())
            }
            _ => Elements::Plain(self.contents(None)?),
        };
        Ok(Some(ArrayParts {
            ty: element.value_type(),
            shape: Self::shape(self).into(),
            elements,
        }))
    }

    fn device_data(&self) -> Result<Option<Arc<dyn DeviceData>>> {
        Ok(DeviceVector::of_array(self).map(|vector| Arc::new(vector) as _))
    }

    /// Prints integers exactly, which doubles could not.
    fn print(&self, out: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        if !self.element_type().is_integer() {
            return None;
        }
        let numbers = self.scalars().ok()?;
        Some(print_exactly(out, self.value_type(), numbers))
    }
}

inventory::submit!(ArrayMaker(from_parts));
inventory::submit!(ArrayPlugin {
    register: super::register,
    from_bytes,
});

fn from_bytes(array: ArrayBytes) -> Result<Value> {
    let element = element_type_of(array.ty)?;
    let flat = Array::from(array.bytes).cast(element)?;
    Ok(flat.reshape(&array.shape)?.into())
}

fn from_parts(parts: ArrayParts) -> Result<Value> {
    let ArrayParts {
        ty,
        shape,
        elements,
    } = parts;
    let element = element_type_of(ty)?;
    let flat = match elements {
        Elements::Signed(numbers) => {
            Array::from_scalars(element, numbers.into_iter().map(Scalar::from))?
        }
        Elements::Unsigned(numbers) => {
            Array::from_scalars(element, numbers.into_iter().map(Scalar::from))?
        }
        Elements::Plain(Value::Bool(bits)) => {
            Array::from_scalars(element, bits.iter().map(|&bit| Scalar::from(u8::from(bit))))?
        }
        Elements::Plain(plain) => {
            let floats = plain.to_floats()?;
            let parts = floats.iter().copied().map(Scalar::from);
            Array::from_scalars(element.real_part(), parts)?.cast(element)?
        }
    };
    Ok(flat.reshape(&shape)?.into())
}

/// The result is kept with the host's copy, so that indexing does not convert again.
fn converted<T: crate::Element, U: Send + Sync>(
    array: &Array,
    convert: impl Fn(T) -> U,
) -> crate::Result<Vector<U>> {
    let elements = array.elements::<T>()?;
    let all = || -> Vector<U> { elements.iter().copied().map(&convert).collect() };
    Ok(elements
        .attachment_or_init(all)
        .cloned()
        .unwrap_or_else(all))
}

/// Like `converted`, but an integer that would change is an error.
fn exact_doubles<T: crate::Element + Into<Scalar>>(array: &Array) -> crate::Result<Vector<f64>> {
    let integers = array.elements::<T>()?;
    let convert = |&integer: &T| {
        let integer: Scalar = integer.into();
        integer.check_exact_as_f64().map(|()| integer.to_f64())
    };
    let all = || -> crate::Result<Vector<f64>> { integers.iter().map(convert).collect() };
    integers
        .attachment_or_init(all)
        .cloned()
        .unwrap_or_else(all)
}

fn print_exactly(
    out: &mut fmt::Formatter<'_>,
    ty: Type,
    numbers: impl ExactSizeIterator<Item = Scalar>,
) -> fmt::Result {
    let shown = out.precision().unwrap_or(usize::MAX);
    let hidden = numbers.len().saturating_sub(shown);
    write!(out, "({ty}")?;
    for number in numbers.take(shown) {
        write!(out, " {number}")?;
    }
    if hidden == 0 {
        out.write_str(")")
    } else {
        write!(out, " ... {hidden} more)")
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::foreign(array)
    }
}
