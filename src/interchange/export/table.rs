//! What can be exported as rows: atoms with their values, and the results of a query.

use atomspace::matrix::Axis;
use atomspace::types::*;
use atomspace::{Atom, Context, Query, Result, Value};

/// Rows of atoms and values under headings. Values on atoms are read as the rows are written.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) headings: Vec<String>,
    rows: Rows,
}

#[derive(Clone, Debug)]
enum Rows {
    Atoms { atoms: Vec<Atom>, keys: Vec<Atom>, are_edges: bool },
    Results(Vec<Value>),
    Dense { atoms: Axis, numbers: Value, width: usize },
    Sparse { sides: [Axis; 2], positions: Vec<[usize; 2]>, numbers: Value },
}

/// The source, the predicate and the target of `(Edge predicate (List source target))`.
pub(super) fn edge_parts(atom: &Atom) -> Option<[&Atom; 3]> {
    let [predicate, pair] = atom.members() else { return None };
    let [source, target] = pair.members() else { return None };
    (atom.atom_type().is_any(&[EdgeLink, EvaluationLink]) && pair.atom_type() == ListLink)
        .then_some([source, predicate, target])
}

impl Table {
    /// A row for each atom: its name, and its value under each key. If all are edges, the columns
    /// `source`, `relation` and `target` take the name's place.
    pub fn of_atoms(
        atoms: impl IntoIterator<Item = Atom>,
        keys: impl IntoIterator<Item = Atom>,
    ) -> Self {
        let (atoms, keys) = (Vec::from_iter(atoms), Vec::from_iter(keys));
        let are_edges = !atoms.is_empty() && atoms.iter().all(|atom| edge_parts(atom).is_some());
        let own: &[&str] = if are_edges { &["source", "relation", "target"] } else { &["name"] };
        let of_keys = keys.iter().map(|key| super::fields::label(key).into_owned());
        let headings = own.iter().map(ToString::to_string).chain(of_keys).collect();
        Self { headings, rows: Rows::Atoms { atoms, keys, are_edges } }
    }

    /// A row for each member of a collection, or for each element of a vector. A query, or any
    /// atom that can be executed, stands for its results.
    ///
    /// A member that is a `LinkValue` or a `List` has a column for each of its own. They are `c1`,
    /// `c2` and so on, but those of a `Meet` have the names of its variables. A matrix with atoms
    /// has the columns `name` and `value`, or if it is sparse, `source`, `target` and `value`.
    pub fn of_results(context: &mut Context, results: &Value) -> Result<Self> {
        let Some(query) = results.as_atom() else { return Self::of_collection(context, results) };
        let results = context.compute(query)?;
        let mut table = Self::of_collection(context, &results)?;
        if query.is_a(MeetLink) {
            let variables = Query::new(query)?.variables()?;
            let names =
                Vec::from_iter(variables.iter().map(|it| it.name().trim_start_matches('$').into()));
            if names.len() == table.headings.len() || table.is_empty() {
                table.headings = names;
            }
        }
        Ok(table)
    }

    fn of_matrix(context: &mut Context, results: &Value) -> Result<Option<Self>> {
        let Some((matrix, atoms)) = crate::matrix::with_atoms(results) else { return Ok(None) };
        let numbers = context.contents(&matrix.clone().into())?.into_owned();
        let (headings, rows): (&[&str], _) = match matrix.columns().zip(matrix.positions()) {
            Some((columns, positions)) => {
                let (sides, positions) = ([atoms, columns.clone()], positions.collect());
                (&["source", "target", "value"], Rows::Sparse { sides, positions, numbers })
            }
            None => (&["name", "value"], Rows::Dense { atoms, numbers, width: matrix.shape()[1] }),
        };
        Ok(Some(Self { headings: headings.iter().map(ToString::to_string).collect(), rows }))
    }

    fn of_collection(context: &mut Context, results: &Value) -> Result<Self> {
        if let Some(table) = Self::of_matrix(context, results)? {
            return Ok(table);
        }
        let rows: Vec<Value> = match &*context.contents(results)? {
            Value::Void => Vec::new(),
            Value::Link(members) | Value::Section(members) => members.to_vec(),
            Value::Atom(all) if all.atom_type().is_any(&[SetLink, ListLink]) => {
                all.members().iter().map(Value::from).collect()
            }
            Value::Float(all) => all.iter().map(|it| [*it].into()).collect(),
            Value::Float32(all) => all.iter().map(|it| [*it].into()).collect(),
            Value::Bool(all) => all.iter().map(|it| [*it].into()).collect(),
            Value::String(all) => all.iter().map(|it| it.as_str().into()).collect(),
            other => vec![other.clone()],
        };
        let atoms: Option<Vec<_>> = rows
            .iter()
            .map(|row| row.as_atom().filter(|it| edge_parts(it).is_some()).cloned())
            .collect();
        if let Some(edges) = atoms.filter(|edges| !edges.is_empty()) {
            return Ok(Self::of_atoms(edges, []));
        }
        let width = rows.iter().map(|row| cells_of(row).len()).max().unwrap_or(1);
        let headings = (1..=width.max(1)).map(|number| format!("c{number}")).collect();
        Ok(Self { headings, rows: Rows::Results(rows) })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Atoms { atoms, .. } => atoms.len(),
            Rows::Results(rows) => rows.len(),
            Rows::Dense { atoms, .. } => atoms.len(),
            Rows::Sparse { positions, .. } => positions.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One value for each heading. A missing one is void.
    pub(super) fn row(&self, at: usize) -> Vec<Value> {
        let mut cells = match &self.rows {
            Rows::Results(rows) => cells_of(&rows[at]),
            Rows::Dense { atoms, numbers, width } => {
                vec![Value::from(&atoms[at]), part(numbers, at * width..(at + 1) * width)]
            }
            Rows::Sparse { sides, positions, numbers } => {
                let [source, target] = [0, 1].map(|it| Value::from(&sides[it][positions[at][it]]));
                vec![source, target, part(numbers, at..at + 1)]
            }
            Rows::Atoms { atoms, keys, are_edges } => {
                let atom = &atoms[at];
                let parts = edge_parts(atom).filter(|_| *are_edges);
                let own = parts.as_ref().map_or(std::slice::from_ref(&atom), |parts| parts);
                let values = keys.iter().map(|key| atom.value(key).unwrap_or(Value::Void));
                own.iter().map(|part| Value::from(*part)).chain(values).collect()
            }
        };
        cells.resize(self.headings.len(), Value::Void);
        cells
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
