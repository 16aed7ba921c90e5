//! The OpenCL back end of the tensor graph.
//!
//! `fused` generates a program for each shape of fused kernel, and `routines` launches the
//! hand-written kernels of `kernels/matrix`. Both leave their results in a [`DeviceVector`].
//! `join` runs the plans of the crate `relation`, and `graphs` the graph algorithms.

mod convert;
mod fused;
mod graphs;
mod join;
mod loop_bounds;
mod programs;
mod routines;
mod vector;

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use relation::JoinDevice;
use tensor::backend::{Backend, Build, GraphDevice, Inputs, Kernel, Launch, Outputs, Routine};
use tensor::{Data, DeviceProvider, Element, Monitor};

pub(crate) use vector::DeviceVector;

use self::programs::ProgramCache;
use self::routines::Library;
use crate::array::device_of_upload;
use crate::device::{Buffer, register_exit_handler, watch_monitor};
use crate::{Device, DeviceKind, ElementType};

/// Finds OpenCL devices for the tensor runtime.
pub(crate) struct OpenclProvider;

impl DeviceProvider for OpenclProvider {
    fn open(&self, name: &str) -> tensor::Result<Arc<dyn Backend>> {
        Ok(OpenclBackend::of(Device::open(&name.parse()?)?).clone())
    }

    fn holder_of_copy(&self, data: &Data) -> Option<Arc<dyn Backend>> {
        let device = match data {
            Data::F32(floats) => device_of_upload(floats)?,
            Data::F64(floats) => device_of_upload(floats)?,
            Data::U32(ids) => device_of_upload(ids)?,
            Data::Narrow(rows) => device_of_upload(&rows.words)?,
            _ => return None,
        };
        Some(OpenclBackend::of(device).clone())
    }

    fn guard_exit(&self) {
        register_exit_handler();
    }
}

/// A device, with the programs that were built for it.
struct OpenclBackend {
    device: Device,
    fused_programs: ProgramCache<Kernel, fused::InputLayouts>,
    /// By the type that they read, and the type that they write.
    conversions: ProgramCache<ElementType, ElementType>,
    library: Library,
    joins: Box<dyn JoinDevice>,
    graphs: Arc<graphs::Graphs>,
    /// Counts the groups of a single-pass sum that have ended. Every launch leaves it at zero.
    arrival_counter: Mutex<Option<Buffer>>,
}

impl OpenclBackend {
    /// The device's one back end, which it owns.
    fn of(device: Device) -> &'static Arc<Self> {
        device.extension(|| {
            Arc::new(Self {
                device,
                fused_programs: ProgramCache::new(device),
                conversions: ProgramCache::new(device),
                library: Library::new(device),
                joins: Box::new(join::Joins::new(device)),
                graphs: Arc::new(graphs::Graphs::new(device)),
                arrival_counter: Mutex::default(),
            })
        })
    }
}

impl Backend for OpenclBackend {
    fn name(&self) -> &str {
        &self.device.info().name
    }

    fn has_f64(&self) -> bool {
        self.device.info().has_f64
    }

    fn can_run_routines(&self, sizes: &[usize]) -> bool {
        self.library.can_run(sizes)
    }

    fn launch(&self, launch: &Launch<'_>, monitor: Monitor<'_>) -> tensor::Result<Outputs> {
        watch_monitor(monitor);
        Ok(fused::run(self, launch)?)
    }

    fn call(
        &self,
        routine: &Routine,
        inputs: Inputs,
        monitor: Monitor<'_>,
    ) -> tensor::Result<Outputs> {
        watch_monitor(monitor);
        self.library.call(routine, inputs, monitor)
    }

    fn build_ahead(&self, build: &Build) {
        match build {
            Build::Kernel(kernel) => drop(fused::build_ahead(self, kernel)),
            Build::Routine { routine, element } => {
                drop(self.library.build_ahead(routine, storage_type(*element)))
            }
            Build::Graph(program) => self.graphs.build_ahead(*program),
            Build::Extension => self.joins.build_ahead(),
        }
    }

    fn build_all(&self, builds: &[Build]) {
        if self.device.info().kind == DeviceKind::Gpu && self.device.info().is_thread_safe() {
            builds.par_iter().for_each(|build| self.build_ahead(build));
        }
    }

    fn source(&self, kernel: &Kernel, inputs: &[Option<Data>]) -> String {
        fused::source_for(self.device, kernel, inputs)
    }

    fn graphs(&self) -> Option<Arc<dyn GraphDevice>> {
        Some(self.graphs.clone())
    }

    fn extension(&self) -> &dyn Any {
        &self.joins
    }
}

/// The type in which a device stores such elements.
fn storage_type(element: Element) -> ElementType {
    match element {
        Element::Bool => ElementType::U8,
        Element::U32 => ElementType::U32,
        Element::F32 => ElementType::F32,
        Element::F64 => ElementType::F64,
    }
}

/// The size in bytes of the largest buffer that a device can make.
fn max_buffer_bytes(device: Device) -> usize {
    device
        .info()
        .largest_buffer
        .try_into()
        .unwrap_or(usize::MAX)
}
