//! Gathers the edges of a file's batches as columns, and adds them to a space as rows. No edge
//! becomes an atom until somebody asks for it.

use atomspace::internal::{NodeDictionary, SpaceExt};
use atomspace::{Atom, Context, Result, Value, types};
use rayon::prelude::*;

use super::batch::{Batch, Column, Shape};
use super::sink::Key;
use crate::tuning::{CHUNK_ROWS, MAX_GATHERED_CELLS};

pub struct EdgeRows<'a> {
    context: &'a Context,
    /// It gives the ids of the next three.
    nodes: NodeDictionary,
    /// One for each edge, or one for all.
    predicates: Vec<u32>,
    sources: Vec<u32>,
    targets: Vec<u32>,
    /// By `KeyId`.
    values: Vec<Option<ValueColumn>>,
}

struct ValueColumn {
    key: Atom,
    /// Edges past its end have no value.
    cells: Cells,
}

enum Cells {
    Numbers(Vec<f64>),
    Values(Vec<Option<Value>>),
}

impl<'a> EdgeRows<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            nodes: NodeDictionary::default(),
            predicates: Vec::new(),
            sources: Vec::new(),
            targets: Vec::new(),
            values: Vec::new(),
        }
    }

    /// Takes any batch. Its nodes are added now, and its edges by the time of `flush`.
    pub fn add(&mut self, batch: Batch, keys: &[Key]) -> Result<()> {
        if matches!(batch.shape, Shape::Node(_)) {
            return batch.add_to(self.context, keys);
        }
        if batch.columns.iter().any(|column| column.matrix.is_some()) {
            self.flush()?;
            return batch.add_to(self.context, keys);
        }

        let rows: Vec<usize> = batch.good_rows().collect();
        // A bad row has no edge.
        let mut edge_of_row = vec![
            None;
            if batch.columns.is_empty() {
                0
            } else {
                batch.len()
            }
        ];
        if !edge_of_row.is_empty() {
            for (edge, &row) in (self.sources.len()..).zip(&rows) {
                edge_of_row[row] = Some(edge);
            }
        }
        self.add_predicates(&batch, &rows)?;
        self.add_ends(&batch, &rows)?;
        self.values.resize_with(keys.len(), || None);
        for (index, column) in batch.columns.into_iter().enumerate() {
            self.append_cells(index, &keys[index], column, &edge_of_row)?;
        }

        if self.sources.len() * (1 + keys.len()) >= MAX_GATHERED_CELLS {
            self.flush()?;
        }
        Ok(())
    }

    /// The ends of these rows must not have been added yet.
    fn add_predicates(&mut self, batch: &Batch, rows: &[usize]) -> Result<()> {
        let space = self.context.space();
        let len = match batch.only_relation() {
            Some(_) => rows.len().min(1),
            None => rows.len(),
        };
        let name_at = |index: usize| batch.relation(rows[index]);
        let mut ids = Vec::new();
        self.nodes
            .encode_names(space, types::PredicateNode, len, name_at, &mut ids)?;

        let old_len = self.sources.len();
        if old_len == 0 {
            self.predicates = ids;
        } else if ids.len() > 1 || ids != self.predicates {
            self.predicates.resize(old_len, self.predicates[0]);
            self.predicates.extend(ids.iter().cycle().take(rows.len()));
        }
        Ok(())
    }

    fn add_ends(&mut self, batch: &Batch, rows: &[usize]) -> Result<()> {
        let space = self.context.space();
        let [source_type, target_type] = batch.shape.end_types();
        let source_at = |index: usize| batch.sources.get(rows[index]);
        let target_at = |index: usize| batch.targets.get(rows[index]);
        let nodes = &mut self.nodes;
        nodes.encode_names(space, source_type, rows.len(), source_at, &mut self.sources)?;
        if !matches!(batch.shape, Shape::Statement { .. }) {
            return nodes.encode_names(
                space,
                target_type,
                rows.len(),
                target_at,
                &mut self.targets,
            );
        }

        let write = space.begin_write()?;
        let workers = write.for_workers();
        let chunks: Vec<Vec<Atom>> = rows
            .par_chunks(CHUNK_ROWS)
            .map(|rows| workers.run(|| batch.add_objects(space, rows)))
            .collect::<Result<_>>()?;
        for objects in chunks {
            nodes.encode_atoms(objects, &mut self.targets);
        }
        Ok(())
    }

    fn append_cells(
        &mut self,
        index: usize,
        key: &Key,
        column: Column,
        edge_of_row: &[Option<usize>],
    ) -> Result<()> {
        // A key that no good row has a value under is not added.
        let mut valued_rows = column.numbers.rows.iter().chain(&column.values.rows);
        if !valued_rows.any(|&row| edge_of_row[row as usize].is_some()) {
            return Ok(());
        }
        let cells = match &mut self.values[index] {
            Some(column) => &mut column.cells,
            vacant => {
                let key = self.context.space().node(types::PredicateNode, &key.name)?;
                let cells = Cells::Numbers(Vec::new());
                &mut vacant.insert(ValueColumn { key, cells }).cells
            }
        };

        for (row, &number) in column.numbers.iter() {
            if let Some(edge) = edge_of_row[row] {
                cells.set_number(edge, number);
            }
        }
        for (row, value) in column.values.rows.into_iter().zip(column.values.items) {
            if let Some(edge) = edge_of_row[row as usize] {
                cells.set_value(edge, value);
            }
        }
        Ok(())
    }

    /// Adds the edges so far.
    pub fn flush(&mut self) -> Result<()> {
        let gathered = std::mem::replace(self, Self::new(self.context));
        let len = gathered.sources.len();
        if len == 0 {
            return Ok(());
        }
        let columns = vec![gathered.sources, gathered.targets];
        let mut rows = gathered
            .nodes
            .into_rows(types::EdgeLink, gathered.predicates, columns);
        for ValueColumn { key, mut cells } in gathered.values.into_iter().flatten() {
            rows = match cells {
                Cells::Numbers(numbers) if numbers.len() == len => rows.with_numbers(&key, numbers),
                _ => rows.with_values(&key, std::mem::take(cells.as_values(len))),
            };
        }
        self.context.space().add_rows(rows)
    }
}

impl Cells {
    /// Numbers stay plain for as long as every edge has one.
    fn set_number(&mut self, edge: usize, number: f64) {
        match self {
            Self::Numbers(numbers) if numbers.len() == edge => numbers.push(number),
            _ => self.set_value(edge, number.into()),
        }
    }

    fn set_value(&mut self, edge: usize, value: Value) {
        self.as_values(edge + 1)[edge] = Some(value);
    }

    /// The cells as values, for at least `len` edges.
    fn as_values(&mut self, len: usize) -> &mut Vec<Option<Value>> {
        if let Self::Numbers(numbers) = self {
            *self = Self::Values(numbers.iter().map(|&number| Some(number.into())).collect());
        }
        let Self::Values(values) = self else {
            unreachable!("numbers were just replaced");
        };
        values.resize(values.len().max(len), None);
        values
    }
}
