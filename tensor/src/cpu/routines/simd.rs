//! The SIMD operations of the routines, for either type of float.

use bytemuck::Pod;
use pulp::Simd;

use crate::cpu::Real;
use crate::tuning::SUM_LANES;

pub(super) trait SimdFloat: Real + Pod {
    /// One SIMD register of these floats.
    type Pack<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, number: Self) -> Self::Pack<S>;
    fn subtract<S: Simd>(simd: S, a: Self::Pack<S>, b: Self::Pack<S>) -> Self::Pack<S>;
    /// `a * b + sum`.
    fn multiply_add<S: Simd>(
        simd: S,
        a: Self::Pack<S>,
        b: Self::Pack<S>,
        sum: Self::Pack<S>,
    ) -> Self::Pack<S>;
    fn horizontal_sum<S: Simd>(simd: S, pack: Self::Pack<S>) -> Self;

    /// The exponential of a number up to 0, or a little above, in a form that a loop can vectorise.
    fn quick_exp(self) -> Self;

    /// Adds `a * b` to `sum`. With `DISTANCE`, adds the square of `a - b` instead.
    #[inline(always)]
    fn add_term<S: Simd, const DISTANCE: bool>(
        simd: S,
        sum: Self::Pack<S>,
        a: Self::Pack<S>,
        b: Self::Pack<S>,
    ) -> Self::Pack<S> {
        if DISTANCE {
            let difference = Self::subtract(simd, a, b);
            Self::multiply_add(simd, difference, difference, sum)
        } else {
            Self::multiply_add(simd, a, b, sum)
        }
    }
}

macro_rules! simd_floats {
    ($($ty:ty: $pack:ident, $splat:ident, $subtract:ident, $multiply_add:ident, $sum:ident, $exp:path;)*) => {$(
        impl SimdFloat for $ty {
            type Pack<S: Simd> = S::$pack;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, number: Self) -> S::$pack {
                simd.$splat(number)
            }

            #[inline(always)]
            fn subtract<S: Simd>(simd: S, a: S::$pack, b: S::$pack) -> S::$pack {
                simd.$subtract(a, b)
            }

            #[inline(always)]
            fn multiply_add<S: Simd>(simd: S, a: S::$pack, b: S::$pack, sum: S::$pack) -> S::$pack {
                simd.$multiply_add(a, b, sum)
            }

            #[inline(always)]
            fn horizontal_sum<S: Simd>(simd: S, pack: S::$pack) -> Self {
                simd.$sum(pack)
            }

            #[inline(always)]
            fn quick_exp(self) -> Self {
                $exp(self)
            }
        }
    )*};
}

simd_floats! {
    f32: f32s, splat_f32s, sub_f32s, mul_add_e_f32s, reduce_sum_f32s, exp_f32;
    f64: f64s, splat_f64s, sub_f64s, mul_add_e_f64s, reduce_sum_f64s, f64::exp;
}

/// A power of two times a Taylor polynomial, within 3e-7 of the result. Below 1e-26 it gives 0, so that
/// no product with it is subnormal, which is slow.
#[inline(always)]
fn exp_f32(x: f32) -> f32 {
    // Adding this rounds to a whole number, which the low bits then hold.
    const ROUNDER: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let exponent = shifted - ROUNDER;
    let rest = x - exponent * LN_2_HIGH - exponent * LN_2_LOW;
    let mut series = 1.0 / 720.0;
    for factor in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * rest + factor;
    }
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -60.0 { 0.0 } else { series * power }
}

/// Combines what `term` makes of the elements at each position of some rows. It keeps several partial
/// results, in a fixed order, so that the loop can use SIMD.
#[inline(always)]
pub(super) fn fold_lanes<T: SimdFloat, const N: usize>(
    rows: [&[T]; N],
    identity: T,
    term: impl Fn([T; N]) -> T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let mut lanes = [identity; SUM_LANES];
    let whole_len = rows[0].len() / SUM_LANES * SUM_LANES;
    for start in (0..whole_len).step_by(SUM_LANES) {
        let mut packs = [[identity; SUM_LANES]; N];
        for (pack, row) in packs.iter_mut().zip(rows) {
            pack.copy_from_slice(&row[start..start + SUM_LANES]);
        }
        for (lane, partial) in lanes.iter_mut().enumerate() {
            *partial = combine(*partial, term(std::array::from_fn(|row| packs[row][lane])));
        }
    }
    let mut total = identity;
    for position in whole_len..rows[0].len() {
        total = combine(total, term(rows.map(|row| row[position])));
    }
    lanes.into_iter().fold(total, combine)
}
