//! Matrices and their axes. The operations on them are links and procedures, which Python names itself.

use atomspace::matrix::{Axis, Matrix};
use atomspace::{MatrixError, types};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::arrays::Bytes;
use crate::atoms::{Atom, all_usable, named_type, wrap_all};
use crate::connection::Access;
use crate::errors::{Outcome, refusal};
use crate::process::detached;
use crate::spaces::Space;
use crate::values::{Given, Value};

crate::exports!(
    classes: ;
    functions: matrix_layout, matrix_axis, matrix_csr, matrix_table, dense_matrix, sparse_matrix, axis_of_nodes,
    axis_atoms, axis_names, find_names,
);

fn axis(value: &Value) -> Outcome<&Axis> {
    value
        .0
        .downcast_ref()
        .ok_or_else(|| refusal("ArgumentError", "it is no list of atoms"))
}

fn axis_value(axis: Axis) -> Value {
    Value(atomspace::Value::foreign(axis))
}

/// The numbers of rows and columns, and those of entries if it is sparse.
#[pyfunction]
fn matrix_layout(py: Python<'_>, value: &Value) -> PyResult<(usize, usize, Option<usize>)> {
    Ok(detached(py, || {
        let matrix = Matrix::try_from(&value.0)?;
        let [height, width] = matrix.shape();
        Ok((
            height,
            width,
            matrix.csr().map(|[_, columns]| columns.len()),
        ))
    })?)
}

#[pyfunction]
fn matrix_axis(py: Python<'_>, value: &Value, of_rows: bool) -> PyResult<Option<Value>> {
    Ok(detached(py, || {
        let matrix = Matrix::try_from(&value.0)?;
        let atoms = if of_rows {
            matrix.rows()
        } else {
            matrix.columns()
        };
        Ok(atoms.cloned().map(axis_value))
    })?)
}

/// The offsets of the rows and the columns of the entries, as 32-bit integers.
#[pyfunction]
fn matrix_csr(py: Python<'_>, value: &Value) -> PyResult<Option<[Bytes; 2]>> {
    Ok(detached(py, || {
        let matrix = Matrix::try_from(&value.0)?;
        Ok(matrix
            .csr()
            .map(|parts| parts.map(|part| Bytes::new(part.clone()))))
    })?)
}

#[pyfunction]
fn matrix_table(py: Python<'_>, value: &Value) -> PyResult<Value> {
    Ok(detached(py, || {
        Ok(Value(Matrix::try_from(&value.0)?.to_table()?.into()))
    })?)
}

#[pyfunction]
fn dense_matrix(
    py: Python<'_>,
    numbers: &Value,
    width: usize,
    rows: Option<&Value>,
    columns: Option<&Value>,
) -> PyResult<Value> {
    Ok(detached(py, || {
        let rows = rows.map(axis).transpose()?.cloned();
        let columns = columns.map(axis).transpose()?.cloned();
        Ok(Value(
            Matrix::labelled(numbers.0.clone(), width, rows, columns)?.into(),
        ))
    })?)
}

/// `pairs` has the row and then the column of each of the numbers.
#[pyfunction]
fn sparse_matrix(
    py: Python<'_>,
    space: &Space,
    rows: &Value,
    columns: &Value,
    pairs: PyBuffer<u32>,
    numbers: &Value,
) -> PyResult<Value> {
    let pairs = pairs.to_vec(py)?;
    space.run(py, Access::Nothing, |context| {
        let sides = [axis(rows)?.clone(), axis(columns)?.clone()];
        Ok(Value(
            Matrix::sparse(context, sides, pairs.as_chunks().0, numbers.0.clone())?.into(),
        ))
    })
}

/// An atom, or the name of a node.
#[derive(FromPyObject)]
enum Named {
    Name(String),
    Atom(Atom),
}

/// An axis of atoms, and of the nodes of this type that have these names. Nothing is added to the space.
#[pyfunction]
fn axis_of_nodes(py: Python<'_>, space: &Space, ty: &str, items: Vec<Named>) -> PyResult<Value> {
    let ty = named_type(ty)?;
    space.run(py, Access::Nothing, |context| {
        let mut atoms = Vec::with_capacity(items.len());
        for item in &items {
            atoms.push(match item {
                Named::Name(name) => match context.space().find_node(ty, name) {
                    Some(node) => node,
                    None => atomspace::Atom::node(ty, name)?,
                },
                Named::Atom(atom) => atom.usable()?,
            });
        }
        Ok(axis_value(atoms.into()))
    })
}

#[pyfunction]
fn axis_atoms(value: &Value) -> PyResult<Vec<Atom>> {
    Ok(wrap_all(axis(value)?.iter().cloned()))
}

/// The name of each node, and the text of each link, for at most so many.
#[pyfunction]
fn axis_names(value: &Value, most: usize) -> PyResult<Vec<String>> {
    let name = |atom: &atomspace::Atom| {
        if atom.is_a(types::Node) {
            atom.name().into()
        } else {
            format!("{atom:?}")
        }
    };
    Ok(axis(value)?.iter().take(most).map(name).collect())
}

/// The atoms of a matrix that have these names, whatever their types. With `is_strict`, a name that none has
/// is an error. Otherwise it is that of a `Concept`.
#[pyfunction]
fn find_names(
    py: Python<'_>,
    matrix: Given,
    items: Vec<Named>,
    is_strict: bool,
) -> PyResult<Value> {
    Ok(detached(py, || {
        let matrix = Matrix::try_from(&matrix.0)?;
        let sides = Vec::from_iter([matrix.rows(), matrix.columns()].into_iter().flatten());
        let is_known =
            |atom: &atomspace::Atom| sides.iter().any(|side| side.position(atom).is_some());
        // Most graphs have only concepts, so the others' types are listed when a name is none.
        let mut other_types = None;
        let mut atoms = Vec::with_capacity(items.len());
        for item in items {
            let name = match item {
                Named::Name(name) => name,
                Named::Atom(atom) => {
                    atoms.extend(all_usable(&[atom])?);
                    continue;
                }
            };
            let concept = atomspace::Atom::node(types::ConceptNode, &name)?;
            let mut found = Vec::new();
            if !is_known(&concept) {
                for &ty in other_types.get_or_insert_with(|| node_types(&sides)).iter() {
                    found.extend(atomspace::Atom::node(ty, &name).ok().filter(is_known));
                }
            }
            match &found[..] {
                [] if is_strict && !is_known(&concept) => {
                    let unknown = MatrixError::UnknownAtom {
                        atom: format!("{name:?}"),
                        among: "names of the matrix",
                    };
                    return Err(atomspace::Error::from(unknown).into());
                }
                [] => atoms.push(concept),
                [only] => atoms.push(only.clone()),
                [first, second, ..] => {
                    let message = format!(
                        "both {first:?} and {second:?} have that name\nhelp: give the atom"
                    );
                    return Err(refusal("ArgumentError", message));
                }
            }
        }
        Ok(axis_value(atoms.into()))
    })?)
}

fn node_types(sides: &[&Axis]) -> Vec<atomspace::Type> {
    let mut found = Vec::new();
    for atom in sides.iter().flat_map(|side| side.iter()) {
        if !found.contains(&atom.atom_type()) && atom.is_a(types::Node) {
            found.push(atom.atom_type());
        }
    }
    found
}
