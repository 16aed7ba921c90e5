//! The types of number that arrays hold and kernels take.

use std::fmt;

use crate::{Error, Result};

/// A Rust number type that has an OpenCL counterpart.
pub trait Element: bytemuck::Pod + Send + Sync + Into<Scalar> {
    /// The tag of this type.
    const TYPE: ElementType;
}

/// A number on its way to a typed place. Conversion never wraps, and never drops a fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A whole number.
    Integer(i128),
    /// A floating-point number.
    Real(f64),
}

/// One element as a device stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bits {
    word: u64,
    size: u8,
}

impl Bits {
    #[inline]
    fn of<T: Element>(number: T) -> Self {
        let mut word = 0;
        bytemuck::bytes_of_mut(&mut word)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&number));
        Self { word, size: size_of::<T>() as u8 }
    }

    pub fn zero(element: ElementType) -> Self {
        Self { word: 0, size: element.size() as u8 }
    }

    pub fn word(self) -> u64 {
        self.word
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.word)[..self.size.into()]
    }
}

macro_rules! convert {
    (Real, $rust:ty, $scalar:expr) => {
        Some($scalar.to_f64() as $rust)
    };
    (Integer, $rust:ty, $scalar:expr) => {
        $scalar.to_integer().and_then(|whole| <$rust>::try_from(whole).ok())
    };
}

macro_rules! element_types {
    ($($tag:ident $rust:ident $opencl:literal $kind:ident,)*) => {
        /// The type of an array's elements, or of a scalar parameter.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("OpenCL's `", $opencl, "`.")] $tag,)*
        }

        impl ElementType {
            /// Every element type.
            pub const ALL: &[Self] = &[$(Self::$tag),*];

            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$tag => size_of::<$rust>(),)* }
            }

            /// The name in Rust, such as `f32`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$tag => stringify!($rust),)* }
            }

            /// The name in OpenCL C, such as `float`.
            pub const fn opencl_name(self) -> &'static str {
                match self { $(Self::$tag => $opencl,)* }
            }

            #[inline]
            pub(crate) fn try_encode(self, scalar: Scalar) -> Option<Bits> {
                match self { $(Self::$tag => convert!($kind, $rust, scalar).map(Bits::of),)* }
            }

            /// Reads the element that `bytes` holds.
            #[inline]
            pub(crate) fn decode(self, bytes: &[u8]) -> Scalar {
                match self { $(Self::$tag => bytemuck::pod_read_unaligned::<$rust>(bytes).into(),)* }
            }
        }

        $(
            impl Element for $rust {
                const TYPE: ElementType = ElementType::$tag;
            }

            impl From<$rust> for Scalar {
                fn from(number: $rust) -> Self {
                    Self::$kind(number.into())
                }
            }
        )*
    };
}

element_types! {
    F64 f64 "double" Real,
    F32 f32 "float" Real,
    I8 i8 "char" Integer,
    I16 i16 "short" Integer,
    I32 i32 "int" Integer,
    I64 i64 "long" Integer,
    U8 u8 "uchar" Integer,
    U16 u16 "ushort" Integer,
    U32 u32 "uint" Integer,
    U64 u64 "ulong" Integer,
}

/// Evaluates `$body` with `$alias` as the Rust type of an [`ElementType`].
macro_rules! with_type {
    ($element:expr, $alias:ident => $body:expr) => {
        $crate::element::with_type!($element, $alias, $body;
            F64 f64, F32 f32, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
    };
    ($element:expr, $alias:ident, $body:expr; $($tag:ident $rust:ident),*) => {
        match $element {
            $($crate::ElementType::$tag => {
                type $alias = $rust;
                $body
            })*
        }
    };
}

pub(crate) use with_type;

impl ElementType {
    #[inline]
    pub(crate) fn encode(self, scalar: Scalar) -> Result<Bits> {
        let refusal = || Error::OutOfRange { number: scalar.to_string(), element: self };
        self.try_encode(scalar).ok_or_else(refusal)
    }

    /// Whether this is a type of whole numbers.
    pub const fn is_integer(self) -> bool {
        !matches!(self, Self::F64 | Self::F32)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Scalar {
    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    #[inline]
    fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(whole) => Some(whole),
            Self::Real(real) => (real.fract() == 0.0).then_some(real as i128),
        }
    }
}

impl From<usize> for Scalar {
    fn from(number: usize) -> Self {
        Self::Integer(number as i128)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(whole) => write!(out, "{whole}"),
            Self::Real(real) => write!(out, "{real:?}"),
        }
    }
}
