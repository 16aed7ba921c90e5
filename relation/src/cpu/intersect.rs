//! Intersections and differences of sorted lists without repeats.
//!
//! Lists of like lengths are merged. To count, the merge compares blocks of eight with each other,
//! all pairs at once, which the compiler turns into SIMD. A much longer list is galloped through.
//! A list that several rows share is marked in a bitmap, so that it is read once and not for each.

use crate::tuning::{BITMAP_GALLOP_RATIO, GALLOP_RATIO};

const BLOCK: usize = 8;

/// The part of `list` from its first id that is `id` or more, by exponential search.
#[inline(always)]
fn gallop(list: &[u32], id: u32) -> &[u32] {
    let mut end = BLOCK;
    while end < list.len() && list[end - 1] < id {
        end *= 2;
    }
    let skipped = list[..end.min(list.len())].partition_point(|own| *own < id);
    &list[skipped..]
}

/// How many ids are in both lists.
#[inline(always)]
fn count_common<'a>(mut short: &'a [u32], mut long: &'a [u32]) -> usize {
    if short.len() > long.len() {
        std::mem::swap(&mut short, &mut long);
    }
    let mut count = 0;
    if long.len() < GALLOP_RATIO * short.len() {
        let mut lane_counts = [0_u32; BLOCK];
        while let (Some(left), Some(right)) =
            (short.first_chunk::<BLOCK>(), long.first_chunk::<BLOCK>())
        {
            for id in left {
                for lane in 0..BLOCK {
                    lane_counts[lane] += u32::from(right[lane] == *id);
                }
            }
            short = &short[BLOCK * usize::from(left[BLOCK - 1] <= right[BLOCK - 1])..];
            long = &long[BLOCK * usize::from(right[BLOCK - 1] <= left[BLOCK - 1])..];
        }
        count = lane_counts.iter().sum::<u32>() as usize;
        if short.len() > long.len() {
            std::mem::swap(&mut short, &mut long);
        }
    }

    if long.len() <= 4 * BLOCK {
        for id in short {
            count += long.iter().map(|own| u32::from(own == id)).sum::<u32>() as usize;
        }
        return count;
    }
    for id in short {
        long = gallop(long, *id);
        count += usize::from(long.first() == Some(id));
    }
    count
}

/// For each row, how many ids are in both of its lists.
#[inline(always)]
pub fn count_common_by_row<'a>(
    mut shared: &'a [&'a [u32]],
    mut others: &'a [&'a [u32]],
) -> Vec<usize> {
    let is_same = |left: &&[u32], right: &&[u32]| std::ptr::eq(*left, *right);
    if shared.chunk_by(is_same).count() > others.chunk_by(is_same).count() {
        std::mem::swap(&mut shared, &mut others);
    }

    let mut counts = Vec::with_capacity(shared.len());
    let mut bitmap = Bitmap::default();
    for run in shared.chunk_by(is_same) {
        let list = run[0];
        let partners = &others[counts.len()..][..run.len()];
        if !bitmap.pays_for(list, partners) {
            for partner in partners {
                counts.push(count_common(list, partner));
            }
            continue;
        }
        bitmap.mark(list);
        for partner in partners {
            counts.push(if partner.len() < BITMAP_GALLOP_RATIO * list.len() {
                bitmap.count_marked(partner)
            } else {
                count_common(list, partner)
            });
        }
        bitmap.unmark(list);
    }
    counts
}

/// The ids of one list that is not empty.
#[derive(Default)]
struct Bitmap {
    words: Vec<u32>,
    first_id: u32,
    last_id: u32,
}

impl Bitmap {
    /// Whether marking a list takes less than merging it with each of its partners.
    #[inline(always)]
    fn pays_for(&self, list: &[u32], partners: &[&[u32]]) -> bool {
        if list.len() < BLOCK || partners.len() < 2 {
            return false;
        }
        let span = (list[list.len() - 1] - list[0]) as usize;
        let new_words = (span / 32 + 1).saturating_sub(self.words.len());
        let entries: usize = partners.iter().map(|partner| partner.len()).sum();
        entries >= list.len() / 8 + new_words / 8
    }

    #[inline(always)]
    fn mark(&mut self, list: &[u32]) {
        self.first_id = list[0];
        self.last_id = list[list.len() - 1];
        let len = (self.last_id - self.first_id) as usize / 32 + 1;
        self.words.resize(len.max(self.words.len()), 0);
        for id in list {
            let bit = id - self.first_id;
            self.words[bit as usize / 32] |= 1 << (bit % 32);
        }
    }

    #[inline(always)]
    fn unmark(&mut self, list: &[u32]) {
        for id in list {
            self.words[(id - self.first_id) as usize / 32] = 0;
        }
    }

    #[inline(always)]
    fn count_marked(&self, mut ids: &[u32]) -> usize {
        if ids.last().is_some_and(|last| *last > self.last_id) {
            ids = &ids[..ids.partition_point(|id| *id <= self.last_id)];
        }
        let Some(last_word) = self.words.len().checked_sub(1) else {
            return 0;
        };
        let mut count = 0;
        for id in gallop(ids, self.first_id) {
            let bit = id - self.first_id;
            // The bound is never reached, but spares the loop a branch.
            count += self.words[(bit as usize / 32).min(last_word)] >> (bit % 32) & 1;
        }
        count as usize
    }
}

/// Keeps the ids that are in `other`, or with `is_wanted` false those that are not.
#[inline(always)]
pub fn retain_by(ids: &mut Vec<u32>, mut other: &[u32], is_wanted: bool) {
    let mut kept = 0;
    let mut next = 0;
    if other.len() < GALLOP_RATIO / 4 * ids.len() {
        let mut position = 0;
        while next < ids.len() && position < other.len() {
            let id = ids[next];
            let other_id = other[position];
            ids[kept] = id;
            kept += usize::from(if is_wanted {
                id == other_id
            } else {
                id < other_id
            });
            next += usize::from(id <= other_id);
            position += usize::from(other_id <= id);
        }
        other = &other[position..];
    }
    for index in next..ids.len() {
        let id = ids[index];
        other = gallop(other, id);
        ids[kept] = id;
        kept += usize::from((other.first() == Some(&id)) == is_wanted);
    }
    ids.truncate(kept);
}
