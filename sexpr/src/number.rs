//! The numeric tower: 64-bit integers, big integers, fractions, doubles and complex numbers.
//!
//! A binary operation first converts both operands to the lowest level that holds them. An exact
//! result drops back to the lowest level that holds it, in `Value`'s `From` conversions.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_complex::Complex64;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{FromPrimitive, Zero};

use crate::limits::MAX_NUMBER_BITS;
use crate::{Error, Result, Value, complex};

/// Every integer up to this magnitude is exact as a double.
const MAX_EXACT_DOUBLE: u64 = 1 << 53;

/// The four kinds of division.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Division {
    Divide,
    Quotient,
    Remainder,
    Modulo,
}

/// Two numbers, converted to the same level of the tower.
enum Operands {
    Small(i64, i64),
    Big(BigInt, BigInt),
    Ratio(BigRational, BigRational),
    Float(f64, f64),
    // A real operand stays real, since an imaginary zero times an infinity would give NaN.
    ComplexAndReal(Complex64, f64),
    RealAndComplex(f64, Complex64),
    Complex(Complex64, Complex64),
}

pub(crate) fn exact_integer(value: &Value) -> Option<BigInt> {
    match value {
        Value::Int(n) => Some((*n).into()),
        Value::Big(n) => Some((**n).clone()),
        _ => None,
    }
}

/// The exact value of any finite number.
pub(crate) fn ratio(value: &Value) -> Option<BigRational> {
    match value {
        Value::Ratio(r) => Some((**r).clone()),
        Value::Float(x) => BigRational::from_float(*x),
        _ => exact_integer(value).map(BigRational::from),
    }
}

/// The value of an integer, exact or not. `position` is the argument that an error blames.
pub(crate) fn integer(value: &Value, position: usize) -> Result<BigInt> {
    match value {
        Value::Float(x) if x.fract() == 0.0 => BigInt::from_f64(*x),
        _ => exact_integer(value),
    }
    .ok_or_else(|| Error::wrong_type(position, "an integer", value))
}

fn operands(a: &Value, b: &Value) -> Result<Operands> {
    if let (Value::Int(a), Value::Int(b)) = (a, b) {
        return Ok(Operands::Small(*a, *b));
    }
    if is_inexact(a) || is_inexact(b) {
        let real =
            |position, value: &Value| value.to_f64().ok_or_else(|| not_a_number(position, value));
        return Ok(match (a, b) {
            (Value::Complex(a), Value::Complex(b)) => Operands::Complex(**a, **b),
            (Value::Complex(a), _) => Operands::ComplexAndReal(**a, real(1, b)?),
            (_, Value::Complex(b)) => Operands::RealAndComplex(real(0, a)?, **b),
            _ => Operands::Float(real(0, a)?, real(1, b)?),
        });
    }
    if let (Some(a), Some(b)) = (exact_integer(a), exact_integer(b)) {
        return Ok(Operands::Big(a, b));
    }
    let x = ratio(a).ok_or_else(|| not_a_number(0, a))?;
    let y = ratio(b).ok_or_else(|| not_a_number(1, b))?;
    Ok(Operands::Ratio(x, y))
}

fn not_a_number(position: usize, value: &Value) -> Error {
    Error::wrong_type(position, "a number", value)
}

pub(crate) fn is_inexact(value: &Value) -> bool {
    matches!(value, Value::Float(_) | Value::Complex(_))
}

/// Fails if a result with this many bits would be too large.
pub(crate) fn check_size(bits: u64) -> Result<()> {
    if bits > MAX_NUMBER_BITS {
        let message =
            format!("Numerical overflow: an exact number may have {MAX_NUMBER_BITS} bits");
        return Err(Error::new("numerical-overflow", message));
    }
    Ok(())
}

/// The bits in an exact number's magnitude, or in the larger part of a fraction.
pub(crate) fn bits(value: &Value) -> u64 {
    match value {
        Value::Int(n) => (64 - n.unsigned_abs().leading_zeros()).into(),
        Value::Big(n) => n.bits(),
        Value::Ratio(r) => r.numer().bits().max(r.denom().bits()),
        _ => 0,
    }
}

macro_rules! ring_operation {
    ($($name:ident $checked:ident $sign:tt;)*) => {$(
        #[inline(never)]
        pub(crate) fn $name(a: &Value, b: &Value) -> Result<Value> {
            if let (Value::Int(a), Value::Int(b)) = (a, b) && let Some(result) = a.$checked(*b) {
                return Ok(Value::Int(result));
            }
            if stringify!($sign) == "*" {
                check_size(bits(a) + bits(b))?;
            }
            Ok(match operands(a, b)? {
                Operands::Small(a, b) => (BigInt::from(a) $sign b).into(),
                Operands::Big(a, b) => (a $sign b).into(),
                Operands::Ratio(a, b) => (a $sign b).into(),
                Operands::Float(a, b) => (a $sign b).into(),
                Operands::ComplexAndReal(a, b) => Value::complex(a $sign b),
                Operands::RealAndComplex(a, b) => Value::complex(a $sign b),
                Operands::Complex(a, b) => Value::complex(a $sign b),
            })
        }
    )*};
}

ring_operation! {
    add checked_add +;
    subtract checked_sub -;
    multiply checked_mul *;
}

pub(crate) fn division_by_zero() -> Error {
    Error::formatted(
        "numerical-overflow",
        "Numerical overflow: division by zero",
        &[],
    )
}

pub(crate) fn divide(a: &Value, b: &Value) -> Result<Value> {
    Ok(match operands(a, b)? {
        _ if matches!(b, Value::Int(0)) => return Err(division_by_zero()),
        Operands::Small(a, b) if a.checked_rem(b) == Some(0) => (a / b).into(),
        Operands::Small(a, b) => BigRational::new(a.into(), b.into()).into(),
        Operands::Big(a, b) => BigRational::new(a, b).into(),
        Operands::Ratio(a, b) => (a / b).into(),
        Operands::Float(a, b) => (a / b).into(),
        Operands::ComplexAndReal(a, b) => Value::complex(a / b),
        Operands::RealAndComplex(a, b) => Value::complex(complex::divide(a.into(), b)),
        Operands::Complex(a, b) => Value::complex(complex::divide(a, b)),
    })
}

/// Applies an operation on integers. The result is inexact if an operand is.
pub(crate) fn on_integers(
    a: &Value,
    b: &Value,
    apply: impl FnOnce(BigInt, BigInt) -> Result<BigInt>,
) -> Result<Value> {
    let result = Value::from(apply(integer(a, 0)?, integer(b, 1)?)?);
    if is_inexact(a) || is_inexact(b) {
        Ok(result.to_f64().into())
    } else {
        Ok(result)
    }
}

pub(crate) fn divide_as(division: Division, a: &Value, b: &Value) -> Result<Value> {
    match (division, a, b) {
        (Division::Quotient, &Value::Int(a), &Value::Int(b @ 1..)) => return Ok((a / b).into()),
        (Division::Remainder, &Value::Int(a), &Value::Int(b @ 1..)) => return Ok((a % b).into()),
        (Division::Modulo, &Value::Int(a), &Value::Int(b @ 1..)) => {
            return Ok(a.rem_euclid(b).into());
        }
        _ => {}
    }
    let (name, apply): (_, fn(BigInt, BigInt) -> BigInt) = match division {
        Division::Divide => return divide(a, b).map_err(|error| error.within("/")),
        Division::Quotient => ("quotient", |a, b| a / b),
        Division::Remainder => ("remainder", |a, b| a % b),
        Division::Modulo => ("modulo", |a, b| a.mod_floor(&b)),
    };
    on_integers(a, b, |a, b| {
        if b.is_zero() {
            Err(division_by_zero())
        } else {
            Ok(apply(a, b))
        }
    })
    .map_err(|error| error.within(name))
}

/// Whether converting the number to a double loses nothing.
fn is_double(value: &Value) -> bool {
    match value {
        Value::Float(_) => true,
        Value::Int(n) => n.unsigned_abs() <= MAX_EXACT_DOUBLE,
        _ => false,
    }
}

/// Compares two numbers exactly, so an integer is not rounded to meet a float. Returns `None` if
/// either is NaN.
pub(crate) fn compare(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    Ok(match operands(a, b)? {
        Operands::Small(a, b) => Some(a.cmp(&b)),
        Operands::Big(a, b) => Some(a.cmp(&b)),
        Operands::Ratio(a, b) => Some(a.cmp(&b)),
        Operands::Float(x, y) if is_double(a) && is_double(b) => x.partial_cmp(&y),
        Operands::Float(x, y) => match (ratio(a), ratio(b)) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            // One of the two is infinite or NaN, so the other's size does not matter.
            (None, _) => x.partial_cmp(&0.0),
            (_, None) => 0.0.partial_cmp(&y),
        },
        Operands::RealAndComplex(..) => return Err(Error::wrong_type(1, "a real number", b)),
        Operands::ComplexAndReal(..) | Operands::Complex(..) => {
            return Err(Error::wrong_type(0, "a real number", a));
        }
    })
}

/// Scheme's `=`, which also takes complex numbers.
pub(crate) fn are_equal(a: &Value, b: &Value) -> Result<bool> {
    let is_equal = |a: &Value, b: &Value| Ok(compare(a, b)? == Some(Ordering::Equal));
    match (a, b) {
        (Value::Complex(a), Value::Complex(b)) => Ok(a == b),
        (Value::Complex(z), real) => Ok(is_equal(&z.re.into(), real)? && z.im == 0.0),
        (real, Value::Complex(z)) => Ok(is_equal(real, &z.re.into())? && z.im == 0.0),
        _ => is_equal(a, b),
    }
}

/// The number with these real parts. It is real only if the imaginary one is an exact zero.
pub(crate) fn rectangular(real: &Value, imaginary: &Value) -> Option<Value> {
    let z = Complex64::new(real.to_f64()?, imaginary.to_f64()?);
    Some(if matches!(imaginary, Value::Int(0)) {
        real.clone()
    } else {
        Value::complex(z)
    })
}

/// The number with this real magnitude and angle. It is real only if either is an exact zero.
pub(crate) fn polar(magnitude: &Value, angle: &Value) -> Option<Value> {
    let z = complex::polar(magnitude.to_f64()?, angle.to_f64()?);
    let is_real = matches!(magnitude, Value::Int(0)) || matches!(angle, Value::Int(0));
    Some(if is_real {
        magnitude.clone()
    } else {
        Value::complex(z)
    })
}

pub(crate) fn is_even(value: &Value) -> Result<bool> {
    if let Value::Int(n) = value {
        Ok(n & 1 == 0)
    } else {
        Ok(integer(value, 0)?.is_even())
    }
}
