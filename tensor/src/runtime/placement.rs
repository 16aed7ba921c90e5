//! The cost model that chooses between the CPU and a device.
//!
//! A schedule with routines is placed as a whole. In one without, each kernel is placed on its own.
//!
//! Uploads follow the ski-rental rule. Work that runs on the CPU is charged to its inputs as *rent*.
//! A vector is uploaded once its rent and the work at hand have cost as much as the upload does. That
//! at worst doubles the cost of the better choice. The vector then stays on the device.
//!
//! Work that would pay on a GPU which is not ready runs on the CPU, and has the GPU started and its
//! programs built meanwhile. Only work that would outlast all that waits for it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::devices::{Availability, BuildKey};
use super::{Placement, Runtime};
use crate::backend::{Backend, Build, Data, Executor};
use crate::buffer::Element;
use crate::error::Result;
use crate::schedule::{KernelWork, Schedule, Source, Stage, Work};
use crate::tuning::{
    BYTES_PER_WORK, MAX_UPLOAD_RATIO, MIN_GPU_LEN, MIN_GPU_ROUND_WORK, MIN_GPU_WORK,
    MIN_RESIDENT_BYTES, MIN_SETTLED_GPU_WORK, STEPS_PER_WORK, WORK_PER_CORE_SECOND,
    WORK_PER_UPLOADED_BYTE,
};

/// Work that should run in one place.
pub struct Workload<'a> {
    /// The algorithm. Workloads of one name are taken to need the same programs.
    pub name: &'static str,
    /// Its whole cost on the CPU, in operations on single elements.
    pub work: usize,
    /// The equal rounds that it has. While it is on the CPU, the caller places the rest of a loop
    /// anew after each round. So a loop moves to a GPU when that is ready, and need not wait.
    pub rounds: usize,
    /// The data that it starts from.
    pub inputs: &'a [Data],
    /// The most bytes that it allocates at a time.
    pub scratch_bytes: usize,
}

impl Workload<'_> {
    fn job(&self) -> Job {
        Job {
            key: BuildKey::of(self.name),
            work: self.work as u64,
            round_work: (self.work / self.rounds.max(1)) as u64,
        }
    }
}

/// A kernel or a workload, as the cost model sees it.
struct Job {
    key: BuildKey,
    work: u64,
    /// The work that is done before it is placed again.
    round_work: u64,
}

impl Job {
    fn of_kernel(kernel: &KernelWork, input_bytes: usize) -> Self {
        let steps = (kernel.len as u64).saturating_mul(kernel.kernel.steps.len() as u64);
        let work = steps / STEPS_PER_WORK + input_bytes as u64 / BYTES_PER_WORK;
        Self {
            key: BuildKey::of(&kernel.kernel),
            work,
            round_work: work,
        }
    }

    fn round_time_on_cpu(&self) -> Duration {
        let cores = rayon::current_num_threads() as f64;
        Duration::from_secs_f64(self.round_work as f64 / (cores * WORK_PER_CORE_SECOND))
    }
}

/// Where work runs, and why.
pub(super) struct Decision {
    pub executor: Executor,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reason {
    Forced,
    WithItsAlgorithm,
    NoF64,
    TooLarge,
    DataIsThere,
    TooShort,
    UploadCostsMore,
    UploadIsNotPaidYet,
    StartCostsMore,
    NotReady,
    NoGpu,
    Pays,
}

impl Reason {
    /// Whether the work is on the CPU for now, but is expected to move to the GPU.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::UploadIsNotPaidYet | Self::NotReady)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forced => "that was asked for",
            Self::WithItsAlgorithm => "the rest of its algorithm runs there",
            Self::NoF64 => "it uses f64, which the device lacks",
            Self::TooLarge => "the device cannot hold it",
            Self::DataIsThere => "its data is there",
            Self::TooShort => "its vectors are short, and on the host",
            Self::UploadCostsMore => "uploading its vectors would cost more",
            Self::UploadIsNotPaidYet => {
                "uploading its vectors would cost more than all work on them so far"
            }
            Self::StartCostsMore => "there has been too little work to start a GPU for",
            Self::NotReady => "it would be over before a GPU is ready for it",
            Self::NoGpu => "there is no GPU",
            Self::Pays => "it is long enough to pay for the GPU and for any upload",
        })
    }
}

/// What placement knows about one input.
pub(super) struct Location {
    pub device: Option<Arc<dyn Backend>>,
    pub bytes: usize,
    /// The work that the CPU has done on it.
    pub rent: u64,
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
            rent: data.rent(),
        }
    }

    /// The part of its upload's cost that its rent has not paid.
    fn unpaid_work(&self) -> u64 {
        match self.device {
            Some(_) => 0,
            None => (self.bytes as u64 * WORK_PER_UPLOADED_BYTE).saturating_sub(self.rent),
        }
    }
}

fn unpaid_work(inputs: &[Location]) -> u64 {
    inputs.iter().map(Location::unpaid_work).sum()
}

/// The device of the largest input that is on one, and that input's size.
fn largest_resident(inputs: &[Location]) -> Option<(&Arc<dyn Backend>, usize)> {
    let resident = inputs
        .iter()
        .filter_map(|input| Some((input.device.as_ref()?, input.bytes)));
    resident.max_by_key(|&(_, bytes)| bytes)
}

fn on_cpu(reason: Reason) -> Decision {
    Decision {
        executor: Executor::Cpu,
        reason,
    }
}

fn with_its_data(device: &Arc<dyn Backend>) -> Decision {
    Decision {
        executor: Executor::Device(Arc::clone(device)),
        reason: Reason::DataIsThere,
    }
}

/// Places one stage. `pinned` is the executor of its whole schedule or algorithm, if that has one.
pub(super) fn place_stage(
    runtime: &Runtime<'_>,
    pinned: Option<&Executor>,
    work: &Work,
    inputs: impl Iterator<Item = Location>,
) -> Result<Decision> {
    let is_automatic = *runtime.options.placement() == Placement::Auto;
    let executor = match pinned {
        Some(executor) => Some(executor.clone()),
        None => runtime.options.forced_executor()?,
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
        (None, Work::Kernel(kernel)) => {
            place_kernel(runtime, kernel, &inputs.collect::<SmallVec<[_; 4]>>())?
        }
        (None, Work::Routine(_)) => unreachable!("a schedule with routines is placed as a whole"),
    };
    match &decision.executor {
        Executor::Device(device) if !device.has_f64() && work.uses_f64() => {
            Ok(on_cpu(Reason::NoF64))
        }
        _ => Ok(decision),
    }
}

fn place_kernel(
    runtime: &Runtime<'_>,
    kernel: &KernelWork,
    inputs: &[Location],
) -> Result<Decision> {
    if let Some((device, bytes)) = largest_resident(inputs) {
        let drawn_bytes = bytes.max(MIN_RESIDENT_BYTES) * MAX_UPLOAD_RATIO;
        if drawn_bytes as u64 * WORK_PER_UPLOADED_BYTE >= unpaid_work(inputs) {
            return Ok(with_its_data(device));
        }
    }
    if kernel.len < MIN_GPU_LEN {
        return Ok(on_cpu(Reason::TooShort));
    }
    let input_bytes = inputs.iter().map(|input| input.bytes).sum();
    weigh_gpu(runtime, &Job::of_kernel(kernel, input_bytes), inputs)
}

/// Places a job that is large enough for a GPU, and whose data draws it nowhere.
fn weigh_gpu(runtime: &Runtime<'_>, job: &Job, inputs: &[Location]) -> Result<Decision> {
    let pays = job.work >= unpaid_work(inputs);
    let largest = inputs.iter().max_by_key(|input| input.bytes);
    let is_repeated = largest.is_some_and(|input| input.rent > 0);
    if !pays && !is_repeated {
        return Ok(on_cpu(Reason::UploadCostsMore));
    }

    let patience = if pays {
        job.round_time_on_cpu()
    } else {
        Duration::ZERO
    };
    let devices = runtime.options.devices;
    Ok(
        match devices.gpu_for(job.key, job.work, patience, runtime.monitor)? {
            Availability::Missing => on_cpu(Reason::NoGpu),
            Availability::NotWorthStarting => on_cpu(Reason::StartCostsMore),
            _ if !pays => on_cpu(Reason::UploadIsNotPaidYet),
            Availability::Later => on_cpu(Reason::NotReady),
            Availability::Ready(gpu) => Decision {
                executor: Executor::Device(gpu),
                reason: Reason::Pays,
            },
        },
    )
}

/// Keeps the history that later choices go by, for a stage that is about to run.
pub(super) fn record_stage(runtime: &Runtime<'_>, work: &Work, inputs: &[Data], reason: Reason) {
    if let Work::Kernel(kernel) = work
        && is_charged(reason)
    {
        let input_bytes = inputs.iter().map(Data::bytes).sum();
        charge(
            runtime,
            &Job::of_kernel(kernel, input_bytes),
            inputs,
            reason,
        );
    }
    if !runtime.builds_ahead && !reason.is_temporary() {
        return;
    }

    let devices = runtime.options.devices;
    match work {
        Work::Kernel(work) => devices.build_ahead(BuildKey::of(&work.kernel), || {
            Some(Build::Kernel(work.kernel.clone()))
        }),
        Work::Routine(work) => {
            let key = BuildKey::of((work.routine.name(), work.element));
            devices.build_ahead(key, || {
                Some(Build::Routine {
                    routine: work.routine.clone(),
                    element: work.element,
                })
            });
        }
    }
}

/// Like [`record_stage`], for a workload. `build` is what it needs besides the programs of stages.
pub(super) fn record_workload(
    runtime: &Runtime<'_>,
    workload: &Workload<'_>,
    build: Option<Build>,
    reason: Reason,
) {
    let job = workload.job();
    if is_charged(reason) {
        charge(runtime, &job, workload.inputs, reason);
    }
    if reason.is_temporary() {
        runtime.options.devices.build_ahead(job.key, || build);
    }
}

/// Whether work that was placed for this reason is work that a GPU might have done.
fn is_charged(reason: Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        UploadCostsMore | UploadIsNotPaidYet | StartCostsMore | NotReady | Pays
    )
}

/// Shares the work of one round among the inputs, by their sizes. Work that pays for its uploads
/// settles them at once.
fn charge(runtime: &Runtime<'_>, job: &Job, inputs: &[Data], reason: Reason) {
    let total_bytes: usize = inputs.iter().map(Data::bytes).sum();
    let work_per_byte = match reason {
        Reason::Pays => WORK_PER_UPLOADED_BYTE as f64,
        _ => job.round_work as f64 / total_bytes.max(1) as f64,
    };
    for input in inputs {
        input.add_rent((work_per_byte * input.bytes() as f64).ceil() as u64);
    }
    if reason == Reason::StartCostsMore {
        runtime.options.devices.add_forgone_work(job.round_work);
    }
}

/// The cost of one stage on the CPU.
pub(super) fn work_of(stage: &Stage) -> usize {
    match &stage.work {
        Work::Routine(routine) => routine.work,
        Work::Kernel(kernel) => {
            let input_bytes = stage.inputs.iter().map(Source::bytes).sum();
            Job::of_kernel(kernel, input_bytes).work as usize
        }
    }
}

/// The routines of a schedule, as one workload.
pub(super) struct RoutineTotals {
    /// The name of the last routine.
    name: &'static str,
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
            name: "",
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
                totals.name = routine.routine.name();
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
            name: self.name,
            work: self.work,
            rounds: 1,
            inputs: &self.inputs,
            scratch_bytes: self.scratch_bytes,
        }
    }
}

/// Places a whole workload. What a device cannot hold runs on the CPU.
pub(super) fn place_workload(runtime: &Runtime<'_>, workload: &Workload<'_>) -> Result<Decision> {
    let decision = match runtime.options.forced_executor()? {
        Some(executor) => Decision {
            executor,
            reason: Reason::Forced,
        },
        None => best_place(runtime, workload)?,
    };
    Ok(if_it_fits(decision, workload))
}

/// Places a workload by its size and its data alone, and waits for a GPU if need be. So it runs in
/// the same place each time, and gives the same bits.
pub(super) fn settle_workload(runtime: &Runtime<'_>, workload: &Workload<'_>) -> Result<Decision> {
    if runtime.options.forced_executor()?.is_some() {
        return place_workload(runtime, workload);
    }
    let inputs = Vec::from_iter(workload.inputs.iter().map(Location::of));
    let job = workload.job();
    let decision = match largest_resident(&inputs) {
        Some((device, _)) if job.round_work >= MIN_GPU_WORK => with_its_data(device),
        _ if workload.work < MIN_SETTLED_GPU_WORK || job.round_work < MIN_GPU_WORK => {
            on_cpu(Reason::TooShort)
        }
        _ => {
            let devices = runtime.options.devices;
            match devices.gpu_for(job.key, job.work, Duration::MAX, runtime.monitor)? {
                Availability::Ready(gpu) => Decision {
                    executor: Executor::Device(gpu),
                    reason: Reason::Pays,
                },
                _ => on_cpu(Reason::NoGpu),
            }
        }
    };
    Ok(if_it_fits(decision, workload))
}

fn if_it_fits(decision: Decision, workload: &Workload<'_>) -> Decision {
    let Executor::Device(device) = &decision.executor else {
        return decision;
    };

    let mut inputs = workload.inputs.iter();
    if !device.has_f64() && inputs.any(|input| input.element() == Element::F64) {
        return on_cpu(Reason::NoF64);
    }
    let mut sizes: Vec<usize> = workload.inputs.iter().map(Data::bytes).collect();
    sizes.push(workload.scratch_bytes);
    if !device.can_run_routines(&sizes) {
        return on_cpu(Reason::TooLarge);
    }
    decision
}

fn best_place(runtime: &Runtime<'_>, workload: &Workload<'_>) -> Result<Decision> {
    let mut inputs: SmallVec<[Location; 4]> = workload.inputs.iter().map(Location::of).collect();
    if let Some((device, bytes)) = largest_resident(&inputs)
        && inputs
            .iter()
            .all(|input| input.bytes <= bytes * MAX_UPLOAD_RATIO)
    {
        return Ok(with_its_data(device));
    }
    let job = workload.job();
    if job.work < MIN_GPU_WORK || job.round_work < MIN_GPU_ROUND_WORK {
        return Ok(on_cpu(Reason::TooShort));
    }

    // Only now do the copies of host vectors count. Small work is quicker on the host's own.
    for (input, data) in inputs.iter_mut().zip(workload.inputs) {
        input.device = runtime.options.devices.holder_of(data);
    }
    if let Some((device, _)) = largest_resident(&inputs)
        && job.work >= unpaid_work(&inputs)
    {
        return Ok(with_its_data(device));
    }
    weigh_gpu(runtime, &job, &inputs)
}
