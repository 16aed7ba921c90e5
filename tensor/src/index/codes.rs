//! Scalar quantisation: a vector, less the mean of all, as bytes and one scale.
//!
//! Searching the graph is bound by memory, so a quarter of the bytes is most of its speed. A query
//! keeps 16 bits, so that it adds little error of its own.

use std::borrow::Cow;

use rayon::prelude::*;

use super::Rows;
use super::mirrored::Mirrored;
use crate::backend::{Metric, ProximityGraph};
use crate::buffer::{Element, Vector};
use crate::simd::{prefetch, vectorized};
use crate::tuning::{NODES_PER_TASK, SUM_LANES};

/// A code is padded with zeros to a multiple of this, which is one turn of a dot product's loop.
const LANES: usize = 32;
/// The rows that the mean is taken from, at most.
const SAMPLED_ROWS: usize = 4096;

#[derive(Clone)]
pub(super) struct Codes {
    transform: Transform,
    stride: usize,
    /// The codes, four numbers in each word.
    words: Mirrored<u32>,
    terms: Mirrored<Terms>,
}

/// Brings vectors near the origin, and to a size at which `f32` holds their squares.
#[derive(Clone)]
struct Transform {
    metric: Metric,
    unit: f64,
    centre: Vec<f64>,
}

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Terms {
    /// What 1 in the code stands for.
    scale: f32,
    /// The squared length.
    square: f32,
}

/// A vector that nodes are compared with.
#[derive(Default)]
pub(super) struct Query {
    pub code: Vec<i16>,
    terms: Terms,
    /// 1 for distances. It is 0 for dot products, in which a node's length plays no part.
    square_weight: f32,
}

impl Query {
    /// As in [`BeamSearch`](crate::backend::BeamSearch).
    pub fn terms(&self) -> [f32; 3] {
        [self.terms.scale, self.terms.square, self.square_weight]
    }
}

impl Codes {
    pub fn new(rows: Rows<'_>, metric: Metric) -> Self {
        Self {
            transform: Transform::new(rows, metric),
            stride: rows.width.next_multiple_of(LANES),
            words: Mirrored::default(),
            terms: Mirrored::default(),
        }
    }

    pub fn width(&self) -> usize {
        self.transform.centre.len()
    }

    pub fn metric(&self) -> Metric {
        self.transform.metric
    }

    pub fn with_neighbours<'a>(&'a self, neighbours: &'a Vector<u32>) -> ProximityGraph<'a> {
        ProximityGraph {
            codes: self.words.words(),
            stride: self.stride,
            terms: self.terms.words(),
            neighbours,
        }
    }

    /// Appends the codes of these rows.
    pub fn extend(&mut self, rows: Rows<'_>, positions: &[u32]) {
        let first = self.terms.len();
        let terms = self.terms.edit();
        terms.resize(first + positions.len(), Terms::default());
        let words = self.words.edit();
        words.resize(terms.len() * self.stride / size_of::<u32>(), 0);
        let bytes: &mut [i8] = bytemuck::cast_slice_mut(words);
        let codes = bytes[first * self.stride..].par_chunks_mut(self.stride);
        let all = codes.zip(&mut terms[first..]).zip(positions);
        all.with_min_len(NODES_PER_TASK).for_each_init(
            Vec::new,
            |numbers, ((code, terms), &row)| {
                rows.read(row, numbers);
                *terms = vectorized(
                    #[inline(always)]
                    || {
                        self.transform.apply(numbers);
                        let (scale, square) =
                            quantize(numbers, i8::MAX.into(), code, |whole| whole as i8);
                        Terms::new(scale, square)
                    },
                );
            },
        );
    }

    /// Sets `query` to rank nodes as the metric does for this vector.
    #[inline(always)]
    pub fn encode(&self, vector: &[f64], query: &mut Query) {
        // The greatest code whose dot products still fit in 32 bits.
        let greatest =
            (i32::MAX as usize / i8::MAX as usize / self.stride).clamp(1, i16::MAX as usize);
        query.code.resize(self.stride, 0);
        let is_distance = self.metric() == Metric::Euclidean;
        let mut numbers = Cow::from(vector);
        if is_distance {
            self.transform.apply(numbers.to_mut());
        }
        let (scale, square) = quantize(&numbers, greatest as f64, &mut query.code, |whole| {
            whole as i16
        });
        // The centre adds the same to each dot product, and a factor keeps their order. So this has length 1.
        let scale = if is_distance {
            scale
        } else {
            square.max(1.0).sqrt().recip()
        };
        query.terms = Terms::new(scale, square);
        query.square_weight = is_distance.into();
    }

    /// Sets `query` to give squared distances from a node. The graph is built by those, for any metric.
    #[inline(always)]
    pub fn aim_at(&self, node: u32, query: &mut Query) {
        query.code.clear();
        query
            .code
            .extend(self.code(node).iter().map(|&byte| i16::from(byte)));
        query.terms = self.terms[node as usize];
        query.square_weight = 1.0;
    }

    /// Less is nearer.
    #[inline(always)]
    pub fn distance(&self, query: &Query, node: u32) -> f32 {
        let own = self.terms[node as usize];
        let product = dot(&query.code, self.code(node)) as f32 * query.terms.scale * own.scale;
        query.square_weight * (query.terms.square + own.square) - 2.0 * product
    }

    /// The standard deviation of what rounding a node has added to this distance of it.
    pub fn error(&self, node: u32, distance: f32) -> f32 {
        // The rounding errors are uniform, and count along the way to the query, or along the query of length 1.
        let lever = if self.metric() != Metric::Euclidean {
            1.0
        } else {
            distance.max(0.0).sqrt()
        };
        2.0 * lever * self.terms[node as usize].scale / 12_f32.sqrt()
    }

    /// Starts to load these codes, so that all their cache misses are under way at once.
    #[inline(always)]
    pub fn prefetch(&self, nodes: &[u32]) {
        for &node in nodes {
            prefetch(self.code(node));
            prefetch(&self.terms[node as usize..][..1]);
        }
    }

    #[inline(always)]
    fn code(&self, node: u32) -> &[i8] {
        &bytemuck::cast_slice(&self.words)[node as usize * self.stride..][..self.stride]
    }
}

impl Transform {
    fn new(rows: Rows<'_>, metric: Metric) -> Self {
        let mut sample = Vec::new();
        for row in (0..rows.height()).step_by(rows.height() / SAMPLED_ROWS + 1) {
            let mut numbers = Vec::new();
            rows.read(row as u32, &mut numbers);
            if numbers.iter().all(|number| number.is_finite()) {
                if metric == Metric::Cosine {
                    normalize(&mut numbers);
                }
                sample.push(numbers);
            }
        }
        // A few huge rows must not decide the centre or the unit.
        sample.sort_by(|a, b| largest(a).total_cmp(&largest(b)));
        sample.truncate(sample.len() - sample.len() / 16);
        let unit = sample.last().map_or(0.0, |numbers| largest(numbers));
        let unit = if unit == 0.0 { 1.0 } else { unit };

        let mut centre = vec![0.0; rows.width];
        for numbers in &sample {
            for (mean, number) in centre.iter_mut().zip(numbers) {
                *mean += number / unit / sample.len() as f64;
            }
        }
        Self {
            metric,
            unit,
            centre,
        }
    }

    #[inline(always)]
    fn apply(&self, numbers: &mut [f64]) {
        if self.metric == Metric::Cosine {
            normalize(numbers);
        }
        for (number, mean) in numbers.iter_mut().zip(&self.centre) {
            // The bound keeps every square finite.
            *number = (*number / self.unit - mean).clamp(-1e12, 1e12);
        }
    }
}

/// The greatest size, or 0. Sizes have the order of their bits, which SIMD compares in any order.
#[inline(always)]
fn largest(numbers: &[f64]) -> f64 {
    let sizes = numbers.iter().map(|number| {
        if number.is_nan() {
            0
        } else {
            number.abs().to_bits() as i64
        }
    });
    f64::from_bits(sizes.fold(0, i64::max) as u64)
}

/// Scales a vector to length 1. Dividing by its largest element first keeps its squares in range.
#[inline(always)]
fn normalize(numbers: &mut [f64]) {
    let largest = largest(numbers);
    if largest == 0.0 {
        return;
    }
    for number in &mut *numbers {
        *number /= largest;
    }
    let length = numbers
        .iter()
        .map(|number| number * number)
        .sum::<f64>()
        .sqrt();
    for number in numbers {
        *number /= length;
    }
}

/// The same for numbers that will be rounded to `element`. For `f32`, the last bits of a double do not matter.
#[inline(always)]
pub(super) fn normalize_for(element: Element, numbers: &mut [f64]) {
    if element == Element::F32 {
        let mut squares = [0.0; SUM_LANES];
        let (chunks, rest) = numbers.as_chunks::<SUM_LANES>();
        for chunk in chunks {
            for (square, number) in squares.iter_mut().zip(chunk) {
                *square += number * number;
            }
        }
        let square: f64 = rest
            .iter()
            .map(|number| number * number)
            .chain(squares)
            .sum();
        if (1e-200..1e200).contains(&square) {
            let factor = square.sqrt().recip();
            return numbers.iter_mut().for_each(|number| *number *= factor);
        }
    }
    normalize(numbers);
}

impl Terms {
    /// `square` is the squared length of the code itself.
    fn new(scale: f64, square: f64) -> Self {
        Self {
            scale: scale as f32,
            square: (square * scale * scale) as f32,
        }
    }
}

/// Rounds numbers so that the largest becomes `greatest`. Returns the scale, and the code's squared length.
#[inline(always)]
fn quantize<T>(
    numbers: &[f64],
    greatest: f64,
    code: &mut [T],
    narrow: impl Fn(i32) -> T,
) -> (f64, f64) {
    /// Adding this leaves the nearest whole number in the low bits. A cast would not use SIMD.
    const ROUNDING: f64 = (3_u64 << 51) as f64;
    let scale = (largest(numbers) / greatest).max(f64::MIN_POSITIVE);
    let factor = scale.recip();
    let mut square = 0_u64;
    for (place, number) in code.iter_mut().zip(numbers) {
        let whole = (number * factor + ROUNDING).to_bits() as i32;
        square = square.wrapping_add(whole.wrapping_mul(whole) as u64);
        *place = narrow(whole);
    }
    (scale, square as f64)
}

#[inline(always)]
fn dot(query: &[i16], code: &[i8]) -> i32 {
    let mut sum = 0_i32;
    for (&left, &right) in query.iter().zip(code) {
        sum = sum.wrapping_add(i32::from(left).wrapping_mul(right.into()));
    }
    sum
}
