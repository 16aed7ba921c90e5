//! What can be exported as rows: atoms with their values, and the results of a query.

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
    /// `c2` and so on, but those of a `Meet` have the names of its variables.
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

    fn of_collection(context: &mut Context, results: &Value) -> Result<Self> {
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

fn cells_of(row: &Value) -> Vec<Value> {
    match row {
        Value::Atom(list) if list.atom_type() == ListLink => {
            list.members().iter().map(Value::from).collect()
        }
        _ => row.as_values().map_or_else(|| vec![row.clone()], Vec::from),
    }
}
