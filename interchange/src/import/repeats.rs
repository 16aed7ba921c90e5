//! Finds the records that name the same atom, and merges their values as `--repeats` says. The
//! first pass keeps a 64-bit hash of each record's names. Those that come twice are found in
//! partitions that fit the cache. The second pass groups only the records with such a hash, by their
//! full names.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;

use atomspace::{Result, Value};
use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};
use opencl_values::{Array, ElementType, Scalar};
use rayon::prelude::*;

use super::batch::{Batch, KeyId, Names, Shape};
use super::sink::{Key, Schema};
use super::{Import, Repeats};
use crate::error::{location, quoted};
use crate::tuning::{BATCH_ROWS, CHUNK_ROWS};
use crate::{Fault, Place};

/// The hashes of all records so far.
#[derive(Default)]
pub struct Fingerprints {
    hasher: RandomState,
    /// The hashes of each batch, sorted by partition.
    batches: Vec<Partitioned>,
}

struct Partitioned {
    hashes: Vec<u64>,
    /// Where each partition starts, and then the number of hashes.
    starts: [u32; PARTITIONS + 1],
}

/// A hash's lowest byte chooses its partition.
const PARTITIONS: usize = 256;

impl Partitioned {
    /// A counting sort.
    fn new(unsorted: &[u64]) -> Self {
        let mut starts = [0; PARTITIONS + 1];
        for &hash in unsorted {
            starts[hash as usize % PARTITIONS + 1] += 1;
        }
        for partition in 0..PARTITIONS {
            starts[partition + 1] += starts[partition];
        }
        let mut hashes = vec![0; unsorted.len()];
        let mut cursors = starts;
        for &hash in unsorted {
            let cursor = &mut cursors[hash as usize % PARTITIONS];
            hashes[*cursor as usize] = hash;
            *cursor += 1;
        }
        Self { hashes, starts }
    }

    fn partition(&self, partition: usize) -> &[u64] {
        &self.hashes[self.starts[partition] as usize..self.starts[partition + 1] as usize]
    }
}

/// The hashes that several records have.
pub struct Repeated {
    hasher: RandomState,
    hashes: HashSet<u64>,
    /// How many records have the hash of an earlier one.
    pub surplus: u64,
}

fn fingerprint(hasher: &RandomState, batch: &Batch, row: usize) -> u64 {
    hasher.hash_one((batch.shape, batch.names(row)))
}

impl Fingerprints {
    pub fn add(&mut self, batch: &Batch) {
        let rows = (0..batch.len()).into_par_iter().with_min_len(CHUNK_ROWS);
        let hash = |row| fingerprint(&self.hasher, batch, row);
        let hashes: Vec<u64> = if batch.bad_rows.is_empty() {
            rows.map(hash).collect()
        } else {
            batch.good_rows().map(hash).collect()
        };
        self.batches.push(Partitioned::new(&hashes));
    }

    pub fn into_repeated(self) -> Repeated {
        let repeats_in = |seen: &mut HashSet<u64>, partition: usize| {
            seen.clear();
            let mut repeats = Vec::new();
            for batch in &self.batches {
                let hashes = batch.partition(partition).iter().copied();
                repeats.extend(hashes.filter(|&hash| !seen.insert(hash)));
            }
            repeats
        };
        let partitions = (0..PARTITIONS).into_par_iter();
        let repeats: Vec<Vec<u64>> = partitions.map_init(HashSet::default, repeats_in).collect();
        Repeated {
            hasher: self.hasher,
            surplus: repeats.iter().map(|hashes| hashes.len() as u64).sum(),
            hashes: repeats.into_iter().flatten().collect(),
        }
    }
}

/// What names a record's atom, apart from its batch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    shape: Shape,
    source: Box<str>,
    relation: Box<str>,
    target: Box<str>,
}

impl Identity {
    pub fn of(batch: &Batch, row: usize) -> Self {
        let Names {
            source,
            relation,
            target,
        } = batch.names(row);
        Self {
            shape: batch.shape,
            source: source.into(),
            relation: relation.into(),
            target: target.into(),
        }
    }

    pub fn is_that_of(&self, batch: &Batch, row: usize) -> bool {
        self.shape == batch.shape && self.names() == batch.names(row)
    }

    fn names(&self) -> Names<'_> {
        Names {
            source: &self.source,
            relation: &self.relation,
            target: &self.target,
        }
    }
}

/// The records of one atom.
struct Group {
    /// How many groups there were before this one.
    order: usize,
    /// Where its first record is.
    path: Arc<Path>,
    place: Place,
    records: usize,
    /// One cell for each key, sorted by key. With `--repeats list`, every cell in the order of the
    /// file.
    cells: Vec<GroupCell>,
}

struct GroupCell {
    key: KeyId,
    /// Which of the group's records it comes from.
    record: usize,
    value: Value,
}

/// Groups the repeated records, and merges their cells.
pub struct Merger<'a> {
    how: Option<Repeats>,
    schema: &'a Schema,
    keys: &'a [Key],
    repeated: Repeated,
    groups: HashMap<Identity, Group>,
}

impl<'a> Merger<'a> {
    pub fn new(import: &Import, schema: &'a Schema, keys: &'a [Key], repeated: Repeated) -> Self {
        let how = import.repeats.or(schema.has_sets.then_some(Repeats::List));
        Self {
            how,
            schema,
            keys,
            repeated,
            groups: HashMap::default(),
        }
    }

    /// Takes a typed batch. Values that cannot be merged are an error.
    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        if self.keys.is_empty() || self.repeated.hashes.is_empty() {
            return Ok(());
        }
        let Repeated { hasher, hashes, .. } = &self.repeated;
        let is_repeated = |&row: &usize| hashes.contains(&fingerprint(hasher, batch, row));
        let rows: Vec<usize> = batch.good_rows().filter(is_repeated).collect();
        for (&row, values) in rows.iter().zip(batch.values_of(&rows)) {
            let order = self.groups.len();
            let group = self
                .groups
                .entry(Identity::of(batch, row))
                .or_insert_with(|| Group {
                    order,
                    path: batch.path.clone(),
                    place: batch.place(row),
                    records: 0,
                    cells: Vec::new(),
                });
            for (key, value) in values {
                if !group.merge(self.how, key, value) {
                    let earlier = location(&group.path, Some(group.place));
                    let fault = self.conflict(batch.atom_text(row)?, key, earlier);
                    return Err(fault.at(&batch.path, batch.place(row)));
                }
            }
            group.records += 1;
        }
        Ok(())
    }

    fn conflict(&self, atom: String, key: KeyId, earlier: String) -> Fault {
        let key = self.keys[key.index()].name.clone();
        if self.how == Some(Repeats::Sum) {
            let cause = format!(
                "{} of {atom} cannot be added to that at {earlier}",
                quoted(&key)
            );
            return Fault::mismatch(cause, "leave it out with --ignore, or give --repeats list");
        }
        let other_help = if self.schema.is_named_by_default {
            "; or --as edges, if a row relates two things"
        } else {
            ""
        };
        Fault::Repeated {
            atom,
            key,
            earlier: format!("at {earlier}"),
            other_help,
        }
    }

    /// How many good records repeat an earlier one, if records have been grouped.
    pub fn surplus(&self) -> Option<u64> {
        let surplus = self.groups.values().map(|group| group.records as u64 - 1);
        (!self.keys.is_empty()).then(|| surplus.sum())
    }

    /// One record for each group, with its final values.
    pub fn into_batches(self) -> Vec<Batch> {
        let mut groups: Vec<(Identity, Group)> = self.groups.into_iter().collect();
        groups.sort_unstable_by_key(|(_, group)| group.order);
        let mut batches: Vec<Batch> = Vec::new();
        for (identity, group) in groups {
            let has_room =
                |batch: &Batch| batch.shape == identity.shape && batch.len() < BATCH_ROWS;
            if !batches.last().is_some_and(has_room) {
                batches.push(Batch::new(group.path.clone(), identity.shape));
            }
            let batch = batches.last_mut().expect("one was just made");
            let row = batch.push(group.place, identity.names());
            let mut lists = BTreeMap::<KeyId, Vec<Value>>::new();
            for GroupCell { key, record, value } in group.cells {
                if self.how == Some(Repeats::List) && group.records > 1 {
                    let list = lists
                        .entry(key)
                        .or_insert_with(|| vec![Value::Void; group.records]);
                    list[record] = value;
                } else {
                    batch.column(key).values.push(row, value);
                }
            }
            for (key, list) in lists {
                batch
                    .column(key)
                    .values
                    .push(row, listed(list, self.schema.has_sets));
            }
        }
        batches
    }
}

impl Group {
    /// Merges a cell of the group's next record. Returns `false` if it conflicts with an earlier
    /// one.
    fn merge(&mut self, how: Option<Repeats>, key: KeyId, value: Value) -> bool {
        let cell = GroupCell {
            key,
            record: self.records,
            value,
        };
        if how == Some(Repeats::List) {
            self.cells.push(cell);
            return true;
        }
        let known = match self.cells.binary_search_by_key(&key, |known| known.key) {
            Ok(index) => &mut self.cells[index].value,
            Err(index) => {
                self.cells.insert(index, cell);
                return true;
            }
        };
        match how {
            Some(Repeats::First) => {}
            Some(Repeats::Last) => *known = cell.value,
            Some(Repeats::Sum | Repeats::Count) if is_numeric(known) => {
                let Some(total) = sum(known, &cell.value) else {
                    return false;
                };
                *known = total;
            }
            _ => return is_identical(known, &cell.value),
        }
        true
    }
}

fn is_numeric(value: &Value) -> bool {
    matches!(
        value,
        Value::Float(_) | Value::Float32(_) | Value::Foreign(_)
    )
}

/// The elementwise sum, if the two are alike and it fits their element type. NaN is a missing
/// number.
fn sum(left: &Value, right: &Value) -> Option<Value> {
    match (left, right) {
        (Value::Float(left), Value::Float(right)) if left.len() == right.len() => Some(
            Value::Float(left.iter().zip(right).map(|(&a, &b)| add(a, b)).collect()),
        ),
        (Value::Float32(left), Value::Float32(right)) if left.len() == right.len() => {
            let sums = left
                .iter()
                .zip(right)
                .map(|(&a, &b)| add(a.into(), b.into()) as f32);
            Some(Value::Float32(sums.collect()))
        }
        _ => {
            let [left, right] = alike_arrays(left, right)?;
            let sums = left
                .scalars()
                .ok()?
                .zip(right.scalars().ok()?)
                .map(|pair| match pair {
                    (Scalar::Integer(a), Scalar::Integer(b)) => Scalar::Integer(a + b),
                    (Scalar::Complex(a, b), Scalar::Complex(c, d)) => Scalar::Complex(a + c, b + d),
                    (a, b) => Scalar::Real(add(a.to_f64(), b.to_f64())),
                });
            let flat = Array::from_scalars(left.element_type(), sums).ok()?;
            Some(flat.reshape(left.shape()).ok()?.into())
        }
    }
}

fn add(a: f64, b: f64) -> f64 {
    if a.is_nan() {
        b
    } else if b.is_nan() {
        a
    } else {
        a + b
    }
}

/// The two values as arrays, if they have the same element type and shape.
fn alike_arrays<'a>(left: &'a Value, right: &'a Value) -> Option<[&'a Array; 2]> {
    let left = left.downcast_ref::<Array>()?;
    let right = right.downcast_ref::<Array>()?;
    let are_alike = left.element_type() == right.element_type() && left.shape() == right.shape();
    are_alike.then_some([left, right])
}

/// Whether two values agree exactly. `==` would let the last bits of floats differ.
fn is_identical(left: &Value, right: &Value) -> bool {
    fn all_pairs<T>(left: &[T], right: &[T], test: impl Fn(&T, &T) -> bool) -> bool {
        left.len() == right.len() && left.iter().zip(right).all(|(a, b)| test(a, b))
    }
    match (left, right) {
        (Value::Float(left), Value::Float(right)) => {
            all_pairs(left, right, |a, b| a == b || (a.is_nan() && b.is_nan()))
        }
        (Value::Float32(left), Value::Float32(right)) => {
            all_pairs(left, right, |a, b| a == b || (a.is_nan() && b.is_nan()))
        }
        (Value::Link(left), Value::Link(right)) => all_pairs(left, right, is_identical),
        (Value::Foreign(_), _) | (_, Value::Foreign(_)) => {
            let bytes = |array: &Array| {
                array
                    .cast(ElementType::U8)
                    .and_then(|flat| flat.read::<u8>())
            };
            let pair = alike_arrays(left, right).map(|arrays| arrays.map(bytes));
            matches!(pair, Some([Ok(left), Ok(right)]) if left[..] == right[..])
        }
        _ => left == right,
    }
}

/// One vector if the items are single numbers, texts or truth values, and else a `LinkValue`.
/// A void item is a record without a cell, and keeps its place so that lists stay aligned.
fn listed(items: Vec<Value>, is_set: bool) -> Value {
    fn singles<T>(items: &[Value], single: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
        items.iter().map(single).collect()
    }
    let number = |item: &Value| match item {
        Value::Void => Some(f64::NAN),
        Value::Float(numbers) if numbers.len() == 1 => Some(numbers[0]),
        _ => None,
    };
    let text = |item: &Value| match item {
        Value::Void => Some(String::new()),
        Value::String(texts) if texts.len() == 1 => Some(texts[0].clone()),
        _ => None,
    };
    let bit = |item: &Value| match item {
        Value::Bool(bits) if bits.len() == 1 => Some(bits[0]),
        _ => None,
    };
    if let Some(mut texts) = singles(&items, text) {
        if is_set {
            texts.sort_unstable();
            texts.dedup();
        }
        return texts.into();
    }
    if let Some(numbers) = singles(&items, number) {
        return numbers.into();
    }
    match singles(&items, bit) {
        Some(bits) => bits.into(),
        None => items.into(),
    }
}
