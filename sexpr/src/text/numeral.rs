//! Numbers to and from text.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::Zero;

use crate::Value;

/// The largest power of ten that `#e` will multiply out.
const MAX_EXACT_EXPONENT: u32 = 100_000;

/// Reads a number, with any `#x` or `#e` prefixes. `radix` lies in 2..=36.
pub(crate) fn parse(mut text: &str, mut radix: u32) -> Option<Value> {
    let mut exact = None;
    while let [b'#', mark, ..] = text.as_bytes() {
        match mark.to_ascii_lowercase() {
            b'x' => radix = 16,
            b'd' => radix = 10,
            b'o' => radix = 8,
            b'b' => radix = 2,
            b'e' => exact = Some(true),
            b'i' => exact = Some(false),
            _ => return None,
        }
        text = &text[2..];
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = if let Some(integer) = integer(text, radix) {
        integer
    } else if let Some((above, below)) = text.split_once('/') {
        let below = big(below, radix).filter(|n| !n.is_zero() && !below.starts_with(['+', '-']))?;
        BigRational::new(big(above, radix)?, below).into()
    } else if radix == 10 && unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        let float = text.parse::<f64>().ok()?;
        if exact == Some(true) {
            exact_decimal(text)?
        } else {
            float.into()
        }
    } else {
        match text {
            "+inf.0" => f64::INFINITY.into(),
            "-inf.0" => f64::NEG_INFINITY.into(),
            "+nan.0" | "-nan.0" => f64::NAN.into(),
            _ => return None,
        }
    };
    if exact == Some(false) {
        number.to_f64().map(Value::Float)
    } else {
        Some(number)
    }
}

fn integer(text: &str, radix: u32) -> Option<Value> {
    i64::from_str_radix(text, radix)
        .ok()
        .map(Value::Int)
        .or_else(|| big(text, radix).map(Value::from))
}

fn big(text: &str, radix: u32) -> Option<BigInt> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    digits
        .chars()
        .all(|c| c.is_digit(radix))
        .then(|| BigInt::parse_bytes(text.as_bytes(), radix))?
}

fn exact_decimal(text: &str) -> Option<Value> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = exponent
        .parse::<i32>()
        .ok()?
        .checked_sub(fraction.len().try_into().ok()?)?;
    let digits = BigRational::from(big(&format!("{whole}{fraction}"), 10)?);
    (exponent.unsigned_abs() <= MAX_EXACT_EXPONENT)
        .then(|| (digits * BigRational::from(BigInt::from(10)).pow(exponent)).into())
}

/// The shortest digits that read back as the size of a finite `x`, and how many stand before the point.
pub(crate) fn shortest_digits(x: f64) -> (String, i32) {
    let text = format!("{:e}", x.abs());
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (
        mantissa.replace('.', ""),
        exponent.parse::<i32>().unwrap_or(0) + 1,
    )
}

pub(crate) fn float_text(x: f64) -> String {
    if !x.is_finite() {
        return if x.is_nan() {
            "+nan.0"
        } else if x > 0.0 {
            "+inf.0"
        } else {
            "-inf.0"
        }
        .into();
    }
    let sign = if x.is_sign_negative() { "-" } else { "" };
    let (digits, point) = shortest_digits(x);
    let zeros = point - digits.len() as i32;
    if point < -2 || (point > 7 && zeros > 3) {
        let fraction = if digits.len() > 1 { &digits[1..] } else { "0" };
        format!("{sign}{}.{fraction}e{}", &digits[..1], point - 1)
    } else if point <= 0 {
        format!("{sign}0.{}{digits}", "0".repeat(-point as usize))
    } else if zeros >= 0 {
        format!("{sign}{digits}{}.0", "0".repeat(zeros as usize))
    } else {
        let (whole, fraction) = digits.split_at(point as usize);
        format!("{sign}{whole}.{fraction}")
    }
}

/// An exact number in any radix, or a float in decimal.
pub(crate) fn number_text(number: &Value, radix: u32) -> Option<String> {
    Some(match number {
        Value::Int(n) if radix == 10 => n.to_string(),
        Value::Int(n) => BigInt::from(*n).to_str_radix(radix),
        Value::Big(n) => n.to_str_radix(radix),
        Value::Ratio(r) => {
            format!(
                "{}/{}",
                r.numer().to_str_radix(radix),
                r.denom().to_str_radix(radix)
            )
        }
        Value::Float(x) if radix == 10 => float_text(*x),
        _ => return None,
    })
}
