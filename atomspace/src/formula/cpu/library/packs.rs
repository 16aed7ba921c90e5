//! The SIMD operations of the library, for either type of float.

use bytemuck::Pod;
use pulp::Simd;

use crate::formula::backend::Data;
use crate::formula::cpu::lanes::Real;
use crate::value::Vector;

pub(super) trait Packed: Real + Pod {
    /// One register of them.
    type Pack<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, number: Self) -> Self::Pack<S>;
    fn subtract<S: Simd>(simd: S, a: Self::Pack<S>, b: Self::Pack<S>) -> Self::Pack<S>;
    fn add_product<S: Simd>(
        simd: S,
        sum: Self::Pack<S>,
        a: Self::Pack<S>,
        b: Self::Pack<S>,
    ) -> Self::Pack<S>;
    fn total<S: Simd>(simd: S, pack: Self::Pack<S>) -> Self;
    fn share(numbers: Vector<Self>) -> Data;
    /// The vector of host data of this type.
    fn take(data: Data) -> Vector<Self>;

    /// Adds `a * b`; or with `DISTANCE`, the square of `a - b`.
    #[inline(always)]
    fn add_term<S: Simd, const DISTANCE: bool>(
        simd: S,
        sum: Self::Pack<S>,
        a: Self::Pack<S>,
        b: Self::Pack<S>,
    ) -> Self::Pack<S> {
        let (a, b) = if DISTANCE {
            (Self::subtract(simd, a, b), Self::subtract(simd, a, b))
        } else {
            (a, b)
        };
        Self::add_product(simd, sum, a, b)
    }
}

macro_rules! packed {
    ($($ty:ty: $variant:ident, $pack:ident, $splat:ident, $sub:ident, $mul_add:ident, $sum:ident;)*) => {$(
        impl Packed for $ty {
            type Pack<S: Simd> = S::$pack;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, number: Self) -> S::$pack {
                simd.$splat(number)
            }

            #[inline(always)]
            fn subtract<S: Simd>(simd: S, a: S::$pack, b: S::$pack) -> S::$pack {
                simd.$sub(a, b)
            }

            #[inline(always)]
            fn add_product<S: Simd>(simd: S, sum: S::$pack, a: S::$pack, b: S::$pack) -> S::$pack {
                simd.$mul_add(a, b, sum)
            }

            #[inline(always)]
            fn total<S: Simd>(simd: S, pack: S::$pack) -> Self {
                simd.$sum(pack)
            }

            fn share(numbers: Vector<Self>) -> Data {
                Data::$variant(numbers)
            }

            fn take(data: Data) -> Vector<Self> {
                let Data::$variant(numbers) = data else { unreachable!("one call has one type") };
                numbers
            }
        }
    )*};
}

packed! {
    f32: F32, f32s, splat_f32s, sub_f32s, mul_add_e_f32s, reduce_sum_f32s;
    f64: F64, f64s, splat_f64s, sub_f64s, mul_add_e_f64s, reduce_sum_f64s;
}
