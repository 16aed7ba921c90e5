//! Remembers which link each entry of a sparse matrix came from, so that a scatter can write to it.
//!
//! The links stay in the order in which the query found them. The entries were sorted, merged and
//! perhaps transposed since, and each of those permutations is undone in turn.

use tensor::Vector;

use super::Axis;
use crate::error::{Error, Result};

/// How far the numbers of one link's entries may differ by rounding, relative to their size.
const MAX_RELATIVE_DIFFERENCE: f64 = 1e-5;

#[derive(Clone)]
pub(super) struct EdgeLinks {
    /// A link for each match of the pattern.
    pub atoms: Axis,
    /// For each match in CSR order, its position in `atoms`.
    pub sort_permutation: Vector<u32>,
    /// If some entry has several matches: where the matches of each entry start in CSR order.
    pub run_offsets: Option<Vector<u32>>,
    /// For each transposition since, the position that each entry had before it.
    pub transpositions: Vec<Vector<u32>>,
    /// Whether one link may stand for several entries, as an unordered link does.
    pub may_repeat: bool,
}

impl EdgeLinks {
    /// The links of the same entries in another order.
    pub fn permuted(&self, permutation: &Vector<u32>) -> Self {
        let mut links = self.clone();
        links.transpositions.push(permutation.clone());
        links
    }

    /// Turns a number for each entry into a number for each of the `atoms`.
    pub fn numbers_of_links(&self, mut numbers: Vector<f64>) -> Result<Vector<f64>> {
        self.check_one_link_for_each_entry()?;
        for permutation in self.transpositions.iter().rev() {
            numbers = unpermute(permutation, &numbers);
        }
        if let Some(offsets) = &self.run_offsets {
            let mut of_matches = Vec::with_capacity(self.atoms.len());
            for (&run_end, &number) in offsets[1..].iter().zip(&numbers) {
                of_matches.resize(run_end as usize, number);
            }
            numbers = of_matches.into();
        }
        numbers = unpermute(&self.sort_permutation, &numbers);
        self.check_one_number_for_each_link(&numbers)?;
        Ok(numbers)
    }

    /// A sum cannot be taken apart again, and writing it to each of its links would multiply it.
    fn check_one_link_for_each_entry(&self) -> Result<()> {
        let Some(offsets) = &self.run_offsets else {
            return Ok(());
        };
        for bounds in offsets.windows(2) {
            let run = &self.sort_permutation[bounds[0] as usize..bounds[1] as usize];
            let mut links = run.iter().map(|&position| &self.atoms[position as usize]);
            if let Some(first) = links.next()
                && let Some(other) = links.find(|&link| link != first)
            {
                return Err(Error::WrongOperand {
                    operation: "a scatter",
                    expected: "one link for each entry",
                    got: format!(
                        "an entry of both {} and {}",
                        first.excerpt(),
                        other.excerpt()
                    ),
                });
            }
        }
        Ok(())
    }

    fn check_one_number_for_each_link(&self, numbers: &[f64]) -> Result<()> {
        if !self.may_repeat {
            return Ok(());
        }
        for (link, &number) in self.atoms.iter().zip(numbers) {
            let first = self
                .atoms
                .position(link)
                .map_or(number, |position| numbers[position]);
            let is_close =
                (first - number).abs() <= MAX_RELATIVE_DIFFERENCE * first.abs().min(number.abs());
            if !is_close && first.to_bits() != number.to_bits() {
                return Err(Error::WrongOperand {
                    operation: "a scatter",
                    expected: "one number for each link",
                    got: format!("{first} and {number} for {}", link.excerpt()),
                });
            }
        }
        Ok(())
    }
}

/// Moves each number back to the position that `permutation` says it came from.
fn unpermute(permutation: &[u32], numbers: &[f64]) -> Vector<f64> {
    let mut restored = vec![0.0; permutation.len()];
    for (&position, &number) in permutation.iter().zip(numbers) {
        restored[position as usize] = number;
    }
    restored.into()
}
