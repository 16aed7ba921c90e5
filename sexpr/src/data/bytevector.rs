//! Vectors of packed numbers: bytevectors, those of SRFI-4, and bit vectors.
//!
//! All are bytes of a fixed length, with a type of element. As in Guile, the type decides how a
//! vector prints and how arrays see it, while an accessor such as `f64vector-ref` reads any
//! bytevector.

use num_complex::Complex64;
use parking_lot::RwLock;

use super::{Foreign, Value};
use crate::{Error, Result};

/// How one item is stored, in the machine's byte order.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Element {
    /// A byte of a plain bytevector.
    Byte,
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    U64,
    S64,
    F32,
    F64,
    C32,
    C64,
    /// A boolean, which takes a whole byte.
    Bit,
}

/// The most bytes that an element takes.
pub(crate) const MAX_ELEMENT_BYTES: usize = 16;

/// The first bytes of a slice that is long enough.
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes[index])
}

impl Element {
    pub fn tagged(tag: &str) -> Option<Element> {
        use Element::*;
        let all = [
            Byte, U8, S8, U16, S16, U32, S32, U64, S64, F32, F64, C32, C64, Bit,
        ];
        all.into_iter().find(|element| element.tag() == tag)
    }

    /// The name in `#f64(1.0)`.
    pub fn tag(self) -> &'static str {
        match self {
            Element::Byte => "vu8",
            Element::U8 => "u8",
            Element::S8 => "s8",
            Element::U16 => "u16",
            Element::S16 => "s16",
            Element::U32 => "u32",
            Element::S32 => "s32",
            Element::U64 => "u64",
            Element::S64 => "s64",
            Element::F32 => "f32",
            Element::F64 => "f64",
            Element::C32 => "c32",
            Element::C64 => "c64",
            Element::Bit => "b",
        }
    }

    /// In bytes.
    pub fn size(self) -> usize {
        use Element::*;
        match self {
            Byte | U8 | S8 | Bit => 1,
            U16 | S16 => 2,
            U32 | S32 | F32 => 4,
            U64 | S64 | F64 | C32 => 8,
            C64 => MAX_ELEMENT_BYTES,
        }
    }

    /// Whether vectors of the two types can be `equal?`.
    pub fn is_like(self, other: Element) -> bool {
        use Element::{Byte, U8};
        self == other || matches!((self, other), (Byte, U8) | (U8, Byte))
    }

    /// Reads the item that `bytes` start with.
    pub fn decode(self, bytes: &[u8]) -> Value {
        let single = |start: usize| f64::from(f32::from_ne_bytes(first(&bytes[start..])));
        let double = |start: usize| f64::from_ne_bytes(first(&bytes[start..]));
        match self {
            Element::Byte | Element::U8 => Value::Int(bytes[0].into()),
            Element::S8 => Value::Int(i8::from_ne_bytes(first(bytes)).into()),
            Element::U16 => Value::Int(u16::from_ne_bytes(first(bytes)).into()),
            Element::S16 => Value::Int(i16::from_ne_bytes(first(bytes)).into()),
            Element::U32 => u32::from_ne_bytes(first(bytes)).into(),
            Element::S32 => i32::from_ne_bytes(first(bytes)).into(),
            Element::U64 => u64::from_ne_bytes(first(bytes)).into(),
            Element::S64 => i64::from_ne_bytes(first(bytes)).into(),
            Element::F32 => single(0).into(),
            Element::F64 => double(0).into(),
            Element::C32 => Value::complex(Complex64::new(single(0), single(4))),
            Element::C64 => Value::complex(Complex64::new(double(0), double(8))),
            Element::Bit => (bytes[0] != 0).into(),
        }
    }

    /// Writes an item over `bytes`, which have its size.
    pub fn encode(self, item: &Value, bytes: &mut [u8]) -> Result<()> {
        macro_rules! integer {
            ($type:ty) => {{
                let integer = match item {
                    Value::Int(n) => <$type>::try_from(*n).ok(),
                    Value::Big(n) => <$type>::try_from(&**n).ok(),
                    _ => return Err(self.cannot_hold("wrong-type-arg", item)),
                };
                let integer = integer.ok_or_else(|| self.cannot_hold("out-of-range", item))?;
                bytes.copy_from_slice(&integer.to_ne_bytes())
            }};
        }
        let real = || {
            item.to_f64()
                .ok_or_else(|| self.cannot_hold("wrong-type-arg", item))
        };
        match self {
            Element::Byte | Element::U8 => integer!(u8),
            Element::S8 => integer!(i8),
            Element::U16 => integer!(u16),
            Element::S16 => integer!(i16),
            Element::U32 => integer!(u32),
            Element::S32 => integer!(i32),
            Element::U64 => integer!(u64),
            Element::S64 => integer!(i64),
            Element::F32 => bytes.copy_from_slice(&(real()? as f32).to_ne_bytes()),
            Element::F64 => bytes.copy_from_slice(&real()?.to_ne_bytes()),
            Element::C32 | Element::C64 => {
                let z = item
                    .to_complex()
                    .ok_or_else(|| self.cannot_hold("wrong-type-arg", item))?;
                let part = if self == Element::C32 {
                    Element::F32
                } else {
                    Element::F64
                };
                let (real, imaginary) = bytes.split_at_mut(part.size());
                part.encode(&z.re.into(), real)?;
                part.encode(&z.im.into(), imaginary)?;
            }
            Element::Bit => bytes[0] = item.is_true().into(),
        }
        Ok(())
    }

    #[cold]
    fn cannot_hold(self, key: &str, item: &Value) -> Error {
        Error::formatted(
            key,
            "An element of type ~A cannot hold ~S",
            &[self.tag().into(), item.clone()],
        )
    }
}

pub(crate) struct Bytevector {
    pub element: Element,
    /// The number of bytes, which never changes.
    pub size: usize,
    pub bytes: RwLock<Box<[u8]>>,
}

impl Foreign for Bytevector {
    fn describe(&self) -> String {
        format!("#<{}vector of {} items>", self.element.tag(), self.len())
    }
}

impl Bytevector {
    pub fn wrap(element: Element, bytes: Vec<u8>) -> Value {
        Value::foreign(Bytevector {
            element,
            size: bytes.len(),
            bytes: RwLock::new(bytes.into()),
        })
    }

    pub fn of_items(element: Element, items: &[Value]) -> Result<Value> {
        let mut bytes = vec![0; items.len() * element.size()];
        for (item, place) in items.iter().zip(bytes.chunks_exact_mut(element.size())) {
            element.encode(item, place)?;
        }
        Ok(Bytevector::wrap(element, bytes))
    }

    /// A vector that repeats `item`, or else zeros.
    pub fn filled(element: Element, length: usize, item: Option<&Value>) -> Result<Value> {
        let mut one = vec![0; element.size()];
        if let Some(item) = item {
            element.encode(item, &mut one)?;
        }
        Ok(Bytevector::wrap(element, one.repeat(length)))
    }

    /// The number of items of its own type.
    pub fn len(&self) -> usize {
        self.size / self.element.size()
    }

    /// The item at an index below [`Bytevector::len`].
    pub fn get(&self, index: usize) -> Value {
        self.element
            .decode(&self.bytes.read()[index * self.element.size()..])
    }

    /// Replaces the item at an index below [`Bytevector::len`].
    pub fn set(&self, index: usize, item: &Value) -> Result<()> {
        let size = self.element.size();
        self.element
            .encode(item, &mut self.bytes.write()[index * size..][..size])
    }

    pub fn is_equal(&self, other: &Bytevector) -> bool {
        // A recursive read does not wait behind a writer, so two comparisons cannot deadlock.
        self.element.is_like(other.element)
            && *self.bytes.read_recursive() == *other.bytes.read_recursive()
    }
}
