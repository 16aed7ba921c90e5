//! Atoms and types.

use atomspace::internal::{AtomExt, TypeExt, type_from_number};
use atomspace::{Type, text, types};
use pyo3::prelude::*;

use crate::errors::raise;
use crate::process::check_fork;

crate::exports!(classes: Atom; functions: all_types, type_number, is_a, declare_type, node_type, free_node, read_atom);

/// A node or a link. Atoms never change, and are equal if their contents are.
#[pyclass(frozen, from_py_object, module = "atomese")]
#[derive(Clone)]
pub struct Atom(pub atomspace::Atom);

impl Atom {
    /// The atom, or if it has left its space, one with its content.
    pub fn usable(&self) -> atomspace::Result<atomspace::Atom> {
        if self.0.is_stale() {
            self.0.revived()
        } else {
            Ok(self.0.clone())
        }
    }
}

pub fn all_usable(atoms: &[Atom]) -> atomspace::Result<Vec<atomspace::Atom>> {
    atoms.iter().map(Atom::usable).collect()
}

pub fn wrap_all(atoms: impl IntoIterator<Item = atomspace::Atom>) -> Vec<Atom> {
    atoms.into_iter().map(Atom).collect()
}

#[pymethods]
impl Atom {
    /// The name of its type, such as `"ConceptNode"`.
    #[getter(r#type)]
    fn type_name(&self) -> &'static str {
        self.0.atom_type().name()
    }

    /// A node's name. That of a link is empty.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// A link's members. A node has none.
    #[getter]
    fn members(&self) -> Vec<Self> {
        wrap_all(self.0.members().iter().cloned())
    }

    /// Whether it is a node.
    #[getter]
    fn is_node(&self) -> bool {
        self.0.is_a(types::Node)
    }

    /// Whether executing it would do anything.
    #[getter]
    fn is_executable(&self) -> bool {
        self.0.is_executable()
    }

    /// Whether its type is that one, or lies below it.
    fn is_a(&self, r#type: &str) -> PyResult<bool> {
        Ok(self.0.is_a(named_type(r#type)?))
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0.same_content(&other.0)
    }

    fn __lt__(&self, other: &Self) -> bool {
        self.0.content_order(&other.0).is_lt()
    }

    fn __le__(&self, other: &Self) -> bool {
        self.0.content_order(&other.0).is_le()
    }

    fn __hash__(&self) -> u32 {
        self.0.content_hash()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }

    fn __copy__(&self) -> Self {
        self.clone()
    }

    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Self {
        self.clone()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        let read = py.import("atomese")?.getattr("read_atom")?;
        Ok((read, (self.0.to_string(),)))
    }
}

pub fn named_type(name: &str) -> PyResult<Type> {
    name.parse::<Type>().map_err(raise)
}

/// The number, the long name and the short name of each type.
#[pyfunction]
fn all_types() -> Vec<(u16, &'static str, &'static str)> {
    let describe = |ty: Type| (ty.number(), ty.name(), ty.short_name());
    Type::all().map(describe).collect()
}

#[pyfunction]
fn type_number(name: &str) -> Option<u16> {
    Type::named(name).map(Type::number)
}

#[pyfunction]
fn is_a(number: u16, ancestor: u16) -> bool {
    let both = type_from_number(number).zip(type_from_number(ancestor));
    both.is_some_and(|(ty, ancestor)| ty.is_a(ancestor))
}

#[pyfunction]
fn declare_type(name: &str, parent: &str) -> PyResult<u16> {
    Ok(Type::declare(name, &[named_type(parent)?])
        .map_err(raise)?
        .number())
}

/// The long name of a type of node, which is declared if it is new, as an import does.
#[pyfunction]
fn node_type(name: &str) -> PyResult<&'static str> {
    Ok(atomese::interchange::internal::node_type(name)
        .map_err(raise)?
        .name())
}

/// A node in no space.
#[pyfunction]
fn free_node(ty: &str, name: &str) -> PyResult<Atom> {
    Ok(Atom(
        atomspace::Atom::node(named_type(ty)?, name).map_err(raise)?,
    ))
}

#[pyfunction]
fn read_atom(text: &str) -> PyResult<Atom> {
    check_fork()?;
    Ok(Atom(text::read_atom(text).map_err(raise)?))
}
