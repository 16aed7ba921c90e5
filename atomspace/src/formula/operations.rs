//! The operations on single elements. What they do here is what every back end must do.

use std::fmt;

use num_traits::Float;

use crate::types::{self, Type};

/// Whole exponents up to this size are done by multiplying, which gives the same bits everywhere.
pub const LARGEST_MULTIPLIED_POWER: u32 = 64;
/// Every back end adds up to this many elements from first to last, starting from positive zero.
pub const LONGEST_ORDERED_SUM: usize = 64;

/// The type of a vector's elements. Mixed operands are promoted to the later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Element {
    /// One byte, 0 or 1.
    Bool,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
}

impl Element {
    /// Bytes in one element.
    pub fn size(self) -> usize {
        [1, 4, 8][self as usize]
    }

    pub(crate) fn value_type(self) -> Type {
        [types::BoolValue, types::Float32Value, types::FloatValue][self as usize]
    }

    pub(crate) fn of_value_type(ty: Type) -> Option<Self> {
        [Self::Bool, Self::F32, Self::F64]
            .into_iter()
            .find(|element| element.value_type() == ty)
    }

    /// `number` as this type would hold it. Anything but zero is true, NaN too.
    pub(crate) fn round(self, number: f64) -> f64 {
        match self {
            Self::Bool => u8::from(number != 0.0).into(),
            Self::F32 => (number as f32).into(),
            Self::F64 => number,
        }
    }

    /// Uniform in [0, 1): SplitMix64's output number `position`, of which the top bits are kept.
    #[inline(always)]
    pub(crate) fn random(self, seed: u64, position: u64) -> f64 {
        let bits = scramble(seed.wrapping_add((position + 1).wrapping_mul(SEED_STEP)));
        let kept = if self == Self::F32 {
            f32::MANTISSA_DIGITS
        } else {
            f64::MANTISSA_DIGITS
        };
        (bits >> (64 - kept)) as i64 as f64 / (1_u64 << kept) as f64
    }
}

#[inline(always)]
pub(super) fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["bool", "f32", "f64"][*self as usize])
    }
}

/// A function of one element. `Not` takes a Boolean; the others keep their float type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "`apply` defines each one")]
pub enum Unary {
    Floor,
    Heaviside,
    Abs,
    Sqrt,
    Exp,
    Log,
    Log2,
    Sine,
    Cosine,
    Tan,
    Tanh,
    Not,
}

impl Unary {
    #[inline(always)]
    pub(crate) fn apply<T: Float>(self, x: T) -> T {
        match self {
            Self::Floor => x.floor(),
            // The sign of a computed NaN differs between processors, so it must not count.
            Self::Heaviside => bit(x >= T::zero() && x.is_sign_positive()),
            Self::Abs => x.abs(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
            Self::Log => x.ln(),
            Self::Log2 => x.log2(),
            Self::Sine => x.sin(),
            Self::Cosine => x.cos(),
            Self::Tan => x.tan(),
            Self::Tanh => x.tanh(),
            Self::Not => bit(x.is_zero()),
        }
    }
}

/// A function of two elements of one type. `Less` and `Equal` give Booleans; `And` and `Or` take them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "`apply` defines each one")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Less,
    Equal,
    And,
    Or,
}

impl Binary {
    #[inline(always)]
    pub(crate) fn apply<T: Float>(self, a: T, b: T) -> T {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => power(a, b),
            Self::Min => {
                if b < a || a.is_nan() {
                    b
                } else {
                    a
                }
            }
            Self::Max => {
                if b > a || a.is_nan() {
                    b
                } else {
                    a
                }
            }
            Self::Less => bit(a < b),
            Self::Equal => bit(a == b),
            Self::And => bit(!a.is_zero() && !b.is_zero()),
            Self::Or => bit(!a.is_zero() || !b.is_zero()),
        }
    }

    pub(crate) fn gives_bits(self) -> bool {
        matches!(self, Self::Less | Self::Equal | Self::And | Self::Or)
    }
}

#[inline(always)]
fn bit<T: Float>(holds: bool) -> T {
    if holds { T::one() } else { T::zero() }
}

#[inline(always)]
fn power<T: Float>(base: T, exponent: T) -> T {
    let whole = exponent
        .abs()
        .to_u32()
        .filter(|_| exponent.floor() == exponent);
    let Some(mut remaining) = whole.filter(|&whole| whole <= LARGEST_MULTIPLIED_POWER) else {
        return base.powf(exponent);
    };
    let (mut product, mut square) = (T::one(), base);
    while remaining > 0 {
        if remaining & 1 == 1 {
            product = product * square;
        }
        square = square * square;
        remaining >>= 1;
    }
    if exponent < T::zero() {
        T::one() / product
    } else {
        product
    }
}

/// One number for a whole vector of floats.
///
/// The extremes pass over NaN and take the first of equals; if all elements are NaN, that is the
/// first. A position is an `F64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Reduction {
    Sum,
    Least,
    Greatest,
    PositionOfLeast,
    PositionOfGreatest,
}

impl Reduction {
    /// Whether the result is a position.
    pub fn gives_position(self) -> bool {
        matches!(self, Self::PositionOfLeast | Self::PositionOfGreatest)
    }

    /// Whether an extreme is sought at the low end.
    pub fn seeks_least(self) -> bool {
        matches!(self, Self::Least | Self::PositionOfLeast)
    }

    /// Whether a later element takes the place of the `best` so far.
    #[inline(always)]
    pub fn prefers<T: Float>(self, later: T, best: T) -> bool {
        (if self.seeks_least() {
            later < best
        } else {
            later > best
        }) || (best.is_nan() && !later.is_nan())
    }
}

/// What each position adds to a random seed.
pub const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;
