//! Division and the elementary functions on complex numbers.
//!
//! They give principal values. On a branch cut, the sign of a zero part chooses the side.

use std::f64::consts::FRAC_PI_2;

use num_complex::Complex64;

pub(crate) fn magnitude(z: Complex64) -> f64 {
    z.re.hypot(z.im)
}

pub(crate) fn angle(z: Complex64) -> f64 {
    z.im.atan2(z.re)
}

pub(crate) fn polar(magnitude: f64, angle: f64) -> Complex64 {
    Complex64::new(magnitude * angle.cos(), magnitude * angle.sin())
}

/// Smith's method, which scales by the divisor's larger part so that no square overflows.
pub(crate) fn divide(a: Complex64, b: Complex64) -> Complex64 {
    if b.re.abs() <= b.im.abs() {
        let ratio = b.re / b.im;
        let scale = b.im * (1.0 + ratio * ratio);
        Complex64::new(a.re * ratio + a.im, a.im * ratio - a.re) / scale
    } else {
        let ratio = b.im / b.re;
        let scale = b.re * (1.0 + ratio * ratio);
        Complex64::new(a.re + a.im * ratio, a.im - a.re * ratio) / scale
    }
}

pub(crate) fn sqrt(z: Complex64) -> Complex64 {
    if z.im == 0.0 && z.re <= 0.0 {
        return Complex64::new(0.0, z.re.abs().sqrt().copysign(z.im));
    }
    if z.im.is_infinite() {
        return Complex64::new(f64::INFINITY, z.im);
    }
    // The larger part comes from a sum and the smaller from a quotient, so nothing cancels.
    let larger = (z.re.abs() / 2.0 + magnitude(z) / 2.0).sqrt();
    let smaller = z.im.abs() / (2.0 * larger);
    if z.re >= 0.0 {
        Complex64::new(larger, smaller.copysign(z.im))
    } else {
        Complex64::new(smaller, larger.copysign(z.im))
    }
}

pub(crate) fn exp(z: Complex64) -> Complex64 {
    polar(z.re.exp(), z.im)
}

pub(crate) fn ln(z: Complex64) -> Complex64 {
    Complex64::new(magnitude(z).ln(), angle(z))
}

pub(crate) fn log10(z: Complex64) -> Complex64 {
    Complex64::new(magnitude(z).log10(), angle(z) * std::f64::consts::LOG10_E)
}

/// An exact power, by repeated squaring.
pub(crate) fn powi(base: Complex64, power: i64) -> Complex64 {
    let mut square = if power < 0 {
        divide(1.0.into(), base)
    } else {
        base
    };
    let mut left = power.unsigned_abs();
    let mut product = None;
    while left > 0 {
        if left % 2 == 1 {
            product = Some(product.map_or(square, |product| product * square));
        }
        square *= square;
        left /= 2;
    }
    product.unwrap_or(1.0.into())
}

pub(crate) fn sin(z: Complex64) -> Complex64 {
    Complex64::new(z.re.sin() * z.im.cosh(), z.re.cos() * z.im.sinh())
}

pub(crate) fn cos(z: Complex64) -> Complex64 {
    Complex64::new(z.re.cos() * z.im.cosh(), -z.re.sin() * z.im.sinh())
}

pub(crate) fn tan(z: Complex64) -> Complex64 {
    let turned = tanh(Complex64::new(z.im, z.re));
    Complex64::new(turned.im, turned.re)
}

pub(crate) fn sinh(z: Complex64) -> Complex64 {
    Complex64::new(z.re.sinh() * z.im.cos(), z.re.cosh() * z.im.sin())
}

pub(crate) fn cosh(z: Complex64) -> Complex64 {
    Complex64::new(z.re.cosh() * z.im.cos(), z.re.sinh() * z.im.sin())
}

pub(crate) fn tanh(z: Complex64) -> Complex64 {
    let doubled = z * 2.0;
    let scale = doubled.re.cosh() + doubled.im.cos();
    if scale.is_infinite() {
        return Complex64::new(z.re.signum(), 0.0);
    }
    Complex64::new(doubled.re.sinh(), doubled.im.sin()) / scale
}

/// The roots of 1 − z and 1 + z, from which Kahan's formulas give the inverse sine and cosine.
fn roots_around_one(z: Complex64) -> (Complex64, Complex64) {
    (sqrt(Complex64::new(1.0 - z.re, -z.im)), sqrt(z + 1.0))
}

pub(crate) fn asin(z: Complex64) -> Complex64 {
    let (below, above) = roots_around_one(z);
    Complex64::new(
        z.re.atan2((below * above).re),
        (below.conj() * above).im.asinh(),
    )
}

pub(crate) fn acos(z: Complex64) -> Complex64 {
    let (below, above) = roots_around_one(z);
    Complex64::new(
        2.0 * below.re.atan2(above.re),
        (above.conj() * below).im.asinh(),
    )
}

pub(crate) fn atan(z: Complex64) -> Complex64 {
    let turned = atanh(Complex64::new(z.im, z.re));
    Complex64::new(turned.im, turned.re)
}

pub(crate) fn asinh(z: Complex64) -> Complex64 {
    let turned = asin(Complex64::new(z.im, z.re));
    Complex64::new(turned.im, turned.re)
}

pub(crate) fn acosh(z: Complex64) -> Complex64 {
    let below = sqrt(z - 1.0);
    let above = sqrt(z + 1.0);
    Complex64::new(
        (below.conj() * above).re.asinh(),
        2.0 * below.im.atan2(above.re),
    )
}

pub(crate) fn atanh(z: Complex64) -> Complex64 {
    if z.im == 0.0 && z.re.abs() > 1.0 {
        return Complex64::new(z.re.recip().atanh(), FRAC_PI_2.copysign(z.im));
    }
    ln(divide(z + 1.0, 1.0 - z)) / 2.0
}
