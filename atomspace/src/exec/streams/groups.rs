//! Sorts items into the groups of a `GroupValue`.
//!
//! Each item joins the first group with whose first item it is related. In general that takes one
//! call of the relation for every item and group. A relation that compares one key of each item,
//! such as `Equal` of two `ValueOf`s, is run as a hash aggregation. The hash only picks the groups
//! to try, and the relation still decides.

use std::hash::{BuildHasher, Hasher};

use crate::error::Result;
use crate::exec::Context;
use crate::exec::control::{relates, resolve};
use crate::exec::evaluate::evaluate_to_value;
use crate::query::{Binding, is_among, is_pure, substitute};
use crate::store::Atom;
use crate::store::scope::{Scope, free_variables};
use crate::types::{EqualLink, IdenticalLink, LambdaLink};
use crate::value::{Queue, Value};

/// So many of the last bits of a double are rounded away before it is hashed.
const ROUNDED_BITS: u32 = 20;
/// More units in the last place than two doubles that count as equal can be apart.
const MAX_ULPS: u64 = 64;

struct Group {
    items: Vec<Value>,
    /// The position of its first item among all items.
    founder: usize,
}

/// Groups items by a relation. Each group becomes a `UnisetValue`.
pub(super) fn group(
    context: &mut Context,
    relation: &Atom,
    items: Vec<Value>,
) -> Result<Vec<Value>> {
    let keys = Keys::of(context, relation, &items);
    let mut groups: Vec<Group> = Vec::new();
    let mut groups_by_hash = foldhash::HashMap::<u64, Vec<usize>>::default();

    'items: for (position, item) in items.into_iter().enumerate() {
        let hash = keys.hash(position);
        let candidates = if keys.may_equal_another_hash(position) {
            (0..groups.len()).collect()
        } else {
            groups_by_hash.get(&hash).cloned().unwrap_or_default()
        };
        for candidate in candidates {
            let group = &mut groups[candidate];
            if !keys.surely_differ(position, group.founder)
                && relates(context, relation, &item, &group.items[0])?
            {
                group.items.push(item);
                continue 'items;
            }
        }
        groups_by_hash.entry(hash).or_default().push(groups.len());
        groups.push(Group {
            items: vec![item],
            founder: position,
        });
    }

    let unisets = groups
        .into_iter()
        .map(|group| Queue::uniset(group.items).into());
    Ok(unisets.collect())
}

/// The keys of all items, by their position.
struct Keys {
    /// `None` if the relation has no key, or if that of some item cannot be computed.
    values: Option<Vec<Value>>,
    /// `None` also if some key cannot be hashed.
    hashes: Option<Vec<u64>>,
    hasher: KeyHasher,
}

impl Keys {
    fn of(context: &mut Context, relation: &Atom, items: &[Value]) -> Self {
        let mut values: Option<Vec<Value>> = None;
        if let Some(key) = KeyExpression::of(context, relation) {
            values = items
                .iter()
                .map(|item| key.compute(context, item))
                .collect();
        }
        let hasher = KeyHasher {
            state: foldhash::fast::RandomState::default(),
            has_singles: values
                .iter()
                .flatten()
                .any(|key| matches!(key, Value::Float32(_))),
        };
        let hashes = match &values {
            Some(values) => values.iter().map(|key| hasher.hash(key)).collect(),
            None => None,
        };
        Self {
            values,
            hashes,
            hasher,
        }
    }

    /// Without hashes, all items have the same, so that every group is tried.
    fn hash(&self, item: usize) -> u64 {
        match &self.hashes {
            Some(hashes) => hashes[item],
            None => 0,
        }
    }

    /// Whether a key has a number so near a rounding boundary that an equal one may lie beyond it.
    fn may_equal_another_hash(&self, item: usize) -> bool {
        let Some(values) = &self.values else {
            return false;
        };
        let numbers = values[item].as_floats().unwrap_or_default();
        numbers
            .iter()
            .any(|&number| self.hasher.is_near_a_boundary(number))
    }

    /// Tells apart close numbers that have one hash. That is much quicker than the relation.
    fn surely_differ(&self, item: usize, other: usize) -> bool {
        let Some(values) = &self.values else {
            return false;
        };
        match (&values[item], &values[other]) {
            (a @ Value::Float(_), b @ Value::Float(_)) => a != b,
            _ => false,
        }
    }
}

/// What a relation compares: the result of `term` with an item in place of `variable`.
struct KeyExpression {
    variable: Atom,
    term: Atom,
    /// `Equal` compares the results of its members, and `Identical` the members themselves.
    is_executed: bool,
}

impl KeyExpression {
    /// The key of a relation that is pure, and has the form `f(a) = f(b)`.
    fn of(context: &mut Context, relation: &Atom) -> Option<Self> {
        let relation = resolve(context, relation).ok()?;
        let (variables, body) = if relation.is_a(LambdaLink) {
            let scope = Scope::of(&relation);
            (scope.variables(), scope.bodies.first()?)
        } else {
            (free_variables(&[&relation]), &relation)
        };
        let ([first, second], [left, right]) = (&variables[..], body.members()) else {
            return None;
        };
        if ![EqualLink, IdenticalLink].contains(&body.atom_type()) || !is_pure(body) {
            return None;
        }

        let [term, other_side] = if mentions(left, first) {
            [left, right]
        } else {
            [right, left]
        };
        if mentions(term, second) {
            return None;
        }
        let mirrored = substitute(term, &[Binding::new(first, second.clone())]).ok()?;
        mirrored.same_content(other_side).then(|| Self {
            variable: first.clone(),
            term: term.clone(),
            is_executed: body.is_a(EqualLink),
        })
    }

    /// The key of an item. If computing it fails, the relation will report that.
    fn compute(&self, context: &mut Context, item: &Value) -> Option<Value> {
        let item = Atom::from_value(item.clone()).ok()?;
        let term = substitute(&self.term, &[Binding::new(&self.variable, item)]).ok()?;
        if !self.is_executed {
            return Some(term.into());
        }
        let checkpoint = context.memo.checkpoint();
        let key = evaluate_to_value(context, &term);
        context.memo.rewind(checkpoint);
        key.ok()
    }
}

fn mentions(term: &Atom, variable: &Atom) -> bool {
    is_among(variable, &free_variables(&[term]))
}

/// Hashes keys by their content, so that those which `Equal` takes for the same have one hash.
struct KeyHasher {
    state: foldhash::fast::RandomState,
    /// Whether numbers are rounded to `f32` first, since some key has that precision.
    has_singles: bool,
}

impl KeyHasher {
    /// `None` for a kind of value that might equal one with another hash.
    fn hash(&self, key: &Value) -> Option<u64> {
        let mut hasher = self.state.build_hasher();
        if let Some(numbers) = key.as_floats() {
            for &number in numbers {
                hasher.write_u64(self.rounded_bits(number));
            }
            return Some(hasher.finish());
        }
        match key {
            Value::Float32(numbers) => {
                for &number in numbers {
                    hasher.write_u64(self.rounded_bits(number.into()));
                }
            }
            Value::Atom(link) if link.is_link() => hasher.write_u32(link.content_hash()),
            Value::Atom(node) => hasher.write(node.name().as_bytes()),
            Value::String(texts) => {
                for text in texts {
                    hasher.write(text.as_bytes());
                }
            }
            Value::Bool(bits) => {
                for &bit in bits {
                    hasher.write_u8(bit.into());
                }
            }
            Value::Void => {}
            _ => return None,
        }
        Some(hasher.finish())
    }

    fn rounded_bits(&self, mut number: f64) -> u64 {
        if self.has_singles {
            number = f64::from(number as f32);
        }
        // Adding zero turns -0 into 0.
        let bits = (number + 0.0).to_bits();
        bits.wrapping_add(1 << (ROUNDED_BITS - 1)) >> ROUNDED_BITS
    }

    fn is_near_a_boundary(&self, number: f64) -> bool {
        let below = f64::from_bits(number.to_bits().wrapping_sub(MAX_ULPS));
        let above = f64::from_bits(number.to_bits().wrapping_add(MAX_ULPS));
        number.is_normal() && self.rounded_bits(below) != self.rounded_bits(above)
    }
}
