//! The SIMD operations of the routines, for either type of float.

use bytemuck::Pod;
use pulp::Simd;

use crate::cpu::Real;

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
    ($($ty:ty: $pack:ident, $splat:ident, $subtract:ident, $multiply_add:ident, $sum:ident;)*) => {$(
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
        }
    )*};
}

simd_floats! {
    f32: f32s, splat_f32s, sub_f32s, mul_add_e_f32s, reduce_sum_f32s;
    f64: f64s, splat_f64s, sub_f64s, mul_add_e_f64s, reduce_sum_f64s;
}
