//! Chooses where a kernel runs. The choice depends on sizes and on history, never on timing.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::RwLock;

use super::Trace;
use super::backend::{self, Backend, Data, on_host};
use super::schedule::Stage;
use crate::error::Result;

/// Shorter vectors are done on the CPU before a GPU has been told about them.
const SHORTEST_FOR_GPU: usize = 1 << 18;
/// Operations on elements that take the CPU about as long as a GPU takes to start and build a kernel.
const WORK_OF_STARTING: u64 = 1 << 32;
/// Uploading a vector costs about as much as reading it this many times on the CPU.
const READS_PER_UPLOAD: u8 = 3;
/// With this many operations for each uploaded vector, even a single use pays.
const STEPS_PER_UPLOAD: usize = 48;
/// A resident vector draws host vectors of up to this many times its size to its device.
const PULL_OF_RESIDENT: usize = 64;

static WORK_ON_CPU: AtomicU64 = AtomicU64::new(0);
static GPU: LazyLock<Option<Arc<dyn Backend>>> = LazyLock::new(|| backend::find("gpu").ok());

/// Where formulas run. It parses from `auto`, `cpu`, or anything else as the name of a device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Where the data is; and on a GPU once that pays.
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

/// How one context runs formulas.
#[derive(Clone)]
pub(crate) struct Settings {
    pub placement: Placement,
    /// The device that `placement` names, once it has been opened.
    forced: OnceLock<Arc<dyn Backend>>,
    /// Why it is not `Auto`.
    reason: Reason,
    pub fuses: bool,
    pub trace: Option<Arc<Trace>>,
}

/// At first, as `ATOMESE_DEVICE` and `ATOMESE_FUSION` have it.
static DEFAULT: LazyLock<RwLock<Arc<Settings>>> = LazyLock::new(|| {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let Ok(placement) = variable("ATOMESE_DEVICE").parse();
    let fuses = variable("ATOMESE_FUSION") != "off";
    RwLock::new(Arc::new(Settings {
        placement,
        forced: OnceLock::new(),
        reason: Reason::Forced,
        fuses,
        trace: None,
    }))
});

impl Settings {
    /// Those that a new context starts with.
    pub fn of_process() -> Arc<Self> {
        DEFAULT.read().clone()
    }

    pub fn make_default(self: Arc<Self>) {
        *DEFAULT.write() = self;
    }

    pub fn placed(&self, placement: Placement) -> Self {
        Self {
            placement,
            forced: OnceLock::new(),
            ..self.clone()
        }
    }

    /// Like `placed`, for a device that is open, or for the CPU.
    pub(super) fn pinned(&self, device: Option<&Arc<dyn Backend>>) -> Self {
        let placement = device.map_or(Placement::Cpu, |it| Placement::Device(it.name().into()));
        let forced = device.map_or_else(OnceLock::new, |it| it.clone().into());
        let reason = if self.placement == Placement::Auto {
            Reason::WithItsAlgorithm
        } else {
            self.reason
        };
        Self {
            placement,
            forced,
            reason,
            ..self.clone()
        }
    }

    #[inline]
    pub fn forces_device(&self) -> bool {
        matches!(self.placement, Placement::Device(_))
    }

    pub fn forced_device(&self) -> Result<Option<Arc<dyn Backend>>> {
        let Placement::Device(name) = &self.placement else {
            return Ok(None);
        };
        if self.forced.get().is_none() {
            let device = backend::find(name)?;
            self.forced.get_or_init(|| device);
        }
        Ok(self.forced.get().cloned())
    }
}

/// What placement needs to know of an input.
pub(super) struct Whereabouts {
    pub device: Option<Arc<dyn Backend>>,
    pub bytes: usize,
    pub earlier_reads: u8,
}

impl Whereabouts {
    pub fn of(data: &Data) -> Self {
        let (device, earlier_reads) = on_host!(data, vector => (None, vector.reads()), resident => (Some(resident.device()), 0));
        Self {
            device,
            bytes: data.bytes(),
            earlier_reads,
        }
    }
}

/// Why a kernel runs where it does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reason {
    Forced,
    WithItsAlgorithm,
    NoDoubles,
    Resident,
    Short,
    StartCostsMore,
    UploadCostsMore,
    NoGpu,
    Pays,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forced => "that was asked for",
            Self::WithItsAlgorithm => "the rest of its algorithm runs there",
            Self::NoDoubles => "it uses f64, which the device lacks",
            Self::Resident => "its data is there",
            Self::Short => "its vectors are short, and on the host",
            Self::StartCostsMore => "starting a GPU would cost more than all formulas so far",
            Self::UploadCostsMore => "uploading vectors that were seldom read would cost more",
            Self::NoGpu => "there is no GPU",
            Self::Pays => "it is long enough to pay for the GPU and for any upload",
        })
    }
}

/// The device for a stage, or `None` for the CPU.
pub(super) fn place(
    settings: &Settings,
    stage: &Stage,
    inputs: impl Iterator<Item = Whereabouts>,
) -> Result<(Option<Arc<dyn Backend>>, Reason)> {
    let (device, reason) = match settings.placement {
        Placement::Auto => place_freely(stage, &inputs.collect::<smallvec::SmallVec<[_; 4]>>()),
        _ => (settings.forced_device()?, settings.reason),
    };
    Ok(match device {
        Some(device) if !device.has_doubles() && stage.kernel.uses_doubles() => {
            (None, Reason::NoDoubles)
        }
        device => (device, reason),
    })
}

fn place_freely(stage: &Stage, inputs: &[Whereabouts]) -> (Option<Arc<dyn Backend>>, Reason) {
    let fresh = || {
        inputs
            .iter()
            .filter(|it| it.device.is_none() && it.earlier_reads < READS_PER_UPLOAD)
    };
    let largest_resident = inputs
        .iter()
        .filter(|it| it.device.is_some())
        .max_by_key(|it| it.bytes);
    let to_upload: usize = fresh().map(|it| it.bytes).sum();
    if let Some(resident) =
        largest_resident.filter(|it| it.bytes.max(1 << 10) * PULL_OF_RESIDENT >= to_upload)
    {
        return (resident.device.clone(), Reason::Resident);
    }
    let long_uploads = fresh().filter(|it| it.bytes >= stage.len).count();
    if stage.len < SHORTEST_FOR_GPU {
        (None, Reason::Short)
    } else if WORK_ON_CPU.load(Relaxed) + work(stage) < WORK_OF_STARTING {
        (None, Reason::StartCostsMore)
    } else if stage.kernel.steps.len() < long_uploads * STEPS_PER_UPLOAD {
        (None, Reason::UploadCostsMore)
    } else {
        (
            GPU.clone(),
            if GPU.is_some() {
                Reason::Pays
            } else {
                Reason::NoGpu
            },
        )
    }
}

fn work(stage: &Stage) -> u64 {
    stage.len as u64 * stage.kernel.steps.len() as u64
}

/// Keeps the history that later choices go by.
pub(super) fn mark_as_run(stage: &Stage, inputs: &[Data], is_on_cpu: bool) {
    if stage.len >= SHORTEST_FOR_GPU {
        inputs
            .iter()
            .for_each(|input| on_host!(input, vector => vector.note_read(), _ => ()));
        if is_on_cpu {
            WORK_ON_CPU.fetch_add(work(stage), Relaxed);
        }
    }
}

/// The device for a call of the library that is worth so many operations on elements.
pub(super) fn place_call(
    settings: &Settings,
    work: u64,
    inputs: &[&Data],
) -> Result<Option<Arc<dyn Backend>>> {
    if settings.placement != Placement::Auto {
        return settings.forced_device();
    }
    let largest = inputs.iter().map(|it| it.bytes()).max().unwrap_or(0);
    let mut weighty = inputs
        .iter()
        .filter(|it| it.bytes() * PULL_OF_RESIDENT >= largest);
    if let Some(device) = weighty.find_map(|it| backend::holder(it)) {
        return Ok(Some(device));
    }
    if work < 4 * SHORTEST_FOR_GPU as u64 {
        return Ok(None);
    }
    let fresh = inputs
        .iter()
        .filter(|it| Whereabouts::of(it).earlier_reads < READS_PER_UPLOAD);
    let uploads_pay = work >= 2 * fresh.map(|it| it.bytes() as u64).sum::<u64>();
    inputs
        .iter()
        .for_each(|input| on_host!(input, vector => vector.note_read(), _ => ()));
    let so_far = WORK_ON_CPU.fetch_add(work.min(WORK_OF_STARTING), Relaxed);
    Ok(
        if uploads_pay && so_far.saturating_add(work) >= WORK_OF_STARTING {
            GPU.clone()
        } else {
            None
        },
    )
}
