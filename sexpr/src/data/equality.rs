//! `eq?`, `eqv?` and `equal?`, and a hash for each.
//!
//! `equal?` keeps its own stack, so data may nest to any depth. On large data it also records the
//! pairs of containers that it has compared, so it ends on cycles.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashSet;

use super::{Array, Bytevector, Kind, Shared, Value};
use crate::tuning::{MAX_HASHED_PARTS, STEPS_BEFORE_CYCLE_CHECK};

/// One of Scheme's equivalence predicates. `eq?` is the same as `eqv?` here.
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
        let mut parts_left = MAX_HASHED_PARTS;
        self.feed(value, &mut state, &mut parts_left);
        state.finish()
    }

    /// Hashes `value` and its parts, depth first, until `parts_left` runs out.
    fn feed(self, value: &Value, state: &mut impl Hasher, parts_left: &mut usize) {
        if *parts_left == 0 {
            return;
        }
        *parts_left -= 1;

        match (value, self) {
            (Value::Int(n), _) => n.hash(state),
            (Value::Float(x), _) if !x.is_nan() => x.to_bits().hash(state),
            (Value::Complex(z), _) if !z.is_nan() => (z.re.to_bits(), z.im.to_bits()).hash(state),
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
                self.feed(&pair.car(), state, parts_left);
                self.feed(&pair.cdr(), state, parts_left);
            }
            (Value::Compound(compound), Equivalence::Equal)
                if has_comparable_items(compound.kind) =>
            {
                let items = compound.read(|items| items[..items.len().min(*parts_left)].to_vec());
                for item in &items {
                    self.feed(item, state, parts_left);
                }
            }
            (Value::Compound(view), Equivalence::Equal) if view.kind == Kind::Array => {
                // A view of rank 1 may equal a root, so it is hashed as one.
                if let Some(array) = Array::of(value)
                    && let Ok(root) = array.item_type().root_of(array.items())
                {
                    *parts_left += 1;
                    self.feed(&root, state, parts_left);
                }
            }
            _ => match (value.downcast::<Bytevector>(), self) {
                (Some(packed), Equivalence::Equal) => packed.bytes.read().hash(state),
                _ => value.address().hash(state),
            },
        }
    }
}

#[inline]
fn is_same_float(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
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
            (Float(a), Float(b)) => is_same_float(*a, *b),
            (Complex(a), Complex(b)) => is_same_float(a.re, b.re) && is_same_float(a.im, b.im),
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
            Value::Native(native) => std::ptr::from_ref(*native) as usize,
            Value::String(text) => Shared::as_ptr(text) as usize,
            Value::NativeClosure(native) => Arc::as_ptr(native) as usize,
            Value::Atomese(value) => Arc::as_ptr(value) as usize,
            Value::Foreign(object) => Arc::as_ptr(object) as usize,
            _ => self.container_address().unwrap_or(0),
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

        let mut steps = 0;
        let mut seen: Option<HashSet<(usize, usize)>> = None;
        while let Some((a, b)) = pending.pop() {
            steps += 1;
            if steps > STEPS_BEFORE_CYCLE_CHECK && a.is_container() {
                let is_new = seen
                    .get_or_insert_default()
                    .insert((a.address(), b.address()));
                if !is_new {
                    continue;
                }
            }
            if !compare_surface(&a, &b, &mut pending) {
                return false;
            }
        }
        true
    }
}

/// Compares two values but for their parts, which it pushes onto `pending`.
fn compare_surface(a: &Value, b: &Value, pending: &mut Vec<(Value, Value)>) -> bool {
    match (a, b) {
        _ if a.is_eqv(b) => true,
        (Value::String(a), Value::String(b)) => a.as_str() == b.as_str(),
        (Value::Atomese(a), Value::Atomese(b)) => a == b,
        // A computed atom that is in no space equals its copy in any.
        (Value::Atom(a), Value::Atom(b)) => {
            a.same_content(b)
                && !a.is_stale()
                && !b.is_stale()
                && (a.space().is_none() || b.space().is_none())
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
        _ if a.of_kind(Kind::Array).is_some() || b.of_kind(Kind::Array).is_some() => {
            match (Array::of(a), Array::of(b)) {
                (Some(a), Some(b)) if a.is_like(&b) => {
                    pending.extend(a.items().into_iter().zip(b.items()));
                    true
                }
                _ => false,
            }
        }
        _ => match (a.downcast::<Bytevector>(), b.downcast()) {
            (Some(a), Some(b)) => a.is_equal(b),
            _ => false,
        },
    }
}
