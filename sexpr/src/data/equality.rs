//! `eq?`, `eqv?` and `equal?`, with hashes to match. Deep and cyclic data are safe.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashSet;

use super::{Kind, Shared, Value};

/// How many containers `equal?` compares before it starts to look out for cycles.
const TRUSTED_STEPS: usize = 1 << 16;
/// How many parts of a key are hashed.
const HASHED_PARTS: usize = 64;

/// One of Scheme's notions of sameness. `eq?` is `eqv?` here.
#[derive(Clone, Copy)]
pub(crate) enum Equivalence {
    Eqv,
    Equal,
}

impl Equivalence {
    #[inline]
    pub fn holds(self, a: &Value, b: &Value) -> bool {
        match self {
            Equivalence::Eqv => a.is_eqv(b),
            Equivalence::Equal => a == b,
        }
    }

    pub fn hash(self, value: &Value) -> u64 {
        let mut state = foldhash::fast::FixedState::default().build_hasher();
        self.feed(value, &mut state, &mut { HASHED_PARTS });
        state.finish()
    }

    fn feed(self, value: &Value, state: &mut impl Hasher, parts: &mut usize) {
        let Some(left) = parts.checked_sub(1) else {
            return;
        };
        *parts = left;
        match (value, self) {
            (Value::Int(n), _) => n.hash(state),
            (Value::Float(x), _) if !x.is_nan() => x.to_bits().hash(state),
            (Value::Bool(b), _) => b.hash(state),
            (Value::Char(c), _) => c.hash(state),
            (Value::Symbol(s) | Value::Keyword(s), _) => s.hash(state),
            (Value::Big(n), _) => n.hash(state),
            (Value::Ratio(r), _) => (r.numer(), r.denom()).hash(state),
            (Value::Atom(atom), _) => atom.content_hash().hash(state),
            (Value::String(text), Equivalence::Equal) => text.as_str().hash(state),
            // Numbers in a value are equal within a tolerance, so they cannot be hashed.
            (Value::Atomese(_), Equivalence::Equal) => {}
            (Value::Pair(pair), Equivalence::Equal) => {
                self.feed(&pair.car(), state, parts);
                self.feed(&pair.cdr(), state, parts);
            }
            (Value::Compound(it), Equivalence::Equal) if has_comparable_items(it.kind) => {
                let items = it.read(|items| items[..items.len().min(left)].to_vec());
                items.iter().for_each(|item| self.feed(item, state, parts));
            }
            _ => value.address().hash(state),
        }
    }
}

fn has_comparable_items(kind: Kind) -> bool {
    matches!(kind, Kind::Vector | Kind::Record)
}

impl Value {
    /// Scheme's `eqv?`.
    #[inline]
    pub fn is_eqv(&self, other: &Value) -> bool {
        use Value::*;
        match (self, other) {
            (Int(a), Int(b)) => a == b,
            (Symbol(a), Symbol(b)) | (Keyword(a), Keyword(b)) => a == b,
            (Char(a), Char(b)) => a == b,
            (Bool(a), Bool(b)) => a == b,
            (Float(a), Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Big(a), Big(b)) => a == b,
            (Ratio(a), Ratio(b)) => a == b,
            (Atom(a), Atom(b)) => a == b,
            _ => {
                std::mem::discriminant(self) == std::mem::discriminant(other)
                    && self.address() == other.address()
            }
        }
    }

    /// Where the value lives, or 0 if it has no identity.
    pub(crate) fn address(&self) -> usize {
        match self {
            Value::Native(it) => std::ptr::from_ref(*it) as usize,
            Value::String(it) => Shared::as_ptr(it) as usize,
            Value::NativeClosure(it) => Arc::as_ptr(it) as usize,
            Value::Atomese(it) => Arc::as_ptr(it) as usize,
            Value::Foreign(it) => Arc::as_ptr(it) as usize,
            _ => self.container().map_or(0, |(address, _)| address),
        }
    }
}

/// Scheme's `equal?`.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        let mut pending = Vec::new();
        if !compare_surface(self, other, &mut pending) {
            return false;
        }
        let (mut steps, mut seen) = (0, None);
        while let Some((a, b)) = pending.pop() {
            steps += 1;
            let may_repeat = steps > TRUSTED_STEPS && a.container().is_some();
            if may_repeat
                && !seen
                    .get_or_insert_with(HashSet::new)
                    .insert((a.address(), b.address()))
            {
                continue;
            }
            if !compare_surface(&a, &b, &mut pending) {
                return false;
            }
        }
        true
    }
}

/// Compares two values, and leaves their parts in `pending`.
fn compare_surface(a: &Value, b: &Value, pending: &mut Vec<(Value, Value)>) -> bool {
    match (a, b) {
        _ if a.is_eqv(b) => true,
        (Value::String(a), Value::String(b)) => a.as_str() == b.as_str(),
        (Value::Atomese(a), Value::Atomese(b)) => a == b,
        // A computed atom that is in no space equals its copy in any.
        (Value::Atom(a), Value::Atom(b)) => {
            a.same_content(b)
                && [a, b].iter().all(|it| !it.is_stale())
                && [a, b].iter().any(|it| it.space().is_none())
        }
        (Value::Pair(a), Value::Pair(b)) => {
            pending.extend([(a.cdr(), b.cdr()), (a.car(), b.car())]);
            true
        }
        (Value::Compound(a), Value::Compound(b))
            if a.kind == b.kind && has_comparable_items(a.kind) && a.len() == b.len() =>
        {
            pending.extend(a.to_vec().into_iter().zip(b.to_vec()));
            true
        }
        _ => false,
    }
}
