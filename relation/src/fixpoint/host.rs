//! The tables of a fixed point on the CPU.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use tensor::Monitor;

use super::bits::{BitShape, Words, bits_of};
use super::rounds::{Marked, Tables};
use crate::batch::Batch;
use crate::budget::MemoryBudget;
use crate::cpu;
use crate::distinct::DistinctRows;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::relation::concat_columns;
use crate::sink::Sink;
use crate::sort::{build_trie, sort_rows};
use crate::trie::Trie;
use crate::tuning::{BYTES_CLEARED_PER_ROW, SORT_CHUNK_LEN};

type Columns = Vec<Vec<u32>>;

pub(super) struct Host<'a> {
    monitor: Monitor<'a>,
    budget: &'a MemoryBudget,
}

pub(super) struct HostBits {
    shape: BitShape,
    words: Vec<AtomicU32>,
    /// Tables of a word's address and its new bits.
    marked: Vec<Columns>,
}

impl<'a> Host<'a> {
    pub fn new(monitor: Monitor<'a>, budget: &'a MemoryBudget) -> Self {
        Self { monitor, budget }
    }
}

fn concat(mut parts: Vec<Columns>) -> Columns {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    concat_columns(
        parts[0].len(),
        &Vec::from_iter(parts.iter().map(Vec::as_slice)),
    )
}

/// Calls `make` with ranges of rows on all cores, and joins the tables that it gives.
fn map_ranges(len: usize, make: impl Fn(std::ops::Range<usize>) -> Columns + Sync) -> Columns {
    let starts = (0..len).into_par_iter().step_by(SORT_CHUNK_LEN);
    concat(
        starts
            .map(|start| make(start..len.min(start + SORT_CHUNK_LEN)))
            .collect(),
    )
}

/// The packed table of words that are given by their addresses, some in several parts.
fn merge_words(shape: &BitShape, addresses: &[u32], words: &[u32]) -> Columns {
    let sorted = sort_rows(&[addresses, words]);
    map_ranges(words.len(), |rows| {
        let mut columns = vec![Vec::with_capacity(rows.len()); shape.key_lens.len() + 2];
        let [keys @ .., places, words] = &mut columns[..] else {
            unreachable!("it has two columns after the keys");
        };
        let mut previous = None;
        for (&address, &word) in sorted[0][rows.clone()].iter().zip(&sorted[1][rows]) {
            if let Some(last) = words.last_mut().filter(|_| previous == Some(address)) {
                *last |= word;
                continue;
            }
            previous = Some(address);
            let row = address / shape.row_words;
            match &mut *keys {
                [only] => only.push(row),
                keys => keys
                    .iter_mut()
                    .zip(shape.keys_of(row))
                    .for_each(|(ids, key)| ids.push(key)),
            }
            places.push(address - row * shape.row_words);
            words.push(word);
        }
        columns
    })
}

/// The address of each row's word. `places` are in words, or with a `shift` of 5 in bits.
fn addresses(shape: &BitShape, keys: &[Vec<u32>], places: &[u32], shift: u32) -> Vec<u32> {
    let mut addresses = vec![0; places.len()];
    for (numbers, len) in keys.iter().zip(&shape.key_lens) {
        for (address, number) in addresses.iter_mut().zip(numbers) {
            *address = *address * len + number;
        }
    }
    for (address, place) in addresses.iter_mut().zip(places) {
        *address = *address * shape.row_words + (place >> shift);
    }
    addresses
}

impl Tables for Host<'_> {
    type Table = Columns;
    type Bits = HostBits;

    const IS_HOST: bool = true;

    fn bytes_cleared_per_row(&self) -> usize {
        BYTES_CLEARED_PER_ROW
    }

    fn has_room_for(&self, shapes: &[BitShape]) -> bool {
        let words: usize = shapes.iter().map(BitShape::word_count).sum();
        self.budget.check(words * size_of::<u32>()).is_ok()
    }

    fn len(table: &Columns) -> usize {
        table[0].len()
    }

    fn upload(&self, columns: &[Vec<u32>]) -> Result<Columns> {
        Ok(columns.into())
    }

    fn download(&self, table: Columns) -> Result<Columns> {
        Ok(table)
    }

    fn concat(&self, parts: Vec<Columns>) -> Result<Columns> {
        Ok(concat(parts))
    }

    fn index(&self, table: &Columns, order: &[usize]) -> Result<Trie> {
        Trie::check_size(Self::len(table), order.len())?;
        let columns = order.iter().map(|&column| &table[column][..]);
        Ok(build_trie(&Vec::from_iter(columns)))
    }

    fn join(&self, plan: &Plan, input: Option<&Columns>) -> Result<Vec<Columns>> {
        let mut gatherer = DistinctRows::new(self.budget);
        cpu::run_on_columns(
            plan,
            input.map_or(&[], |input| input),
            self.monitor,
            &mut gatherer,
        )?;
        Ok(gatherer.into_parts())
    }

    fn bits(&self, shape: &BitShape) -> Result<HostBits> {
        self.budget.charge(shape.word_count() * size_of::<u32>())?;
        // The conversion is done in place, so pages that stay zero are never touched.
        let zeros = vec![0_u32; shape.word_count()];
        Ok(HostBits {
            shape: shape.clone(),
            words: zeros.into_iter().map(AtomicU32::new).collect(),
            marked: Vec::new(),
        })
    }

    fn mark(&self, plan: &Plan, input: &Columns, bits: &mut HostBits) -> Result<()> {
        let mut marker = Marker {
            bits,
            marked: Vec::new(),
        };
        cpu::run_on_columns(plan, input, self.monitor, &mut marker)?;
        let marked = marker.marked;
        bits.marked.extend(marked);
        Ok(())
    }

    fn take_marked(&self, bits: &mut HostBits) -> Result<Option<Marked<Columns>>> {
        if bits.marked.is_empty() {
            return Ok(None);
        }
        let marked = concat(std::mem::take(&mut bits.marked));
        let words = marked[1].par_iter().with_min_len(SORT_CHUNK_LEN);
        Ok(Some(Marked {
            count: words.map(|word| u64::from(word.count_ones())).sum(),
            words: merge_words(&bits.shape, &marked[0], &marked[1]),
        }))
    }

    fn unpack(&self, packed: &Columns, shape: &BitShape) -> Result<Columns> {
        let [keys @ .., places, words] = &packed[..] else {
            unreachable!("it has two columns after the keys");
        };
        Ok(map_ranges(words.len(), |rows| {
            let mut columns = vec![Vec::new(); keys.len()];
            let mut numbers = Vec::new();
            for row in rows {
                numbers.extend(bits_of(words[row]).map(|bit| 32 * places[row] + bit));
                for (column, key) in columns.iter_mut().zip(keys) {
                    column.resize(numbers.len(), key[row]);
                }
            }
            columns.insert(shape.packed, numbers);
            columns
        }))
    }

    fn coalesce(&self, packed: Columns, bits: &mut HostBits) -> Result<Columns> {
        let [keys @ .., places, words] = &packed[..] else {
            unreachable!("it has two columns after the keys");
        };
        let shape = &bits.shape;
        Ok(merge_words(
            shape,
            &addresses(shape, keys, places, 0),
            words,
        ))
    }

    fn words(&self, bits: HostBits) -> Words {
        Words::on_host(bits.words.into_iter().map(AtomicU32::into_inner).collect())
    }
}

/// Sets the bits of a join's rows, and keeps those that were not set.
struct Marker<'a> {
    bits: &'a HostBits,
    marked: Vec<Columns>,
}

impl Sink for Marker<'_> {
    type Error = Error;

    fn fork(&self) -> Self {
        Self {
            bits: self.bits,
            marked: Vec::new(),
        }
    }

    fn push(&mut self, mut batch: Batch) -> Result<()> {
        let HostBits {
            shape,
            words: matrix,
            ..
        } = self.bits;
        let (keys, last) = batch.columns.split_at_mut(shape.key_lens.len());
        let is_packed = last.len() == 2;
        let mut addresses = addresses(shape, keys, &last[0], if is_packed { 0 } else { 5 });
        let mut words = batch.columns.pop().unwrap_or_default();
        if !is_packed {
            words
                .iter_mut()
                .for_each(|number| *number = 1 << (*number % 32));
        }

        // Most bits are set already. This pass has no branch, so its cache misses overlap.
        let mut len = 0;
        for row in 0..words.len() {
            let address = addresses[row];
            let word = words[row] & !matrix[address as usize].load(Relaxed);
            addresses[len] = address;
            words[len] = word;
            len += usize::from(word != 0);
        }
        let mut new = [Vec::with_capacity(len), Vec::with_capacity(len)];
        for (&address, &word) in addresses.iter().zip(&words[..len]) {
            let word = word & !matrix[address as usize].fetch_or(word, Relaxed);
            if word != 0 {
                new[0].push(address);
                new[1].push(word);
            }
        }
        if !new[0].is_empty() {
            self.marked.push(new.into());
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        self.marked.extend(later.marked);
        Ok(())
    }
}
