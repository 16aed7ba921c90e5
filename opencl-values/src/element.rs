//! The types of number that arrays hold and kernels take.

use std::fmt;

use half::f16;
use num_complex::Complex;

use crate::{Error, Result};

/// A Rust type that has an OpenCL counterpart. Implement it for a plain struct of your own:
///
/// ```
/// use atomese_opencl_values::{Element, ElementType, StructType};
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Particle { mass: f32, charge: i32 }
///
/// impl Element for Particle {
///     const TYPE: ElementType = ElementType::Struct(&StructType::of::<Self>("particle"));
/// }
/// ```
pub trait Element: bytemuck::Pod + Send + Sync {
    /// The tag of this type.
    const TYPE: ElementType;
}

/// A struct as kernels know it. An argument must match its parameter in both name and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    name: &'static str,
    size: usize,
}

impl StructType {
    /// Describes `T`, whose tag or typedef in OpenCL C is `name`.
    pub const fn of<T: bytemuck::Pod>(name: &'static str) -> Self {
        assert!(size_of::<T>() > 0, "OpenCL has no empty structs");
        Self {
            name,
            size: size_of::<T>(),
        }
    }
}

/// A Boolean as a device stores it: one `uchar`, of which any value but 0 is true.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl From<bool> for Bool {
    fn from(bit: bool) -> Self {
        Self(bit.into())
    }
}

impl From<Bool> for bool {
    fn from(bit: Bool) -> Self {
        bit.0 != 0
    }
}

/// A number on its way to a typed place. Conversion never wraps, and never drops a fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A whole number.
    Integer(i128),
    /// A floating-point number.
    Real(f64),
    /// A real and an imaginary part.
    Complex(f64, f64),
}

/// One element as a device stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ElementBits {
    word: [u64; 2],
    size: u8,
}

impl ElementBits {
    #[inline]
    fn of<T: Element>(number: T) -> Self {
        let mut word = [0; 2];
        bytemuck::bytes_of_mut(&mut word)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&number));
        Self {
            word,
            size: size_of::<T>() as u8,
        }
    }

    pub fn zero(element: ElementType) -> Self {
        Self {
            word: [0; 2],
            size: if element.is_struct() {
                1
            } else {
                element.size() as u8
            },
        }
    }

    /// One word that depends on all of its bits.
    pub fn digest(self) -> u64 {
        self.word[0] ^ self.word[1]
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.word)[..self.size.into()]
    }
}

macro_rules! convert {
    (Real, $rust:ty, $scalar:expr) => {
        $scalar.to_real().map(|real| real as $rust)
    };
    (Half, $rust:ty, $scalar:expr) => {
        $scalar.to_real().map(f16::from_f64)
    };
    (Integer, $rust:ty, $scalar:expr) => {
        $scalar
            .to_integer()
            .and_then(|whole| <$rust>::try_from(whole).ok())
    };
    (Bit, $rust:ty, $scalar:expr) => {
        $scalar.to_real().map(|real| Bool::from(real != 0.0))
    };
    (Complex, $rust:ty, $scalar:expr) => {
        Some(<$rust>::new(
            $scalar.to_f64() as _,
            $scalar.imaginary() as _,
        ))
    };
}

macro_rules! widen {
    (Integer, $number:expr) => {
        Scalar::Integer($number.into())
    };
    (Bit, $number:expr) => {
        Scalar::Integer(bool::from($number).into())
    };
    (Complex, $number:expr) => {
        Scalar::Complex($number.re.into(), $number.im.into())
    };
    ($real:ident, $number:expr) => {
        Scalar::Real($number.into())
    };
}

macro_rules! element_types {
    ($($tag:ident $name:literal $rust:ty, $opencl:literal $kind:ident;)*) => {
        /// The type of an array's elements, or of a scalar parameter.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", $name, "`, which is OpenCL's `", $opencl, "`.")] $tag,)*
            /// A struct of the user's own.
            Struct(&'static StructType),
        }

        impl ElementType {
            /// Every element type but the structs.
            pub const ALL: &[Self] = &[$(Self::$tag),*];

            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$tag => size_of::<$rust>(),)* Self::Struct(ty) => ty.size }
            }

            /// The short name, such as `f32`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$tag => $name,)* Self::Struct(ty) => ty.name }
            }

            /// The name in OpenCL C, such as `float`.
            pub const fn opencl_name(self) -> &'static str {
                match self { $(Self::$tag => $opencl,)* Self::Struct(ty) => ty.name }
            }

            #[inline]
            pub(crate) fn try_encode(self, scalar: Scalar) -> Option<ElementBits> {
                match self {
                    $(Self::$tag => convert!($kind, $rust, scalar).map(ElementBits::of),)*
                    Self::Struct(_) => None,
                }
            }

            /// Reads the element that `bytes` holds. A struct is read byte by byte.
            #[inline]
            pub(crate) fn decode(self, bytes: &[u8]) -> Scalar {
                match self {
                    $(Self::$tag => bytemuck::pod_read_unaligned::<$rust>(bytes).into(),)*
                    Self::Struct(_) => bytes[0].into(),
                }
            }
        }

        $(
            impl Element for $rust {
                const TYPE: ElementType = ElementType::$tag;
            }

            impl From<$rust> for Scalar {
                fn from(number: $rust) -> Self {
                    widen!($kind, number)
                }
            }
        )*
    };
}

element_types! {
    F64 "f64" f64, "double" Real;
    F32 "f32" f32, "float" Real;
    I8 "i8" i8, "char" Integer;
    I16 "i16" i16, "short" Integer;
    I32 "i32" i32, "int" Integer;
    I64 "i64" i64, "long" Integer;
    U8 "u8" u8, "uchar" Integer;
    U16 "u16" u16, "ushort" Integer;
    U32 "u32" u32, "uint" Integer;
    U64 "u64" u64, "ulong" Integer;
    F16 "f16" f16, "half" Half;
    Bool "bool" Bool, "uchar" Bit;
    ComplexF32 "complex-f32" Complex<f32>, "float2" Complex;
    ComplexF64 "complex-f64" Complex<f64>, "double2" Complex;
}

/// Evaluates `$body` with `$alias` as the Rust type of an [`ElementType`].
macro_rules! with_type {
    ($element:expr, $alias:ident => $body:expr) => {
        $crate::element::with_type!($element, $alias, $body;
            F64 f64, F32 f32, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F16 half::f16, Bool $crate::Bool, ComplexF32 num_complex::Complex<f32>,
            ComplexF64 num_complex::Complex<f64>)
    };
    ($element:expr, $alias:ident, $body:expr; $($tag:ident $rust:ty),*) => {
        match $element {
            $($crate::ElementType::$tag => {
                type $alias = $rust;
                $body
            })*
            $crate::ElementType::Struct(_) => {
                type $alias = u8;
                $body
            }
        }
    };
}

pub(crate) use with_type;

impl ElementType {
    #[inline]
    pub(crate) fn encode(self, scalar: Scalar) -> Result<ElementBits> {
        let refusal = || Error::OutOfRange {
            number: scalar.to_string(),
            element: self,
        };
        self.try_encode(scalar).ok_or_else(refusal)
    }

    /// Whether this is a type of whole numbers.
    pub const fn is_integer(self) -> bool {
        use ElementType::{I8, I16, I32, I64, U8, U16, U32, U64};
        matches!(self, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
    }

    /// Whether some of its values are integers that a double cannot hold.
    pub(crate) const fn is_long_integer(self) -> bool {
        matches!(self, Self::I64 | Self::U64)
    }

    /// The integer type of the same size and the other sign. Any other type is itself.
    pub(crate) fn with_other_sign(self) -> Self {
        match self {
            Self::I8 => Self::U8,
            Self::I16 => Self::U16,
            Self::I32 => Self::U32,
            Self::I64 => Self::U64,
            Self::U8 => Self::I8,
            Self::U16 => Self::I16,
            Self::U32 => Self::I32,
            Self::U64 => Self::I64,
            other => other,
        }
    }

    /// The type of a complex number's two parts. Any other type is itself.
    pub(crate) const fn real_part(self) -> Self {
        match self {
            Self::ComplexF32 => Self::F32,
            Self::ComplexF64 => Self::F64,
            other => other,
        }
    }

    /// Whether an element has a real and an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF32 | Self::ComplexF64)
    }

    pub(crate) const fn is_struct(self) -> bool {
        matches!(self, Self::Struct(_))
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Scalar {
    /// The `f64` nearest to the real part.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(whole) => whole as f64,
            Self::Real(real) | Self::Complex(real, _) => real,
        }
    }

    /// Refuses an integer that a double cannot hold.
    #[inline]
    pub(crate) fn check_exact_as_f64(self) -> Result<()> {
        match self {
            Self::Integer(whole) if whole as f64 as i128 != whole => {
                Err(Error::InexactInteger(whole))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn imaginary(self) -> f64 {
        if let Self::Complex(_, imaginary) = self {
            imaginary
        } else {
            0.0
        }
    }

    #[inline]
    fn to_real(self) -> Option<f64> {
        (self.imaginary() == 0.0).then(|| self.to_f64())
    }

    #[inline]
    fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(whole) => Some(whole),
            _ => {
                let real = self.to_real()?;
                (real.fract() == 0.0).then_some(real as i128)
            }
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
            Self::Complex(real, imaginary) => write!(out, "{real}{imaginary:+}i"),
        }
    }
}
