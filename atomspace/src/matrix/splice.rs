//! One batch of removals from a list and insertions into it. A matrix with those rows can replay it.

use std::ops::Range;

use rayon::prelude::*;
use tensor::{Vector, VectorMut};

use crate::error::Result;
use crate::tuning::SPLICE_CHUNK;

#[derive(Clone, Default)]
pub(super) struct Splice {
    /// The positions before the edit of the rows that leave, ascending.
    pub removed: Vec<u32>,
    /// For each new row, how many of the remaining old rows come before it, ascending.
    pub inserted: Vec<u32>,
}

impl Splice {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.inserted.is_empty()
    }

    pub fn len_after(&self, len: usize) -> usize {
        len - self.removed.len() + self.inserted.len()
    }

    /// The positions of the new rows after the edit.
    pub fn new_rows(&self) -> impl Iterator<Item = u32> {
        self.inserted
            .iter()
            .zip(0..)
            .map(|(&old_before, new_before)| old_before + new_before)
    }

    /// Where an old row is after the edit, if it remains.
    #[inline]
    pub fn moved(&self, row: u32) -> Option<u32> {
        let removed_before = self.removed.binary_search(&row).err()?;
        let old_before = row - removed_before as u32;
        let new_before = self.inserted.partition_point(|&place| place <= old_before);
        Some(old_before + new_before as u32)
    }

    /// The edited list. `new_items` has an item for each new row.
    pub fn apply<T>(&self, mut items: Vec<T>, new_items: impl IntoIterator<Item = T>) -> Vec<T> {
        if !self.removed.is_empty() {
            let mut removed = self.removed.iter().copied().peekable();
            let mut position = 0;
            items.retain(|_| {
                let is_removed = removed.next_if_eq(&position).is_some();
                position += 1;
                !is_removed
            });
        }

        let mut edited = Vec::with_capacity(items.len() + self.inserted.len());
        let mut old_items = items.into_iter();
        for (position, item) in self.new_rows().zip(new_items) {
            edited.extend(old_items.by_ref().take(position as usize - edited.len()));
            edited.push(item);
        }
        edited.extend(old_items);
        edited
    }

    /// An edited copy of a list, made on all cores. Each remaining item goes through `map`.
    pub fn apply_mapped(
        &self,
        items: &[u32],
        map: impl Fn(u32) -> u32 + Sync,
        new_items: &[u32],
    ) -> Result<VectorMut<u32>> {
        let mut edited = VectorMut::zeroed(self.len_after(items.len()))?;
        let mut unwritten = edited.as_mut_slice();
        let mut removed = self.removed.iter().map(|&row| row as usize).peekable();
        let mut inserted = self
            .inserted
            .iter()
            .map(|&place| place as usize)
            .zip(new_items)
            .peekable();

        // Cuts the remaining items into runs that no edit interrupts.
        let mut runs = Vec::new();
        let mut read = 0;
        let mut kept = 0;
        while !unwritten.is_empty() {
            if let Some((_, &item)) = inserted.next_if(|&(place, _)| place == kept) {
                *unwritten.split_off_first_mut().expect("there is room") = item;
            } else if removed.next_if_eq(&read).is_some() {
                read += 1;
            } else {
                let mut len = SPLICE_CHUNK.min(removed.peek().unwrap_or(&items.len()) - read);
                if let Some((place, _)) = inserted.peek() {
                    len = len.min(place - kept);
                }
                runs.push((
                    &items[read..read + len],
                    unwritten.split_off_mut(..len).expect("there is room"),
                ));
                read += len;
                kept += len;
            }
        }
        runs.into_par_iter().for_each(|(old, new)| {
            for (new, &old) in new.iter_mut().zip(old) {
                *new = map(old);
            }
        });
        Ok(edited)
    }

    /// Like [`Self::apply_mapped`], for a list of positions in another list, which `other` edits.
    pub fn apply_to_positions(
        &self,
        positions: &[u32],
        other: &Self,
        new_positions: &[u32],
    ) -> Result<Vector<u32>> {
        // The commonest edits get loops without a search, which use SIMD.
        let edited = match (&other.removed[..], &other.inserted[..]) {
            ([], []) => self.apply_mapped(positions, |old| old, new_positions),
            ([], &[place]) => self.apply_mapped(
                positions,
                move |old| old + u32::from(old >= place),
                new_positions,
            ),
            (&[gone], []) => self.apply_mapped(
                positions,
                move |old| old - u32::from(old > gone),
                new_positions,
            ),
            _ => {
                let moved = |old| other.moved(old).expect("what is still referred to remains");
                self.apply_mapped(positions, moved, new_positions)
            }
        };
        Ok(edited?.freeze())
    }

    /// Moves the remaining rows of a matrix to their new places. `numbers` has room for the matrix
    /// both before and after. The new rows hold anything afterwards.
    pub fn move_rows<T: Copy>(&self, numbers: &mut [T], height: usize, width: usize) {
        let mut move_range = |rows: Range<usize>, to: usize| {
            numbers.copy_within(rows.start * width..rows.end * width, to * width);
        };
        // Closes the gaps, from the top down.
        for (removed_before, &row) in self.removed.iter().enumerate() {
            let end = self
                .removed
                .get(removed_before + 1)
                .map_or(height, |&next| next as usize);
            move_range(row as usize + 1..end, row as usize - removed_before);
        }
        // Opens new ones, from the bottom up.
        let mut end = height - self.removed.len();
        for (new_before, &place) in self.inserted.iter().enumerate().rev() {
            move_range(place as usize..end, place as usize + new_before + 1);
            end = place as usize;
        }
    }
}
