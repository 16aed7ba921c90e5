//! The hash behind content hashes.
//!
//! Unordered links are stored, and so printed, in hash order, and databases find atoms by it.
//! The function is therefore fixed here: the hashing crates do not promise the same output on every platform and version.

/// Folds `word` into `state`.
#[inline]
pub(crate) const fn mix(state: u64, word: u64) -> u64 {
    let input = state.rotate_left(23) ^ word ^ 0x2d35_8dcc_aa6c_78a5;
    let product = input as u128 * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

pub(crate) fn mix_bytes(state: u64, bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks::<8>();
    let state = mix(state, bytes.len() as u64);
    let state = words
        .iter()
        .fold(state, |state, word| mix(state, u64::from_le_bytes(*word)));
    mix(
        state,
        tail.iter()
            .fold(0, |word, &byte| word << 8 | u64::from(byte)),
    )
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
