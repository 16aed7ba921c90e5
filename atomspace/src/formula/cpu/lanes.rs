//! The Rust type behind each element type.

use num_traits::Float;

use crate::formula::backend::Data;

/// A worker's blocks of intermediate results, by type.
#[derive(Default)]
pub(super) struct Registers {
    bits: Vec<Vec<bool>>,
    singles: Vec<Vec<f32>>,
    doubles: Vec<Vec<f64>>,
}

pub(super) trait Lane: Copy + Default + Send + Sync + bytemuck::Zeroable + 'static {
    /// The elements of a host vector of this type.
    fn slice(data: &Data) -> &[Self];
    fn wrap(elements: Vec<Self>) -> Data;
    fn registers(all: &Registers) -> &[Vec<Self>];
    fn registers_mut(all: &mut Registers) -> &mut Vec<Vec<Self>>;
    fn from_double(number: f64) -> Self;
    fn to_double(self) -> f64;
}

pub(super) trait Real: Lane + Float {}

impl<T: Lane + Float> Real for T {}

macro_rules! lanes {
    ($($ty:ty: $variant:ident, $field:ident, |$number:ident| $from:expr;)*) => {$(
        impl Lane for $ty {
            #[inline]
            fn slice(data: &Data) -> &[Self] {
                match data {
                    Data::$variant(elements) => elements,
                    _ => unreachable!("a step has the type of the input that it loads"),
                }
            }

            fn wrap(elements: Vec<Self>) -> Data {
                Data::$variant(elements.into())
            }

            #[inline]
            fn registers(all: &Registers) -> &[Vec<Self>] {
                &all.$field
            }

            #[inline]
            fn registers_mut(all: &mut Registers) -> &mut Vec<Vec<Self>> {
                &mut all.$field
            }

            #[inline(always)]
            fn from_double($number: f64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_double(self) -> f64 {
                self.into()
            }
        }
    )*};
}

lanes! {
    bool: Bool, bits, |number| number != 0.0;
    f32: F32, singles, |number| number as f32;
    f64: F64, doubles, |number| number;
}

/// Evaluates an expression with a type name bound to an element's Rust type.
macro_rules! with_lane {
    ($element:expr, $name:ident => $body:expr) => {
        match $element {
            Element::Bool => {
                type $name = bool;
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
pub(super) use with_lane;
