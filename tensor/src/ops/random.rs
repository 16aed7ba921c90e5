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

/// The output at a position.
#[inline(always)]
pub(crate) fn random_bits(seed: u64, position: u64) -> u64 {
    mix_bits(seed.wrapping_add((position + 1).wrapping_mul(SEED_STEP)))
}

/// A number in [0, 1), made of as many top bits as the float type holds.
#[inline(always)]
pub(crate) fn uniform(element: Element, seed: u64, position: u64) -> f64 {
    let bits = random_bits(seed, position);
    let digits = match element {
        Element::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    (bits >> (64 - digits)) as i64 as f64 / (1_u64 << digits) as f64
}

/// The numbers of one seed, one after another.
pub(crate) struct Draws {
    seed: u64,
    position: u64,
}

impl Draws {
    pub fn new(seed: u64) -> Self {
        Self::stream(seed, 0)
    }

    /// One of many independent sequences of a seed.
    pub fn stream(seed: u64, index: usize) -> Self {
        Self {
            seed: mix_bits(mix_bits(seed).wrapping_add(index as u64)),
            position: 0,
        }
    }

    /// Any word.
    pub fn bits(&mut self) -> u64 {
        self.position += 1;
        random_bits(self.seed, self.position)
    }

    /// A number in [0, 1).
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.position += 1;
        uniform(Element::F64, self.seed, self.position)
    }

    /// A whole number from 0 to before `end`, or 0 if that is 0.
    #[inline]
    pub fn below(&mut self, end: usize) -> usize {
        (self.uniform() * end as f64) as usize
    }

    /// The numbers before `len`, in a random order.
    pub fn permutation(&mut self, len: usize) -> Vec<u32> {
        let mut order = Vec::from_iter(0..len as u32);
        for last in (1..len).rev() {
            order.swap(last, self.below(last + 1));
        }
        order
    }
}
