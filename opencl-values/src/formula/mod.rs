//! The OpenCL back end of formulas: each fused kernel becomes a program, built once for its shape.

mod along;
mod convert;
mod library;
mod passes;
mod pieces;
mod programs;
mod rounds;
mod source;
mod steps;
mod vector;

use std::any::Any;
use std::sync::Arc;

use atomspace::Session;
use atomspace::backend::{Backend, Data, Engine, Kernel, Launch, Resident};
use parking_lot::Mutex;

pub(crate) use vector::DeviceVector;

use self::passes::Stored;
use self::programs::Programs;
use self::source::Shape;
use crate::device::Buffer;
use crate::{Device, ElementType, Error, watch_for_interrupts};

/// A device, with the programs that were generated for it.
struct Runner {
    device: Device,
    formulas: Programs<Kernel, passes::Storage>,
    conversions: Programs<ElementType, ElementType>,
    library: library::Library,
    /// Counts the groups of a sum that have ended. Every launch leaves it at zero.
    arrived: Mutex<Option<Buffer>>,
}

impl Runner {
    fn of(device: Device) -> &'static Arc<Self> {
        static ALL: Mutex<Vec<&'static Arc<Runner>>> = Mutex::new(Vec::new());
        let mut all = ALL.lock();
        all.iter()
            .copied()
            .find(|runner| runner.device == device)
            .unwrap_or_else(|| {
                let (formulas, conversions) = (Programs::new(device), Programs::new(device));
                let library = library::Library::new(device);
                let runner = Self {
                    device,
                    formulas,
                    conversions,
                    library,
                    arrived: Mutex::default(),
                };
                all.push(Box::leak(Box::new(Arc::new(runner))));
                all[all.len() - 1]
            })
    }
}

/// Opens the device that a selector or an `opencl://` URL names.
pub(crate) fn find(name: &str) -> atomspace::Result<Arc<dyn Backend>> {
    Ok(Runner::of(Device::open(&name.parse()?)?).clone())
}

/// The device that has a copy of a vector on the host.
pub(crate) fn holder(data: &Data) -> Option<Arc<dyn Backend>> {
    let device = match data {
        Data::F32(floats) => crate::array::holder_of(floats),
        Data::F64(floats) => crate::array::holder_of(floats),
        _ => None,
    };
    Some(Runner::of(device?).clone())
}

impl Backend for Runner {
    fn name(&self) -> &str {
        &self.device.info().name
    }

    fn has_doubles(&self) -> bool {
        self.device.info().has_f64
    }

    fn launch(
        &self,
        launch: &Launch<'_>,
        session: Option<&Session>,
    ) -> atomspace::Result<Option<Arc<dyn Resident>>> {
        session.map(watch_for_interrupts);
        let outcome = if pieces::fits(self.device, launch) {
            passes::run(self, launch, 0).map(Some)
        } else {
            pieces::run(self, launch)
        };
        match outcome {
            // Partial results and conversions take room too.
            Err(error) if error.is_beyond_device() => Ok(None),
            other => Ok(other?.map(|result| Arc::new(result) as _)),
        }
    }

    fn is_beyond_device(&self, error: &atomspace::Error) -> bool {
        let atomspace::Error::Foreign(cause) = error else {
            return false;
        };
        cause.downcast_ref().is_some_and(Error::is_beyond_device)
    }

    fn engine(&self, sizes: &[usize], session: Option<&Session>) -> Option<&dyn Engine> {
        session.map(watch_for_interrupts);
        self.library.can_take(sizes).then_some(&self.library)
    }

    fn source(&self, kernel: &Kernel, residents: &[Option<Arc<dyn Resident>>]) -> String {
        let stored = |(input, resident): (usize, &Option<Arc<dyn Resident>>)| {
            let held = resident
                .as_deref()
                .and_then(|it| (it as &dyn Any).downcast_ref());
            match held.filter(|held: &&DeviceVector| held.device == self.device) {
                Some(held) => Stored {
                    element: held.stored(),
                    is_shifted: held.stored() == held.array.element_type()
                        && held.array.is_shifted(),
                },
                None => Stored {
                    element: steps::stored_type(kernel.input_element(input)),
                    is_shifted: false,
                },
            }
        };
        let storage: passes::Storage = residents.iter().enumerate().map(stored).collect();
        Shape::new(kernel, &storage, self.device).source()
    }
}
