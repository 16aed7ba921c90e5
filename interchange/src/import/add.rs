//! Adds a checked batch to a space as atoms and values, in bulk and on all cores.

use atomspace::internal::SpaceExt;
use atomspace::matrix::Matrix;
use atomspace::{Atom, AtomSpace, Context, Result, Type, Value, types};
use foldhash::HashMap;
use rayon::prelude::*;

use super::batch::{Batch, DenseRows, Shape, Strings};
use super::readers::rdf;
use super::sink::Key;
use crate::import::batch::Sparse;
use crate::tuning::CHUNK_ROWS;

impl Batch {
    /// Adds the batch's good rows. A value replaces the one that its atom has under the same key.
    pub fn add_to(self, context: &Context, keys: &[Key]) -> Result<()> {
        let space = context.space();
        let rows: Vec<usize> = self.good_rows().collect();
        let write = space.begin_write()?;
        let workers = write.for_workers();
        let chunks: Vec<Vec<Atom>> = rows
            .par_chunks(CHUNK_ROWS)
            .map(|chunk| workers.run(|| self.add_atoms(space, chunk)))
            .collect::<Result<_>>()?;

        // A bad row has no atom.
        let mut atoms = vec![None; self.len()];
        for (&row, atom) in rows.iter().zip(chunks.iter().flatten()) {
            atoms[row] = Some(atom);
        }

        for (column, key) in self.columns.into_iter().zip(keys) {
            if let Some(DenseRows { numbers, width }) = column.matrix {
                let row_atoms = chunks.iter().flatten().cloned().collect();
                let matrix = Matrix::dense(numbers, width)?.with_rows(row_atoms)?;
                matrix.hand_over(context, &space.node(types::PredicateNode, &key.name)?)?;
            }

            // A key that no good row has a value under is not added.
            let mut valued_rows = column.numbers.rows.iter().chain(&column.values.rows);
            if valued_rows.any(|&row| atoms[row as usize].is_some()) {
                let predicate = space.node(types::PredicateNode, &key.name)?;
                set_values(space, &atoms, &predicate, column.numbers)?;
                set_values(space, &atoms, &predicate, column.values)?;
            }
        }
        Ok(())
    }

    /// Adds the atom of each of these rows, and returns them in the same order.
    pub fn add_atoms(&self, space: &AtomSpace, rows: &[usize]) -> Result<Vec<Atom>> {
        if let Shape::Node(ty) = self.shape {
            return add_nodes(space, ty, &self.sources, rows);
        }
        let [sources, targets] = self.add_ends(space, rows)?;
        let ends: Vec<[&Atom; 2]> = sources.iter().zip(&targets).map(Into::into).collect();
        let pairs = space.links(types::ListLink, &ends)?;

        let predicates = self.add_predicates(space, rows)?;
        let members: Vec<[&Atom; 2]> = predicates
            .iter()
            .cycle()
            .zip(&pairs)
            .map(Into::into)
            .collect();
        space.links(types::EdgeLink, &members)
    }

    /// Adds the source and the target of each of these edges.
    fn add_ends(&self, space: &AtomSpace, rows: &[usize]) -> Result<[Vec<Atom>; 2]> {
        let [source_type, target_type] = self.shape.end_types();
        let sources = add_nodes(space, source_type, &self.sources, rows)?;
        let targets = match self.shape {
            Shape::Statement { .. } => self.add_objects(space, rows)?,
            _ => add_nodes(space, target_type, &self.targets, rows)?,
        };
        Ok([sources, targets])
    }

    /// Adds the target of each of these statements.
    pub fn add_objects(&self, space: &AtomSpace, rows: &[usize]) -> Result<Vec<Atom>> {
        let [_, ty] = self.shape.end_types();
        let object = |&row: &usize| rdf::add_object(space, ty, self.targets.get(row));
        rows.iter().map(object).collect()
    }

    /// Adds the predicate of each of these edges. If all have the same, it is returned once.
    fn add_predicates(&self, space: &AtomSpace, rows: &[usize]) -> Result<Vec<Atom>> {
        // Relations are few, so each is added once.
        let mut positions = HashMap::default();
        let mut names = Vec::new();
        let mut relations = Vec::with_capacity(rows.len());
        for &row in rows {
            let name = self.relation(row);
            relations.push(*positions.entry(name).or_insert_with(|| {
                names.push(name);
                names.len() - 1
            }));
        }
        let predicates = space.nodes(types::PredicateNode, &names)?;
        if predicates.len() == 1 {
            return Ok(predicates);
        }
        Ok(relations
            .into_iter()
            .map(|position| predicates[position].clone())
            .collect())
    }

    /// A row's atom on one line.
    pub fn atom_text(&self, row: usize) -> Result<String> {
        let space = AtomSpace::new();
        Ok(format!("{:?}", self.add_atoms(&space, &[row])?[0]))
    }
}

fn add_nodes(space: &AtomSpace, ty: Type, names: &Strings, rows: &[usize]) -> Result<Vec<Atom>> {
    let names: Vec<&str> = rows.iter().map(|&row| names.get(row)).collect();
    space.nodes(ty, &names)
}

/// Sets each cell as a value of its row's atom.
///
/// Cells of one atom may be set in any order, since their merged value is set afterwards.
fn set_values<T: Into<Value> + Send>(
    space: &AtomSpace,
    atoms: &[Option<&Atom>],
    key: &Atom,
    cells: Sparse<Vec<T>>,
) -> Result<()> {
    let write = space.begin_write()?;
    let workers = write.for_workers();
    let rows = cells.rows.par_iter().zip(cells.items);
    rows.chunks(CHUNK_ROWS).try_for_each(|chunk| {
        workers.run(|| {
            for (&row, cell) in chunk {
                if let Some(atom) = atoms[row as usize] {
                    space.set_value(atom, key, cell)?;
                }
            }
            Ok(())
        })
    })
}
