//! Intersections and differences of sorted lists without repeats.
//!
//! Lists of like lengths are merged. To count, the merge compares blocks of eight with each other,
//! all pairs at once, which the compiler turns into SIMD. A much longer list is galloped through.

use crate::tuning::GALLOP_RATIO;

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
pub fn count_common<'a>(mut short: &'a [u32], mut long: &'a [u32]) -> usize {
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
