//! Floats as C's `%g` writes them, with one more digit where the reference's would lose a bit.

use std::fmt::Write;

/// Writes a space and the number.
pub fn f64(out: &mut String, number: f64) {
    write(out, number, 16, |read| read == number);
}

pub fn f32(out: &mut String, number: f32) {
    let bits = u64::from(number.to_bits());
    let nan = f64::from_bits(bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x007f_ffff) << 29);
    write(
        out,
        if number.is_nan() { nan } else { number.into() },
        8,
        |read| read as f32 == number,
    );
}

fn write(out: &mut String, number: f64, digits: usize, is_same: impl Fn(f64) -> bool) {
    let (sign, size) = (
        if number.is_sign_negative() { " -" } else { " " },
        number.abs(),
    );
    let _ = match size {
        _ if size.to_bits() == 0x7ff8 << 48 => write!(out, "{sign}nan"),
        _ if size.is_nan() => write!(out, " nan:{:016x}", number.to_bits()),
        f64::INFINITY => write!(out, "{sign}inf"),
        ..1e8 if size.fract() == 0.0 => write!(out, "{sign}{}", size as u32),
        _ => {
            let usual = format!("{size:.0$e}", digits - 1);
            out.push_str(sign);
            if usual
                .parse()
                .is_ok_and(|read: f64| is_same(read.copysign(number)))
            {
                general(out, &usual, digits)
            } else {
                general(out, &format!("{size:.digits$e}"), digits + 1)
            }
        }
    };
}

/// Rewrites Rust's `d.ddde-n`, of so many digits.
fn general(out: &mut String, scientific: &str, digits: usize) -> std::fmt::Result {
    let (mantissa, exponent) = scientific.split_once('e').ok_or(std::fmt::Error)?;
    let exponent: isize = exponent.parse().map_err(|_| std::fmt::Error)?;
    let (first, rest) = (&mantissa[..1], mantissa[2..].trim_end_matches('0'));
    let places = exponent.unsigned_abs();
    match exponent {
        -4..0 => write!(out, "0.{first:0>places$}{rest}"),
        0.. if places < rest.len() => write!(out, "{first}{}.{}", &rest[..places], &rest[places..]),
        0.. if places < digits => write!(out, "{first}{rest:0<places$}"),
        _ if rest.is_empty() => write!(out, "{first}e{exponent:+03}"),
        _ => write!(out, "{first}.{rest}e{exponent:+03}"),
    }
}
