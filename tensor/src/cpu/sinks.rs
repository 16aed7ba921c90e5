//! The sinks that give a vector: storing, prefix sums and filtering.

use std::iter::repeat;

use rayon::prelude::*;

use super::Real;
use super::pass::{Pass, allocate};
use super::registers::Lane;
use crate::backend::{Data, StepId};
use crate::error::Result;
use crate::tuning::CHUNK_LEN;

pub(super) fn store<T: Lane>(pass: &mut Pass<'_>) -> Result<Vec<T>> {
    store_and_then(pass, |_| ())
}

/// Stores every element, and calls `finish_chunk` while each chunk is still in the cache.
fn store_and_then<T: Lane>(
    pass: &mut Pass<'_>,
    finish_chunk: impl Fn(&mut [T]) + Sync,
) -> Result<Vec<T>> {
    let mut output = allocate(pass.launch().len)?;
    pass.map_chunks(output.chunks_mut(CHUNK_LEN), |chunk, stored: &mut [T]| {
        let first = chunk.positions.start;
        chunk.for_each_block(|block| {
            let elements = block.result::<T>();
            stored[block.start() - first..][..elements.len()].copy_from_slice(elements);
        });
        finish_chunk(stored);
    })?;
    Ok(output)
}

/// A two-pass scan: each chunk is summed alone, and then gets the total of the chunks before it.
pub(super) fn running_sum<T: Real>(pass: &mut Pass<'_>) -> Result<Data> {
    let mut sums = store_and_then(pass, |chunk: &mut [T]| {
        let mut sum = T::zero();
        for element in chunk {
            sum = sum + *element;
            *element = sum;
        }
    })?;

    if sums.len() > CHUNK_LEN {
        let mut carries = Vec::new();
        let mut total = T::zero();
        for chunk in sums.chunks_exact(CHUNK_LEN) {
            total = total + chunk[CHUNK_LEN - 1];
            carries.push(total);
        }
        sums[CHUNK_LEN..]
            .par_chunks_mut(CHUNK_LEN)
            .zip(carries)
            .for_each(|(chunk, carry)| {
                for sum in chunk {
                    *sum = carry + *sum;
                }
            });
    }
    Ok(T::into_data(sums.into()))
}

pub(super) fn filter<T: Lane>(pass: &mut Pass<'_>, mask: StepId) -> Result<Data> {
    let parts = pass.map_chunks(repeat(()), |chunk, ()| {
        let mut selected = vec![T::default(); chunk.positions.len()];
        let mut count = 0;
        chunk.for_each_block(|block| {
            // Writing every element, and advancing only past the selected ones, spares a branch.
            for (&element, &is_selected) in block.result::<T>().iter().zip(block.read::<bool>(mask))
            {
                selected[count] = element;
                count += usize::from(is_selected);
            }
        });
        selected[..count].to_vec()
    })?;
    Ok(T::into_data(parts.concat().into()))
}
