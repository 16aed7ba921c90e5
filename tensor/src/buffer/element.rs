//! The types of a tensor's elements, and how they are promoted when they meet.

use std::fmt;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// One byte, 0 or 1.
    Bool,
    /// An index. Arithmetic on indices is done in `F64`, which holds them exactly.
    U32,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
}

impl Element {
    pub(crate) const ALL: [Self; 4] = [Self::Bool, Self::U32, Self::F32, Self::F64];

    /// The bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::U32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// Whether it is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The narrowest type that holds every value of both.
    pub fn promote(self, other: Self) -> Self {
        match (self, other) {
            (Self::Bool, wider) | (wider, Self::Bool) => wider,
            _ if self == other => self,
            _ => Self::F64,
        }
    }

    /// `number` as this type holds it. Anything but zero is true, NaN too. An index is truncated,
    /// and saturates.
    pub(crate) fn round(self, number: f64) -> f64 {
        match self {
            Self::Bool => f64::from(number != 0.0),
            Self::U32 => f64::from(number as u32),
            Self::F32 => f64::from(number as f32),
            Self::F64 => number,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::U32 => "u32",
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}
