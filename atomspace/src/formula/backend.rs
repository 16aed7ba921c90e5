//! What a device crate implements to run formulas. It changes with the crates that use it, and is
//! no part of the public API.

use std::any::Any;
use std::sync::{Arc, OnceLock};

pub use super::kernel::{Finish, Instruction, Kernel, Launch, Step};
pub use super::library::{Engine, Fold, Metric, Ranking, STRIDE, Scoring, Sparse, Structure};
pub use super::operations::{
    Binary, Element, LARGEST_MULTIPLIED_POWER, LONGEST_ORDERED_SUM, Reduction, SEED_STEP, Unary,
};
use crate::error::{Error, Result};
use crate::session::Session;
pub use crate::value::{ArrayMaker, ArrayParts, Elements, Lender};
use crate::value::{Value, Vector};

/// One device. There is one `Arc` for each, so that comparing addresses compares devices.
pub trait Backend: Send + Sync {
    /// The device's name, for people.
    fn name(&self) -> &str;

    /// Whether it can run kernels that [use doubles](Kernel::uses_doubles).
    fn has_doubles(&self) -> bool;

    /// Starts a kernel, and does not wait for it. Each input is on the host or on this device.
    /// From now on, an interrupt of the session ends this thread's waits for the device.
    /// `None` says that it cannot be made to fit the device's memory.
    fn launch(
        &self,
        launch: &Launch<'_>,
        session: Option<&Session>,
    ) -> Result<Option<Arc<dyn Resident>>>;

    /// Whether an error of its library says only that this device cannot do the work.
    fn is_beyond_device(&self, error: &Error) -> bool;

    /// The source that `launch` would build for the kernel. `residents` has an entry for each
    /// input: the vector, if some device holds it already.
    fn source(&self, kernel: &Kernel, residents: &[Option<Arc<dyn Resident>>]) -> String;

    /// The kernel library, if the device can run it on buffers of these sizes in bytes.
    /// From now on, an interrupt of the session ends this thread's waits for the device.
    fn engine(&self, sizes: &[usize], session: Option<&Session>) -> Option<&dyn Engine>;
}

/// A vector on a device, which never changes. It may still be being computed.
pub trait Resident: Any + Send + Sync {
    /// The device that holds it.
    fn device(&self) -> Arc<dyn Backend>;

    /// The type that formulas read it as: `F64` for integers.
    fn element(&self) -> Element;

    /// How many elements it has.
    fn count(&self) -> usize;

    /// Refuses integers that would change as its [`Self::element`].
    fn check_exact(&self) -> Result<()>;

    /// Where its memory is: the same for two vectors only if they share their elements.
    fn address(&self) -> usize;

    /// Waits until it has been computed. An interrupt of the session ends the wait.
    fn wait(&self, session: Option<&Session>) -> Result<()>;

    /// A copy on the host, which is fetched once.
    fn download(&self, session: Option<&Session>) -> Result<Data>;
}

/// The elements of a vector, wherever they are.
#[derive(Clone)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Data {
    Bool(Vector<bool>),
    F32(Vector<f32>),
    F64(Vector<f64>),
    Resident(Arc<dyn Resident>),
}

/// Applies one expression to the vector of any host variant.
macro_rules! on_host {
    ($data:expr, $vector:ident => $host:expr, $resident:pat => $device:expr) => {
        match $data {
            Data::Bool($vector) => $host,
            Data::F32($vector) => $host,
            Data::F64($vector) => $host,
            Data::Resident($resident) => $device,
        }
    };
}
pub(super) use on_host;

impl Data {
    /// The type of the elements.
    pub fn element(&self) -> Element {
        match self {
            Self::Bool(_) => Element::Bool,
            Self::F32(_) => Element::F32,
            Self::F64(_) => Element::F64,
            Self::Resident(resident) => resident.element(),
        }
    }

    /// How many elements there are.
    pub fn count(&self) -> usize {
        on_host!(self, vector => vector.len(), resident => resident.count())
    }

    pub(crate) fn from_numbers(element: Element, numbers: &[f64]) -> Self {
        match element {
            Element::Bool => Self::Bool(numbers.iter().map(|&n| n != 0.0).collect()),
            Element::F32 => Self::F32(numbers.iter().map(|&n| n as f32).collect()),
            Element::F64 => Self::F64(numbers.into()),
        }
    }

    pub(super) fn first_on_host(&self) -> Option<f64> {
        match self {
            Self::Bool(bits) => bits.first().map(|&bit| bit.into()),
            Self::F32(floats) => floats.first().map(|&float| float.into()),
            Self::F64(floats) => floats.first().copied(),
            Self::Resident(_) => None,
        }
    }

    pub(super) fn resident(&self) -> Option<Arc<dyn Resident>> {
        if let Self::Resident(resident) = self {
            Some(resident.clone())
        } else {
            None
        }
    }

    /// The same for two vectors only if they share their elements.
    pub(crate) fn address(&self) -> usize {
        on_host!(self, vector => vector.as_ptr().addr(), resident => resident.address())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.count() * self.element().size()
    }

    /// The elements as a plain value, fetched if need be.
    pub(crate) fn to_plain(&self, session: Option<&Session>) -> Result<Value> {
        on_host!(self, vector => Ok(vector.clone().into()), resident => resident.download(session)?.to_plain(session))
    }
}

type Finder = fn(name: &str) -> Result<Arc<dyn Backend>>;

type Holder = fn(&Data) -> Option<Arc<dyn Backend>>;

static FINDER: OnceLock<(Finder, Holder)> = OnceLock::new();

/// Lets formulas run on devices. `find` opens the one that a name picks: `gpu`, anything else that
/// `--device` takes, or the name of a node that stands for a device. `holder` gives the one that has
/// a copy of a vector on the host.
pub fn register_devices(find: Finder, holder: Holder) {
    FINDER.get_or_init(|| (find, holder));
}

/// The device that has the elements, or a copy of them.
pub(super) fn holder(data: &Data) -> Option<Arc<dyn Backend>> {
    data.resident()
        .map(|it| it.device())
        .or_else(|| FINDER.get()?.1(data))
}

pub(super) fn find(name: &str) -> Result<Arc<dyn Backend>> {
    let unavailable = || {
        Error::foreign(format!(
            "cannot use the device `{name}`: this program has no device back end"
        ))
    };
    FINDER.get().ok_or_else(unavailable)?.0(name)
}
