//! Products, transposition, marginals, and what is made of them.

use super::sparse::Entries;
use super::{Axis, Matrix, Shape, zeros};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::backend::Data;
use crate::formula::library::{Fold, Sparse, Structure};
use crate::formula::{Binary, Element, Graph, Lengths, Reduction, Site, Unary};
use crate::store::Atom;
use crate::value::Vector;

/// What an entry of a sparse matrix costs the CPU, in operations on elements that lie side by side.
pub const COST_OF_AN_ENTRY: usize = 8;

/// How many numbers become one. Of a sparse matrix only the entries count, and none give 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Combine {
    Sum,
    Mean,
    Max,
    Min,
}

impl Combine {
    pub(super) fn fold(self) -> Fold {
        match self {
            Self::Sum | Self::Mean => Fold::Sum,
            Self::Max => Fold::Greatest,
            Self::Min => Fold::Least,
        }
    }
}

pub fn apply(a: Graph, op: Binary, b: Graph) -> Graph {
    a.binary(op, b, Lengths::SpreadOrCut)
}

/// The quotient, or 0 where the divisor is.
pub fn divided(a: Graph, divisor: Graph) -> Graph {
    let zero = Graph::constant(a.element(), 0.0);
    apply(divisor.clone(), Binary::Equal, zero.clone())
        .choose(zero, apply(a, Binary::Divide, divisor))
}

/// The listed rows, of which there may be none.
pub fn take_rows(
    site: &Site<'_>,
    matrix: Data,
    width: usize,
    listed: &Vector<u32>,
) -> Result<Data> {
    match listed.len() * width {
        0 => zeros(matrix.element(), 0),
        _ => site.engine().take_rows(&site.bring(matrix)?, width, listed),
    }
}

/// One number for each row, of which there may be none.
pub fn fold_rows(
    site: &Site<'_>,
    structure: &Structure,
    entries: &Data,
    fold: Fold,
) -> Result<Data> {
    match entries.count() {
        0 => zeros(entries.element(), structure.height()),
        _ => site.engine().fold_rows(
            Sparse {
                structure,
                entries: &site.bring(entries.clone())?,
            },
            fold,
        ),
    }
}

impl Matrix {
    /// The rows of these atoms, in their order. An atom that has none is an error if the matrix is
    /// dense, and has no entries if it is sparse.
    pub fn select_rows(&self, context: &Context, atoms: &Axis) -> Result<Self> {
        let rows = self.expect_rows("selecting rows")?;
        if rows == atoms {
            return Ok(self.clone());
        }
        let width = self.shape()[1];
        let site = Site::of(&self.data, Some(context.session()));
        let Some(entries) = self.entries() else {
            let listed = rows.positions_of(atoms, "rows of the matrix")?;
            let data = take_rows(&site, self.data.clone(), width, &listed)?;
            let selected = Self::of_rows(
                data,
                atoms.len(),
                self.expect_dense("")?.1,
                Some(atoms.clone()),
            );
            return Ok(selected.across(self.columns()));
        };
        let mut starts = vec![0];
        let mut kept = Vec::new();
        for atom in atoms.iter() {
            kept.extend(entries.row_of(atom).map(|at| at as u32));
            super::check_extent(kept.len())?;
            starts.push(kept.len() as u32);
        }
        let columns = kept
            .iter()
            .map(|&at| entries.structure.columns[at as usize])
            .collect();
        let structure = Structure::new(starts.into(), columns, width);
        let data = take_rows(&site, self.data.clone(), 1, &kept.into())?;
        Ok(Entries::new(atoms.clone(), entries.columns.clone(), structure.into()).holding(data))
    }

    /// One atom's row, as a vector on the host. It has the atoms of the columns, if they are known.
    /// That of a sparse matrix has only the entries, of which there may be none.
    pub fn row(&self, context: &Context, atom: &Atom) -> Result<Self> {
        let fetch = |range| Site::fetch(&self.data, range, Some(context.session()));
        let Some(entries) = self.entries() else {
            let rows = self.expect_rows("reading a row")?;
            let at =
                rows.positions_of(std::slice::from_ref(atom), "rows of the matrix")?[0] as usize;
            let width = self.shape()[1];
            let row = Self::of_rows(
                fetch(at * width..(at + 1) * width)?,
                width,
                None,
                self.columns().cloned(),
            );
            return Ok(row.across(self.columns()));
        };
        let range = entries.row_of(atom);
        let columns = entries
            .columns
            .at(entries.structure.columns[range.clone()].iter().copied());
        Ok(Self::vector(fetch(range)?, columns))
    }

    /// Rows for columns, with their atoms.
    pub fn transpose(&self, context: &Context) -> Result<Self> {
        let ([height, width], site) = (
            self.shape(),
            context.site(self.data.count(), &[&self.data], self.data.bytes())?,
        );
        let Some(entries) = self.entries() else {
            let data = match height.min(width) {
                0 | 1 => self.data.clone(),
                _ => site
                    .engine()
                    .transpose(&site.bring(self.data.clone())?, width)?,
            };
            return Ok(
                Self::of_rows(data, width, Some(height), self.columns().cloned())
                    .across(self.rows()),
            );
        };
        let (structure, before) = entries.structure.transposed()?;
        let data = take_rows(&site, self.data.clone(), 1, before)?;
        let mut transposed = Entries::new(
            entries.columns.clone(),
            entries.rows.clone(),
            structure.clone(),
        );
        transposed.links.clone_from(&entries.links);
        transposed
            .links
            .iter_mut()
            .for_each(|links| links.moves.push(before.clone()));
        transposed.counts = self.is_counts().then(|| data.clone());
        Ok(transposed.holding(data))
    }

    pub(super) fn is_counts(&self) -> bool {
        let counts = self.entries().and_then(|entries| entries.counts.as_ref());
        counts.is_some_and(|counts| counts.address() == self.data.address())
    }

    /// The type that this is multiplied with `other` in. Bare counts take the other's.
    pub(super) fn common_element(&self, other: &Self) -> Element {
        if self.is_counts() {
            other.element()
        } else {
            self.element().max(other.element())
        }
    }

    /// A vector or a dense matrix with one row for each of these atoms: by its own atoms if it has
    /// any, and else as it is.
    pub(super) fn lined_up(
        &self,
        context: &Context,
        atoms: &Axis,
        operation: &'static str,
    ) -> Result<Self> {
        self.expect_dense(operation)?;
        if self.rows().is_some() {
            self.select_rows(context, atoms)
        } else {
            self.with_rows(atoms.clone())
        }
    }

    /// The same rows in the order of `atoms`, if both are known. Every row must be among them once.
    pub(super) fn reordered(&self, context: &Context, atoms: Option<&Axis>) -> Result<Self> {
        let Some((rows, atoms)) = self.rows().zip(atoms).filter(|(rows, atoms)| rows != atoms)
        else {
            return Ok(self.clone());
        };
        if rows.has_repeats() || atoms.has_repeats() {
            return Err(self.refusal(
                "matching rows with columns",
                "each atom once, or the same order on both sides",
            ));
        }
        atoms.positions_of(rows, "columns of the other matrix")?;
        self.select_rows(context, atoms)
    }

    /// The matrix product with a vector or a dense matrix. Its rows are matched with this one's
    /// columns by their atoms, where both have them.
    pub fn product(&self, context: &Context, other: &Self) -> Result<Self> {
        let ([height, inner], (other_height, width)) = (
            self.shape(),
            other.expect_dense("the right side of a product")?,
        );
        let (element, across) = (self.common_element(other), width.unwrap_or(1));
        if other_height != inner && (self.entries().is_none() || other.rows().is_none()) {
            return Err(Error::foreign(format!(
                "{self:?} cannot be multiplied with {other:?}"
            )));
        }
        let data = match self.entries() {
            Some(entries) => {
                let other = other.lined_up(context, &entries.columns, "")?;
                self.fold_with(context, &entries.structure, None, &other, Fold::Sum)?
            }
            None if self.data.count().min(other.data.count()) == 0 => {
                zeros(element, height * across)?
            }
            None => {
                let work = self.data.count().saturating_mul(across.div_ceil(4));
                let site = context.site(
                    work,
                    &[&self.data, &other.data],
                    (height * across).saturating_mul(element.size()),
                )?;
                let other = &other.reordered(context, self.columns())?;
                let [a, b] =
                    [self, other].map(|it| context.run_at(&site, it.flat().convert(element)));
                site.engine().multiply(&a?, &b?, inner)?
            }
        };
        Ok(Self::of_rows(data, height, width, self.rows().cloned()).across(other.columns()))
    }

    /// Folds the products of the entries with the rows of `other`. The entries lie in `structure`
    /// as they are, or in this `order`.
    pub(super) fn fold_with(
        &self,
        context: &Context,
        structure: &Structure,
        order: Option<&Vector<u32>>,
        other: &Self,
        fold: Fold,
    ) -> Result<Data> {
        let (element, width, count) = (
            self.common_element(other),
            other.shape()[1],
            self.data.count(),
        );
        if count * width == 0 {
            return zeros(element, structure.height() * width);
        }
        let scratch = (structure.height() * width)
            .saturating_mul(element.size())
            .max(self.data.bytes());
        let site = context.site(
            count * (COST_OF_AN_ENTRY + width),
            &[&self.data, &other.data],
            scratch,
        )?;
        let [entries, dense] =
            [self, other].map(|it| context.run_at(&site, it.flat().convert(element)));
        let entries = &match order {
            Some(order) => take_rows(&site, entries?, 1, order)?,
            None => entries?,
        };
        site.engine()
            .multiply_sparse(Sparse { structure, entries }, &dense?, width, fold)
    }

    /// A vector with one number for each row. For those of the columns, transpose first.
    pub fn combine_rows(&self, context: &Context, combine: Combine) -> Result<Self> {
        let [height, width] = self.shape();
        let Some(entries) = self.entries() else {
            let reduction = match combine.fold() {
                Fold::Sum => Reduction::Sum,
                Fold::Greatest => Reduction::Greatest,
                Fold::Least => Reduction::Least,
            };
            let rows = self
                .flat()
                .reshape(&[height, width])
                .labelled(self.rows().map(Axis::labels));
            let count = Graph::constant(
                self.element(),
                if combine == Combine::Mean {
                    width as f64
                } else {
                    1.0
                },
            );
            return context.matrix(apply(
                rows.reduce_along(reduction, 1),
                Binary::Divide,
                count,
            ));
        };
        let site = context.site(self.data.count(), &[&self.data], self.data.bytes())?;
        let mut data = fold_rows(&site, &entries.structure, &self.data, combine.fold())?;
        if combine == Combine::Mean {
            let counts = Vec::from_iter(
                entries
                    .structure
                    .starts
                    .windows(2)
                    .map(|it| f64::from(it[1] - it[0])),
            );
            let means = divided(Graph::input(data), Graph::numbers(self.element(), &counts));
            data = context.run_at(&site, means)?;
        }
        Ok(Self::vector(data, entries.rows.clone()))
    }

    /// A formula for this sparse matrix with each entry replaced by its row's number in `vector`,
    /// on side 0, or by its column's.
    pub(super) fn spread(&self, context: &Context, vector: &Self, side: usize) -> Result<Graph> {
        let operation = ["ByRow", "ByColumn"][side];
        let entries = self.expect_sparse(operation)?;
        vector.expect_vector(operation)?;
        let vector = vector
            .lined_up(context, [&entries.rows, &entries.columns][side], operation)?
            .flat();
        let spread = match vector.len() {
            1 => vector.spread(self.data.count()),
            _ => vector.gather(Graph::input(entries.positions(side)?)),
        };
        Ok(spread.labelled(Some(entries.clone())))
    }

    /// For formulas over the entries of this sparse matrix: each one's row's number in `vector`.
    pub fn by_row(&self, context: &Context, vector: &Self) -> Result<crate::Formula> {
        self.spread(context, vector, 0)
            .map(|graph| context.deferred(graph).into())
    }

    /// Like [`Self::by_row`], with each entry's column's number.
    pub fn by_column(&self, context: &Context, vector: &Self) -> Result<crate::Formula> {
        self.spread(context, vector, 1)
            .map(|graph| context.deferred(graph).into())
    }

    /// The softmax of a vector, of each row of a dense matrix, or of each row's entries.
    pub fn softmax(&self, context: &Context) -> Result<Self> {
        if self.data.count() == 0 {
            return Ok(self.clone());
        }
        let combined = |matrix: &Self, combine, reduction| match matrix.shape {
            Shape::Dense { width: None, .. } => Ok(matrix.flat().reduce(reduction)),
            Shape::Dense { height, .. } => Ok(matrix
                .combine_rows(context, combine)?
                .flat()
                .reshape(&[height, 1])),
            Shape::Sparse(_) => matrix.spread(context, &matrix.combine_rows(context, combine)?, 0),
        };
        let shifted = apply(
            self.graph(),
            Binary::Subtract,
            combined(self, Combine::Max, Reduction::Greatest)?,
        );
        let powers = context.matrix(shifted.unary(Unary::Exp))?;
        context.matrix(apply(
            powers.graph(),
            Binary::Divide,
            combined(&powers, Combine::Sum, Reduction::Sum)?,
        ))
    }

    /// For a sparse matrix of counts, each entry's `log2(count × total / (row sum × column sum))`.
    pub fn mutual_information(&self, context: &Context) -> Result<Self> {
        self.expect_sparse("mutual information")?;
        let rows = self.combine_rows(context, Combine::Sum)?;
        let columns = self
            .transpose(context)?
            .combine_rows(context, Combine::Sum)?;
        let observed = apply(
            self.graph(),
            Binary::Multiply,
            rows.flat().reduce(Reduction::Sum),
        );
        let expected = apply(
            self.spread(context, &rows, 0)?,
            Binary::Multiply,
            self.spread(context, &columns, 1)?,
        );
        context.matrix(apply(observed, Binary::Divide, expected).unary(Unary::Log2))
    }
}
