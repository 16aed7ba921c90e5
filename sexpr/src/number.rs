//! Arithmetic over the tower of integers, fractions and doubles.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{FromPrimitive, Zero};

use crate::compiler::Operation;
use crate::{Error, Result, Value};

/// The largest exact number, which has about five million digits.
const MAX_BITS: u64 = 1 << 24;

/// Two numbers in the simplest form that holds both.
enum Operands {
    Small(i64, i64),
    Big(BigInt, BigInt),
    Ratio(BigRational, BigRational),
    Float(f64, f64),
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

/// The value of an integer, exact or not, at position `at`.
pub(crate) fn integer(value: &Value, at: usize) -> Result<BigInt> {
    match value {
        Value::Float(x) if x.fract() == 0.0 => BigInt::from_f64(*x),
        _ => exact_integer(value),
    }
    .ok_or_else(|| Error::wrong_type(at, "an integer", value))
}

fn operands(a: &Value, b: &Value) -> Result<Operands> {
    let float = |value: &Value, at| {
        value
            .to_f64()
            .ok_or_else(|| Error::wrong_type(at, "a number", value))
    };
    Ok(match (a, b) {
        (Value::Int(a), Value::Int(b)) => Operands::Small(*a, *b),
        (Value::Float(_), _) | (_, Value::Float(_)) => Operands::Float(float(a, 0)?, float(b, 1)?),
        _ => match exact_integer(a).zip(exact_integer(b)) {
            Some((a, b)) => Operands::Big(a, b),
            None => {
                let exact = |value, at| {
                    ratio(value).ok_or_else(|| Error::wrong_type(at, "a number", value))
                };
                Operands::Ratio(exact(a, 0)?, exact(b, 1)?)
            }
        },
    })
}

/// Refuses a result that would have this many bits.
pub(crate) fn check_size(bits: u64) -> Result<()> {
    if bits > MAX_BITS {
        Err(Error::new(
            "numerical-overflow",
            format!("Numerical overflow: an exact number may have {MAX_BITS} bits"),
        ))
    } else {
        Ok(())
    }
}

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
    Error::fault(
        "numerical-overflow",
        "Numerical overflow: division by zero".into(),
        &[],
        false.into(),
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
    })
}

/// Applies an operation on integers. The result is inexact if an operand is.
pub(crate) fn on_integers(
    a: &Value,
    b: &Value,
    apply: impl FnOnce(BigInt, BigInt) -> Result<BigInt>,
) -> Result<Value> {
    let result = Value::from(apply(integer(a, 0)?, integer(b, 1)?)?);
    Ok(
        if matches!(a, Value::Float(_)) || matches!(b, Value::Float(_)) {
            result.to_f64().into()
        } else {
            result
        },
    )
}

pub(crate) fn operate(operation: Operation, a: &Value, b: &Value) -> Result<Value> {
    match (operation, a, b) {
        (Operation::Quotient, &Value::Int(a), &Value::Int(b @ 1..)) => return Ok((a / b).into()),
        (Operation::Remainder, &Value::Int(a), &Value::Int(b @ 1..)) => return Ok((a % b).into()),
        (Operation::Modulo, &Value::Int(a), &Value::Int(b @ 1..)) => {
            return Ok(a.rem_euclid(b).into());
        }
        _ => {}
    }
    let (name, apply): (_, fn(BigInt, BigInt) -> BigInt) = match operation {
        Operation::Divide => return divide(a, b).map_err(|error| error.within("/")),
        Operation::Quotient => ("quotient", |a, b| a / b),
        Operation::Remainder => ("remainder", |a, b| a % b),
        Operation::Modulo => ("modulo", |a, b| a.mod_floor(&b)),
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

/// Compares exactly: an integer is not rounded to meet a float. `None` if one is not a number.
pub(crate) fn compare(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    let is_double = |value: &Value| {
        matches!(
            value,
            Value::Float(_) | Value::Int(-0x20_0000_0000_0000..=0x20_0000_0000_0000)
        )
    };
    Ok(match operands(a, b)? {
        Operands::Small(a, b) => Some(a.cmp(&b)),
        Operands::Big(a, b) => Some(a.cmp(&b)),
        Operands::Ratio(a, b) => Some(a.cmp(&b)),
        Operands::Float(x, y) if is_double(a) && is_double(b) => x.partial_cmp(&y),
        Operands::Float(x, y) => match (ratio(a), ratio(b)) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            (None, _) => x.partial_cmp(&0.0),
            (_, None) => 0.0.partial_cmp(&y),
        },
    })
}

pub(crate) fn is_even(value: &Value) -> Result<bool> {
    if let Value::Int(n) = value {
        Ok(n & 1 == 0)
    } else {
        Ok(integer(value, 0)?.is_even())
    }
}
