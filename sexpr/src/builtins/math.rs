//! Rounding, exactness, powers, the transcendental functions and random numbers.

use num_bigint::{BigInt, Sign};
use num_complex::Complex64;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{Pow, Signed, Zero};
use parking_lot::Mutex;

use crate::number::{self, ratio};
use crate::{Args, Error, Foreign, Native, Result, Value, Vm, complex};

pub(super) static NATIVES: &[Native] = &[
    Native::new("floor number", "Rounds down.", |_, args| {
        round(args, f64::floor, BigRational::floor)
    }),
    Native::new("ceiling number", "Rounds up.", |_, args| {
        round(args, f64::ceil, BigRational::ceil)
    }),
    Native::new("truncate number", "Rounds toward zero.", |_, args| {
        round(args, f64::trunc, BigRational::trunc)
    }),
    Native::new(
        "round number",
        "Rounds to the nearest, a half going to the even one.",
        |_, args| round(args, f64::round_ties_even, round_ratio_ties_even),
    ),
    Native::new("exact->inexact number", "The nearest float.", to_inexact),
    Native::new("inexact number", "The nearest float.", to_inexact),
    Native::new(
        "inexact->exact number",
        "The exact number of the same value.",
        to_exact,
    ),
    Native::new(
        "exact number",
        "The exact number of the same value.",
        to_exact,
    ),
    Native::new(
        "numerator number",
        "The top of the reduced fraction.",
        |_, args| part(args, BigRational::numer),
    ),
    Native::new(
        "denominator number",
        "The bottom of the reduced fraction.",
        |_, args| part(args, BigRational::denom),
    ),
    Native::new(
        "expt base power",
        "A power, exact if both are and the power is whole.",
        expt,
    ),
    Native::new("sqrt number", "The square root, exact if it can be.", sqrt),
    Native::new(
        "exact-integer-sqrt integer",
        "The whole square root, and what is left.",
        |_, args| {
            let n = args.expect(0, "an exact integer that is not negative", |value| {
                number::exact_integer(value).filter(|n| !n.is_negative())
            })?;
            let root = n.sqrt();
            Ok(Value::values(&[
                root.clone().into(),
                (n - &root * &root).into(),
            ]))
        },
    ),
    Native::new("exp number", "e to this power.", |_, args| {
        apply(args, f64::exp, complex::exp)
    }),
    Native::new("log number", "The natural logarithm.", |_, args| {
        logarithm(args, f64::ln, complex::ln)
    }),
    Native::new("log10 number", "The logarithm to base 10.", |_, args| {
        logarithm(args, f64::log10, complex::log10)
    }),
    Native::new("sin angle", "The sine.", |_, args| {
        exact_at(args, 0, 0, f64::sin, complex::sin)
    }),
    Native::new("cos angle", "The cosine.", |_, args| {
        exact_at(args, 0, 1, f64::cos, complex::cos)
    }),
    Native::new("tan angle", "The tangent.", |_, args| {
        exact_at(args, 0, 0, f64::tan, complex::tan)
    }),
    Native::new("asin number", "The inverse sine.", |_, args| {
        exact_at(args, 0, 0, f64::asin, |z| complex::asin(below_cut(args, z)))
    }),
    Native::new("acos number", "The inverse cosine.", |_, args| {
        exact_at(args, 1, 0, f64::acos, |z| complex::acos(below_cut(args, z)))
    }),
    Native::new(
        "atan y [x]",
        "The inverse tangent, or the angle of the point (x, y).",
        |_, args| match args.optional(1, Args::float)? {
            Some(x) => Ok(args.float(0)?.atan2(x).into()),
            None => exact_at(args, 0, 0, f64::atan, complex::atan),
        },
    ),
    Native::new("sinh number", "The hyperbolic sine.", |_, args| {
        exact_at(args, 0, 0, f64::sinh, complex::sinh)
    }),
    Native::new("cosh number", "The hyperbolic cosine.", |_, args| {
        exact_at(args, 0, 1, f64::cosh, complex::cosh)
    }),
    Native::new("tanh number", "The hyperbolic tangent.", |_, args| {
        exact_at(args, 0, 0, f64::tanh, complex::tanh)
    }),
    Native::new("asinh number", "The inverse hyperbolic sine.", |_, args| {
        exact_at(args, 0, 0, f64::asinh, complex::asinh)
    }),
    Native::new(
        "acosh number",
        "The inverse hyperbolic cosine.",
        |_, args| exact_at(args, 1, 0, f64::acosh, complex::acosh),
    ),
    Native::new(
        "atanh number",
        "The inverse hyperbolic tangent.",
        |_, args| exact_at(args, 0, 0, f64::atanh, complex::atanh),
    ),
    Native::new(
        "make-rectangular real imaginary",
        "The complex number with these parts.",
        |_, args| {
            args.float(0)?;
            args.expect(1, "a real number", |imaginary| {
                number::rectangular(&args[0], imaginary)
            })
        },
    ),
    Native::new(
        "make-polar magnitude angle",
        "The complex number at this distance and angle.",
        |_, args| {
            args.float(0)?;
            args.expect(1, "a real number", |angle| number::polar(&args[0], angle))
        },
    ),
    Native::new(
        "real-part number",
        "The real part.",
        |_, args| match &args[0] {
            Value::Complex(z) => Ok(z.re.into()),
            real => args.float(0).map(|_| real.clone()),
        },
    ),
    Native::new(
        "imag-part number",
        "The imaginary part.",
        |_, args| match &args[0] {
            Value::Complex(z) => Ok(z.im.into()),
            _ => args.float(0).map(|_| 0.into()),
        },
    ),
    Native::new("%magnitude number", "", |_, args| {
        Ok(complex::magnitude(args.complex(0)?).into())
    }),
    Native::new(
        "angle number",
        "The angle from the positive real axis.",
        |_, args| Ok(complex::angle(args.complex(0)?).into()),
    ),
    Native::new("%random limit state", "", random),
    Native::new(
        "seed->random-state seed",
        "A source of random numbers that the seed determines.",
        |_, args| {
            let mut seed = 0_u64;
            for byte in args[0].to_string().bytes() {
                seed = seed.wrapping_mul(257).wrapping_add(byte.into());
            }
            Ok(RandomState::wrap(fastrand::Rng::with_seed(seed)))
        },
    ),
    Native::new(
        "random-state-from-platform",
        "A source of random numbers that differs on each run.",
        |_, _| {
            // The thread's own generator may have been seeded by the script.
            let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
            Ok(RandomState::wrap(fastrand::Rng::with_seed(seed)))
        },
    ),
    Native::new("%copy-random-state state", "", |_, args| {
        Ok(RandomState::wrap(random_state(args, 0)?.lock().clone()))
    }),
];

fn round(
    args: Args<'_>,
    float: fn(f64) -> f64,
    exact: fn(&BigRational) -> BigRational,
) -> Result<Value> {
    match &args[0] {
        Value::Float(x) => Ok(float(*x).into()),
        Value::Ratio(r) => Ok(exact(r).into()),
        whole => args.float(0).map(|_| whole.clone()),
    }
}

fn round_ratio_ties_even(ratio: &BigRational) -> BigRational {
    let away_from_zero = ratio.round();
    let is_tie = *ratio.denom() == 2.into();
    if is_tie && away_from_zero.numer().is_odd() {
        ratio.trunc()
    } else {
        away_from_zero
    }
}

fn to_inexact(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    match &args[0] {
        complex @ Value::Complex(_) => Ok(complex.clone()),
        _ => args.float(0).map(Value::from),
    }
}

fn to_exact(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let real = match &args[0] {
        Value::Complex(z) if z.im == 0.0 => z.re.into(),
        other => args.float(0).map(|_| other.clone())?,
    };
    match &real {
        &Value::Float(x) if x.fract() == 0.0 && x.abs() < 9e18 => Ok((x as i64).into()),
        float @ Value::Float(_) => ratio(float)
            .map(Value::from)
            .ok_or_else(|| Error::out_of_range(0, float)),
        exact => Ok(exact.clone()),
    }
}

/// The numerator or the denominator, which is inexact if the number is.
fn part(args: Args<'_>, choose: fn(&BigRational) -> &BigInt) -> Result<Value> {
    let part = Value::from(choose(&args.expect(0, "a finite number", ratio)?).clone());
    Ok(if matches!(args[0], Value::Float(_)) {
        part.to_f64().into()
    } else {
        part
    })
}

/// Applies a function on doubles, or its complex twin where the argument or the result is not real.
#[inline]
fn apply(
    args: Args<'_>,
    real: fn(f64) -> f64,
    complex: impl FnOnce(Complex64) -> Complex64,
) -> Result<Value> {
    if let Some(x) = args[0].to_f64() {
        let result = real(x);
        // The sine of an infinity has no value, but the root of a negative one has.
        let has_no_value = x.is_nan() || (x.is_infinite() && real(-1.0).is_finite());
        if !result.is_nan() || has_no_value {
            return Ok(result.into());
        }
    }
    Ok(Value::complex(complex(args.complex(0)?)))
}

/// As `apply`, for a function whose value at one exact point is exact.
fn exact_at(
    args: Args<'_>,
    point: i64,
    value: i64,
    real: fn(f64) -> f64,
    complex: impl FnOnce(Complex64) -> Complex64,
) -> Result<Value> {
    if matches!(args[0], Value::Int(n) if n == point) {
        Ok(value.into())
    } else {
        apply(args, real, complex)
    }
}

/// As in Guile, `asin` and `acos` take a real argument to lie just below their branch cuts.
fn below_cut(args: Args<'_>, z: Complex64) -> Complex64 {
    if matches!(args[0], Value::Complex(_)) {
        z
    } else {
        z.conj()
    }
}

fn logarithm(
    args: Args<'_>,
    function: fn(f64) -> f64,
    complex: fn(Complex64) -> Complex64,
) -> Result<Value> {
    match &args[0] {
        Value::Int(0) => Err(Error::new(
            "numerical-overflow",
            "Numerical overflow: the logarithm of exact zero",
        )),
        // The integer may be too large for a double, and log(m * 2^k) = log(m) + k * log(2).
        Value::Big(n) if n.is_positive() && n.bits() > 1000 => {
            let shift = n.bits() - 64;
            let leading = Value::from(&**n >> shift).to_f64().unwrap_or(f64::NAN);
            Ok((function(leading) + shift as f64 * function(2.0)).into())
        }
        _ => apply(args, function, complex),
    }
}

fn sqrt(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    if !matches!(args[0], Value::Float(_))
        && let Some(square) = ratio(&args[0]).filter(|square| !square.is_negative())
    {
        let root = BigRational::new(square.numer().sqrt(), square.denom().sqrt());
        if &root * &root == square {
            return Ok(root.into());
        } else if args.float(0)?.is_infinite() {
            return Ok(Value::from(root).to_f64().into());
        }
    }
    apply(args, f64::sqrt, complex::sqrt)
}

/// A power whose base, exponent or result is not real.
fn complex_power(args: Args<'_>) -> Result<Value> {
    let base = args.complex(0)?;
    let power = args.complex(1)?;
    Ok(match args[1] {
        Value::Int(0) => 1.into(),
        Value::Int(n) => Value::complex(complex::powi(base, n)),
        _ if base.is_zero() && power.re > 0.0 => args[0].clone(),
        _ => Value::complex(complex::exp(complex::ln(base) * power)),
    })
}

fn expt(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    if args
        .iter()
        .any(|number| matches!(number, Value::Complex(_)))
    {
        return complex_power(args);
    }
    let base = args.float(0)?;
    let power = args.float(1)?;
    Ok(match (&args[0], &args[1]) {
        (_, Value::Int(0)) | (Value::Int(1), Value::Int(_) | Value::Big(_)) => 1.into(),
        (Value::Int(0), Value::Int(_) | Value::Big(_)) => {
            if power > 0.0 {
                0.into()
            } else {
                f64::NAN.into()
            }
        }
        (Value::Int(-1), whole @ (Value::Int(_) | Value::Big(_))) => {
            if number::is_even(whole)? { 1 } else { -1 }.into()
        }
        (Value::Float(_), &Value::Int(n)) if n.unsigned_abs() < 1 << 30 => {
            let base = if n < 0 { base.recip() } else { base };
            base.powi(n.abs() as i32).into()
        }
        (&Value::Int(base), &Value::Int(n @ 1..64)) if base.checked_pow(n as u32).is_some() => {
            i64::pow(base, n as u32).into()
        }
        (
            exact @ (Value::Int(_) | Value::Big(_) | Value::Ratio(_)),
            Value::Int(_) | Value::Big(_),
        ) => {
            number::check_size(((number::bits(exact) - 1) as f64 * power.abs()) as u64)?;
            Pow::pow(args.expect(0, "a number", ratio)?, power as i32).into()
        }
        _ if base < 0.0 && power.is_finite() && power.fract() != 0.0 => {
            return complex_power(args);
        }
        _ => base.powf(power).into(),
    })
}

struct RandomState {
    generator: Mutex<fastrand::Rng>,
}

impl RandomState {
    fn wrap(generator: fastrand::Rng) -> Value {
        Value::foreign(RandomState {
            generator: Mutex::new(generator),
        })
    }
}

impl Foreign for RandomState {
    fn describe(&self) -> String {
        "#<random-state>".into()
    }
}

fn random_state(args: Args<'_>, position: usize) -> Result<&Mutex<fastrand::Rng>> {
    let state: &RandomState = args.foreign(position, "a random state")?;
    Ok(&state.generator)
}

fn random(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut source = random_state(args, 1)?.lock();
    match &args[0] {
        &Value::Int(limit @ 1..) => Ok(source.i64(0..limit).into()),
        Value::Float(limit) => Ok((source.f64() * limit).into()),
        Value::Big(limit) if **limit > BigInt::zero() => {
            // The spare bits make the remainder's bias negligible.
            let digits = (0..limit.bits() / 32 + 4).map(|_| source.u32(..)).collect();
            Ok((BigInt::new(Sign::Plus, digits) % &**limit).into())
        }
        Value::Int(_) | Value::Big(_) => Err(Error::out_of_range(0, &args[0])),
        _ => Err(args.wrong(0, "an integer or a float")),
    }
}
