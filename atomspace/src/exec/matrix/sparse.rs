//! What a sparse matrix knows besides its numbers: where they are, and which atoms they belong to.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::numbering::in_order;
use super::{Axis, Matrix, Shape};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::backend::Data;
use crate::formula::library::{Sorted, Structure};
use crate::formula::{Element, Labels};
use crate::store::Atom;
use crate::value::Vector;

pub struct Entries {
    pub rows: Axis,
    pub columns: Axis,
    pub structure: Arc<Structure>,
    pub links: Option<Links>,
    /// The numbers that it was made with, if those only count its edges.
    pub counts: Option<Data>,
    /// Whether the rows are hyperedges, and the columns their members.
    pub is_incidence: bool,
    pub nodes: OnceLock<Nodes>,
    /// The structure over `nodes` on both sides, and its transposed.
    squares: [OnceLock<Sorted>; 2],
    /// The row of each entry, and its column, as a formula takes positions.
    positions: [OnceLock<Data>; 2],
}

/// The links that the entries were made from.
#[derive(Clone)]
pub struct Links {
    pub atoms: Axis,
    /// The position of each link, when they are sorted as the entries first were.
    pub order: Vector<u32>,
    /// If an entry has several: where the links of each start in that order.
    pub runs: Option<Vector<u32>>,
    /// For each transposition since, the position that each entry had before it.
    pub moves: Vec<Vector<u32>>,
    /// Whether a link may stand for more than one entry, as an unordered one does.
    pub may_repeat: bool,
}

/// The atoms of both sides together.
pub struct Nodes {
    pub atoms: Axis,
    /// The position among them of each row, and of each column.
    pub places: [Vector<u32>; 2],
}

/// Like `get_or_init`, but waits for no other thread, so `make` may share its work out.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get()
        .map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

impl Entries {
    pub fn new(rows: Axis, columns: Axis, structure: Arc<Structure>) -> Self {
        let (nodes, squares, positions) = Default::default();
        Self {
            rows,
            columns,
            structure,
            links: None,
            counts: None,
            is_incidence: false,
            nodes,
            squares,
            positions,
        }
    }

    pub fn holding(self, data: Data) -> Matrix {
        Matrix {
            data,
            shape: Shape::Sparse(Arc::new(self)),
        }
    }

    pub fn nodes(&self) -> Result<&Nodes> {
        once(&self.nodes, || {
            let atoms = match self.rows == self.columns && !self.rows.has_repeats() {
                true => self.rows.clone(),
                false => in_order([&self.rows[..], &self.columns[..]].concat()),
            };
            let places = [
                atoms.positions_of(&self.rows, "nodes")?,
                atoms.positions_of(&self.columns, "nodes")?,
            ];
            Ok(Nodes { atoms, places })
        })
    }

    /// The same graph, with these atoms among its nodes even if they have no edges.
    pub fn with_nodes(self: &Arc<Self>, more: &[Atom]) -> Result<Arc<Self>> {
        let nodes = &self.nodes()?.atoms;
        if more.iter().all(|atom| nodes.position(atom).is_some()) {
            return Ok(self.clone());
        }
        let atoms = in_order([nodes, more].concat());
        let places = [
            atoms.positions_of(&self.rows, "nodes")?,
            atoms.positions_of(&self.columns, "nodes")?,
        ];
        let mut wider = Self::new(
            self.rows.clone(),
            self.columns.clone(),
            self.structure.clone(),
        );
        wider.nodes = Nodes { atoms, places }.into();
        Ok(Arc::new(wider))
    }

    /// The positions of an atom's entries. One that has no row has none.
    pub fn row_of(&self, atom: &Atom) -> Range<usize> {
        self.rows
            .position(atom)
            .map_or(0..0, |row| self.structure.row(row))
    }

    /// The edges out of each of the `nodes`; or those into each.
    pub fn square(&self, is_inward: bool) -> Result<&Sorted> {
        let Nodes {
            atoms,
            places: [rows, columns],
        } = self.nodes()?;
        let (rows, columns) = (&rows[..], &columns[..]);
        once(&self.squares[usize::from(is_inward)], || {
            let pairs = self.structure.map_entries(|row, column| {
                let (from, to) = (rows[row as usize], columns[column as usize]);
                if is_inward { [to, from] } else { [from, to] }
            })?;
            Structure::sort(&pairs, atoms.len(), atoms.len())
        })
    }

    /// Each entry's row, on side 0, or its column.
    pub fn positions(&self, side: usize) -> Result<Data> {
        let is_exact_as_f32 = [&self.rows, &self.columns][side].len() <= 1 << f32::MANTISSA_DIGITS;
        let make = || match is_exact_as_f32 {
            true => self
                .structure
                .map_entries(|row, column| [row, column][side] as f32)
                .map(Data::F32),
            false => self
                .structure
                .map_entries(|row, column| [row, column][side].into())
                .map(Data::F64),
        };
        once(&self.positions[side], make).cloned()
    }

    /// The entries of `matrix`, which has these, as a vector with a row for each link.
    pub fn on_links(&self, context: &Context, matrix: &Matrix) -> Result<Matrix> {
        let expected = "a sparse matrix whose pattern has one clause with both of its variables, \
                        and which did not come from selecting rows or from a search";
        let links = self
            .links
            .as_ref()
            .ok_or_else(|| matrix.refusal("a scatter", expected))?;
        links.check_one_for_each_entry()?;
        let mut numbers = matrix.data.to_plain(Some(context.session()))?.to_floats()?;
        for before in links.moves.iter().rev() {
            numbers = placed(before, numbers.iter().copied());
        }
        let numbers = match &links.runs {
            None => placed(&links.order, numbers.iter().copied()),
            Some(runs) => {
                let repeated = |(run, &number): (&[u32], _)| {
                    std::iter::repeat_n(number, (run[1] - run[0]) as usize)
                };
                placed(
                    &links.order,
                    runs.windows(2).zip(&numbers).flat_map(repeated),
                )
            }
        };
        links.check_one_number_each(&numbers)?;
        let data = match matrix.element() {
            Element::F64 => Data::F64(numbers),
            narrower => Data::from_numbers(narrower, &numbers),
        };
        Ok(Matrix::vector(data, links.atoms.clone()))
    }
}

/// How far the numbers of one link's entries may differ by rounding, relative to their size.
const ROUNDING: f64 = 1e-5;

impl Links {
    /// A sum cannot be taken apart again, and writing it to each link would multiply it.
    fn check_one_for_each_entry(&self) -> Result<()> {
        for run in self.runs.iter().flat_map(|starts| starts.windows(2)) {
            let mut links = self.order[run[0] as usize..run[1] as usize]
                .iter()
                .map(|&at| &self.atoms[at as usize]);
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

    fn check_one_number_each(&self, numbers: &[f64]) -> Result<()> {
        if !self.may_repeat {
            return Ok(());
        }
        for (link, &number) in self.atoms.iter().zip(numbers) {
            let first = self
                .atoms
                .position(link)
                .map_or(number, |position| numbers[position]);
            let is_close = (first - number).abs() <= ROUNDING * first.abs().min(number.abs());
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

fn placed(places: &[u32], numbers: impl Iterator<Item = f64>) -> Vector<f64> {
    let mut placed = vec![0.0; places.len()];
    numbers
        .zip(places)
        .for_each(|(number, &at)| placed[at as usize] = number);
    placed.into()
}

impl Labels for Entries {
    fn agree_with(&self, other: &dyn Labels) -> bool {
        (other as &dyn Any)
            .downcast_ref::<Self>()
            .is_some_and(|other| {
                self.structure == other.structure
                    && self.rows == other.rows
                    && self.columns == other.columns
            })
    }
}
