//! Floats as text. Every notation starts from the same [`Decimal`] digits.
//!
//! | Notation | Used for |
//! |---|---|
//! | [`General`] | printing values, and the names of `NumberNode`s |
//! | [`Lossless`] | data files and the wire |
//! | [`Shortest`] | Scheme's numbers |
//!
//! This module lies below the store, because a `NumberNode` makes its own name.

use std::fmt::{self, Write};

/// Whole numbers below this are written as integers, without a search for their digits.
const MAX_PLAIN_INTEGER: f64 = 1e8;

/// The decimal digits of a finite float's magnitude.
pub struct Decimal {
    /// The significant digits. There is at least one, and no trailing zero after it.
    pub digits: String,
    /// The power of ten of the first digit.
    pub exponent: i32,
}

impl Decimal {
    /// The fewest digits that read back as `number`.
    pub fn shortest(number: f64) -> Self {
        Self::from_scientific(format!("{:e}", number.abs()))
    }

    /// Takes apart Rust's `d.ddde-n`.
    fn from_scientific(mut text: String) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let exponent = exponent.parse().unwrap_or(0);
        let significant = mantissa.trim_end_matches('0').len().max(1);

        text.truncate(significant);
        text.retain(|character| character != '.');
        Self {
            digits: text,
            exponent,
        }
    }

    /// Lays the digits out as C's `%g` does with this precision.
    fn write_general(&self, out: &mut impl Write, precision: usize) -> fmt::Result {
        let (first, rest) = self.digits.split_at(1);
        let exponent = self.exponent;
        let places = exponent.unsigned_abs() as usize;
        match exponent {
            -4..0 => write!(out, "0.{first:0>places$}{rest}"),
            0.. if places < rest.len() => {
                write!(out, "{first}{}.{}", &rest[..places], &rest[places..])
            }
            0.. if places < precision => write!(out, "{first}{rest:0<places$}"),
            _ if rest.is_empty() => write!(out, "{first}e{exponent:+03}"),
            _ => write!(out, "{first}.{rest}e{exponent:+03}"),
        }
    }
}

/// Writes a number that is not NaN as `%g` does. If `is_enough` refuses the rounded text, one more
/// digit is written.
fn write_general(
    out: &mut impl Write,
    number: f64,
    precision: usize,
    is_enough: impl Fn(&str) -> bool,
) -> fmt::Result {
    if number.is_sign_negative() {
        out.write_char('-')?;
    }
    let magnitude = number.abs();
    if magnitude.is_infinite() {
        return out.write_str("inf");
    }
    if magnitude < MAX_PLAIN_INTEGER && magnitude.fract() == 0.0 {
        return write!(out, "{}", magnitude as u32);
    }

    let rounded = format!("{magnitude:.0$e}", precision - 1);
    if is_enough(&rounded) {
        Decimal::from_scientific(rounded).write_general(out, precision)
    } else {
        let longer = format!("{magnitude:.precision$e}");
        Decimal::from_scientific(longer).write_general(out, precision + 1)
    }
}

/// C's `%g`: at most so many significant digits, and no trailing zeros.
pub(crate) struct General {
    number: f64,
    precision: usize,
}

impl General {
    /// The precisions with which values print.
    pub const F64_DIGITS: usize = 16;
    pub const F32_DIGITS: usize = 8;

    pub fn new(number: f64, precision: usize) -> Self {
        Self { number, precision }
    }
}

impl fmt::Display for General {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.number.is_nan() {
            return f.write_str("nan");
        }
        write_general(f, self.number, self.precision, |_| true)
    }
}

/// [`General`] notation, with one more digit where a bit would be lost. A NaN with a payload is
/// `nan:` and its bits as a double, in hexadecimal.
pub(crate) struct Lossless<T>(pub T);

impl fmt::Display for Lossless<f64> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(number) = *self;
        if number.is_nan() {
            return write_nan(f, number);
        }
        write_general(f, number, General::F64_DIGITS, |text| {
            text.parse() == Ok(number.abs())
        })
    }
}

impl fmt::Display for Lossless<f32> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(number) = *self;
        if number.is_nan() {
            return write_nan(f, widen_nan(number));
        }
        write_general(f, number.into(), General::F32_DIGITS, |text| {
            text.parse().map(narrow) == Ok(number.abs())
        })
    }
}

fn write_nan(out: &mut impl Write, nan: f64) -> fmt::Result {
    const QUIET_NAN: u64 = 0x7ff8 << 48;
    if nan.abs().to_bits() != QUIET_NAN {
        write!(out, "nan:{:016x}", nan.to_bits())
    } else if nan.is_sign_negative() {
        out.write_str("-nan")
    } else {
        out.write_str("nan")
    }
}

/// How many more bits a double's mantissa has than an `f32`'s.
const EXTRA_MANTISSA_BITS: u32 = 29;
const F32_MANTISSA: u32 = 0x007f_ffff;

/// The double NaN with the same sign and payload. `as` does not promise to keep them.
fn widen_nan(nan: f32) -> f64 {
    let sign = u64::from(nan.is_sign_negative()) << 63;
    let payload = u64::from(nan.to_bits() & F32_MANTISSA) << EXTRA_MANTISSA_BITS;
    f64::from_bits(sign | f64::INFINITY.to_bits() | payload)
}

/// Rounds to `f32`. A NaN keeps its sign and the upper bits of its payload.
pub(crate) fn narrow(number: f64) -> f32 {
    let payload = (number.to_bits() >> EXTRA_MANTISSA_BITS) as u32 & F32_MANTISSA;
    if !number.is_nan() || payload == 0 {
        return number as f32;
    }
    let sign = u32::from(number.is_sign_negative()) << 31;
    f32::from_bits(sign | f32::INFINITY.to_bits() | payload)
}

/// Scheme's notation: the shortest digits that read back, always with a point, as in `1.0`,
/// `1.0e-7` and `+inf.0`.
pub struct Shortest(pub f64);

impl fmt::Display for Shortest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(number) = *self;
        if number.is_nan() {
            return f.write_str("+nan.0");
        }
        if number.is_infinite() {
            return f.write_str(if number > 0.0 { "+inf.0" } else { "-inf.0" });
        }
        if number.is_sign_negative() {
            f.write_char('-')?;
        }

        let Decimal { digits, exponent } = Decimal::shortest(number);
        let whole_digits = exponent + 1;
        let trailing_zeros = whole_digits - digits.len() as i32;
        if exponent < -3 || (whole_digits > 7 && trailing_zeros > 3) {
            let (first, rest) = digits.split_at(1);
            write!(f, "{first}.{rest:0<1}e{exponent}")
        } else if whole_digits <= 0 {
            let width = digits.len() + whole_digits.unsigned_abs() as usize;
            write!(f, "0.{digits:0>width$}")
        } else if trailing_zeros >= 0 {
            let width = whole_digits as usize;
            write!(f, "{digits:0<width$}.0")
        } else {
            let (whole, fraction) = digits.split_at(whole_digits as usize);
            write!(f, "{whole}.{fraction}")
        }
    }
}
