//! Turns a checked batch into atoms and values.

use atomspace::internal::SpaceExt;
use atomspace::matrix::Matrix;
use atomspace::{Atom, AtomSpace, Context, Result, Type, Value, types};
use foldhash::HashMap;
use rayon::prelude::*;

use super::batch::{Batch, RowMajor, Shape, Texts};
use super::intake::Key;
use super::rdf;

/// The records that one thread adds at a time.
const CHUNK_ROWS: usize = 4096;

impl Batch {
    /// A value replaces the one that its atom has under the same key.
    pub fn add_to(self, context: &Context, keys: &[Key]) -> Result<()> {
        let space = context.space();
        let rows: Vec<usize> = self.good_rows().collect();
        let step = space.begin_write()?;
        let delegation = step.for_workers();
        let chunks = rows
            .par_chunks(CHUNK_ROWS)
            .map(|chunk| delegation.run(|| self.add_atoms(space, chunk)));
        let chunks: Vec<Vec<Atom>> = chunks.collect::<Result<_>>()?;
        let mut atoms = vec![None; self.len()];
        for (&row, atom) in rows.iter().zip(chunks.iter().flatten()) {
            atoms[row] = Some(atom);
        }

        for (column, key) in self.columns.into_iter().zip(keys) {
            let predicate = || space.node(types::PredicateNode, &key.name);
            if let Some(RowMajor { numbers, width }) = column.matrix {
                let owners = chunks.iter().flatten().cloned().collect();
                Matrix::dense(numbers, width)?
                    .with_rows(owners)?
                    .hand_over(context, &predicate()?)?;
            }
            let mut valued_rows = column.numbers.rows.iter().chain(&column.values.rows);
            if !valued_rows.any(|&row| atoms[row as usize].is_some()) {
                continue;
            }
            let predicate = predicate()?;
            let set = |(&row, value): (&u32, Value)| match atoms[row as usize] {
                Some(atom) => space.set_value(atom, &predicate, value).map(drop),
                None => Ok(()),
            };
            // Which of an atom's records comes last here does not matter: their merged value follows.
            let numbers = column.numbers.items.into_par_iter().map(Value::from);
            column
                .numbers
                .rows
                .par_iter()
                .zip(numbers)
                .with_min_len(CHUNK_ROWS)
                .try_for_each(set)?;
            column
                .values
                .rows
                .par_iter()
                .zip(column.values.items)
                .with_min_len(CHUNK_ROWS)
                .try_for_each(set)?;
        }
        Ok(())
    }

    /// The atom of each of these rows.
    pub fn add_atoms(&self, space: &AtomSpace, rows: &[usize]) -> Result<Vec<Atom>> {
        let nodes = |ty: Type, names: &Texts| {
            space.nodes(
                ty,
                &rows.iter().map(|&row| names.get(row)).collect::<Vec<_>>(),
            )
        };
        let (sources, targets) = match self.shape {
            Shape::Node(ty) => return nodes(ty, &self.sources),
            Shape::Edge { source, target } => {
                (nodes(source, &self.sources)?, nodes(target, &self.targets)?)
            }
            Shape::Statement { source, target } => {
                let object = |&row: &usize| rdf::add_object(space, target, self.targets.get(row));
                (
                    nodes(source, &self.sources)?,
                    rows.iter().map(object).collect::<Result<_>>()?,
                )
            }
        };
        let ends: Vec<[&Atom; 2]> = sources.iter().zip(&targets).map(Into::into).collect();
        let pairs = space.links(types::ListLink, &ends)?;

        let mut positions = HashMap::default();
        let mut names = Vec::new();
        let mut relations = Vec::with_capacity(rows.len());
        for &row in rows {
            let name = self.relations.get(row);
            relations.push(*positions.entry(name).or_insert_with(|| {
                names.push(name);
                names.len() - 1
            }));
        }
        let predicates = space.nodes(types::PredicateNode, &names)?;
        let relations = relations.into_iter().map(|position| &predicates[position]);
        let members: Vec<[&Atom; 2]> = relations.zip(&pairs).map(Into::into).collect();
        space.links(types::EdgeLink, &members)
    }

    /// A row's atom on one line.
    pub fn atom_text(&self, row: usize) -> Result<String> {
        let space = AtomSpace::new();
        Ok(format!("{:?}", self.add_atoms(&space, &[row])?[0]))
    }
}
