//! Remembers which link each entry of a sparse matrix came from, so that a scatter can write to it.
//!
//! Links that a query listed stay in the order in which it found them. The entries were sorted,
//! merged and perhaps transposed since, and each of those permutations is undone in turn. The links
//! of a resident relation are not listed, but looked up by their ends when a scatter needs them.

use rayon::prelude::*;
use smallvec::SmallVec;
use tensor::Vector;

use super::Axis;
use super::sparse::SparseLayout;
use crate::catalog::Shape;
use crate::error::{Error, Result};
use crate::store::rows::CHUNK_ROWS;
use crate::store::{Atom, AtomSpace};
use crate::types::Type;

/// How far the numbers of one link's entries may differ by rounding, relative to their size.
const MAX_RELATIVE_DIFFERENCE: f64 = 1e-5;

/// The link of each entry.
pub(super) enum EntryLinks {
    Listed(EdgeLinks),
    /// It has this shape, and the atoms of the entry's row and column.
    Shaped {
        shape: Shape,
        /// Whether the row's atom is in the shape's first column.
        is_row_first: bool,
    },
}

/// Some links, and a number for each.
pub(super) struct LinkNumbers {
    pub links: Axis,
    pub numbers: Vector<f64>,
}

impl EntryLinks {
    /// The links of the transposed matrix, whose entries were sorted by `permutation`.
    pub fn transposed(&self, permutation: &Vector<u32>) -> Self {
        match self {
            Self::Listed(links) => Self::Listed(links.permuted(permutation)),
            Self::Shaped {
                shape,
                is_row_first,
            } => Self::Shaped {
                shape: shape.clone(),
                is_row_first: !is_row_first,
            },
        }
    }

    /// Turns a number for each entry of `layout` into a number for each link.
    pub fn with_numbers(
        &self,
        space: &AtomSpace,
        layout: &SparseLayout,
        numbers: Vector<f64>,
    ) -> Result<LinkNumbers> {
        let (shape, is_row_first) = match self {
            Self::Listed(listed) => {
                return Ok(LinkNumbers {
                    links: listed.atoms.clone(),
                    numbers: listed.numbers_of_links(numbers)?,
                });
            }
            Self::Shaped {
                shape,
                is_row_first,
            } => (shape, *is_row_first),
        };
        let pairs = layout.csr.map_entries(|row, column| [row, column])?;
        let link_of = |&[row, column]: &[u32; 2]| {
            let mut ends = [&layout.rows[row as usize], &layout.columns[column as usize]];
            if !is_row_first {
                ends.reverse();
            }
            link_between(space, shape, ends)
        };
        let links: Vec<Atom> = pairs
            .par_iter()
            .with_min_len(CHUNK_ROWS)
            .map(link_of)
            .collect::<Result<_>>()?;
        Ok(LinkNumbers {
            links: links.into(),
            numbers,
        })
    }
}

/// The link of a shape between two atoms. If it has left the space, the result is a stale copy.
fn link_between(space: &AtomSpace, shape: &Shape, ends: [&Atom; 2]) -> Result<Atom> {
    let found = fill_in(shape, &mut ends.into_iter(), &|ty, members| {
        space.find_link(ty, members).ok_or(())
    });
    if let Ok(link) = found {
        return Ok(link);
    }
    let link = fill_in(shape, &mut ends.into_iter(), &|ty, members| {
        Atom::unchecked_link(ty, members)
    })?;
    // A matrix from another space brings its links along.
    if ends
        .iter()
        .any(|end| end.is_stale() || space.lineage_owns(end))
    {
        link.stale_copy()
    } else {
        Ok(link)
    }
}

/// The atom of a shape that has these atoms in its columns. `link` finds or makes each link.
fn fill_in<'a, E>(
    shape: &Shape,
    columns: &mut impl Iterator<Item = &'a Atom>,
    link: &impl Fn(Type, &[Atom]) -> Result<Atom, E>,
) -> Result<Atom, E> {
    match shape {
        Shape::Column => Ok(columns
            .next()
            .expect("there is an atom for each column")
            .clone()),
        Shape::Label(label) => Ok(label.clone()),
        Shape::Link(ty, shapes) => {
            let mut members = SmallVec::<[Atom; 2]>::new();
            for member in shapes {
                members.push(fill_in(member, columns, link)?);
            }
            link(*ty, &members)
        }
    }
}

/// The links that a query listed.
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
    fn permuted(&self, permutation: &Vector<u32>) -> Self {
        let mut links = self.clone();
        links.transpositions.push(permutation.clone());
        links
    }

    /// Turns a number for each entry into a number for each of the `atoms`.
    fn numbers_of_links(&self, mut numbers: Vector<f64>) -> Result<Vector<f64>> {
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
