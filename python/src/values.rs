//! Values, of which tables, matrices and queues are kinds.

use atomspace::select::Table;
use atomspace::{Formula, Queue};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::atoms::{Atom, named_type};
use crate::connection::Access;
use crate::errors::{Outcome, raise, refusal};
use crate::process::{check_fork, detached};
use crate::spaces::Space;

crate::exports!(
    classes: Value;
    functions: floats, strings, booleans, link_value, make_value, items_of, text_of, are_equal, free_link,
    queue_push, queue_pop, queue_set_open, queue_clear, queue_state,
);

/// A value that is no atom.
#[pyclass(frozen, module = "atomese._native")]
pub struct Value(pub atomspace::Value);

#[pymethods]
impl Value {
    #[getter(r#type)]
    fn type_name(&self) -> &'static str {
        self.0.value_type().name()
    }

    #[getter]
    fn is_table(&self) -> bool {
        self.0.downcast_ref::<Table>().is_some()
    }

    #[getter]
    fn is_queue(&self) -> bool {
        self.0.downcast_ref::<Queue>().is_some()
    }

    /// Its extents, if those are known without reading it.
    #[getter]
    fn shape(&self) -> Option<Vec<usize>> {
        use atomspace::Value::*;
        match &self.0 {
            Foreign(foreign) => foreign.shape().or_else(|| Some(vec![foreign.known_len()?])),
            Float(floats) => Some(vec![floats.len()]),
            Float32(floats) => Some(vec![floats.len()]),
            Bool(bits) => Some(vec![bits.len()]),
            _ => None,
        }
    }

    /// Whether its contents are computed, awaited or fetched when they are read.
    #[getter]
    fn is_foreign(&self) -> bool {
        matches!(self.0, atomspace::Value::Foreign(_))
    }

    fn is_a(&self, ty: &str) -> PyResult<bool> {
        Ok(self.0.is_a(named_type(ty)?))
    }
}

/// An `Atom` or a `Value` from Python.
pub struct Given(pub atomspace::Value);

impl FromPyObject<'_, '_> for Given {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(atom) = object.cast::<Atom>() {
            return Ok(Self(atom.get().usable().map_err(raise)?.into()));
        }
        match object.cast::<Value>() {
            Ok(value) => Ok(Self(value.get().0.clone())),
            Err(_) => Err(wrong_type("an atom or a value", &object)),
        }
    }
}

/// An `Atom` or a `Value` for Python.
pub struct Taken(pub atomspace::Value);

impl<'py> IntoPyObject<'py> for Taken {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            atomspace::Value::Atom(atom) => Atom(atom).into_bound_py_any(py),
            value => Value(value).into_bound_py_any(py),
        }
    }
}

pub fn wrong_type(expected: &str, got: &Bound<'_, PyAny>) -> PyErr {
    match got.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("expected {expected}, but got {name}")),
        Err(error) => error,
    }
}

fn unwrap_all(given: Vec<Given>) -> Vec<atomspace::Value> {
    given.into_iter().map(|Given(value)| value).collect()
}

#[pyfunction]
fn floats(numbers: Vec<f64>) -> Value {
    Value(numbers.into())
}

#[pyfunction]
fn strings(texts: Vec<String>) -> Value {
    Value(texts.into())
}

#[pyfunction]
fn booleans(bits: Vec<bool>) -> Value {
    Value(bits.into())
}

#[pyfunction]
fn link_value(members: Vec<Given>) -> Value {
    Value(unwrap_all(members).into())
}

#[pyfunction]
fn make_value(py: Python<'_>, space: &Space, ty: &str, arguments: Vec<Given>) -> PyResult<Taken> {
    let ty = named_type(ty)?;
    space.run(py, Access::Nothing, |context| {
        Ok(Taken(context.make_value(ty, &unwrap_all(arguments))?))
    })
}

/// A link in no space, whose members may be any values.
#[pyfunction]
fn free_link(ty: &str, members: Vec<Given>) -> PyResult<Atom> {
    check_fork()?;
    let member = |Given(value)| Formula::from(value).as_atom().clone();
    let members = Vec::from_iter(members.into_iter().map(member));
    Ok(Atom(
        atomspace::Atom::link(named_type(ty)?, &members).map_err(raise)?,
    ))
}

/// The present elements, as a list. A stream is sampled, and an open queue awaited.
#[pyfunction]
fn items_of<'py>(
    py: Python<'py>,
    space: Option<&Space>,
    value: &Value,
) -> PyResult<Bound<'py, PyAny>> {
    use atomspace::Value::*;
    let plain = match (&value.0, space) {
        (Foreign(_), Some(space)) => space.run(py, Access::Nothing, |context| {
            Ok(context.contents(&value.0)?.into_owned())
        })?,
        (Foreign(_), None) => detached(py, || Ok(value.0.contents()?.into_owned()))?,
        (plain, _) => plain.clone(),
    };
    match &plain {
        Float(floats) => floats[..].into_bound_py_any(py),
        Float32(floats) => floats[..].into_bound_py_any(py),
        Bool(bits) => bits[..].into_bound_py_any(py),
        String(texts) => texts[..].into_bound_py_any(py),
        other => {
            let members = other.as_values().unwrap_or_default().iter().cloned();
            Vec::from_iter(members.map(Taken)).into_bound_py_any(py)
        }
    }
}

/// As a script prints it.
#[pyfunction]
fn text_of(py: Python<'_>, value: Given) -> PyResult<String> {
    Ok(detached(py, || Ok(value.0.to_string()))?)
}

#[pyfunction]
fn are_equal(py: Python<'_>, left: Given, right: Given) -> PyResult<bool> {
    Ok(detached(py, || Ok(left.0 == right.0))?)
}

fn queue(value: &Value) -> Outcome<&Queue> {
    check_fork()?;
    let not_a_queue = || {
        refusal(
            "ArgumentError",
            format!("this {} is no queue", value.type_name()),
        )
    };
    value.0.downcast_ref().ok_or_else(not_a_queue)
}

/// Returns whether the queue was open.
#[pyfunction]
fn queue_push(py: Python<'_>, value: &Value, item: Given) -> PyResult<bool> {
    Ok(detached(py, || Ok(queue(value)?.push(item.0).is_ok()))?)
}

/// Waits for an item. A closed queue without one gives `VoidValue`.
#[pyfunction]
fn queue_pop(py: Python<'_>, space: &Space, value: &Value) -> PyResult<Taken> {
    space.run(py, Access::Nothing, |context| {
        let item = queue(value)?
            .pop(context.session())
            .map_err(atomspace::Error::from)?;
        Ok(Taken(item.unwrap_or(atomspace::Value::Void)))
    })
}

#[pyfunction]
fn queue_set_open(value: &Value, is_open: bool) -> PyResult<()> {
    let queue = queue(value)?;
    if is_open {
        queue.reopen()
    } else {
        queue.close()
    }
    Ok(())
}

#[pyfunction]
fn queue_clear(value: &Value) -> PyResult<()> {
    queue(value)?.take_all();
    Ok(())
}

/// Whether it is open, and how many items it has.
#[pyfunction]
fn queue_state(value: &Value) -> PyResult<(bool, usize)> {
    let queue = queue(value)?;
    Ok((queue.is_open(), queue.len()))
}
