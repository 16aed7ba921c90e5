//! Random numbers from SplitMix64, used as a counter-based generator.
//!
//! A number depends only on the seed and on its position, so every back end makes the same ones,
//! in any order. `kernels/fused/random.cl` is the twin of this file.

use crate::buffer::Element;

/// What each position adds to the seed.
pub const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output function.
#[inline(always)]
pub(crate) fn mix_bits(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A number in [0, 1), made of as many top bits as the float type holds.
#[inline(always)]
pub(crate) fn uniform(element: Element, seed: u64, position: u64) -> f64 {
    let bits = mix_bits(seed.wrapping_add((position + 1).wrapping_mul(SEED_STEP)));
    let digits = match element {
        Element::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    (bits >> (64 - digits)) as i64 as f64 / (1_u64 << digits) as f64
}
