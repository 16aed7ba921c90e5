//! What a user can choose about how graphs run.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::RwLock;

use super::{Devices, Trace};
use crate::backend::{Backend, Executor};
use crate::error::Result;

/// Where formulas run. It parses from `auto`, `cpu`, or anything else as the name of a device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Where the data is, and on a GPU once that pays.
    #[default]
    Auto,
    /// On the CPU back end, which needs no OpenCL.
    Cpu,
    /// On this device, whatever their size: `gpu`, `PLATFORM:DEVICE` substrings, or indices.
    Device(String),
}

impl FromStr for Placement {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.trim() {
            "" | "auto" => Self::Auto,
            "cpu" => Self::Cpu,
            name => Self::Device(name.into()),
        })
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Device(name) => name,
        })
    }
}

/// Placement, fusion and tracing. By default work is placed automatically, fused, and not traced.
#[derive(Clone)]
pub struct Options {
    placement: Placement,
    /// The device that `placement` names, once it has been opened.
    forced_device: OnceLock<Arc<dyn Backend>>,
    /// If false, each operation is a kernel of its own.
    pub fuses: bool,
    /// Hears of each stage when it first runs.
    pub trace: Option<Arc<Trace>>,
    /// The devices that work can be placed on.
    pub devices: &'static Devices,
}

/// What the environment and the command line chose, which holds for the whole process.
static PROCESS_OPTIONS: LazyLock<RwLock<Arc<Options>>> = LazyLock::new(|| {
    let Ok(placement) = std::env::var("ATOMESE_DEVICE").unwrap_or_default().parse();
    let fuses = std::env::var("ATOMESE_FUSION")
        .ok()
        .is_none_or(|setting| setting != "off");
    RwLock::new(Arc::new(Options {
        placement,
        fuses,
        ..Options::default()
    }))
});

impl Options {
    const fn new() -> Self {
        Self {
            placement: Placement::Auto,
            forced_device: OnceLock::new(),
            fuses: true,
            trace: None,
            devices: Devices::of_process(),
        }
    }

    pub(super) fn builtin() -> &'static Self {
        static BUILTIN: Options = Options::new();
        &BUILTIN
    }

    /// The options of the process. They start as `ATOMESE_DEVICE` and `ATOMESE_FUSION` say.
    pub fn of_process() -> Arc<Self> {
        Arc::clone(&PROCESS_OPTIONS.read())
    }

    /// Replaces what [`Self::of_process`] gives from now on.
    pub fn set_for_process(options: Arc<Self>) {
        *PROCESS_OPTIONS.write() = options;
    }

    /// Where work runs.
    #[inline]
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// The same options with another placement. A device is opened when it is first needed.
    #[must_use]
    pub fn with_placement(&self, placement: Placement) -> Self {
        Self {
            placement,
            forced_device: OnceLock::new(),
            ..self.clone()
        }
    }

    /// Whether arithmetic on a few numbers may be done on the spot. It may not if it must reach a
    /// device, or be shown in a trace.
    #[inline]
    pub fn allows_folding(&self) -> bool {
        self.trace.is_none() && !matches!(self.placement, Placement::Device(_))
    }

    /// What the placement names, unless it is automatic.
    pub(super) fn forced_executor(&self) -> Result<Option<Executor>> {
        let name = match &self.placement {
            Placement::Auto => return Ok(None),
            Placement::Cpu => return Ok(Some(Executor::Cpu)),
            Placement::Device(name) => name,
        };
        let device = match self.forced_device.get() {
            Some(device) => device,
            None => {
                let device = self.devices.open(name)?;
                self.forced_device.get_or_init(|| device)
            }
        };
        Ok(Some(Executor::Device(Arc::clone(device))))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
