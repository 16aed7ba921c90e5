//! Equality and hashing of values. Doubles are compared within a tolerance.

use std::borrow::Cow;
use std::sync::Arc;

use super::{NarrowValue, Value};
use crate::hash::{mix, mix_bytes};
use crate::stack::deep;

/// Doubles so many units in the last place (ULPs) apart are still `==`, as in OpenCog.
const TOLERANCE_ULPS: u64 = 49;
/// How deep a hash reads into LinkValues.
const HASHED_LEVELS: usize = 4;

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.is_within(other, TOLERANCE_ULPS)
    }
}

impl Value {
    /// Whether the contents are the same, but for doubles that are at most `ulps` apart.
    pub(crate) fn is_within(&self, other: &Self, ulps: u64) -> bool {
        if let (Self::Foreign(mine), Self::Foreign(theirs)) = (self, other) {
            if Arc::ptr_eq(mine, theirs) {
                return true;
            }
            if let Some(same) = mine.equals(other) {
                return same;
            }
        }
        if self.has_long_integers() && other.has_long_integers() {
            return self.has_same_integers(other);
        }
        let (Some(mine), Some(theirs)) = (self.compared(), other.compared()) else {
            return false;
        };
        match (&*mine, &*theirs) {
            (Self::Void, Self::Void) => true,
            (Self::Atom(a), Self::Atom(b)) => a.same_content(b),
            (Self::Float(a), Self::Float(b)) => pairwise(a, b, |&a, &b| are_close(a, b, ulps)),
            (Self::Float32(a), Self::Float32(b)) => {
                pairwise(a, b, |&a, &b| are_close(a.into(), b.into(), 0))
            }
            (Self::Bool(a), Self::Bool(b)) => a[..] == b[..],
            (Self::String(a), Self::String(b)) => a[..] == b[..],
            (Self::Link(a) | Self::Section(a), Self::Link(b) | Self::Section(b)) => {
                deep(|| pairwise(a, b, |a, b| a.is_within(b, ulps)))
            }
            _ => false,
        }
    }
}

/// Whether two doubles are at most `ulps` apart. All NaNs are equal.
///
/// Two whole numbers are counts or identifiers, not the results of rounding, however close they
/// are.
fn are_close(a: f64, b: f64, ulps: u64) -> bool {
    if a.is_nan() || b.is_nan() {
        return a.is_nan() && b.is_nan();
    }
    let are_whole = a.fract() == 0.0 && b.fract() == 0.0;
    let is_rounded = a.is_finite() && b.is_finite() && !are_whole;
    a == b || (is_rounded && a.to_bits().abs_diff(b.to_bits()) <= ulps)
}

fn pairwise<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    std::ptr::eq(a, b) || (a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)))
}

impl Value {
    /// The plain value that is compared and hashed. `None` for a value that equals only itself.
    fn compared(&self) -> Option<Cow<'_, Self>> {
        match self {
            Self::Foreign(foreign) => foreign.compared_contents().map(Cow::Owned),
            plain => Some(Cow::Borrowed(plain)),
        }
    }

    /// Whether two numeric vectors have the same bits, or are one foreign value. Nothing is
    /// fetched.
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => pairwise(a, b, |a, b| a.to_bits() == b.to_bits()),
            (Self::Float32(a), Self::Float32(b)) => {
                pairwise(a, b, |a, b| a.to_bits() == b.to_bits())
            }
            (Self::Foreign(a), Self::Foreign(b)) => {
                // The store makes a new narrow value at each read.
                let narrow = self
                    .downcast_ref::<NarrowValue>()
                    .zip(other.downcast_ref::<NarrowValue>());
                Arc::ptr_eq(a, b)
                    || narrow
                        .is_some_and(|(a, b)| a.packing() == b.packing() && a.words() == b.words())
            }
            _ => false,
        }
    }

    /// A hash of the exact content, the same in every run. It reads LinkValues a few levels deep.
    pub(crate) fn content_hash(&self) -> u64 {
        self.hash_levels(HASHED_LEVELS)
    }

    /// Each kind of vector starts from a seed of its own.
    fn hash_levels(&self, levels: usize) -> u64 {
        match self.compared().as_deref() {
            Some(Self::Atom(atom)) => atom.content_hash().into(),
            Some(Self::Float(floats)) => floats.iter().map(|float| float.to_bits()).fold(1, mix),
            Some(Self::Float32(floats)) => floats
                .iter()
                .map(|float| float.to_bits().into())
                .fold(2, mix),
            Some(Self::Bool(bits)) => bits.iter().map(|&bit| bit.into()).fold(3, mix),
            Some(Self::String(texts)) => texts.iter().map(String::as_bytes).fold(4, mix_bytes),
            Some(Self::Link(members) | Self::Section(members)) if levels > 0 => members
                .iter()
                .map(|member| member.hash_levels(levels - 1))
                .fold(5, mix),
            _ => 0,
        }
    }
}
