//! The four operations, comparison, whole division, bits and the predicates on numbers.

use std::cmp::Ordering::{self, Greater, Less};

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::Signed;

use crate::number::{
    self, Division, add, compare, divide, divide_as, is_inexact, multiply, on_integers, subtract,
};
use crate::text::numeral;
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new("+ number ...", "The sum.", |_, args| fold(args, 0, add)),
    Native::new("* number ...", "The product.", |_, args| {
        fold(args, 1, multiply)
    }),
    Native::new(
        "- first rest ...",
        "The first less the rest, or the negative of one.",
        |_, args| {
            if args.len() == 1 {
                negate(&args[0])
            } else {
                fold(args, 0, subtract)
            }
        },
    ),
    Native::new(
        "/ first rest ...",
        "The first divided by the rest, or the inverse of one.",
        |_, args| {
            if args.len() == 1 {
                divide(&1.into(), &args[0])
            } else {
                fold(args, 1, divide)
            }
        },
    ),
    Native::new("1+ number", "One more.", |_, args| add(&args[0], &1.into())),
    Native::new("1- number", "One less.", |_, args| {
        subtract(&args[0], &1.into())
    }),
    Native::new("= number ...", "Whether all are equal.", |_, args| {
        for two in args.windows(2) {
            if !number::are_equal(&two[0], &two[1])? {
                return Ok(false.into());
            }
        }
        Ok(true.into())
    }),
    Native::new("< number ...", "Whether they increase.", |_, args| {
        compare_all(args, Ordering::is_lt)
    }),
    Native::new("> number ...", "Whether they decrease.", |_, args| {
        compare_all(args, Ordering::is_gt)
    }),
    Native::new(
        "<= number ...",
        "Whether they never decrease.",
        |_, args| compare_all(args, Ordering::is_le),
    ),
    Native::new(
        ">= number ...",
        "Whether they never increase.",
        |_, args| compare_all(args, Ordering::is_ge),
    ),
    Native::new(
        "max first rest ...",
        "The greatest, inexact if any is.",
        |_, args| fold(args, 0, |x, y| extreme(x, y, Greater)),
    ),
    Native::new(
        "min first rest ...",
        "The least, inexact if any is.",
        |_, args| fold(args, 0, |x, y| extreme(x, y, Less)),
    ),
    Native::new("abs number", "The size.", |_, args| match &args[0] {
        Value::Float(x) => Ok(x.abs().into()),
        exact if sign(exact)? == Some(Less) => negate(exact),
        exact => Ok(exact.clone()),
    }),
    Native::new(
        "quotient n d",
        "Whole division, rounded toward zero.",
        |_, args| divide_as(Division::Quotient, &args[0], &args[1]),
    ),
    Native::new(
        "remainder n d",
        "The remainder, with the sign of n.",
        |_, args| divide_as(Division::Remainder, &args[0], &args[1]),
    ),
    Native::new(
        "modulo n d",
        "The remainder, with the sign of d.",
        |_, args| divide_as(Division::Modulo, &args[0], &args[1]),
    ),
    Native::new(
        "gcd integer ...",
        "The greatest common divisor.",
        |_, args| fold_integers(args, 0, BigInt::gcd),
    ),
    Native::new(
        "lcm integer ...",
        "The least common multiple.",
        |_, args| fold_integers(args, 1, BigInt::lcm),
    ),
    Native::new(
        "modulo-expt base power modulus",
        "A power, modulo a number.",
        modulo_expt,
    ),
    Native::new("logand integer ...", "Bitwise and.", |_, args| {
        bitwise(args, -1, |x, y| x & y, |x, y| x & y)
    }),
    Native::new("logior integer ...", "Bitwise or.", |_, args| {
        bitwise(args, 0, |x, y| x | y, |x, y| x | y)
    }),
    Native::new("logxor integer ...", "Bitwise exclusive or.", |_, args| {
        bitwise(args, 0, |x, y| x ^ y, |x, y| x ^ y)
    }),
    Native::new("lognot integer", "Bitwise not.", |_, args| {
        Ok((!exact(args, 0)?).into())
    }),
    Native::new(
        "logcount integer",
        "The number of bits that differ from the sign.",
        |_, args| Ok(unsigned(args)?.magnitude().count_ones().into()),
    ),
    Native::new(
        "integer-length integer",
        "The number of bits, without the sign.",
        |_, args| Ok(unsigned(args)?.bits().into()),
    ),
    Native::new(
        "ash integer count",
        "Shifts left, or right if the count is negative.",
        shift,
    ),
    Native::new("number? x", "Whether x is a number.", |_, args| {
        Ok(args[0].is_number().into())
    }),
    Native::new("complex? x", "Whether x is a number.", |_, args| {
        Ok(args[0].is_number().into())
    }),
    Native::new(
        "real? x",
        "Whether x is a number with no imaginary part.",
        |_, args| Ok(is_real(&args[0]).into()),
    ),
    Native::new(
        "rational? x",
        "Whether x is a finite real number.",
        |_, args| Ok((is_real(&args[0]) && is_finite(&args[0])).into()),
    ),
    Native::new(
        "integer? x",
        "Whether x is a whole number, exact or not.",
        |_, args| {
            let is_integer = match args[0] {
                Value::Int(_) | Value::Big(_) => true,
                Value::Float(x) => x.fract() == 0.0,
                _ => false,
            };
            Ok(is_integer.into())
        },
    ),
    Native::new(
        "exact-integer? x",
        "Whether x is an exact whole number.",
        |_, args| Ok(matches!(args[0], Value::Int(_) | Value::Big(_)).into()),
    ),
    Native::new("exact? number", "Whether it is not a float.", |_, args| {
        args.complex(0)?;
        Ok((!is_inexact(&args[0])).into())
    }),
    Native::new("inexact? number", "Whether it is a float.", |_, args| {
        args.complex(0)?;
        Ok(is_inexact(&args[0]).into())
    }),
    Native::new("nan? number", "Whether it is +nan.0.", |_, args| {
        Ok(args.float(0)?.is_nan().into())
    }),
    Native::new("inf? number", "Whether it is infinite.", |_, args| {
        Ok((args.float(0)?.is_infinite() && !is_finite(&args[0])).into())
    }),
    Native::new(
        "finite? number",
        "Whether it is neither infinite nor +nan.0.",
        |_, args| args.float(0).map(|_| is_finite(&args[0]).into()),
    ),
    Native::new("zero? number", "Whether it is zero.", |_, args| {
        Ok(number::are_equal(&args[0], &0.into())?.into())
    }),
    Native::new(
        "positive? number",
        "Whether it is above zero.",
        |_, args| Ok((sign(&args[0])? == Some(Greater)).into()),
    ),
    Native::new(
        "negative? number",
        "Whether it is below zero.",
        |_, args| Ok((sign(&args[0])? == Some(Less)).into()),
    ),
    Native::new("even? integer", "Whether two divides it.", |_, args| {
        Ok(number::is_even(&args[0])?.into())
    }),
    Native::new(
        "odd? integer",
        "Whether two does not divide it.",
        |_, args| Ok((!number::is_even(&args[0])?).into()),
    ),
    Native::new(
        "number->string number [radix]",
        "The number as text.",
        |_, args| {
            numeral::number_text(&args[0], radix(args)?)
                .map(Value::from)
                .ok_or_else(|| args.wrong(0, "a number"))
        },
    ),
    Native::new(
        "string->number text [radix]",
        "The number that the text spells, or #f.",
        |_, args| Ok(numeral::parse(&args.string(0)?, radix(args)?).into()),
    ),
];

fn modulo_expt(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let base = exact(args, 0)?;
    let power = exact(args, 1)?;
    let modulus = exact(args, 2)?;
    if power.is_negative() {
        return Err(Error::out_of_range(1, &args[1]));
    }
    if modulus == BigInt::ZERO {
        return Err(number::division_by_zero());
    }
    Ok(base.modpow(&power, &modulus).into())
}

fn shift(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let count = args.int(1)?;
    let distance = count.unsigned_abs();
    match args[0] {
        Value::Int(n) if count <= 0 => Ok((n >> distance.min(63)).into()),
        Value::Int(n) if count < 63 && (n << count) >> count == n => Ok((n << count).into()),
        _ if count <= 0 => Ok((exact(args, 0)? >> distance).into()),
        _ => {
            number::check_size(number::bits(&args[0]) + distance)?;
            Ok((exact(args, 0)? << distance).into())
        }
    }
}

fn fold_integers(
    args: Args<'_>,
    unit: i64,
    combine: fn(&BigInt, &BigInt) -> BigInt,
) -> Result<Value> {
    let mut result = Value::Int(unit);
    for next in args.iter() {
        result = on_integers(&result, next, |a, b| Ok(combine(&a, &b)))?;
    }
    Ok(result)
}

/// Combines the arguments from the left. `unit` is the result if there are none.
fn fold(
    args: Args<'_>,
    unit: i64,
    combine: impl Fn(&Value, &Value) -> Result<Value>,
) -> Result<Value> {
    let Some((first, rest)) = args.split_first() else {
        return Ok(unit.into());
    };
    // A single argument is never combined, so its type is checked here.
    args.complex(0)?;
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

fn is_real(value: &Value) -> bool {
    value.is_number() && !matches!(value, Value::Complex(_))
}

fn is_finite(number: &Value) -> bool {
    !matches!(number, Value::Float(x) if !x.is_finite())
}

/// Whether `holds` is true of the order of each argument and the next.
fn compare_all(args: Args<'_>, holds: fn(Ordering) -> bool) -> Result<Value> {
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
    if is_inexact(a) || is_inexact(b) {
        Ok(chosen.to_f64().into())
    } else {
        Ok(chosen.clone())
    }
}

fn exact(args: Args<'_>, position: usize) -> Result<BigInt> {
    args.expect(position, "an exact integer", number::exact_integer)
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
    let mut result = Value::Int(unit);
    for (position, next) in args.iter().enumerate() {
        result = match (&result, next) {
            (Value::Int(a), Value::Int(b)) => small(*a, *b).into(),
            _ => big(number::integer(&result, position)?, exact(args, position)?).into(),
        };
    }
    Ok(result)
}

fn radix(args: Args<'_>) -> Result<u32> {
    match args.optional(1, Args::int)?.unwrap_or(10) {
        radix @ 2..=36 => Ok(radix as u32),
        _ => Err(Error::out_of_range(1, &args[1])),
    }
}
