//! The hash function of content hashes: a folded multiplication, in the manner of wyhash.
//!
//! Unordered links are stored in hash order, and databases find atoms by their hash. The
//! function must therefore never change. The hashing crates do not promise that.

/// Folds `word` into `state`.
#[inline]
pub(crate) const fn mix(state: u64, word: u64) -> u64 {
    let input = state.rotate_left(23) ^ word ^ 0x2d35_8dcc_aa6c_78a5;
    let product = input as u128 * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// Folds the length of `bytes` into `state`, and then the bytes, eight at a time.
pub(crate) fn mix_bytes(state: u64, bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks::<8>();
    let mut state = mix(state, bytes.len() as u64);
    for &word in words {
        state = mix(state, u64::from_le_bytes(word));
    }
    let mut last_word = 0;
    for &byte in tail {
        last_word = last_word << 8 | u64::from(byte);
    }
    mix(state, last_word)
}

/// The 32 bits of a finished hash that an atom keeps.
#[inline]
pub(crate) fn finish(state: u64) -> u32 {
    (mix(state, 0) >> 32) as u32
}

/// Spreads 32 bits over the 64 that a hash table reads.
#[inline]
pub(crate) fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
