//! Structs that are put together field by field, and find their place in a kernel's own layout.

mod mapping;

use std::sync::Arc;

pub(crate) use mapping::FieldMapping;

use crate::{Array, ElementType, Error, Result, Scalar};

/// One number of a struct. A vector, an array or a nested struct has one for each of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub offset: usize,
    pub element: ElementType,
}

impl Member {
    pub fn shifted(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }
}

/// Where a struct has its numbers, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub members: Vec<Member>,
    pub size: usize,
}

impl Layout {
    /// Whether the struct is such numbers, side by side.
    pub fn is_made_of(&self, element: ElementType) -> bool {
        self.members.len() * element.size() == self.size
            && self
                .members
                .iter()
                .all(|member| is_same_kind(member.element, element))
    }
}

/// A layout does not tell an integer's sign.
fn is_same_kind(a: ElementType, b: ElementType) -> bool {
    a == b || a == b.with_other_sign()
}

/// The fields that a [`Struct`] was made of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    layout: Layout,
    /// The index of each field's first member, in order.
    starts: Vec<usize>,
    alignment: usize,
}

/// A struct, or several in a row, that becomes an [`Array`] of `u8`.
///
/// The array remembers its fields. A kernel gets each number where its own declaration has it, be
/// that in a vector, an array or a nested struct, packed or aligned.
///
/// ```
/// use atomese_opencl_values::{Array, ElementType::F32, Struct};
///
/// // For `struct { float mass; float2 at; }`.
/// let ball = Array::from(Struct::default().field(F32, [9.0])?.field(F32, [1.0, 2.0])?);
/// # Ok::<(), atomese_opencl_values::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Struct {
    bytes: Vec<u8>,
    fields: Fields,
}

impl Struct {
    /// Adds a field of one number or more. In the array's own bytes it is aligned as one of them.
    pub fn field(
        self,
        element: ElementType,
        numbers: impl IntoIterator<Item: Into<Scalar>, IntoIter: ExactSizeIterator>,
    ) -> Result<Self> {
        let array = Array::from_scalars(element, numbers.into_iter().map(Into::into))?;
        self.nested(&array)
    }

    /// Adds a field that is aligned and padded as a vector type such as `float3`, in the array's
    /// own bytes too.
    pub fn vector(
        mut self,
        element: ElementType,
        lanes: impl IntoIterator<Item: Into<Scalar>, IntoIter: ExactSizeIterator>,
    ) -> Result<Self> {
        let lanes = lanes.into_iter();
        if !matches!(lanes.len(), 2 | 3 | 4 | 8 | 16) {
            return Err(Error::Lanes(lanes.len()));
        }
        let size = element.size() * lanes.len().next_power_of_two();
        self.align(size);
        self = self.field(element, lanes)?;
        self.align(size);
        Ok(self)
    }

    /// Adds another struct, or the present elements of any array, as one field.
    pub fn nested(mut self, array: &Array) -> Result<Self> {
        let bytes = array.bytes()?;
        let element = array.element_type();
        let number = match element {
            ElementType::Bool | ElementType::Struct(_) => ElementType::U8,
            other => other.real_part(),
        };
        let natural = 1 << element.size().trailing_zeros();
        self.align(array.fields().map_or(natural, |inner| inner.alignment));
        let start = self.bytes.len();
        let members = &mut self.fields.layout.members;
        self.fields.starts.push(members.len());
        match array.fields() {
            Some(inner) => {
                members.extend(inner.layout.members.iter().map(|own| own.shifted(start)))
            }
            None => {
                for offset in (start..start + bytes.len()).step_by(number.size()) {
                    members.push(Member {
                        offset,
                        element: number,
                    });
                }
            }
        }
        self.bytes.extend_from_slice(&bytes);
        Ok(self)
    }

    fn align(&mut self, alignment: usize) {
        self.fields.alignment = self.fields.alignment.max(alignment);
        self.bytes
            .resize(self.bytes.len().next_multiple_of(alignment), 0);
    }
}

impl From<Struct> for Array {
    fn from(mut given: Struct) -> Self {
        given.align(given.fields.alignment.max(1));
        given.fields.layout.size = given.bytes.len();
        Self::from(given.bytes).with_fields(Arc::new(given.fields))
    }
}
