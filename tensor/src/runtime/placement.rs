//! The cost model that chooses between the CPU and a device.
//!
//! A schedule with routines is placed as a whole. In one without, each kernel is placed on its own.
//! A choice depends on sizes and on what has run before, and never on timing, so runs repeat.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Options, Placement, devices};
use crate::backend::{Backend, Data, Executor};
use crate::buffer::Element;
use crate::error::Result;
use crate::schedule::{KernelWork, Schedule, Work};
use crate::tuning::{
    GPU_START_WORK, MAX_UPLOAD_RATIO, MIN_GPU_LEN, MIN_GPU_WORK, MIN_RESIDENT_BYTES,
    READS_PER_UPLOAD, STEPS_PER_UPLOAD, WORK_PER_UPLOADED_BYTE,
};

/// Work that should run in one place.
pub struct Workload<'a> {
    /// Its cost on the CPU, in operations on single elements.
    pub work: usize,
    /// The data that it starts from.
    pub inputs: &'a [Data],
    /// The most bytes that it allocates at a time.
    pub scratch_bytes: usize,
}

/// Where a stage runs, and why.
pub(super) struct Decision {
    pub executor: Executor,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reason {
    Forced,
    WithItsAlgorithm,
    NoF64,
    DataIsThere,
    TooShort,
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
            Self::NoF64 => "it uses f64, which the device lacks",
            Self::DataIsThere => "its data is there",
            Self::TooShort => "its vectors are short, and on the host",
            Self::StartCostsMore => "starting a GPU would cost more than all formulas so far",
            Self::UploadCostsMore => "uploading vectors that were seldom read would cost more",
            Self::NoGpu => "there is no GPU",
            Self::Pays => "it is long enough to pay for the GPU and for any upload",
        })
    }
}

/// What placement knows about one input of a stage.
pub(super) struct Location {
    pub device: Option<Arc<dyn Backend>>,
    pub bytes: usize,
    /// How often kernels have read it on the host.
    pub reads: u8,
}

impl Location {
    pub fn of(data: &Data) -> Self {
        let device = match data {
            Data::Device(data) => Some(data.device()),
            _ => None,
        };
        Self {
            device,
            bytes: data.bytes(),
            reads: data.reads(),
        }
    }

    /// Whether its upload must be paid for by this one use. That of a vector which is read again
    /// and again counts as free.
    fn needs_upload(&self) -> bool {
        self.device.is_none() && self.reads < READS_PER_UPLOAD
    }
}

/// Places one stage. `pinned` is the executor of its whole schedule or algorithm, if that has one.
pub(super) fn place_stage(
    options: &Options,
    pinned: Option<&Executor>,
    work: &Work,
    inputs: impl Iterator<Item = Location>,
) -> Result<Decision> {
    let is_automatic = *options.placement() == Placement::Auto;
    let executor = match pinned {
        Some(executor) => Some(executor.clone()),
        None => options.forced_executor()?,
    };
    let decision = match (executor, work) {
        (Some(executor), _) if is_automatic => Decision {
            executor,
            reason: Reason::WithItsAlgorithm,
        },
        (Some(executor), _) => Decision {
            executor,
            reason: Reason::Forced,
        },
        (None, Work::Kernel(kernel)) => place_kernel(kernel, &inputs.collect::<SmallVec<[_; 4]>>()),
        (None, Work::Routine(_)) => unreachable!("a schedule with routines is placed as a whole"),
    };
    match &decision.executor {
        Executor::Device(device) if !device.has_f64() && work.uses_f64() => {
            Ok(on_cpu(Reason::NoF64))
        }
        _ => Ok(decision),
    }
}

fn on_cpu(reason: Reason) -> Decision {
    Decision {
        executor: Executor::Cpu,
        reason,
    }
}

fn place_kernel(kernel: &KernelWork, inputs: &[Location]) -> Decision {
    let uploads = || inputs.iter().filter(|input| input.needs_upload());
    let upload_bytes: usize = uploads().map(|input| input.bytes).sum();
    let on_devices = inputs.iter().filter(|input| input.device.is_some());
    if let Some(Location {
        device: Some(device),
        bytes,
        ..
    }) = on_devices.max_by_key(|input| input.bytes)
        && (*bytes).max(MIN_RESIDENT_BYTES) * MAX_UPLOAD_RATIO >= upload_bytes
    {
        return Decision {
            executor: Executor::Device(Arc::clone(device)),
            reason: Reason::DataIsThere,
        };
    }

    if kernel.len < MIN_GPU_LEN {
        return on_cpu(Reason::TooShort);
    }
    if devices::work_on_cpu() + kernel_work(kernel) < GPU_START_WORK {
        return on_cpu(Reason::StartCostsMore);
    }
    let long_uploads = uploads().filter(|input| input.bytes >= kernel.len).count();
    if kernel.kernel.steps.len() < long_uploads * STEPS_PER_UPLOAD {
        return on_cpu(Reason::UploadCostsMore);
    }
    match devices::gpu() {
        Some(gpu) => Decision {
            executor: Executor::Device(gpu),
            reason: Reason::Pays,
        },
        None => on_cpu(Reason::NoGpu),
    }
}

fn kernel_work(kernel: &KernelWork) -> u64 {
    kernel.len as u64 * kernel.kernel.steps.len() as u64
}

/// Keeps the history that later choices go by.
pub(super) fn record_kernel(kernel: &KernelWork, inputs: &[Data], executor: &Executor) {
    if kernel.len < MIN_GPU_LEN {
        return;
    }
    for input in inputs {
        input.count_read();
    }
    if executor.is_cpu() {
        devices::add_work_on_cpu(kernel_work(kernel));
    }
}

/// The routines of a schedule, as one workload.
pub(super) struct RoutineTotals {
    work: usize,
    inputs: Vec<Data>,
    scratch_bytes: usize,
}

impl RoutineTotals {
    /// `None` if the schedule has no routine.
    pub fn of(schedule: &Schedule) -> Option<Self> {
        if schedule
            .stages
            .iter()
            .all(|stage| matches!(stage.work, Work::Kernel(_)))
        {
            return None;
        }
        let mut totals = Self {
            work: 0,
            inputs: Vec::new(),
            scratch_bytes: 0,
        };
        for stage in &schedule.stages {
            let mut computed_bytes = 0_usize;
            for source in &stage.inputs {
                match source.data() {
                    Some(data) => totals.inputs.push(data),
                    None => computed_bytes = computed_bytes.saturating_add(source.bytes()),
                }
            }
            if let Work::Routine(routine) = &stage.work {
                totals.work = totals.work.saturating_add(routine.work);
                let stage_bytes = routine.scratch_bytes.saturating_add(computed_bytes);
                totals.scratch_bytes = totals.scratch_bytes.max(stage_bytes);
            }
        }
        totals.inputs.sort_unstable_by_key(Data::address);
        totals.inputs.dedup_by_key(|data| data.address());
        Some(totals)
    }

    pub fn workload(&self) -> Workload<'_> {
        Workload {
            work: self.work,
            inputs: &self.inputs,
            scratch_bytes: self.scratch_bytes,
        }
    }
}

/// The executor for a whole workload. What a device cannot hold runs on the CPU.
pub(super) fn place_workload(options: &Options, workload: &Workload<'_>) -> Result<Executor> {
    let device = match options.forced_executor()? {
        Some(Executor::Device(device)) => Some(device),
        Some(Executor::Cpu) => None,
        None => best_device(workload),
    };
    let Some(device) = device else {
        return Ok(Executor::Cpu);
    };

    let mut sizes: Vec<usize> = workload.inputs.iter().map(Data::bytes).collect();
    sizes.push(workload.scratch_bytes);
    let uses_f64 = workload
        .inputs
        .iter()
        .any(|input| input.element() == Element::F64);
    if (uses_f64 && !device.has_f64()) || !device.can_run_routines(&sizes) {
        return Ok(Executor::Cpu);
    }
    Ok(Executor::Device(device))
}

fn best_device(workload: &Workload<'_>) -> Option<Arc<dyn Backend>> {
    let largest = workload.inputs.iter().map(Data::bytes).max().unwrap_or(0);
    for input in workload.inputs {
        if input.bytes() * MAX_UPLOAD_RATIO >= largest
            && let Some(device) = devices::holder_of(input)
        {
            return Some(device);
        }
    }

    let locations = workload.inputs.iter().map(Location::of);
    let upload_bytes: usize = locations
        .filter(Location::needs_upload)
        .map(|input| input.bytes)
        .sum();
    let work = workload.work as u64;
    let pays = work >= MIN_GPU_WORK
        && work >= WORK_PER_UPLOADED_BYTE * upload_bytes as u64
        && devices::work_on_cpu().saturating_add(work) >= GPU_START_WORK;
    if pays { devices::gpu() } else { None }
}

/// Like [`record_kernel`], for a workload.
pub(super) fn record_workload(options: &Options, workload: &Workload<'_>) {
    let work = workload.work as u64;
    if *options.placement() != Placement::Auto || work < MIN_GPU_WORK {
        return;
    }
    for input in workload.inputs {
        input.count_read();
    }
    devices::add_work_on_cpu(work.min(GPU_START_WORK));
}
