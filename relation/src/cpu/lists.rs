//! One step on one batch: finds each row's lists, and the values that are in all of them.
//!
//! All rows' lists are looked up first, a lookup at a time, so that their cache misses overlap.

use std::ops::Range;

use smallvec::SmallVec;

use super::intersect::{count_common_by_row, retain_by};
use crate::batch::{Batch, gather};
use crate::plan::{Lookup, Step};
use crate::simd::vectorized;
use crate::trie::TrieView;

/// The lists of one lookup.
struct Located<'a> {
    trie: TrieView<'a>,
    is_source: bool,
    /// One for each row. There are none if the lookup has no keys.
    lists: Vec<&'a [u32]>,
    all_keys: Option<&'a [u32]>,
}

impl<'a> Located<'a> {
    #[inline(always)]
    fn new(lookup: &'a Lookup, batch: &Batch, is_source: bool) -> Self {
        let trie = lookup.trie.view();
        let mut lists = Vec::new();
        let mut all_keys = None;
        match *lookup.keys {
            [] => all_keys = Some(trie.list(&[])),
            [column] => {
                lists.reserve_exact(batch.len());
                for &id in &batch.columns[column] {
                    lists.push(trie.list(&[id]));
                }
            }
            _ => {
                for row in 0..batch.len() {
                    let ids = lookup.keys.iter().map(|&column| batch.columns[column][row]);
                    lists.push(trie.list(&SmallVec::<[u32; 4]>::from_iter(ids)));
                }
            }
        }
        Self {
            trie,
            is_source,
            lists,
            all_keys,
        }
    }

    #[inline(always)]
    fn list(&self, row: usize) -> &'a [u32] {
        match self.all_keys {
            Some(keys) => keys,
            None => self.lists[row],
        }
    }

    /// Whether this lookup lets the id pass.
    #[inline(always)]
    fn admits(&self, row: usize, id: u32) -> bool {
        let is_listed = match self.all_keys {
            Some(_) => self.trie.rank(id).is_some(),
            None => self.lists[row].binary_search(&id).is_ok(),
        };
        is_listed == self.is_source
    }
}

struct FactorView<'a> {
    trie: TrieView<'a>,
    weights: Option<&'a [u64]>,
    least: u64,
}

/// The shortest list among a row's sources.
#[derive(Clone, Copy)]
pub(crate) struct Candidates<'a> {
    pub source: usize,
    pub ids: &'a [u32],
}

pub(crate) struct Lists<'a> {
    batch: &'a Batch,
    source_count: usize,
    /// The sources, and then the exclusions.
    lookups: SmallVec<[Located<'a>; 3]>,
    not_equal: &'a [usize],
    factors: SmallVec<[FactorView<'a>; 2]>,
}

impl<'a> Lists<'a> {
    /// A factor whose message is not among `messages` weighs its keys by their lists' lengths.
    pub fn new(step: &'a Step, batch: &'a Batch, messages: &'a [Vec<u64>]) -> Self {
        let mut lookups = SmallVec::new();
        vectorized(
            #[inline(always)]
            || {
                for (index, lookup) in step.lookups().enumerate() {
                    lookups.push(Located::new(lookup, batch, index < step.sources.len()));
                }
            },
        );
        let mut factors = SmallVec::new();
        for factor in &step.factors {
            let message = factor.message.and_then(|index| messages.get(index));
            factors.push(FactorView {
                trie: factor.trie.view(),
                weights: message.map(Vec::as_slice),
                least: u64::from(factor.is_optional),
            });
        }
        Self {
            batch,
            source_count: step.sources.len(),
            lookups,
            not_equal: &step.not_equal,
            factors,
        }
    }

    #[inline(always)]
    pub fn shortest(&self, row: usize) -> Candidates<'a> {
        let mut shortest = Candidates {
            source: 0,
            ids: self.lookups[0].list(row),
        };
        for source in 1..self.source_count {
            let ids = self.lookups[source].list(row);
            if ids.len() < shortest.ids.len() {
                shortest = Candidates { source, ids };
            }
        }
        shortest
    }

    /// Whether the id is a value of the variable, for this row.
    pub fn admits(&self, row: usize, id: u32) -> bool {
        self.is_in_lists(row, id) && self.weight_of(row, id) > 0
    }

    #[inline(always)]
    fn is_in_lists(&self, row: usize, id: u32) -> bool {
        self.passes_others(row, id, None)
    }

    /// Whether each lookup lets the id pass, but for that which it was taken from.
    #[inline(always)]
    fn passes_others(&self, row: usize, id: u32, source: Option<usize>) -> bool {
        for (index, lookup) in self.lookups.iter().enumerate() {
            if Some(index) != source && !lookup.admits(row, id) {
                return false;
            }
        }
        true
    }

    /// The product of the factors, or 0 if the id fails an inequality.
    #[inline(always)]
    fn weight_of(&self, row: usize, id: u32) -> u64 {
        for &column in self.not_equal {
            if self.batch.columns[column][row] == id {
                return 0;
            }
        }
        let mut product = 1_u64;
        for factor in &self.factors {
            let weight = match (factor.trie.rank(id), factor.weights) {
                (None, _) => 0,
                (Some(rank), Some(weights)) => weights[rank],
                (Some(rank), None) => factor.trie.children(0, rank).len() as u64,
            };
            product = product.saturating_mul(weight.max(factor.least));
            if product == 0 {
                break;
            }
        }
        product
    }

    /// Those of the candidates that the other lookups let pass.
    #[inline(always)]
    fn survivors<'b>(
        &self,
        row: usize,
        candidates: Candidates<'b>,
        scratch: &'b mut Vec<u32>,
    ) -> &'b [u32] {
        if self.lookups.len() == 1 || candidates.ids.is_empty() {
            return candidates.ids;
        }
        if let [id] = *candidates.ids {
            let passes = self.passes_others(row, id, Some(candidates.source));
            return &candidates.ids[..usize::from(passes)];
        }

        scratch.clear();
        scratch.extend_from_slice(candidates.ids);
        for (index, lookup) in self.lookups.iter().enumerate() {
            if index == candidates.source {
                continue;
            }
            if lookup.all_keys.is_some() {
                let mut kept = 0;
                for index in 0..scratch.len() {
                    let id = scratch[index];
                    scratch[kept] = id;
                    kept += usize::from(lookup.admits(row, id));
                }
                scratch.truncate(kept);
            } else {
                retain_by(scratch, lookup.lists[row], lookup.is_source);
            }
        }
        scratch
    }

    /// Where each row's candidates start among those of all rows, and then their number.
    pub fn candidate_offsets(&self) -> Vec<u64> {
        let mut offsets = Vec::with_capacity(self.batch.len() + 1);
        let mut total = 0;
        for row in 0..self.batch.len() {
            offsets.push(total);
            total += self.shortest(row).ids.len() as u64;
        }
        offsets.push(total);
        offsets
    }

    /// The rows that a range of the candidates gives.
    pub fn extend(&self, offsets: &[u64], piece: Range<u64>, carried: &[usize]) -> Batch {
        let capacity = (piece.end - piece.start) as usize;
        let mut rows = Vec::with_capacity(capacity);
        let mut values = Vec::with_capacity(capacity);
        let mut weights = Vec::with_capacity(capacity);
        let mut scratch = Vec::new();
        let first_row = offsets.partition_point(|&offset| offset <= piece.start) - 1;
        let end_row = offsets.partition_point(|&offset| offset < piece.end);
        vectorized(
            #[inline(always)]
            || {
                for row in first_row..end_row {
                    let mut candidates = self.shortest(row);
                    let start = piece.start.saturating_sub(offsets[row]) as usize;
                    let end = (piece.end.min(offsets[row + 1]) - offsets[row]) as usize;
                    candidates.ids = &candidates.ids[start..end];
                    for &id in self.survivors(row, candidates, &mut scratch) {
                        let weight = self.weight_of(row, id);
                        if weight > 0 {
                            rows.push(row as u32);
                            values.push(id);
                            weights.push(weight.saturating_mul(self.batch.weights[row]));
                        }
                    }
                }
            },
        );

        let mut columns = Vec::with_capacity(carried.len() + 1);
        for &column in carried {
            columns.push(gather(&self.batch.columns[column], &rows));
        }
        columns.push(values);
        Batch { columns, weights }
    }

    /// For each row, the sum of its values' weights.
    pub fn count(&self) -> Vec<u64> {
        let has_two_lists_at_most = match &*self.lookups {
            [_] => true,
            [first, second] => first.all_keys.is_none() && second.all_keys.is_none(),
            _ => false,
        };
        let counts_lists = has_two_lists_at_most && self.factors.is_empty();
        let mut counts = Vec::with_capacity(self.batch.len());
        let mut scratch = Vec::new();
        vectorized(
            #[inline(always)]
            || {
                if counts_lists {
                    let mut common = Vec::new();
                    if let [first, second] = &*self.lookups {
                        common = count_common_by_row(&first.lists, &second.lists);
                    }
                    for row in 0..self.batch.len() {
                        counts.push(self.count_lists(row, &common) as u64);
                    }
                    return;
                }
                for row in 0..self.batch.len() {
                    let mut sum = 0_u64;
                    for &id in self.survivors(row, self.shortest(row), &mut scratch) {
                        sum = sum.saturating_add(self.weight_of(row, id));
                    }
                    counts.push(sum);
                }
            },
        );
        counts
    }

    /// Counts the values of one list or two without listing them, less those that must differ.
    /// With two, `common` says how many ids they share in each row.
    #[inline(always)]
    fn count_lists(&self, row: usize, common: &[usize]) -> usize {
        let list = self.lookups[0].list(row);
        let mut count = match self.lookups.get(1) {
            None => list.len(),
            Some(other) if other.is_source => common[row],
            Some(_) => list.len() - common[row],
        };
        let id_in = |column: usize| self.batch.columns[column][row];
        for (index, &column) in self.not_equal.iter().enumerate() {
            let id = id_in(column);
            let is_repeated = self.not_equal[..index]
                .iter()
                .any(|&earlier| id_in(earlier) == id);
            count -= usize::from(count > 0 && !is_repeated && self.is_in_lists(row, id));
        }
        count
    }
}
