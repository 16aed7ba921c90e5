//! Devices, and users' OpenCL programs.

use atomese::opencl_values::{
    self as opencl, Arg, Array, BuildOptions, Device, Extents, Range, Scalar, Selector,
};
use atomspace::Session;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use crate::errors::{Outcome, refusal};
use crate::process::{detached, interruptible};
use crate::values::{Value, wrong_type};

crate::exports!(classes: Program; functions: list_devices);

/// A device's number, name, platform, kind and memory.
type DeviceRow = (usize, String, String, String, u64);

#[pyfunction]
fn list_devices(py: Python<'_>) -> PyResult<Vec<DeviceRow>> {
    Ok(detached(py, || {
        let devices = match Device::list() {
            Err(opencl::Error::NoLibrary | opencl::Error::NoPlatform) => &[],
            listed => listed?,
        };
        let describe = |info: &opencl::DeviceInfo| {
            let kind = format!("{:?}", info.kind).to_lowercase();
            (
                info.index,
                info.name.clone(),
                info.platform.clone(),
                kind,
                info.memory,
            )
        };
        Ok(devices.iter().map(describe).collect())
    })?)
}

#[pyclass(frozen, module = "atomese._native")]
struct Program(opencl::Program);

/// A parameter's name, its value type if it has one, and whether it is a pointer, written, and local.
type Parameter = (String, Option<&'static str>, bool, bool, bool);

fn scalar(number: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    if number.is_instance_of::<PyFloat>() {
        return Ok(Scalar::Real(number.extract()?));
    }
    number
        .extract()
        .map(Scalar::Integer)
        .map_err(|_| wrong_type("a number", number))
}

/// An array, a number, a tuple of a vector's lanes, or `None`. A local pointer takes its length.
fn argument(object: &Bound<'_, PyAny>, is_local: bool) -> PyResult<Arg> {
    if object.is_none() {
        return Ok(Arg::Null);
    }
    if let Ok(value) = object.cast::<Value>() {
        let array = value.get().0.downcast_ref::<Array>();
        return array
            .map(Arg::from)
            .ok_or_else(|| wrong_type("an array", object));
    }
    if let Ok(lanes) = object.cast::<PyTuple>() {
        return Ok(Arg::Lanes(
            lanes
                .iter()
                .map(|lane| scalar(&lane))
                .collect::<PyResult<_>>()?,
        ));
    }
    if is_local {
        return Ok(Arg::Local(object.extract()?));
    }
    scalar(object).map(Arg::Scalar)
}

fn extents(sizes: &[usize]) -> Outcome<Extents> {
    Extents::new(sizes)
        .ok_or_else(|| refusal("ArgumentError", "a launch has one, two or three axes"))
}

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python<'_>, source: &str, device: Option<&str>, flags: &str) -> PyResult<Self> {
        Ok(detached(py, || {
            let device = match device {
                Some(name) => Device::open(&name.parse::<Selector>()?)?,
                None => Device::best()?,
            };
            let options = BuildOptions::default().flags(flags);
            Ok(Self(opencl::Program::from_source_with(
                device,
                "program.cl",
                source,
                &options,
            )?))
        })?)
    }

    #[getter]
    fn device(&self) -> String {
        self.0.device().info().name.clone()
    }

    #[getter]
    fn warnings(&self) -> String {
        self.0.warnings()
    }

    #[getter]
    fn kernels(&self) -> Vec<&str> {
        self.0.kernels().iter().map(opencl::Kernel::name).collect()
    }

    fn parameters(&self, kernel: &str) -> PyResult<Vec<Parameter>> {
        let describe = |parameter: &opencl::Parameter| {
            let ty = parameter
                .element_type()
                .map(|element| element.value_type().name());
            let is_local = parameter.address_space() == opencl::AddressSpace::Local;
            (
                parameter.name().into(),
                ty,
                parameter.is_array(),
                parameter.is_output(),
                is_local,
            )
        };
        let kernel = self.0.kernel(kernel).map_err(crate::errors::raise)?;
        Ok(kernel.parameters().iter().map(describe).collect())
    }

    /// Runs a kernel, and waits for it.
    fn run(
        &self,
        py: Python<'_>,
        kernel: &str,
        arguments: Vec<Bound<'_, PyAny>>,
        items: Option<Vec<usize>>,
        group: Option<Vec<usize>>,
    ) -> PyResult<()> {
        let parameters = self.parameters(kernel)?;
        let mut passed = Vec::new();
        for (position, object) in arguments.iter().enumerate() {
            let is_local = parameters
                .get(position)
                .is_some_and(|&(.., is_local)| is_local);
            passed.push(argument(object, is_local)?);
        }
        interruptible(py, |keyboard| {
            opencl::watch_for_interrupts(keyboard.unwrap_or(&Session::new()));
            let mut range = Range::default();
            if let Some(items) = items {
                range = range.items(extents(&items)?);
            }
            if let Some(group) = group {
                range = range.group(extents(&group)?);
            }
            let job = self.0.kernel(kernel)?.job(passed, range)?;
            job.run()?;
            Ok(job.wait()?)
        })
    }
}
