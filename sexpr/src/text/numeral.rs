//! Scheme's numbers to and from text. The syntax and the float formatter are `atomspace`'s.

use atomspace::internal::text::{Numeral, Shortest};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive};

use crate::{Value, number};

/// Reads a number, with any `#x` or `#e` prefixes. `radix` lies in 2..=36.
pub(crate) fn parse(text: &str, radix: u32) -> Option<Value> {
    real(text, radix).or_else(|| complex(text, radix))
}

/// Reads `1+2i`, `-i` or `magnitude@angle`.
fn complex(text: &str, radix: u32) -> Option<Value> {
    let mut body = text;
    while let [b'#', mark, ..] = body.as_bytes()
        && mark.is_ascii()
    {
        body = &body[2..];
    }
    if !body.starts_with(|c: char| c.is_digit(radix) || "+-.".contains(c)) && body == text {
        return None;
    }
    let prefixes = &text[..text.len() - body.len()];
    let part = |digits: &str| match digits {
        _ if digits.starts_with('#') => None,
        _ => real(&format!("{prefixes}{digits}"), radix),
    };

    if let Some((magnitude, angle)) = body.split_once('@') {
        return number::polar(&part(magnitude)?, &part(angle)?);
    }
    // The imaginary part starts at the last sign, or at the one before if that is an exponent's.
    let parts = body.strip_suffix(['i', 'I'])?;
    parts
        .rmatch_indices(['+', '-'])
        .take(2)
        .find_map(|(start, _)| {
            let real = if start == 0 {
                0.into()
            } else {
                part(&parts[..start])?
            };
            let imaginary = match &parts[start..] {
                "+" => 1.into(),
                "-" => (-1).into(),
                digits => part(digits)?,
            };
            number::rectangular(&real, &imaginary)
        })
}

fn real(text: &str, radix: u32) -> Option<Value> {
    Some(match Numeral::parse(text, radix)? {
        Numeral::Small(integer) => integer.into(),
        Numeral::Exact(ratio) => ratio.into(),
        Numeral::Float(float) => float.into(),
    })
}

/// The text of a number. Returns `None` for anything else.
pub(crate) fn number_text(number: &Value, radix: u32) -> Option<String> {
    Some(match number {
        Value::Int(integer) if radix == 10 => integer.to_string(),
        Value::Int(integer) => BigInt::from(*integer).to_str_radix(radix),
        Value::Big(integer) => integer.to_str_radix(radix),
        Value::Ratio(ratio) => {
            let numerator = ratio.numer().to_str_radix(radix);
            let denominator = ratio.denom().to_str_radix(radix);
            format!("{numerator}/{denominator}")
        }
        Value::Float(float) => float_text(*float, radix),
        Value::Complex(z) => {
            let imaginary = float_text(z.im, radix);
            let sign = if imaginary.starts_with(['+', '-']) {
                ""
            } else {
                "+"
            };
            format!("{}{sign}{imaginary}i", float_text(z.re, radix))
        }
        _ => return None,
    })
}

/// In a radix other than 10, digits are written until the rest is below the float's precision.
fn float_text(float: f64, radix: u32) -> String {
    let exact = if radix == 10 {
        None
    } else {
        BigRational::from_float(float)
    };
    let Some(exact) = exact else {
        return Shortest(float).to_string();
    };
    let sign = if float.is_sign_negative() { "-" } else { "" };
    let mut text = format!("{sign}{}.", exact.abs().to_integer().to_str_radix(radix));

    let base = BigRational::from(BigInt::from(radix));
    let mut rest = exact.abs().fract();
    let mut precision = exact.abs() / BigInt::from(1_u64 << 54);
    loop {
        rest *= &base;
        precision *= &base;
        text.extend(
            rest.to_integer()
                .to_u32()
                .and_then(|digit| char::from_digit(digit, radix)),
        );
        rest = rest.fract();
        if rest <= precision {
            return text;
        }
    }
}
