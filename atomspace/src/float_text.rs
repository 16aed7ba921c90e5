//! Floats in the notation of C's `%g`.

use std::fmt;

/// A float with at most so many significant digits, and no trailing zeros.
pub(crate) struct General {
    number: f64,
    digits: usize,
}

impl General {
    pub fn new(number: f64, digits: usize) -> Self {
        Self { number, digits }
    }
}

impl fmt::Display for General {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, digits } = *self;
        if number.is_nan() {
            return f.write_str("nan");
        }
        let sign = if number.is_sign_negative() { "-" } else { "" };
        let size = number.abs();
        if size.is_infinite() {
            return write!(f, "{sign}inf");
        }
        if size < 1e8 && size.fract() == 0.0 {
            return write!(f, "{sign}{}", size as u32);
        }
        let scientific = format!("{size:.0$e}", digits - 1);
        let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        if exponent < -4 || exponent >= digits as i32 {
            return write!(f, "{sign}{}e{exponent:+03}", trimmed(mantissa));
        }
        let decimals = (digits as i32 - 1 - exponent) as usize;
        write!(f, "{sign}{}", trimmed(&format!("{size:.decimals$}")))
    }
}

fn trimmed(text: &str) -> &str {
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.')
    } else {
        text
    }
}
