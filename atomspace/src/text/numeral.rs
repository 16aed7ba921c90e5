//! What a word means as a number.
//!
//! The syntax is Scheme's: `12`, `-1/3`, `1.5e3`, `+inf.0`, and prefixes such as `#x` and `#e`.
//! Where a data file must have a float, it also takes C's spellings, which a script would read as
//! symbols: `inf`, `nan`, and `nan:` with the bits in hexadecimal. There `-0` keeps its sign.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};

use crate::limits::MAX_EXACT_EXPONENT;

/// A number as it was written.
pub enum Numeral {
    /// An integer that fits 64 bits.
    Small(i64),
    /// Any other exact number.
    Exact(BigRational),
    /// An inexact number.
    Float(f64),
}

#[derive(PartialEq)]
enum Exactness {
    AsWritten,
    Exact,
    Inexact,
}

impl Numeral {
    /// Reads a word whose digits are in `radix`, from 2 to 36, unless a prefix says otherwise.
    pub fn parse(mut word: &str, mut radix: u32) -> Option<Self> {
        let mut exactness = Exactness::AsWritten;
        while let [b'#', mark, ..] = word.as_bytes() {
            match mark.to_ascii_lowercase() {
                b'x' => radix = 16,
                b'd' => radix = 10,
                b'o' => radix = 8,
                b'b' => radix = 2,
                b'e' => exactness = Exactness::Exact,
                b'i' => exactness = Exactness::Inexact,
                _ => return None,
            }
            word = &word[2..];
        }

        let numeral = Self::unprefixed(word, radix, &exactness)?;
        if exactness == Exactness::Inexact {
            return numeral.to_f64().map(Self::Float);
        }
        Some(numeral)
    }

    fn unprefixed(word: &str, radix: u32, exactness: &Exactness) -> Option<Self> {
        if let Ok(small) = i64::from_str_radix(word, radix) {
            return Some(Self::Small(small));
        }
        if let Some(integer) = big_integer(word, radix) {
            return Some(Self::Exact(integer.into()));
        }
        if let Some((numerator, denominator)) = word.split_once('/') {
            return fraction(numerator, denominator, radix).map(Self::Exact);
        }

        let is_decimal = matches!(without_sign(word).as_bytes(), [b'0'..=b'9' | b'.', ..]);
        if radix == 10 && is_decimal {
            let float = word.parse().ok()?;
            return match exactness {
                Exactness::Exact => exact_decimal(word).map(Self::Exact),
                _ => Some(Self::Float(float)),
            };
        }
        match word {
            "+inf.0" => Some(Self::Float(f64::INFINITY)),
            "-inf.0" => Some(Self::Float(f64::NEG_INFINITY)),
            "+nan.0" | "-nan.0" => Some(Self::Float(f64::NAN)),
            _ => None,
        }
    }

    fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Small(integer) => Some(*integer as f64),
            Self::Exact(ratio) => ratio.to_f64(),
            Self::Float(float) => Some(*float),
        }
    }
}

fn without_sign(word: &str) -> &str {
    word.strip_prefix(['+', '-']).unwrap_or(word)
}

fn big_integer(word: &str, radix: u32) -> Option<BigInt> {
    // `parse_bytes` alone would also take underscores.
    if !without_sign(word)
        .chars()
        .all(|digit| digit.is_digit(radix))
    {
        return None;
    }
    BigInt::parse_bytes(word.as_bytes(), radix)
}

fn fraction(numerator: &str, denominator: &str, radix: u32) -> Option<BigRational> {
    if denominator.starts_with(['+', '-']) {
        return None;
    }
    let denominator = big_integer(denominator, radix).filter(|number| !number.is_zero())?;
    Some(BigRational::new(
        big_integer(numerator, radix)?,
        denominator,
    ))
}

fn exact_decimal(word: &str) -> Option<BigRational> {
    let (mantissa, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
    let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent: i32 = exponent.parse().ok()?;
    let exponent = exponent.checked_sub(decimals.len().try_into().ok()?)?;
    if exponent.unsigned_abs() > MAX_EXACT_EXPONENT {
        return None;
    }

    let digits = BigRational::from(big_integer(&format!("{whole}{decimals}"), 10)?);
    Some(digits * BigRational::from(BigInt::from(10)).pow(exponent))
}

/// A word of a data file as a float.
#[inline]
pub(super) fn float(word: &str) -> Option<f64> {
    if let Ok(float) = word.parse() {
        return Some(float);
    }
    if let Some(bits) = word.strip_prefix("nan:") {
        let float = f64::from_bits(u64::from_str_radix(bits, 16).ok()?);
        return float.is_nan().then_some(float);
    }
    Numeral::parse(word, 10)?.to_f64()
}

/// A word of a data file as a whole number, with no digit lost.
pub(super) fn integer(word: &str) -> Option<i128> {
    if let Ok(integer) = word.parse() {
        return Some(integer);
    }
    match Numeral::parse(word, 10)? {
        Numeral::Small(integer) => Some(integer.into()),
        Numeral::Exact(ratio) if ratio.is_integer() => ratio.numer().to_i128(),
        Numeral::Float(float) if float.fract() == 0.0 => float.to_i128(),
        _ => None,
    }
}
