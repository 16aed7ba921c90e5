//! Sorts rows and builds tries on the CPU, by a radix sort on all cores.
//!
//! Each row is packed into one integer. A first pass parts the rows into buckets by the high bits of
//! their first column (MSD). Each bucket is then sorted within the cache from its low bits up (LSD),
//! and becomes a stretch of each level. Rows of more than 128 bits are sorted by comparison.

use std::ops::{BitOr, Range, Shl, Shr};

use rayon::prelude::*;

use crate::batch::gather;
use crate::simd::vectorized;
use crate::trie::{RankTable, Trie, TrieLayout};
use crate::tuning::{
    BUCKET_LEN, MAX_BUCKET_BITS, MAX_DIGIT_BITS, MIN_RADIX_SORT_ROWS, SORT_CHUNK_LEN,
    SPARE_SORT_BITS,
};

/// The part of one level that one bucket gives.
#[derive(Default)]
struct Stretch {
    values: Vec<u32>,
    /// Where each value's children start in the bucket's next stretch. The last level has none.
    offsets: Vec<u32>,
}

/// One stretch for each level.
type Bucket = Vec<Stretch>;

/// A packed row.
trait Key:
    Copy
    + Ord
    + Send
    + Sync
    + From<u32>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn low_word(self) -> u32;

    /// The lowest `count` bits, of which there are 1 to 32.
    #[inline(always)]
    fn low_bits(self, count: u32) -> u32 {
        self.low_word() & (u32::MAX >> (32 - count))
    }
}

impl Key for u64 {
    #[inline(always)]
    fn low_word(self) -> u32 {
        self as u32
    }
}

impl Key for u128 {
    #[inline(always)]
    fn low_word(self) -> u32 {
        self as u32
    }
}

/// A column, with the bits that its ids take once the least is subtracted.
struct Field<'a> {
    ids: &'a [u32],
    least: u32,
    bits: u32,
}

/// Some rows, in the order of their buckets.
struct Chunk<K> {
    keys: Vec<K>,
    /// Where each bucket ends.
    ends: Vec<u32>,
}

impl<'a> Field<'a> {
    fn new(ids: &'a [u32]) -> Self {
        let bounds_of = |ids: &[u32]| {
            vectorized(
                #[inline(always)]
                || {
                    let mut least = u32::MAX;
                    let mut greatest = 0;
                    for &id in ids {
                        least = least.min(id);
                        greatest = greatest.max(id);
                    }
                    [least, greatest]
                },
            )
        };
        let [least, greatest] = if ids.len() <= SORT_CHUNK_LEN {
            bounds_of(ids)
        } else {
            let bounds = ids.par_chunks(SORT_CHUNK_LEN).map(bounds_of);
            bounds.reduce(|| [u32::MAX, 0], widen)
        };
        Self {
            ids,
            least,
            bits: greatest.saturating_sub(least).max(1).ilog2() + 1,
        }
    }
}

fn widen([least, greatest]: [u32; 2], [other_least, other_greatest]: [u32; 2]) -> [u32; 2] {
    [least.min(other_least), greatest.max(other_greatest)]
}

/// Indexes rows, given as one column or more, in this order. Equal rows count once.
pub(crate) fn build_trie(columns: &[&[u32]]) -> Trie {
    let fields: Vec<Field<'_>> = columns.iter().map(|ids| Field::new(ids)).collect();
    let buckets = match (&fields[..], total_bits(&fields)) {
        ([field], bits) if (1_u64 << bits) / 256 <= field.ids.len() as u64 => {
            vec![vec![mark_in_bitmap(field)]]
        }
        (_, ..=64) => radix_sort::<u64, _>(&fields, into_levels),
        (_, ..=128) => radix_sort::<u128, _>(&fields, into_levels),
        _ => vec![comparison_sort(columns)],
    };
    assemble(&buckets)
}

/// Sorts rows, given as one column or more. Equal rows stay.
pub fn sort_rows(columns: &[&[u32]]) -> Vec<Vec<u32>> {
    let fields: Vec<Field<'_>> = columns.iter().map(|ids| Field::new(ids)).collect();
    match total_bits(&fields) {
        ..=64 => unpack(
            &radix_sort::<u64, _>(&fields, |keys, _| keys.clone()),
            &fields,
        ),
        65..=128 => unpack(
            &radix_sort::<u128, _>(&fields, |keys, _| keys.clone()),
            &fields,
        ),
        _ => {
            let rows = sorted_row_numbers(columns);
            columns.par_iter().map(|ids| gather(ids, &rows)).collect()
        }
    }
}

/// The columns of all buckets' rows.
fn unpack<K: Key>(buckets: &[Vec<K>], fields: &[Field<'_>]) -> Vec<Vec<u32>> {
    let mut columns = Vec::with_capacity(fields.len());
    let mut shift = total_bits(fields);
    for field in fields {
        shift -= field.bits;
        let mut column = vec![0; field.ids.len()];
        let mut rest = &mut column[..];
        let mut parts = Vec::with_capacity(buckets.len());
        for keys in buckets {
            parts.push(rest.split_off_mut(..keys.len()).unwrap_or_default());
        }
        parts.into_par_iter().zip(buckets).for_each(|(ids, keys)| {
            for (id, &key) in ids.iter_mut().zip(keys) {
                *id = field.least + (key >> shift).low_bits(field.bits);
            }
        });
        columns.push(column);
    }
    columns
}

fn total_bits(fields: &[Field<'_>]) -> u32 {
    fields.iter().map(|field| field.bits).sum()
}

/// The one level of a column whose ids lie close together.
fn mark_in_bitmap(field: &Field<'_>) -> Stretch {
    let mut bitmap = vec![0_u64; (1_u64 << field.bits).div_ceil(64) as usize];
    for id in field.ids {
        let bit = id - field.least;
        bitmap[bit as usize / 64] |= 1 << (bit % 64);
    }
    let mut stretch = Stretch::default();
    for (index, mut bits) in bitmap.into_iter().enumerate() {
        while bits != 0 {
            let bit = 64 * index as u32 + bits.trailing_zeros();
            stretch.values.push(field.least + bit);
            bits &= bits - 1;
        }
    }
    stretch
}

/// What `convert` makes of each bucket's sorted keys.
fn radix_sort<K: Key, T: Send>(
    fields: &[Field<'_>],
    convert: impl Fn(&mut Vec<K>, &[Field<'_>]) -> T + Sync,
) -> Vec<T> {
    let rows = fields[0].ids.len();
    if rows > SORT_CHUNK_LEN && ascend(fields) {
        let convert_rows = |keys: &mut Vec<K>, rows| {
            pack(fields, rows, keys);
            convert(keys, fields)
        };
        let buckets = cut_between_keys(fields[0].ids).into_par_iter();
        return buckets.map_init(Vec::new, convert_rows).collect();
    }

    // The sort is stable, so a last column that ascends already needs no pass.
    let last = &fields[fields.len() - 1];
    let sorted_bits = if last.ids.is_sorted() { last.bits } else { 0 };
    let finish = |keys: &mut Vec<K>, spare: &mut Vec<K>, unsorted_end: u32| {
        sort_by_bits(keys, spare, sorted_bits.min(unsorted_end), unsorted_end);
        convert(keys, fields)
    };

    // A key's rows must all be in one bucket.
    let bucket_bits = (rows / BUCKET_LEN).max(1).ilog2();
    let bucket_bits = bucket_bits.min(MAX_BUCKET_BITS).min(fields[0].bits);
    let shift = total_bits(fields) - bucket_bits;
    if bucket_bits == 0 {
        let mut keys = Vec::new();
        pack(fields, 0..rows, &mut keys);
        return vec![finish(&mut keys, &mut Vec::new(), shift)];
    }

    let partition = |packed: &mut Vec<K>, index: usize| {
        let start = index * SORT_CHUNK_LEN;
        pack(fields, start..rows.min(start + SORT_CHUNK_LEN), packed);
        let mut chunk = Chunk {
            keys: vec![K::from(0); packed.len()],
            ends: vec![0; 1 << bucket_bits],
        };
        counting_sort(packed, &mut chunk.keys, shift, &mut chunk.ends);
        chunk
    };
    let chunks: Vec<Chunk<K>> = (0..rows.div_ceil(SORT_CHUNK_LEN))
        .into_par_iter()
        .map_init(Vec::new, partition)
        .collect();

    let sort_bucket = |[keys, spare]: &mut [Vec<K>; 2], bucket: usize| {
        keys.clear();
        for chunk in &chunks {
            let start = chunk.ends[..bucket].last().copied().unwrap_or(0);
            keys.extend_from_slice(&chunk.keys[start as usize..chunk.ends[bucket] as usize]);
        }
        finish(keys, spare, shift)
    };
    (0..1_usize << bucket_bits)
        .into_par_iter()
        .map_init(Default::default, sort_bucket)
        .collect()
}

/// Whether the rows are sorted already.
fn ascend(fields: &[Field<'_>]) -> bool {
    let follows = |row: usize| {
        for Field { ids, .. } in fields {
            if ids[row - 1] != ids[row] {
                return ids[row - 1] < ids[row];
            }
        }
        true
    };
    let rows = fields[0].ids.len();
    let chunks = (1..rows).into_par_iter().step_by(SORT_CHUNK_LEN);
    chunks.all(|start| (start..rows.min(start + SORT_CHUNK_LEN)).all(follows))
}

/// Ranges of a sorted column, none of which ends within a run of one id.
fn cut_between_keys(ids: &[u32]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    while start < ids.len() {
        let last = ids[ids.len().min(start + SORT_CHUNK_LEN) - 1];
        let end = ids.partition_point(|id| *id <= last);
        ranges.push(start..end);
        start = end;
    }
    ranges
}

/// Fills `keys` with some rows. The first column has the highest bits.
fn pack<K: Key>(fields: &[Field<'_>], rows: Range<usize>, keys: &mut Vec<K>) {
    keys.clear();
    keys.resize(rows.len(), K::from(0));
    for field in fields {
        for (key, id) in keys.iter_mut().zip(&field.ids[rows.clone()]) {
            *key = *key << field.bits | K::from(id - field.least);
        }
    }
}

/// Sorts keys that agree from the bit `end` on, and ascend already in the bits before `start`.
///
/// Passes over the highest of the bits between put nearly all keys in order. The rest are compared.
fn sort_by_bits<K: Key>(keys: &mut Vec<K>, spare: &mut Vec<K>, start: u32, end: u32) {
    if keys.len() < MIN_RADIX_SORT_ROWS {
        keys.sort_unstable();
        return;
    }
    let max_digit_bits = MAX_DIGIT_BITS.min(keys.len().ilog2());
    let passes = (end - start)
        .min(keys.len().ilog2() + SPARE_SORT_BITS)
        .div_ceil(max_digit_bits);
    let digit_bits = (end - start).div_ceil(passes.max(1)).min(max_digit_bits);
    let lowest = end.saturating_sub(passes * digit_bits).max(start);
    let mut ends = vec![0; 1 << digit_bits];
    spare.resize(keys.len(), K::from(0));
    for pass in 0..passes {
        counting_sort(keys, spare, lowest + pass * digit_bits, &mut ends);
        std::mem::swap(keys, spare);
    }
    if lowest > start {
        for ties in keys.chunk_by_mut(|left, right| *left >> lowest == *right >> lowest) {
            ties.sort_unstable();
        }
    }
}

/// A stable sort by one digit. `ends` has a power of two of places, one for each digit.
fn counting_sort<K: Key>(keys: &[K], sorted: &mut [K], shift: u32, ends: &mut [u32]) {
    let mask = ends.len() - 1;
    let ends = &mut ends[..=mask];
    ends.fill(0);
    for &key in keys {
        ends[(key >> shift).low_word() as usize & mask] += 1;
    }
    let mut total = 0;
    for end in &mut *ends {
        total += std::mem::replace(end, total);
    }
    for &key in keys {
        let end = &mut ends[(key >> shift).low_word() as usize & mask];
        sorted[*end as usize] = key;
        *end += 1;
    }
}

/// Makes levels of sorted rows, from the last. Each is what is left when repeats are removed.
fn into_levels<K: Key>(keys: &mut Vec<K>, fields: &[Field<'_>]) -> Bucket {
    let mut levels = Bucket::with_capacity(fields.len());
    keys.dedup();
    let mut offsets = Vec::new();
    for (level, field) in fields.iter().enumerate().rev() {
        let id_of = |key: &K| field.least + key.low_bits(field.bits);
        levels.push(Stretch {
            values: keys.iter().map(id_of).collect(),
            offsets: std::mem::take(&mut offsets),
        });
        if level > 0 {
            offsets = keep_prefixes(keys, field.bits);
        }
    }
    levels.reverse();
    levels
}

/// Drops the lowest bits of sorted keys, and then the repeats. Returns where each first was.
fn keep_prefixes<K: Key>(keys: &mut Vec<K>, bits: u32) -> Vec<u32> {
    let mut starts = vec![0; keys.len()];
    let mut previous = None;
    let mut len = 0;
    for position in 0..keys.len() {
        let prefix = keys[position] >> bits;
        keys[len] = prefix;
        starts[len] = position as u32;
        len += usize::from(previous != Some(prefix));
        previous = Some(prefix);
    }
    keys.truncate(len);
    starts.truncate(len);
    starts.shrink_to_fit();
    starts
}

fn sorted_row_numbers(columns: &[&[u32]]) -> Vec<u32> {
    let ids_of = |row: u32| columns.iter().map(move |column| column[row as usize]);
    let mut rows: Vec<u32> = (0..columns[0].len() as u32).collect();
    rows.par_sort_unstable_by(|&left, &right| ids_of(left).cmp(ids_of(right)));
    rows
}

/// Any number of levels, by sorting the rows' numbers.
fn comparison_sort(columns: &[&[u32]]) -> Bucket {
    let ids_of = |row: u32| columns.iter().map(move |column| column[row as usize]);
    let mut levels: Bucket = columns.iter().map(|_| Stretch::default()).collect();
    let mut previous = None;
    for row in sorted_row_numbers(columns) {
        let shared_levels = match previous {
            Some(previous) => ids_of(previous)
                .zip(ids_of(row))
                .take_while(|(earlier, later)| earlier == later)
                .count(),
            None => 0,
        };
        for level in shared_levels..columns.len() {
            if let Some(next) = levels.get(level + 1) {
                let start = next.values.len() as u32;
                levels[level].offsets.push(start);
            }
            levels[level].values.push(columns[level][row as usize]);
        }
        previous = Some(row);
    }
    levels
}

/// Words of a trie that one bucket fills: its own, each plus `base`.
struct Transfer<'a> {
    from: &'a [u32],
    to: &'a mut [u32],
    base: u32,
}

impl<'a> Transfer<'a> {
    /// Takes its target from the start of `words`.
    fn new(from: &'a [u32], words: &mut &'a mut [u32], base: u32) -> Self {
        let to = words.split_off_mut(..from.len());
        Self {
            from,
            to: to.expect("the layout has room for each level"),
            base,
        }
    }

    fn run(self) {
        for (to, from) in self.to.iter_mut().zip(self.from) {
            *to = from + self.base;
        }
    }
}

/// Puts the buckets' stretches one after another.
fn assemble(buckets: &[Bucket]) -> Trie {
    let mut lens = vec![0; buckets[0].len()];
    for bucket in buckets {
        for (len, stretch) in lens.iter_mut().zip(bucket) {
            *len += stretch.values.len() as u32;
        }
    }
    let keys = || buckets.iter().flat_map(|bucket| &bucket[0].values).copied();
    let layout = TrieLayout::new(
        &lens,
        keys().next().unwrap_or(0),
        keys().next_back().unwrap_or(0),
    );

    let mut words = vec![0; layout.word_count];
    let (pairs, mut rest) = words.split_at_mut(layout.levels[0].values as usize);
    let mut transfers = Vec::with_capacity(2 * lens.len() * buckets.len());
    for level in 0..lens.len() {
        for bucket in buckets {
            transfers.push(Transfer::new(&bucket[level].values, &mut rest, 0));
        }
        if level + 1 < lens.len() {
            let mut children = 0;
            for bucket in buckets {
                transfers.push(Transfer::new(&bucket[level].offsets, &mut rest, children));
                children += bucket[level + 1].values.len() as u32;
            }
            transfers.push(Transfer::new(&[0], &mut rest, children));
        }
    }

    if buckets.len() == 1 {
        transfers.into_iter().for_each(Transfer::run);
        write_rank_table(keys(), layout.rank_table, pairs);
    } else {
        rayon::join(
            || write_rank_table(keys(), layout.rank_table, pairs),
            || transfers.into_par_iter().for_each(Transfer::run),
        );
    }
    Trie::from_words(layout, words.into())
}

fn write_rank_table(keys: impl Iterator<Item = u32>, table: RankTable, pairs: &mut [u32]) {
    if table.len == 0 {
        return;
    }
    // The word that is being filled stays in a register.
    let mut word = 0;
    let mut bits = 0;
    keys.for_each(|key| {
        let bit = key - table.first_id;
        bits = if bit / 32 == word { bits } else { 0 } | 1 << (bit % 32);
        word = bit / 32;
        pairs[2 * word as usize] = bits;
    });
    let mut count = 0;
    for pair in pairs.chunks_exact_mut(2) {
        pair[1] = count;
        count += pair[0].count_ones();
    }
}
