//! Runs Scheme, and calls its procedures with Python's objects. The matrix algorithms and the models
//! come this way, so they have one definition.

use std::sync::{Arc, Weak};

use atomspace::AtomSpace;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple};
use sexpr::{NativeClosure, Source, Symbol, Value, Vm};

use crate::callbacks::call_back;
use crate::connection::{Access, Connection};
use crate::spaces::Space;
use crate::values::{Given, Taken, wrong_type};

crate::exports!(classes: Name; functions: call_scheme, run_scheme);

/// Lists inside each other.
const MAX_DEPTH: usize = 200;

/// A symbol.
#[pyclass(frozen, name = "Symbol", module = "atomese._native")]
struct Name(Symbol);

#[pymethods]
impl Name {
    #[new]
    fn new(name: &str) -> Self {
        Self(Symbol::new(name))
    }
}

fn to_scheme(
    object: &Bound<'_, PyAny>,
    connection: &Weak<Connection>,
    depth: usize,
) -> PyResult<Value> {
    Ok(if object.is_none() {
        false.into()
    } else if object.is_instance_of::<PyBool>() {
        Value::Bool(object.extract()?)
    } else if object.is_instance_of::<PyInt>() {
        Value::Int(object.extract()?)
    } else if object.is_instance_of::<PyFloat>() {
        Value::Float(object.extract()?)
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(name) = object.cast::<Name>() {
        Value::Symbol(name.get().0)
    } else if (object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>())
        && depth < MAX_DEPTH
    {
        let items = object
            .try_iter()?
            .map(|item| to_scheme(&item?, connection, depth + 1));
        Value::list(items.collect::<PyResult<Vec<_>>>()?)
    } else if object.is_callable() {
        procedure(object.clone().unbind(), connection.clone())
    } else if let Ok(Given(value)) = object.extract() {
        value.into()
    } else {
        return Err(wrong_type(
            "a number, text, an atom, a value, a list or a function",
            object,
        ));
    })
}

fn procedure(function: Py<PyAny>, connection: Weak<Connection>) -> Value {
    let call = move |vm: &mut Vm, args: sexpr::Args<'_>| {
        Ok(call_back(&connection, vm.context(), |py, _| {
            let arguments = args.iter().map(|argument| from_scheme(py, argument, 0));
            let arguments = PyTuple::new(py, arguments.collect::<PyResult<Vec<_>>>()?)?;
            to_scheme(&function.bind(py).call1(arguments)?, &connection, 0)
        })?)
    };
    NativeClosure::new(
        "python-function argument ...",
        "A function of Python.",
        call,
    )
    .into()
}

/// A list or a vector gives a list, and any other pair a tuple. What Python has no kind for gives its text.
fn from_scheme<'py>(py: Python<'py>, value: &Value, depth: usize) -> PyResult<Bound<'py, PyAny>> {
    let inner = |item: &Value| from_scheme(py, item, depth + 1);
    match value {
        Value::Unspecified => return Ok(py.None().into_bound(py)),
        Value::Bool(bit) => return bit.into_bound_py_any(py),
        Value::Int(integer) => return integer.into_bound_py_any(py),
        Value::Big(_) => return py.get_type::<PyInt>().call1((value.to_string(),)),
        _ => {}
    }
    if let Some(number) = value.to_f64() {
        return number.into_bound_py_any(py);
    }
    if let Some(value) = value.to_atomese() {
        return Taken(value).into_bound_py_any(py);
    }
    if depth == MAX_DEPTH {
        return Err(pyo3::exceptions::PyRecursionError::new_err(
            "a result of Scheme is nested too deeply",
        ));
    }
    if let Some(items) = value.list_items().or_else(|| value.vector_items()) {
        return items
            .iter()
            .map(inner)
            .collect::<PyResult<Vec<_>>>()?
            .into_bound_py_any(py);
    }
    match value.split() {
        Some((first, rest)) => (inner(&first)?, inner(&rest)?).into_bound_py_any(py),
        None => value.to_string().into_bound_py_any(py),
    }
}

/// What ran, and the space that was current at its end.
struct Ended<T> {
    result: T,
    space: AtomSpace,
}

fn with_machine<T: Send>(
    py: Python<'_>,
    space: &Space,
    access: Access,
    work: impl FnOnce(&mut Vm) -> sexpr::Result<T> + Send,
) -> PyResult<Ended<T>> {
    space.run(py, access, |context| {
        let scheme = &space.connection.scheme;
        let mut vm = scheme.attach(context.fork());
        let outcome = work(&mut vm);
        let flushed = scheme.flush();
        let result = outcome?;
        flushed?;
        let space = vm.context().space().clone();
        Ok(Ended { result, space })
    })
}

/// Calls a module's procedure. Returns its result, and the space that is current afterwards.
#[pyfunction]
fn call_scheme<'py>(
    py: Python<'py>,
    space: &Space,
    access: &str,
    module: &str,
    name: &str,
    arguments: Vec<Bound<'py, PyAny>>,
    keywords: Vec<(String, Bound<'py, PyAny>)>,
) -> PyResult<(Bound<'py, PyAny>, Space)> {
    let connection = Arc::downgrade(&space.connection);
    let mut passed = Vec::new();
    for argument in &arguments {
        passed.push(to_scheme(argument, &connection, 0)?);
    }
    for (keyword, argument) in &keywords {
        passed.push(Value::Keyword(Symbol::new(keyword)));
        passed.push(to_scheme(argument, &connection, 0)?);
    }
    let ended = with_machine(py, space, Access::named(access), |vm| {
        let procedure = vm.lookup_in_module(module, name)?;
        vm.call(&procedure, &passed)
    })?;
    Ok((
        from_scheme(py, &ended.result, 0)?,
        space.beside(ended.space),
    ))
}

/// Evaluates forms. Returns the last result, or with `as_text` what `display` shows of it, and the space
/// that is current afterwards. What they print is appended to `printed`, even if they fail.
#[pyfunction]
fn run_scheme<'py>(
    space: &Space,
    code: &str,
    as_text: bool,
    printed: &Bound<'py, PyList>,
) -> PyResult<(Bound<'py, PyAny>, Space)> {
    let py = printed.py();
    let mut output = String::new();
    let outcome = with_machine(py, space, Access::Changes, |vm| {
        let result;
        (result, output) = vm.capture_output(|vm| vm.eval_source(Source::new("<python>", code)));
        Ok(match result? {
            Value::Unspecified => Value::Unspecified,
            result if as_text => result.to_string().into(),
            result => result,
        })
    });
    printed.append(output)?;
    let ended = outcome?;
    Ok((
        from_scheme(py, &ended.result, 0)?,
        space.beside(ended.space),
    ))
}
