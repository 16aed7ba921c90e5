//! One step of SGD, Adagrad or Adam, in place. `kernels/matrix/update.cl` is its twin.

use rayon::prelude::*;

use super::SimdFloat;
use crate::backend::{HostElement, Inputs, Optimizer, Outputs, Update};
use crate::buffer::VectorMut;
use crate::error::Result;
use crate::simd::vectorized;
use crate::tuning::CHUNK_LEN;

/// A row's index above its position, so that sorting these is stable.
type Touch = u64;

/// The parts of a gradient.
struct Gradient<'a, T> {
    dense: Option<&'a [T]>,
    rows: &'a [T],
    /// Sorted.
    touches: Vec<Touch>,
}

/// Some rows of the parameter, and of each part of its state.
struct Block<'a, T> {
    first_row: usize,
    changed: Vec<&'a mut [T]>,
}

pub(super) fn step<T: SimdFloat>(update: Update, mut inputs: Inputs) -> Result<Outputs> {
    let width = update.width;
    let height = inputs[0].len() / width;
    let mut changed = Vec::new();
    for data in inputs.drain(..update.changed_count()) {
        let vector = T::vector_of(&data).clone();
        drop(data);
        changed.push(VectorMut::from_vector(vector)?);
    }

    let mut gradient = Gradient {
        dense: update.is_dense.then(|| &T::vector_of(&inputs[0])[..]),
        rows: &[],
        touches: Vec::new(),
    };
    if let [indices, rows] = &inputs[usize::from(update.is_dense)..] {
        gradient.rows = T::vector_of(rows);
        let indices = u32::vector_of(indices).iter().zip(0..);
        let touches = indices.map(|(&row, position)| Touch::from(row) << 32 | position);
        gradient.touches = touches.collect();
        gradient.touches.par_sort_unstable();
    }

    let work = if update.is_dense {
        height * width
    } else {
        gradient.rows.len()
    };
    let rows_per_block = height.div_ceil(work.div_ceil(CHUNK_LEN));
    let starts = (0..height).step_by(rows_per_block);
    let mut blocks = Vec::from_iter(starts.map(|first_row| Block {
        first_row,
        changed: Vec::new(),
    }));
    for vector in &mut changed {
        let elements = vector.as_mut_slice();
        let chunks = elements.chunks_mut(rows_per_block * (elements.len() / height));
        for (block, chunk) in blocks.iter_mut().zip(chunks) {
            block.changed.push(chunk);
        }
    }
    blocks.into_par_iter().for_each(|mut block| {
        vectorized(
            #[inline(always)]
            || block.step(update, &gradient),
        );
    });
    Ok(changed
        .into_iter()
        .map(|vector| T::into_data(vector.freeze()))
        .collect())
}

impl<T: SimdFloat> Block<'_, T> {
    #[inline(always)]
    fn step(&mut self, update: Update, gradient: &Gradient<'_, T>) {
        let width = update.width;
        let end = self.first_row + self.changed[0].len() / width;
        let row_of = |touch: &Touch| (touch >> 32) as usize;
        let first = gradient
            .touches
            .partition_point(|touch| row_of(touch) < self.first_row);
        let mut touches = gradient.touches[first..].iter().copied().peekable();
        let mut sums = vec![T::zero(); width];
        let mut row = self.first_row;
        loop {
            if gradient.dense.is_none() {
                row = touches.peek().map_or(end, row_of);
            }
            if row >= end {
                return;
            }
            match gradient.dense {
                Some(dense) => sums.copy_from_slice(&dense[row * width..][..width]),
                None => sums.fill(T::zero()),
            }
            while let Some(touch) = touches.next_if(|touch| row_of(touch) == row) {
                let terms = &gradient.rows[touch as u32 as usize * width..];
                for (sum, &term) in sums.iter_mut().zip(terms) {
                    *sum = *sum + term;
                }
            }
            self.step_row(update, row - self.first_row, &mut sums);
            row += 1;
        }
    }

    #[inline(always)]
    fn step_row(&mut self, update: Update, row: usize, gradients: &mut [T]) {
        let number = T::from_f64;
        let start = row * update.width;
        let [parameter, state @ ..] = &mut self.changed[..] else {
            unreachable!("the parameter is first");
        };
        let weights = &mut parameter[start..][..update.width];
        for (gradient, &weight) in gradients.iter_mut().zip(&*weights) {
            *gradient = *gradient + number(update.decay) * weight;
        }

        // Each gradient becomes the direction of its step.
        match (update.optimizer, state) {
            (Optimizer::Adagrad, [squares]) => {
                for (gradient, sum) in gradients.iter_mut().zip(&mut squares[start..]) {
                    *sum = *sum + *gradient * *gradient;
                    *gradient = *gradient / (sum.sqrt() + number(1e-10));
                }
            }
            (Optimizer::Adam, [means, squares, steps]) => {
                steps[row] = steps[row] + T::one();
                let step = HostElement::to_f64(steps[row]);
                let [mean_scale, square_scale] =
                    [0.9_f64, 0.999].map(|rate| number((1.0 - rate.powf(step)).recip()));
                let moments = means[start..].iter_mut().zip(&mut squares[start..]);
                for (gradient, (mean, square)) in gradients.iter_mut().zip(moments) {
                    *mean = number(0.9) * *mean + number(0.1) * *gradient;
                    *square = number(0.999) * *square + number(0.001) * *gradient * *gradient;
                    *gradient =
                        *mean * mean_scale / ((*square * square_scale).sqrt() + number(1e-8));
                }
            }
            _ => {}
        }
        for (weight, &direction) in weights.iter_mut().zip(&*gradients) {
            *weight = *weight - number(update.rate) * direction;
        }
    }
}
