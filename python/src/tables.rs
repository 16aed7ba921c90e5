//! Queries, rules and their tables. Tables cross as Python's lists, or through Arrow's C stream interface.

#![allow(unsafe_code)]

use std::ffi::CStr;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use atomese::interchange::to_record_batches;
use atomspace::internal::packed_columns;
use atomspace::select::{self, Cell, Select, Table};
use atomspace::{rules, types};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCapsule, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::atoms::Atom;
use crate::connection::{Access, Store};
use crate::errors::{Outcome, raise, refusal};
use crate::process::detached;
use crate::spaces::Space;
use crate::values::{Given, Taken, Value, wrong_type};

crate::exports!(
    classes: Batches;
    functions: query, describe, define_rule, list_rules, why, table_shape, table_rows, table_text, table_plan,
    table_of_columns, table_stream,
);

const STREAM: &CStr = c"arrow_array_stream";
/// Lists inside each other.
const MAX_DEPTH: usize = 32;

/// A parameter or a cell from Python.
struct GivenCell(Cell);

impl FromPyObject<'_, '_> for GivenCell {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        to_cell(&object, 0).map(Self)
    }
}

fn to_cell(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Cell> {
    Ok(if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if object.is_instance_of::<PyBool>() {
        Cell::Bool(object.extract()?)
    } else if object.is_instance_of::<PyInt>() {
        Cell::Integer(object.extract()?)
    } else if object.is_instance_of::<PyFloat>() {
        Cell::Number(object.extract()?)
    } else if object.is_none() {
        Cell::Missing
    } else if let Ok(list) = object.cast::<PyList>()
        && depth < MAX_DEPTH
    {
        let cells = list.iter().map(|item| to_cell(&item, depth + 1));
        Cell::List(cells.collect::<PyResult<_>>()?)
    } else if let Ok(Given(value)) = object.extract() {
        Cell::of_value(value).map_err(raise)?
    } else {
        return Err(wrong_type(
            "text, a number, a Boolean, an atom or a list",
            object,
        ));
    })
}

/// With `keeps_atoms`, a node is not its name. `convert` makes an object of a value.
fn from_cell<'py>(
    cell: &Cell,
    keeps_atoms: bool,
    convert: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = convert.py();
    match cell {
        Cell::Missing => Ok(py.None().into_bound(py)),
        Cell::Integer(integer) => integer.into_bound_py_any(py),
        Cell::Text(text) => text.into_bound_py_any(py),
        Cell::Bool(bit) => bit.into_bound_py_any(py),
        Cell::Number(number) => number.into_bound_py_any(py),
        Cell::Atom(atom) => from_atom(atom, keeps_atoms, py),
        Cell::List(cells) => {
            let items = cells
                .iter()
                .map(|cell| from_cell(cell, keeps_atoms, convert));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        other => convert.call1((Taken(other.to_value()),)),
    }
}

fn from_atom<'py>(
    atom: &atomspace::Atom,
    keeps_atoms: bool,
    py: Python<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    if keeps_atoms || !atom.is_a(types::Node) {
        return Atom(atom.clone()).into_bound_py_any(py);
    }
    match atom.numbers().map(|numbers| &numbers[..]) {
        Some([number]) => number.into_bound_py_any(py),
        _ => atom.name().into_bound_py_any(py),
    }
}

type Parameters = Vec<(String, GivenCell)>;

fn borrowed(parameters: &Parameters) -> Vec<(&str, Cell)> {
    let pairs = parameters.iter();
    pairs
        .map(|(name, GivenCell(cell))| (&**name, cell.clone()))
        .collect()
}

pub fn table(value: &Value) -> Outcome<&Table> {
    value
        .0
        .downcast_ref()
        .ok_or_else(|| refusal("ArgumentError", "it is no table"))
}

#[pyfunction]
fn query(
    py: Python<'_>,
    space: &Space,
    text: &str,
    parameters: Parameters,
    wants_plan: bool,
) -> PyResult<Value> {
    let parameters = borrowed(&parameters);
    let table = space
        .connection
        .run(py, &space.space, Access::Nothing, |context, store| {
            Ok(match store {
                Store::Server(server) if wants_plan => {
                    server.select_plan(context.space(), text, &parameters)?
                }
                Store::Server(server) => server.select(context.space(), text, &parameters)?,
                _ => {
                    let table =
                        Select::cached(context.session(), text)?.run(context, &parameters)?;
                    if wants_plan { table.plan() } else { table }
                }
            })
        })?;
    Ok(Value(table.into()))
}

#[pyfunction]
fn describe(py: Python<'_>, space: &Space) -> PyResult<Value> {
    let table = space
        .connection
        .run(py, &space.space, Access::Nothing, |context, store| {
            Ok(match store {
                Store::Server(server) => server.describe(context.space())?,
                _ => select::describe(context.space())?,
            })
        })?;
    Ok(Value(table.into()))
}

#[pyfunction]
fn define_rule(
    py: Python<'_>,
    space: &Space,
    text: &str,
    parameters: Parameters,
) -> PyResult<Atom> {
    space.run(py, Access::Changes, |context| {
        Ok(Atom(rules::define(context, text, &borrowed(&parameters))?))
    })
}

#[pyfunction]
fn list_rules(py: Python<'_>, space: &Space, relation: Option<&str>) -> PyResult<Vec<Atom>> {
    space.run(py, Access::Reads, |context| {
        Ok(crate::atoms::wrap_all(rules::list(
            context.space(),
            relation,
        )))
    })
}

/// A statement, its rule, and the positions of its premises.
type Step = (String, Option<String>, Vec<usize>);

/// A proof's steps, its text, and its picture in DOT.
#[pyfunction]
fn why(
    py: Python<'_>,
    space: &Space,
    text: &str,
    parameters: Parameters,
) -> PyResult<Option<(Vec<Step>, String, String)>> {
    space.run(py, Access::Reads, |context| {
        let Some(proof) = rules::why(context, text, &borrowed(&parameters))? else {
            return Ok(None);
        };
        let steps = proof.steps().iter().cloned();
        let steps = steps.map(|step| (step.statement, step.rule, step.premises));
        Ok(Some((steps.collect(), proof.to_string(), proof.to_dot())))
    })
}

/// The names of the columns, and the number of rows.
#[pyfunction]
fn table_shape(value: &Value) -> PyResult<(Vec<String>, usize)> {
    let table = table(value)?;
    Ok((table.columns().to_vec(), table.len()))
}

/// Some rows, as tuples.
#[pyfunction]
fn table_rows<'py>(
    value: &Value,
    start: usize,
    len: usize,
    keeps_atoms: bool,
    convert: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyList>> {
    let py = convert.py();
    let table = table(value)?;
    let rows = PyList::empty(py);
    let mut cells = Vec::new();
    let packed = packed_columns(table).unwrap_or_default();
    for row in start..start.saturating_add(len).min(table.len()) {
        for column in 0..table.columns().len() {
            cells.push(
                match packed.get(column).and_then(|column| column.atom(row)) {
                    Some(atom) => from_atom(atom, keeps_atoms, py)?,
                    None => from_cell(&table.cell(row, column), keeps_atoms, convert)?,
                },
            );
        }
        rows.append(PyTuple::new(py, cells.drain(..))?)?;
        py.check_signals()?;
    }
    Ok(rows)
}

/// The first rows, in aligned columns.
#[pyfunction]
fn table_text(value: &Value, rows: usize) -> PyResult<String> {
    Ok(format!("{:.rows$}", table(value)?))
}

#[pyfunction]
fn table_plan(value: &Value) -> PyResult<Value> {
    Ok(Value(table(value)?.plan().into()))
}

/// The columns must be equally long.
#[pyfunction]
fn table_of_columns(names: Vec<String>, columns: Vec<Vec<GivenCell>>) -> PyResult<Value> {
    let mut rows = vec![Vec::new(); columns.first().map_or(0, Vec::len)];
    for column in columns {
        for (row, GivenCell(cell)) in rows.iter_mut().zip(column) {
            row.push(cell);
        }
    }
    Ok(Value(Table::from_rows(names, rows).map_err(raise)?.into()))
}

#[pyfunction]
fn table_stream<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyCapsule>> {
    let batches = detached(py, || Ok(to_record_batches(table(value)?)?))?;
    let schema = batches[0].schema();
    let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
}

/// All record batches of a stream, of which there is at least one. They share their maker's memory.
#[pyclass(frozen, module = "atomese._native")]
pub struct Batches(pub Vec<RecordBatch>);

#[pymethods]
impl Batches {
    #[new]
    fn new(py: Python<'_>, capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let pointer = capsule.pointer_checked(Some(STREAM))?;
        // SAFETY: a capsule of this name holds a stream. This moves it out, and leaves one that is released.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let batches = detached(py, || {
            let unreadable = |error| refusal("DataError", format!("cannot read the data: {error}"));
            let reader = RecordBatchStreamReader::try_new(stream).map_err(unreadable)?;
            let mut batches = vec![RecordBatch::new_empty(reader.schema())];
            for batch in reader {
                batches.push(batch.map_err(unreadable)?);
            }
            Ok(batches)
        })?;
        Ok(Self(batches))
    }

    #[getter]
    fn columns(&self) -> Vec<String> {
        let fields = self.0[0].schema_ref().fields().iter();
        fields.map(|field| field.name().clone()).collect()
    }

    /// Only the columns at these positions.
    fn select(&self, positions: Vec<usize>) -> PyResult<Self> {
        let batches = self.0.iter().map(|batch| batch.project(&positions));
        Ok(Self(batches.collect::<Result<_, _>>().map_err(raise)?))
    }
}
