//! Sorts items into the groups of a GroupValue. A relation that compares a key of each item, such
//! as `Equal` of two `ValueOf`s, is run as a hash aggregation.

use std::hash::{BuildHasher, Hasher};

use crate::error::Result;
use crate::exec::Context;
use crate::exec::control::{relates, resolve};
use crate::exec::evaluate::evaluate_to_value;
use crate::query::substitute;
use crate::query::{Binding, is_pure};
use crate::store::Atom;
use crate::store::scope::{Scope, free_variables};
use crate::types::{EqualLink, IdenticalLink, LambdaLink};
use crate::value::{Queue, Value};

/// Doubles that differ only in so many of their last bits have the same hash.
const IGNORED_BITS: u32 = 20;
/// More steps than `==` allows between two doubles.
const MAX_STEPS: u64 = 64;

/// What a relation compares: the result of `term` with an item in place of `variable`.
struct GroupKey {
    variable: Atom,
    term: Atom,
    is_executed: bool,
}

impl GroupKey {
    fn of(context: &mut Context, relation: &Atom) -> Option<Self> {
        let relation = resolve(context, relation).ok()?;
        let (variables, body) = if relation.is_a(LambdaLink) {
            (
                Scope::of(&relation).variables(),
                Scope::of(&relation).bodies.first()?,
            )
        } else {
            (free_variables(&[&relation]), &relation)
        };
        let ([first, second], [left, right]) = (&variables[..], body.members()) else {
            return None;
        };
        if ![EqualLink, IdenticalLink].contains(&body.atom_type()) || !is_pure(body) {
            return None;
        }
        let mentions = |term: &Atom, variable: &Atom| {
            free_variables(&[term])
                .iter()
                .any(|free| free.same_content(variable))
        };
        let (term, twin) = if mentions(left, first) {
            (left, right)
        } else {
            (right, left)
        };
        let is_symmetric = !mentions(term, second)
            && substitute(term, &[Binding::new(first, second.clone())])
                .ok()?
                .same_content(twin);
        is_symmetric.then(|| Self {
            variable: first.clone(),
            term: term.clone(),
            is_executed: body.is_a(EqualLink),
        })
    }

    /// The item's key, if it can be told.
    fn compute(&self, context: &mut Context, item: &Value) -> Option<Value> {
        let term = substitute(
            &self.term,
            &[Binding::new(
                &self.variable,
                Atom::from_value(item.clone()).ok()?,
            )],
        )
        .ok()?;
        if !self.is_executed {
            return Some(term.into());
        }
        let mark = context.memo.checkpoint();
        let key = evaluate_to_value(context, &term);
        context.memo.rewind(mark);
        key.ok()
    }
}

/// Hashes keys so that all which `Equal` takes for the same have one hash.
struct KeyHasher {
    state: foldhash::fast::RandomState,
    /// Whether numbers are rounded to `f32`, since some key has that precision.
    has_singles: bool,
}

impl KeyHasher {
    /// `None` if the key might equal one with another hash.
    fn hash(&self, key: &Value) -> Option<u64> {
        let mut hasher = self.state.build_hasher();
        self.write(key, &mut hasher)?;
        Some(hasher.finish())
    }

    fn write(&self, key: &Value, hasher: &mut impl Hasher) -> Option<()> {
        match (key, key.as_floats()) {
            (_, Some(numbers)) => numbers
                .iter()
                .for_each(|&number| hasher.write_u64(self.cell(number))),
            (Value::Float32(numbers), _) => numbers
                .iter()
                .for_each(|&number| hasher.write_u64(self.cell(number.into()))),
            (Value::Atom(atom), _) if atom.is_link() => hasher.write_u32(atom.content_hash()),
            (Value::Atom(node), _) => hasher.write(node.name().as_bytes()),
            (Value::String(texts), _) => {
                texts.iter().for_each(|text| hasher.write(text.as_bytes()))
            }
            (Value::Bool(bits), _) => bits.iter().for_each(|&bit| hasher.write_u8(bit.into())),
            (Value::Void, _) => {}
            _ => return None,
        }
        Some(())
    }

    /// The nearest number whose last bits are zero. Adding zero takes the sign from a zero.
    fn cell(&self, number: f64) -> u64 {
        let number = if self.has_singles {
            f64::from(number as f32)
        } else {
            number
        };
        (number + 0.0)
            .to_bits()
            .wrapping_add(1 << (IGNORED_BITS - 1))
            >> IGNORED_BITS
    }

    /// Whether a number that equals one of the key's may lie in the next cell.
    fn is_on_a_border(&self, key: &Value) -> bool {
        let is_on_a_border = |number: &f64| {
            let [below, above] = [
                number.to_bits().wrapping_sub(MAX_STEPS),
                number.to_bits().wrapping_add(MAX_STEPS),
            ];
            number.is_normal()
                && self.cell(f64::from_bits(below)) != self.cell(f64::from_bits(above))
        };
        key.as_floats()
            .is_some_and(|numbers| numbers.iter().any(is_on_a_border))
    }
}

/// Tells apart the close numbers of one cell, which is much quicker than the relation.
fn differ_in_numbers(a: &Value, b: &Value) -> bool {
    matches!((a, b), (Value::Float(_), Value::Float(_))) && a != b
}

/// Each item goes to the first group with whose first item it is related.
pub fn group(context: &mut Context, relation: &Atom, items: Vec<Value>) -> Result<Vec<Value>> {
    let keys: Option<Vec<Value>> = GroupKey::of(context, relation).and_then(|key| {
        items
            .iter()
            .map(|item| key.compute(context, item))
            .collect()
    });
    let has_singles = keys
        .iter()
        .flatten()
        .any(|key| matches!(key, Value::Float32(_)));
    let hasher = KeyHasher {
        state: foldhash::fast::RandomState::default(),
        has_singles,
    };
    let hashes: Option<Vec<u64>> = keys
        .as_ref()
        .and_then(|keys| keys.iter().map(|key| hasher.hash(key)).collect());

    let mut groups: Vec<Vec<Value>> = Vec::new();
    // The position of each group's first item.
    let mut founders = Vec::new();
    let mut groups_by_hash = foldhash::HashMap::<u64, Vec<usize>>::default();
    'items: for (position, item) in items.into_iter().enumerate() {
        // Without keys, all groups are candidates.
        let hash = hashes.as_ref().map_or(0, |hashes| hashes[position]);
        let candidates = if keys
            .as_ref()
            .is_some_and(|keys| hasher.is_on_a_border(&keys[position]))
        {
            (0..groups.len()).collect()
        } else {
            groups_by_hash.get(&hash).cloned().unwrap_or_default()
        };
        for candidate in candidates {
            if keys
                .as_ref()
                .is_some_and(|keys| differ_in_numbers(&keys[position], &keys[founders[candidate]]))
            {
                continue;
            }
            if relates(context, relation, [&item, &groups[candidate][0]])? {
                groups[candidate].push(item);
                continue 'items;
            }
        }
        groups_by_hash.entry(hash).or_default().push(groups.len());
        groups.push(vec![item]);
        founders.push(position);
    }
    Ok(groups
        .into_iter()
        .map(|group| Queue::uniset(group).into())
        .collect())
}
