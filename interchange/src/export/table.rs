//! What an export writes: rows of atoms with their values, of a `select`, of a query's results, or
//! of an array or matrix.

use atomspace::internal::AtomExt;
use atomspace::matrix::{Axis, Matrix};
use atomspace::types::*;
use atomspace::{Atom, Context, Query, Result, Value, select};
use opencl_values::Array;

use super::fields::label;
use super::graph::{Graph, Properties};
use super::selected::Selected;
use crate::Fault;
use crate::conventions::DEFAULT_RELATION;

/// Rows of atoms and values under headings. Values on atoms are read as the rows are written.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) headings: Vec<String>,
    rows: Rows,
}

#[derive(Clone, Debug)]
enum Rows {
    /// A row for each atom, with its values under the keys.
    Atoms {
        atoms: Vec<Atom>,
        keys: Vec<Atom>,
        are_edges: bool,
    },
    /// The rows of a `select`.
    Selected(Selected),
    /// A row for each member of a collection.
    Results(Vec<Value>),
    /// A row for each index of the first axis.
    Array(Array),
    /// A row for each row of a matrix whose rows have atoms.
    Dense {
        atoms: Axis,
        numbers: Value,
        width: usize,
    },
    /// A row for each entry of a dense matrix whose columns have atoms.
    Entries(Labelled),
    /// A row for each entry of a sparse matrix.
    Sparse {
        sides: [Axis; 2],
        positions: Vec<[usize; 2]>,
        numbers: Value,
    },
}

/// A dense matrix whose columns have atoms.
#[derive(Clone, Debug)]
pub(super) struct Labelled {
    pub rows: Option<Axis>,
    pub height: usize,
    pub columns: Axis,
    pub numbers: Value,
}

/// Whether a link that no other holds is only the pair of an edge that was extracted.
pub fn is_left_over(link: &Atom) -> bool {
    link.atom_type() == ListLink && link.members().len() == 2 && link.entries().is_empty()
}

/// The source, the predicate and the target of `(Edge predicate (List source target))`.
pub(super) fn edge_parts(atom: &Atom) -> Option<[&Atom; 3]> {
    let [predicate, pair] = atom.members() else {
        return None;
    };
    let [source, target] = pair.members() else {
        return None;
    };
    (atom.atom_type().is_any(&[EdgeLink, EvaluationLink]) && pair.atom_type() == ListLink)
        .then_some([source, predicate, target])
}

/// A value's numbers or truth values, with their shape and their element type.
pub(super) fn as_array(value: &Value) -> Result<Option<Array>> {
    if let Some(array) = value.downcast_ref::<Array>() {
        return Ok(Some(array.clone()));
    }
    shaped_like(value, &*value.contents()?)
}

fn shaped_like(value: &Value, contents: &Value) -> Result<Option<Array>> {
    let flat = match contents {
        Value::Float(numbers) => Array::from(numbers.clone()),
        Value::Float32(numbers) => Array::from(numbers.clone()),
        Value::Bool(bits) => Array::from_bools(bits),
        _ => return Ok(None),
    };
    let shape = if let Value::Foreign(foreign) = value {
        foreign.shape()
    } else {
        None
    };
    Ok(Some(match shape {
        Some(shape) => flat.reshape(&shape)?,
        None => flat,
    }))
}

impl Table {
    /// A row for each atom: its name, and its value under each key. If all are edges, the columns
    /// `source`, `relation` and `target` take the name's place.
    pub fn of_atoms(
        atoms: impl IntoIterator<Item = Atom>,
        keys: impl IntoIterator<Item = Atom>,
    ) -> Self {
        let atoms = Vec::from_iter(atoms);
        let keys = Vec::from_iter(keys);
        let are_edges = !atoms.is_empty() && atoms.iter().all(|atom| edge_parts(atom).is_some());
        let own: &[&str] = if are_edges {
            &["source", "relation", "target"]
        } else {
            &["name"]
        };
        let of_keys = keys.iter().map(|key| label(key).into_owned());
        let headings = own.iter().map(ToString::to_string).chain(of_keys).collect();
        Self {
            headings,
            rows: Rows::Atoms {
                atoms,
                keys,
                are_edges,
            },
        }
    }

    /// The rows of a `select`, under the names of its columns.
    pub fn of_select(table: &select::Table) -> Self {
        Self {
            headings: table.columns().into(),
            rows: Rows::Selected(Selected::new(table)),
        }
    }

    /// A row for each member of a collection, or for each index of an array's first axis. A query,
    /// or any atom that can be executed, stands for its results. The table of a `select` is as in
    /// [`Self::of_select`].
    ///
    /// A member that is a `LinkValue` or a `List` has a column for each of its own. They are `c1`,
    /// `c2` and so on, but those of a `Meet` have the names of its variables. A matrix whose rows
    /// have atoms has the columns `name` and `value`. If its columns have atoms, each entry is a
    /// row with `source`, `target` and `value`.
    pub fn of_results(context: &mut Context, results: &Value) -> Result<Self> {
        let Some(query) = results.as_atom() else {
            return Self::of_collection(context, results);
        };
        let results = context.compute(query)?;
        let mut table = Self::of_collection(context, &results)?;
        if query.is_a(MeetLink) {
            let variables = Query::new(query)?.variables()?;
            let names = Vec::from_iter(
                variables
                    .iter()
                    .map(|variable| variable.name().trim_start_matches('$').into()),
            );
            if names.len() == table.headings.len() || table.is_empty() {
                table.headings = names;
            }
        }
        Ok(table)
    }

    fn of_matrix(context: &mut Context, results: &Value) -> Result<Option<Self>> {
        let Some(matrix) = Matrix::if_labelled(results) else {
            return Ok(None);
        };
        let numbers = context.contents(&matrix.clone().into())?.into_owned();
        let [height, width] = matrix.shape();
        let rows = match (
            matrix.rows().cloned(),
            matrix.columns().cloned(),
            matrix.positions(),
        ) {
            (Some(rows), Some(columns), Some(positions)) => Rows::Sparse {
                sides: [rows, columns],
                positions: positions.collect(),
                numbers,
            },
            (rows, Some(columns), _) => Rows::Entries(Labelled {
                rows,
                height,
                columns,
                numbers,
            }),
            (Some(atoms), None, _) => Rows::Dense {
                atoms,
                numbers,
                width,
            },
            (None, None, _) => return Ok(None),
        };
        let headings: &[&str] = match rows {
            Rows::Dense { .. } => &["name", "value"],
            _ => &["source", "target", "value"],
        };
        Ok(Some(Self {
            headings: headings.iter().map(ToString::to_string).collect(),
            rows,
        }))
    }

    fn of_array(array: Array) -> Self {
        let heading = if array.shape().len() > 1 {
            "value"
        } else {
            "c1"
        };
        Self {
            headings: vec![heading.into()],
            rows: Rows::Array(array),
        }
    }

    fn of_collection(context: &mut Context, results: &Value) -> Result<Self> {
        if let Some(table) = results.downcast_ref::<select::Table>() {
            return Ok(Self::of_select(table));
        }
        if let Some(table) = Self::of_matrix(context, results)? {
            return Ok(table);
        }

        if let Some(array) = results.downcast_ref::<Array>() {
            return Ok(Self::of_array(array.snapshot()));
        }
        let contents = context.contents(results)?;
        if let Some(array) = shaped_like(results, &contents)? {
            return Ok(Self::of_array(array));
        }
        let rows: Vec<Value> = match &*contents {
            Value::Void => Vec::new(),
            Value::Link(members) | Value::Section(members) => members.to_vec(),
            Value::Atom(all) if all.atom_type().is_any(&[SetLink, ListLink]) => {
                all.members().iter().map(Value::from).collect()
            }
            Value::String(all) => all.iter().map(|text| text.as_str().into()).collect(),
            other => vec![other.clone()],
        };
        let is_edge = |row: &Value| row.as_atom().and_then(edge_parts).is_some();
        if !rows.is_empty() && rows.iter().all(is_edge) {
            let edges = rows.iter().filter_map(Value::as_atom).cloned();
            return Ok(Self::of_atoms(edges, []));
        }
        let width = rows
            .iter()
            .map(|row| cells_of(row).len())
            .max()
            .unwrap_or(1);
        let headings = (1..=width.max(1))
            .map(|number| format!("c{number}"))
            .collect();
        Ok(Self {
            headings,
            rows: Rows::Results(rows),
        })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Atoms { atoms, .. } => atoms.len(),
            Rows::Selected(rows) => rows.len(),
            Rows::Results(rows) => rows.len(),
            Rows::Array(array) => array.shape().first().copied().unwrap_or(1),
            Rows::Dense { atoms, .. } => atoms.len(),
            Rows::Entries(matrix) => matrix.height * matrix.columns.len(),
            Rows::Sparse { positions, .. } => positions.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a column holds lists, even if each has one element.
    pub(super) fn has_lists(&self, column: usize) -> bool {
        matches!(&self.rows, Rows::Selected(rows) if rows.has_lists(column))
    }

    /// The array that the table is, if it is nothing more.
    pub(super) fn array(&self) -> Option<&Array> {
        if let Rows::Array(array) = &self.rows {
            Some(array)
        } else {
            None
        }
    }

    /// The dense matrix that the table is, if its columns have atoms.
    pub(super) fn labelled(&self) -> Option<&Labelled> {
        if let Rows::Entries(matrix) = &self.rows {
            Some(matrix)
        } else {
            None
        }
    }

    /// Converts the rows to a graph. Each row must be one atom, two ends, or two ends around their
    /// relation. Its other cells become properties.
    pub(super) fn to_graph(&self) -> Result<Graph, super::WriteError> {
        let mut graph = Graph::default();
        if let Rows::Atoms { atoms, keys, .. } = &self.rows {
            for atom in atoms {
                graph.add(atom, keys);
            }
            return Ok(graph);
        }
        for index in 0..self.len() {
            let row = self.row(index)?;
            let atoms: Vec<&Atom> = row.iter().map_while(Value::as_atom).collect();
            let others = self.headings.iter().cloned().zip(row.iter().cloned());
            let properties: Properties = others.skip(atoms.len()).collect();
            match atoms[..] {
                [atom] if properties.is_empty() => graph.add(atom, &[]),
                [atom] => {
                    let position = graph.vertex(atom);
                    graph.vertices[position].properties.extend(properties);
                }
                [source, target] => graph.arc(source, DEFAULT_RELATION, target, properties),
                [source, relation, target] if relation.is_a(PredicateNode) => {
                    graph.arc(source, relation.name(), target, properties);
                }
                _ => {
                    let help = "a row must be one atom, two ends, or two ends around a Predicate";
                    return Err(Fault::mismatch("these rows are no graph", help).into());
                }
            }
        }
        Ok(graph)
    }

    /// One value for each heading. A missing one is void.
    pub(super) fn row(&self, index: usize) -> Result<Vec<Value>> {
        let mut cells = match &self.rows {
            Rows::Selected(rows) => rows.row(index),
            Rows::Results(rows) => cells_of(&rows[index]),
            Rows::Array(array) if array.shape().is_empty() => vec![array.clone().into()],
            Rows::Array(array) => vec![array.row(index)?.into()],
            Rows::Dense {
                atoms,
                numbers,
                width,
            } => {
                vec![
                    Value::from(&atoms[index]),
                    part(numbers, index * width..(index + 1) * width),
                ]
            }
            Rows::Entries(Labelled {
                rows,
                columns,
                numbers,
                ..
            }) => {
                let row = index / columns.len();
                let source = match rows {
                    Some(atoms) => Value::from(&atoms[row]),
                    None => Array::from(vec![row as i64]).into(),
                };
                let target = Value::from(&columns[index % columns.len()]);
                vec![source, target, part(numbers, index..index + 1)]
            }
            Rows::Sparse {
                sides: [sources, targets],
                positions,
                numbers,
            } => {
                let [source, target] = positions[index];
                vec![
                    Value::from(&sources[source]),
                    Value::from(&targets[target]),
                    part(numbers, index..index + 1),
                ]
            }
            Rows::Atoms {
                atoms,
                keys,
                are_edges,
            } => {
                let atom = &atoms[index];
                let mut cells = Vec::with_capacity(self.headings.len());
                match edge_parts(atom) {
                    Some(parts) if *are_edges => cells.extend(parts.map(Value::from)),
                    _ => cells.push(atom.into()),
                }
                cells.extend(
                    keys.iter()
                        .map(|key| atom.value(key).unwrap_or(Value::Void)),
                );
                cells
            }
        };
        cells.resize(self.headings.len(), Value::Void);
        Ok(cells)
    }
}

fn part(numbers: &Value, range: std::ops::Range<usize>) -> Value {
    match numbers {
        Value::Float(all) => Value::Float(all[range].into()),
        Value::Float32(all) => Value::Float32(all[range].into()),
        _ => Value::Void,
    }
}

fn cells_of(row: &Value) -> Vec<Value> {
    match row {
        Value::Atom(list) if list.atom_type() == ListLink => {
            list.members().iter().map(Value::from).collect()
        }
        _ => row.as_values().map_or_else(|| vec![row.clone()], Vec::from),
    }
}
