//! The four operations, comparison, whole division, bits and the predicates on numbers.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::Signed;

use crate::compiler::Operation;
use crate::number::{self, add, compare, divide, multiply, on_integers, operate, subtract};
use crate::text::numeral;
use crate::{Args, Error, Native, Result, Value};

pub(super) static NATIVES: &[Native] = &[
    Native::new("+ number ...", "The sum.", |_, a| fold(a, 0, add)),
    Native::new("* number ...", "The product.", |_, a| fold(a, 1, multiply)),
    Native::new(
        "- first rest ...",
        "The first less the rest, or the negative of one.",
        |_, a| {
            if a.len() == 1 {
                negate(&a[0])
            } else {
                fold(a, 0, subtract)
            }
        },
    ),
    Native::new(
        "/ first rest ...",
        "The first divided by the rest, or the inverse of one.",
        |_, a| {
            if a.len() == 1 {
                divide(&1.into(), &a[0])
            } else {
                fold(a, 1, divide)
            }
        },
    ),
    Native::new("1+ number", "One more.", |_, a| add(&a[0], &1.into())),
    Native::new("1- number", "One less.", |_, a| subtract(&a[0], &1.into())),
    Native::new("= number ...", "Whether all are equal.", |_, a| {
        chain(a, Ordering::is_eq)
    }),
    Native::new("< number ...", "Whether they increase.", |_, a| {
        chain(a, Ordering::is_lt)
    }),
    Native::new("> number ...", "Whether they decrease.", |_, a| {
        chain(a, Ordering::is_gt)
    }),
    Native::new("<= number ...", "Whether they never decrease.", |_, a| {
        chain(a, Ordering::is_le)
    }),
    Native::new(">= number ...", "Whether they never increase.", |_, a| {
        chain(a, Ordering::is_ge)
    }),
    Native::new(
        "max first rest ...",
        "The greatest, inexact if any is.",
        |_, a| fold(a, 0, |x, y| extreme(x, y, Greater)),
    ),
    Native::new(
        "min first rest ...",
        "The least, inexact if any is.",
        |_, a| fold(a, 0, |x, y| extreme(x, y, Less)),
    ),
    Native::new("abs number", "The size.", |_, a| match &a[0] {
        Value::Float(x) => Ok(x.abs().into()),
        exact => {
            if sign(exact)? == Some(Less) {
                negate(exact)
            } else {
                Ok(exact.clone())
            }
        }
    }),
    Native::new(
        "quotient n d",
        "Whole division, rounded toward zero.",
        |_, a| operate(Operation::Quotient, &a[0], &a[1]),
    ),
    Native::new(
        "remainder n d",
        "The remainder, with the sign of n.",
        |_, a| operate(Operation::Remainder, &a[0], &a[1]),
    ),
    Native::new(
        "modulo n d",
        "The remainder, with the sign of d.",
        |_, a| operate(Operation::Modulo, &a[0], &a[1]),
    ),
    Native::new("gcd integer ...", "The greatest common divisor.", |_, a| {
        a.iter()
            .try_fold(0.into(), |x, y| on_integers(&x, y, |x, y| Ok(x.gcd(&y))))
    }),
    Native::new("lcm integer ...", "The least common multiple.", |_, a| {
        a.iter()
            .try_fold(1.into(), |x, y| on_integers(&x, y, |x, y| Ok(x.lcm(&y))))
    }),
    Native::new(
        "modulo-expt base power modulus",
        "A power, modulo a number.",
        |_, a| match (exact(a, 0)?, exact(a, 1)?, exact(a, 2)?) {
            (_, power, _) if power.is_negative() => Err(Error::out_of_range(1, &a[1])),
            (_, _, modulus) if modulus == BigInt::ZERO => Err(number::division_by_zero()),
            (base, power, modulus) => Ok(base.modpow(&power, &modulus).into()),
        },
    ),
    Native::new("logand integer ...", "Bitwise and.", |_, a| {
        bitwise(a, -1, |x, y| x & y, |x, y| x & y)
    }),
    Native::new("logior integer ...", "Bitwise or.", |_, a| {
        bitwise(a, 0, |x, y| x | y, |x, y| x | y)
    }),
    Native::new("logxor integer ...", "Bitwise exclusive or.", |_, a| {
        bitwise(a, 0, |x, y| x ^ y, |x, y| x ^ y)
    }),
    Native::new("lognot integer", "Bitwise not.", |_, a| {
        Ok((!exact(a, 0)?).into())
    }),
    Native::new(
        "logcount integer",
        "The number of bits that differ from the sign.",
        |_, a| Ok(unsigned(a)?.magnitude().count_ones().into()),
    ),
    Native::new(
        "integer-length integer",
        "The number of bits, without the sign.",
        |_, a| Ok(unsigned(a)?.bits().into()),
    ),
    Native::new(
        "ash integer count",
        "Shifts left, or right if the count is negative.",
        |_, a| match (&a[0], a.int(1)?) {
            (Value::Int(n), by @ ..=0) => Ok((n >> by.unsigned_abs().min(63)).into()),
            (&Value::Int(n), by @ ..63) if (n << by) >> by == n => Ok((n << by).into()),
            (_, by @ ..=0) => Ok((exact(a, 0)? >> by.unsigned_abs()).into()),
            (n, by) => number::check_size(number::bits(n) + by as u64)
                .and_then(|()| Ok((exact(a, 0)? << by).into())),
        },
    ),
    Native::new("number? x", "Whether x is a number.", |_, a| {
        Ok(a[0].is_number().into())
    }),
    Native::new("complex? x", "Whether x is a number.", |_, a| {
        Ok(a[0].is_number().into())
    }),
    Native::new("real? x", "Whether x is a number.", |_, a| {
        Ok(a[0].is_number().into())
    }),
    Native::new("rational? x", "Whether x is a finite number.", |_, a| {
        Ok((a[0].is_number() && is_finite(&a[0])).into())
    }),
    Native::new(
        "integer? x",
        "Whether x is a whole number, exact or not.",
        |_, a| {
            Ok((matches!(a[0], Value::Int(_) | Value::Big(_))
                || matches!(a[0], Value::Float(x) if x.fract() == 0.0))
            .into())
        },
    ),
    Native::new(
        "exact-integer? x",
        "Whether x is an exact whole number.",
        |_, a| Ok(matches!(a[0], Value::Int(_) | Value::Big(_)).into()),
    ),
    Native::new("exact? number", "Whether it is not a float.", |_, a| {
        a.float(0)
            .map(|_| (!matches!(a[0], Value::Float(_))).into())
    }),
    Native::new("inexact? number", "Whether it is a float.", |_, a| {
        a.float(0).map(|_| matches!(a[0], Value::Float(_)).into())
    }),
    Native::new("nan? number", "Whether it is +nan.0.", |_, a| {
        Ok(a.float(0)?.is_nan().into())
    }),
    Native::new("inf? number", "Whether it is infinite.", |_, a| {
        Ok((a.float(0)?.is_infinite() && !is_finite(&a[0])).into())
    }),
    Native::new(
        "finite? number",
        "Whether it is neither infinite nor +nan.0.",
        |_, a| a.float(0).map(|_| is_finite(&a[0]).into()),
    ),
    Native::new("zero? number", "Whether it is zero.", |_, a| {
        Ok((sign(&a[0])? == Some(Equal)).into())
    }),
    Native::new("positive? number", "Whether it is above zero.", |_, a| {
        Ok((sign(&a[0])? == Some(Greater)).into())
    }),
    Native::new("negative? number", "Whether it is below zero.", |_, a| {
        Ok((sign(&a[0])? == Some(Less)).into())
    }),
    Native::new("even? integer", "Whether two divides it.", |_, a| {
        Ok(number::is_even(&a[0])?.into())
    }),
    Native::new("odd? integer", "Whether two does not divide it.", |_, a| {
        Ok((!number::is_even(&a[0])?).into())
    }),
    Native::new(
        "number->string number [radix]",
        "The number as text.",
        |_, a| {
            numeral::number_text(&a[0], radix(a)?)
                .map(Value::from)
                .ok_or_else(|| a.wrong(0, "an exact number, or a float in radix 10"))
        },
    ),
    Native::new(
        "string->number text [radix]",
        "The number that the text spells, or #f.",
        |_, a| Ok(numeral::parse(&a.string(0)?, radix(a)?).into()),
    ),
];

fn fold(
    args: Args<'_>,
    unit: i64,
    combine: impl Fn(&Value, &Value) -> Result<Value>,
) -> Result<Value> {
    let Some((first, rest)) = args.split_first() else {
        return Ok(unit.into());
    };
    args.float(0)?;
    rest.iter()
        .try_fold(first.clone(), |result, next| combine(&result, next))
}

fn negate(number: &Value) -> Result<Value> {
    if let Value::Float(x) = number {
        Ok((-x).into())
    } else {
        multiply(number, &(-1).into())
    }
}

fn sign(number: &Value) -> Result<Option<Ordering>> {
    compare(number, &0.into())
}

fn is_finite(number: &Value) -> bool {
    !matches!(number, Value::Float(x) if !x.is_finite())
}

fn chain(args: Args<'_>, holds: fn(Ordering) -> bool) -> Result<Value> {
    for two in args.windows(2) {
        let order = if let [Value::Int(a), Value::Int(b)] = two {
            Some(a.cmp(b))
        } else {
            compare(&two[0], &two[1])?
        };
        if !order.is_some_and(holds) {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn extreme(a: &Value, b: &Value, wanted: Ordering) -> Result<Value> {
    let Some(order) = compare(a, b)? else {
        return Ok(f64::NAN.into());
    };
    let chosen = if order == wanted { a } else { b };
    Ok(
        if matches!(a, Value::Float(_)) || matches!(b, Value::Float(_)) {
            chosen.to_f64().into()
        } else {
            chosen.clone()
        },
    )
}

fn exact(args: Args<'_>, at: usize) -> Result<BigInt> {
    args.expect(at, "an exact integer", number::exact_integer)
}

/// The integer, with its bits flipped if it is negative.
fn unsigned(args: Args<'_>) -> Result<BigInt> {
    exact(args, 0).map(|n| if n.is_negative() { !n } else { n })
}

fn bitwise(
    args: Args<'_>,
    unit: i64,
    small: fn(i64, i64) -> i64,
    big: fn(BigInt, BigInt) -> BigInt,
) -> Result<Value> {
    (0..args.len()).try_fold(Value::Int(unit), |result, at| match (&result, &args[at]) {
        (Value::Int(a), Value::Int(b)) => Ok(small(*a, *b).into()),
        _ => Ok(big(number::integer(&result, at)?, exact(args, at)?).into()),
    })
}

fn radix(args: Args<'_>) -> Result<u32> {
    match args.optional(1, Args::int)?.unwrap_or(10) {
        radix @ 2..=36 => Ok(radix as u32),
        _ => Err(Error::out_of_range(1, &args[1])),
    }
}
