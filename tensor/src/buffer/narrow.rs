//! Rows of `f32` numbers that are kept in fewer bits. Packing rounds them once. From then on they read as
//! the same `f32` numbers on every back end, and packing those again changes nothing.

use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

use super::{Vector, VectorMut};
use crate::error::Result;
use crate::simd::vectorized;
use crate::tuning::CHUNK_LEN;

/// The greatest size of a number in [`Narrow::I8`], in units of its row's scale.
const MAX_LEVEL: f32 = 127.0;

/// A format of fewer than 32 bits for each number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Narrow {
    /// From 6e-8 to 65,504, with up to 11 significant bits.
    F16,
    /// The range of `f32`, with 8 significant bits.
    Bf16,
    /// Whole multiples of a scale for each row, of which its greatest size is 127.
    I8,
}

impl Narrow {
    /// Each with the name that users know it by.
    pub const NAMED: &[(&str, Self)] =
        &[("f16", Self::F16), ("bf16", Self::Bf16), ("i8", Self::I8)];

    /// Its name in [`Self::NAMED`].
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

/// How one row lies in 32-bit words. An `I8` row starts with its scale, and each row is padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    /// The format of its numbers.
    pub format: Narrow,
    /// How many numbers it has, from 1.
    pub width: usize,
}

impl Packing {
    /// The words of one row.
    #[inline]
    pub fn pitch(self) -> usize {
        match self.format {
            Narrow::F16 | Narrow::Bf16 => self.width.div_ceil(2),
            Narrow::I8 => 1 + self.width.div_ceil(4),
        }
    }

    /// Rounds a row into words that are zeros. Returns a number that the format cannot hold, if there is one.
    fn pack(self, numbers: &[f32], words: &mut [u32]) -> Option<f32> {
        match self.format {
            Narrow::F16 => {
                let halves = &mut bytemuck::cast_slice_mut::<_, f16>(words)[..self.width];
                halves.convert_from_f32_slice(numbers);
                first_overflow(numbers, halves.iter().map(|half| half.is_finite()))
            }
            Narrow::Bf16 => {
                let halves = &mut bytemuck::cast_slice_mut::<_, bf16>(words)[..self.width];
                halves.convert_from_f32_slice(numbers);
                first_overflow(numbers, halves.iter().map(|half| half.is_finite()))
            }
            Narrow::I8 => {
                if let Some(&number) = numbers.iter().find(|number| !number.is_finite()) {
                    return Some(number);
                }
                let scale = scale_for(numbers);
                words[0] = scale.to_bits();
                if scale > 0.0 {
                    let levels = bytemuck::cast_slice_mut::<_, i8>(&mut words[1..]);
                    for (level, number) in levels.iter_mut().zip(numbers) {
                        *level = (number / scale).round_ties_even() as i8;
                    }
                }
                None
            }
        }
    }

    /// Reads one row.
    #[inline]
    pub fn unpack(self, words: &[u32], numbers: &mut [f32]) {
        match self.format {
            Narrow::F16 => {
                bytemuck::cast_slice::<_, f16>(words)[..self.width].convert_to_f32_slice(numbers)
            }
            Narrow::Bf16 => vectorized(
                #[inline(always)]
                || {
                    for (number, &bits) in numbers
                        .iter_mut()
                        .zip(bytemuck::cast_slice::<_, u16>(words))
                    {
                        *number = f32::from_bits(u32::from(bits) << 16);
                    }
                },
            ),
            Narrow::I8 => vectorized(
                #[inline(always)]
                || {
                    let scale = f32::from_bits(words[0]);
                    for (number, &level) in numbers
                        .iter_mut()
                        .zip(bytemuck::cast_slice::<_, i8>(&words[1..]))
                    {
                        *number = f32::from(level) * scale;
                    }
                },
            ),
        }
    }
}

/// The first finite number that rounding has made infinite.
fn first_overflow(numbers: &[f32], stays_finite: impl Iterator<Item = bool>) -> Option<f32> {
    let mut pairs = numbers.iter().copied().zip(stays_finite);
    let found = pairs.find(|&(number, stays_finite)| number.is_finite() && !stays_finite);
    found.map(|(number, _)| number)
}

/// The scale of an `I8` row. It has 16 significant bits, so that each multiple is exact and gives it again.
/// A row whose scale would be subnormal, which some devices flush, becomes zeros.
fn scale_for(numbers: &[f32]) -> f32 {
    let largest = numbers
        .iter()
        .fold(0.0, |largest: f32, number| largest.max(number.abs()));
    let scale = f32::from_bits((largest / MAX_LEVEL).to_bits() & !0xff);
    if scale.is_normal() { scale } else { 0.0 }
}

/// A dense matrix of packed rows. Cloning one is cheap.
#[derive(Clone)]
pub struct NarrowRows {
    /// What each row looks like.
    pub packing: Packing,
    /// Whole rows, one after another.
    pub words: Vector<u32>,
}

/// A number that a format cannot hold.
#[derive(Clone, Copy, Debug)]
pub struct Unfit {
    /// Its row.
    pub row: usize,
    /// The number.
    pub number: f64,
}

impl NarrowRows {
    /// Rounds rows of floats, on all cores. The inner error is the first number that does not fit.
    pub fn pack<T: Copy + Into<f64> + Sync>(
        packing: Packing,
        numbers: &[T],
    ) -> Result<Result<Self, Unfit>> {
        let width = packing.width;
        let mut words = VectorMut::zeroed(numbers.len() / width * packing.pitch())?;
        let pack_row =
            |singles: &mut Vec<f32>, (row, (words, numbers)): (usize, (&mut [u32], &[T]))| {
                let doubles = numbers.iter().map(|&number| number.into());
                singles.clear();
                singles.extend(doubles.clone().map(|number: f64| number as f32));
                let overflow = doubles
                    .zip(&*singles)
                    .find(|(number, single)| number.is_finite() && !single.is_finite());
                let number = match overflow {
                    Some((number, _)) => number,
                    None => packing.pack(singles, words)?.into(),
                };
                Some(Unfit { row, number })
            };
        let rows = words
            .as_mut_slice()
            .par_chunks_mut(packing.pitch())
            .zip(numbers.par_chunks(width));
        let outcomes = rows
            .enumerate()
            .with_min_len(CHUNK_LEN / width + 1)
            .map_init(Vec::new, pack_row);
        Ok(match outcomes.find_map_first(|unfit| unfit) {
            Some(unfit) => Err(unfit),
            None => Ok(Self {
                packing,
                words: words.freeze(),
            }),
        })
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.words.len() / self.packing.pitch()
    }

    /// The words of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.words[row * self.packing.pitch()..][..self.packing.pitch()]
    }

    /// So many rows as floats, each chosen by `row_at`. One that is out of range gives zeros.
    pub fn unpack_rows(
        &self,
        count: usize,
        row_at: impl Fn(usize) -> usize + Sync,
    ) -> Result<Vector<f32>> {
        let width = self.packing.width;
        let height = self.height();
        let mut numbers = VectorMut::zeroed(count.saturating_mul(width))?;
        let unpack = |(position, numbers): (usize, &mut [f32])| {
            if row_at(position) < height {
                self.packing.unpack(self.row(row_at(position)), numbers);
            }
        };
        let all = numbers.as_mut_slice();
        // A single row may be read under a lock, where this thread must not take on others' work.
        if count <= 1 || all.len() <= CHUNK_LEN {
            all.chunks_mut(width).enumerate().for_each(unpack);
        } else {
            all.par_chunks_mut(width)
                .enumerate()
                .with_min_len(CHUNK_LEN / width + 1)
                .for_each(unpack);
        }
        Ok(numbers.freeze())
    }

    /// Some of the numbers, counted row after row.
    pub fn unpack(&self, range: Range<usize>) -> Result<Vector<f32>> {
        let width = self.packing.width;
        let first = range.start / width;
        let whole_rows = self.unpack_rows(range.end.div_ceil(width) - first, |position| {
            first + position
        })?;
        if whole_rows.len() == range.len() {
            return Ok(whole_rows);
        }
        Ok(whole_rows[range.start - first * width..][..range.len()].into())
    }
}
