//! [`Space`]: a space of a connection, with its atoms and values.

use std::path::PathBuf;
use std::sync::Arc;

use atomese::storage::Storage;
use atomspace::{AtomSpace, Context, Formula, Placement};
use pyo3::prelude::*;
use storage::internal::{Exit, close_all};

use crate::atoms::{Atom, all_usable, named_type, wrap_all};
use crate::connection::{Access, Connection, Store};
use crate::errors::Outcome;
use crate::process::{check_fork, detached, interruptible, is_forked};
use crate::values::{Given, Taken};

crate::exports!(classes: Space; functions: open_memory, open_database, open_server);

#[pyclass(frozen, module = "atomese._native")]
#[derive(Clone)]
pub struct Space {
    pub connection: Arc<Connection>,
    pub space: AtomSpace,
}

fn open(
    py: Python<'_>,
    device: Option<&str>,
    open_store: impl FnOnce(&mut sexpr::Interpreter) -> Outcome<Store> + Send,
) -> PyResult<Space> {
    Ok(detached(py, || {
        let space = AtomSpace::new();
        let mut interpreter = atomese::interpreter_in(space.clone());
        let store = open_store(&mut interpreter)?;
        let mut connection = Connection::new(interpreter, store);
        connection.placement = device.and_then(|name| name.parse::<Placement>().ok());
        let connection = Arc::new(connection);
        Ok(Space { connection, space })
    })?)
}

#[pyfunction]
fn open_memory(py: Python<'_>, device: Option<&str>) -> PyResult<Space> {
    open(py, device, |_| Ok(Store::Memory))
}

#[pyfunction]
fn open_database(
    py: Python<'_>,
    path: PathBuf,
    is_read_only: bool,
    device: Option<&str>,
) -> PyResult<Space> {
    open(py, device, |interpreter| {
        if is_read_only {
            atomese::storage::keep_read_only(interpreter, path)?;
            // All is in memory now, so the file need not stay locked against writers.
            close_all(&interpreter.session(), Exit::Success)?;
            interpreter.vm().context().space().set_read_only(true);
            return Ok(Store::Memory);
        }
        atomese::storage::keep(interpreter, path)?;
        Ok(Store::Database(interpreter.vm().context().space().clone()))
    })
}

#[pyfunction]
fn open_server(py: Python<'_>, url: &str, device: Option<&str>) -> PyResult<Space> {
    open(py, device, |_| Ok(Store::Server(Storage::open(url)?)))
}

impl Space {
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        access: Access,
        work: impl FnOnce(&mut Context) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        self.connection
            .run(py, &self.space, access, |context, _| work(context))
    }

    pub fn beside(&self, space: AtomSpace) -> Self {
        let connection = self.connection.clone();
        Self { connection, space }
    }
}

#[pymethods]
impl Space {
    #[getter]
    fn atom(&self) -> Atom {
        Atom(self.space.as_atom().clone())
    }

    #[getter]
    fn is_closed(&self) -> bool {
        is_forked() || self.connection.is_closed()
    }

    #[getter]
    fn is_read_only(&self) -> bool {
        self.space.is_read_only()
    }

    fn make_read_only(&self) {
        self.space.set_read_only(true);
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.space == other.space
    }

    /// The space that an atom is, if it is one.
    fn space_that_is(&self, atom: &Atom) -> Option<Self> {
        Some(self.beside(atom.0.to_space()?))
    }

    /// The space that holds an atom, if any does.
    fn space_that_holds(&self, atom: &Atom) -> Option<Self> {
        Some(self.beside(atom.0.space()?))
    }

    /// A frame that no space lists.
    fn child(&self, py: Python<'_>) -> PyResult<Self> {
        self.run(py, Access::Reads, |context| {
            Ok(self.beside(context.space().child()?))
        })
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if is_forked() {
            return Ok(());
        }
        interruptible(py, |keyboard| self.connection.close(keyboard))
    }

    /// Closes the storage nodes that are open, and leaves the space usable.
    fn close_nodes(&self, py: Python<'_>) -> PyResult<()> {
        Ok(detached(py, || self.connection.close_nodes())?)
    }

    fn interrupt(&self) -> PyResult<()> {
        check_fork()?;
        self.connection.interrupt();
        Ok(())
    }

    fn add_node(&self, py: Python<'_>, ty: &str, name: &str) -> PyResult<Atom> {
        let ty = named_type(ty)?;
        self.run(py, Access::Adds, |context| {
            Ok(Atom(context.space().node(ty, name)?))
        })
    }

    fn add_link(&self, py: Python<'_>, ty: &str, members: Vec<Atom>) -> PyResult<Atom> {
        let ty = named_type(ty)?;
        self.run(py, Access::Adds, |context| {
            Ok(Atom(context.link(ty, &all_usable(&members)?)?))
        })
    }

    fn add(&self, py: Python<'_>, atom: &Atom) -> PyResult<Atom> {
        self.run(py, Access::Adds, |context| {
            Ok(Atom(context.space().add(&atom.usable()?)?))
        })
    }

    fn find(&self, py: Python<'_>, atom: &Atom) -> PyResult<Option<Atom>> {
        self.run(py, Access::Reads, |context| {
            Ok(context.space().find(&atom.usable()?).map(Atom))
        })
    }

    fn remove(&self, py: Python<'_>, atom: &Atom, is_recursive: bool) -> PyResult<bool> {
        self.run(py, Access::Changes, |context| {
            let space = context.space();
            Ok(match space.find(&atom.usable()?) {
                None => false,
                Some(atom) if is_recursive => space.extract_recursive(&atom)?,
                Some(atom) => space.extract(&atom)?,
            })
        })
    }

    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, Access::Changes, |context| {
            Ok(context.space().clear()?)
        })
    }

    fn count(&self, py: Python<'_>) -> PyResult<usize> {
        self.run(py, Access::Reads, |context| Ok(context.space().len()))
    }

    fn atoms(&self, py: Python<'_>, ty: Option<&str>, with_subtypes: bool) -> PyResult<Vec<Atom>> {
        let ty = ty.map(named_type).transpose()?;
        self.run(py, Access::Reads, |context| {
            Ok(match ty {
                None => wrap_all(context.space().atoms()),
                Some(ty) if with_subtypes => wrap_all(context.space().atoms_under(ty)),
                Some(ty) => wrap_all(context.space().atoms_of_type(ty)),
            })
        })
    }

    fn incoming(&self, py: Python<'_>, atom: &Atom, ty: Option<&str>) -> PyResult<Vec<Atom>> {
        let ty = ty.map(named_type).transpose()?;
        self.run(py, Access::Reads, |context| {
            let space = context.space();
            Ok(match (space.find(&atom.usable()?), ty) {
                (None, _) => Vec::new(),
                (Some(atom), None) => wrap_all(space.incoming(&atom)),
                (Some(atom), Some(ty)) => wrap_all(space.incoming_of_type(&atom, ty)),
            })
        })
    }

    /// The value that this space's copy of the atom has.
    fn value(&self, py: Python<'_>, atom: &Atom, key: &Atom) -> PyResult<Option<Taken>> {
        self.run(py, Access::Reads, |context| {
            let Some(atom) = context.space().find(&atom.usable()?) else {
                return Ok(None);
            };
            Ok(context.value(&atom, &key.usable()?)?.map(Taken))
        })
    }

    fn values(&self, py: Python<'_>, atom: &Atom) -> PyResult<Vec<(Atom, Taken)>> {
        self.run(py, Access::Reads, |context| {
            let Some(atom) = context.space().find(&atom.usable()?) else {
                return Ok(Vec::new());
            };
            let entries = context.values(&atom)?;
            Ok(entries
                .map(|(key, value)| (Atom(key), Taken(value)))
                .collect())
        })
    }

    /// `None` removes the value. Returns the atom that has changed.
    fn set_value(
        &self,
        py: Python<'_>,
        atom: &Atom,
        key: &Atom,
        value: Option<Given>,
    ) -> PyResult<Atom> {
        let access = if value.is_some() {
            Access::Adds
        } else {
            Access::Changes
        };
        self.run(py, access, |context| {
            let key = key.usable()?;
            let atom = atom.usable()?;
            let atom = context.space().find(&atom).unwrap_or(atom);
            Ok(Atom(match value {
                Some(Given(message)) if atom.object().is_some() => {
                    context.set_value(&atom, &key, message)?
                }
                Some(Given(value)) => {
                    let space = context.space();
                    space.set_value(&atom, &space.add(&key)?, value)?
                }
                None => context.space().remove_value(&atom, &key)?,
            }))
        })
    }

    fn increment(
        &self,
        py: Python<'_>,
        atom: &Atom,
        key: &Atom,
        amounts: Vec<f64>,
    ) -> PyResult<()> {
        self.run(py, Access::Changes, |context| {
            context.increment(&atom.usable()?, &key.usable()?, 0, &amounts)?;
            Ok(())
        })
    }

    fn execute(&self, py: Python<'_>, atom: &Atom) -> PyResult<Taken> {
        self.run(py, Access::Changes, |context| {
            let outcome = context.execute(&atom.usable()?);
            // Procedures in Scheme may have printed.
            self.connection.scheme.flush()?;
            Ok(Taken(outcome?))
        })
    }

    /// Computes a formula, which adds nothing to the space.
    fn compute(&self, py: Python<'_>, formula: Given, access: &str) -> PyResult<Taken> {
        self.run(py, Access::named(access), |context| {
            Ok(Taken(Formula::from(formula.0).compute(context)?))
        })
    }

    fn explain(&self, py: Python<'_>, atom: &Atom) -> PyResult<String> {
        self.run(py, Access::Reads, |context| {
            Ok(context.explain(&atom.usable()?)?)
        })
    }
}
