//! Scheme's numbers to and from text. The syntax and the float formatter are `atomspace`'s.

use atomspace::internal::text::{Numeral, Shortest};
use num_bigint::BigInt;

use crate::Value;

/// Reads a number, with any `#x` or `#e` prefixes. `radix` lies in 2..=36.
pub(crate) fn parse(text: &str, radix: u32) -> Option<Value> {
    Some(match Numeral::parse(text, radix)? {
        Numeral::Small(integer) => integer.into(),
        Numeral::Exact(ratio) => ratio.into(),
        Numeral::Float(float) => float.into(),
    })
}

/// An exact number in any radix, or a float in decimal.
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
        Value::Float(float) if radix == 10 => Shortest(*float).to_string(),
        _ => return None,
    })
}
