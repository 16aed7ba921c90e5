//! Import, export, data files, other stores, and the server.

use std::net::SocketAddr;
use std::path::PathBuf;

use atomese::interchange::{self, Configurable, Export, Import, Neighbourhood};
use atomese::server::{self, Options};
use atomese::storage::Storage;
use atomspace::text::Loader;
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::atoms::{Atom, all_usable, wrap_all};
use crate::connection::{Access, Store};
use crate::errors::{Outcome, refusal};
use crate::process::{detached, is_forked};
use crate::spaces::Space;
use crate::tables::Batches;
use crate::values::Given;

crate::exports!(
    classes: Server;
    functions: import_options, export_options, import_data, export_value, neighbourhood, export_neighbourhood,
    load_file, save_file, load_store, save_store, download,
);

/// The name of an option, and a text of its value. A list comes as several.
type Setting = (String, String);

fn configured<T: Configurable>(mut subject: T, settings: &[Setting]) -> Outcome<T> {
    for (name, text) in settings {
        let wrong = |cause: &str| refusal("ArgumentError", format!("the option `{name}`: {cause}"));
        let setting = T::SETTINGS.iter().find(|setting| setting.name == name);
        let setting = setting.ok_or_else(|| wrong("there is none"))?;
        (setting.set)(&mut subject, text).map_err(|cause| wrong(&cause))?;
    }
    Ok(subject)
}

/// Each option's name, and whether it is a flag.
fn options_of<T: Configurable>() -> Vec<(&'static str, bool)> {
    let settings = T::SETTINGS.iter();
    settings
        .map(|setting| (setting.name, setting.value.is_empty()))
        .collect()
}

#[pyfunction]
fn import_options() -> Vec<(&'static str, bool)> {
    options_of::<Import>()
}

#[pyfunction]
fn export_options() -> Vec<(&'static str, bool)> {
    options_of::<Export>()
}

/// The records, those repeated and those skipped; examples of the last; the summary; a dry run's atoms.
type Report = (u64, u64, u64, Vec<String>, String, Vec<String>);

/// Imports a file, or batches that messages call `path`.
#[pyfunction]
fn import_data(
    py: Python<'_>,
    space: &Space,
    path: PathBuf,
    batches: Option<&Batches>,
    settings: Vec<Setting>,
) -> PyResult<Report> {
    space.run(py, Access::Adds, |context| {
        let import = match batches {
            Some(Batches(batches)) => {
                Import::of_record_batches(&path.to_string_lossy(), batches.clone())
            }
            None => Import::new(path),
        };
        let report = configured(import, &settings)?.run(context)?;
        let examples = report.examples.iter().map(ToString::to_string).collect();
        let summary = report.to_string();
        let first_atoms = report.first_atoms.unwrap_or_default();
        Ok((
            report.records,
            report.repeated,
            report.skipped,
            examples,
            summary,
            first_atoms,
        ))
    })
}

/// Writes a table or a matrix.
#[pyfunction]
fn export_value(
    py: Python<'_>,
    space: &Space,
    value: Given,
    path: PathBuf,
    settings: Vec<Setting>,
) -> PyResult<()> {
    space.run(py, Access::Nothing, |context| {
        let table = interchange::Table::of_results(context, &value.0)?;
        Ok(configured(Export::new(path), &settings)?.table(context, &table)?)
    })
}

#[pyfunction]
fn neighbourhood(
    py: Python<'_>,
    space: &Space,
    centres: Vec<Atom>,
    steps: usize,
) -> PyResult<Vec<Atom>> {
    space.run(py, Access::Reads, |context| {
        let around = Neighbourhood::around(context.space(), &all_usable(&centres)?, steps);
        Ok(wrap_all(around.links().iter().cloned()))
    })
}

#[pyfunction]
fn export_neighbourhood(
    py: Python<'_>,
    space: &Space,
    centres: Vec<Atom>,
    steps: usize,
    path: PathBuf,
    settings: Vec<Setting>,
) -> PyResult<()> {
    space.run(py, Access::Reads, |context| {
        let around = Neighbourhood::around(context.space(), &all_usable(&centres)?, steps);
        Ok(configured(Export::new(path), &settings)?.graph(&around)?)
    })
}

#[pyfunction]
fn load_file(py: Python<'_>, space: &Space, path: PathBuf, declares_types: bool) -> PyResult<()> {
    space.run(py, Access::Adds, |context| {
        let mut loader = Loader::default();
        loader.declares_types = declares_types;
        loader.load(context, &path)?;
        Ok(())
    })
}

#[pyfunction]
fn save_file(py: Python<'_>, space: &Space, path: PathBuf) -> PyResult<()> {
    space.run(py, Access::Reads, |context| {
        Ok(atomese::storage::save_file(context.space(), path)?)
    })
}

/// Adds all that the store at a URL has.
#[pyfunction]
fn load_store(py: Python<'_>, space: &Space, url: &str) -> PyResult<()> {
    space.run(py, Access::Adds, |context| {
        // A server has no read-only mode.
        let is_server = url.starts_with("cog://");
        let store = if is_server {
            Storage::open(url)?
        } else {
            Storage::open_read_only(url)?
        };
        store.load_space(context.space())?;
        Ok(store.close()?)
    })
}

#[pyfunction]
fn save_store(py: Python<'_>, space: &Space, url: &str) -> PyResult<()> {
    space.run(py, Access::Reads, |context| {
        let store = Storage::open(url)?;
        store.store_space(context.space())?;
        Ok(store.close()?)
    })
}

/// Loads all that the connection's server has into another connection's space.
#[pyfunction]
fn download(py: Python<'_>, space: &Space, into: &Space) -> PyResult<()> {
    space
        .connection
        .run(py, &space.space, Access::Nothing, |_, store| match store {
            Store::Server(server) => Ok(server.load_space(&into.space)?),
            _ => Err(refusal(
                "NotSupportedError",
                "only a server's graph can be downloaded",
            )),
        })
}

#[pyclass(frozen, module = "atomese._native")]
struct Server {
    #[pyo3(get)]
    address: String,
    running: Mutex<Option<server::Server>>,
}

#[pymethods]
impl Server {
    #[new]
    fn new(
        py: Python<'_>,
        space: &Space,
        host: &str,
        port: u16,
        token: Option<String>,
    ) -> PyResult<Self> {
        space.run(py, Access::Reads, |context| {
            let not_an_address =
                |_| refusal("ArgumentError", format!("`{host}` is not an IP address"));
            let mut options = Options::default();
            options.address = SocketAddr::new(host.parse().map_err(not_an_address)?, port);
            options.token = token;
            // The server outlives this call, so it must not have the call's interrupt.
            let connection = &space.connection;
            let own = atomspace::Context::new(&connection.session, context.space().clone());
            let server = server::serve_script(&mut connection.scheme.attach(own), options)?;
            Ok(Self {
                address: server.address().to_string(),
                running: Mutex::new(Some(server)),
            })
        })
    }

    fn stop(&self, py: Python<'_>) -> PyResult<()> {
        Ok(detached(py, || {
            let running = self.running.lock().take();
            Ok(running.map_or(Ok(()), server::Server::stop)?)
        })?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Stopping would wait for threads that a fork does not have.
        if is_forked() {
            std::mem::forget(self.running.get_mut().take());
        }
    }
}
