//! Runs a schedule, stage by stage.
//!
//! A stage's outputs are freed when their last reader takes them. A stage that turns out to be
//! beyond its device runs on the CPU: only the back end can tell, once it has built its kernels.

use smallvec::{SmallVec, smallvec};

use super::Runtime;
use super::placement::{self, Location, RoutineTotals};
use crate::backend::{Data, Executor, Inputs, Launch, Monitor, Outputs, Routine};
use crate::cpu;
use crate::error::{Error, Result};
use crate::schedule::{KernelWork, Schedule, Source, Work};

/// The outputs of one stage, and how many reads of them are still to come.
#[derive(Clone, Default)]
struct Slot {
    outputs: Outputs,
    reads_left: usize,
}

pub(super) fn run(runtime: &Runtime<'_>, mut schedule: Schedule) -> Result<SmallVec<[Data; 1]>> {
    let mut placed = None;
    if runtime.executor.is_none()
        && let Some(totals) = RoutineTotals::of(&schedule)
    {
        placed = Some(runtime.placed_for(&totals.workload())?);
    }
    let runtime = placed.as_ref().unwrap_or(runtime);

    let mut slots = empty_slots(&schedule);
    for (index, stage) in schedule.stages.iter_mut().enumerate() {
        runtime.monitor.check()?;
        let inputs = stage
            .inputs
            .drain(..)
            .map(|source| read(source, &mut slots))
            .collect();
        slots[index].outputs = run_stage(runtime, &stage.work, inputs)?;
    }
    Ok(schedule
        .results
        .into_iter()
        .map(|source| read(source, &mut slots))
        .collect())
}

/// Like [`run`] on a placed runtime, for a schedule that is kept.
pub(super) fn replay(runtime: &Runtime<'_>, schedule: &Schedule) -> Result<Vec<Data>> {
    let mut slots = empty_slots(schedule);
    for (index, stage) in schedule.stages.iter().enumerate() {
        runtime.monitor.check()?;
        let sources = stage.inputs.iter().cloned();
        let inputs = sources.map(|source| read(source, &mut slots)).collect();
        slots[index].outputs = run_stage(runtime, &stage.work, inputs)?;
    }
    let results = schedule.results.iter().cloned();
    Ok(results.map(|source| read(source, &mut slots)).collect())
}

fn empty_slots(schedule: &Schedule) -> SmallVec<[Slot; 2]> {
    let mut slots: SmallVec<[Slot; 2]> = smallvec![Slot::default(); schedule.stages.len()];
    let all_inputs = schedule.stages.iter().flat_map(|stage| &stage.inputs);
    for source in all_inputs.chain(&schedule.results) {
        if let Source::Output { stage, .. } = source {
            slots[stage.index()].reads_left += 1;
        }
    }
    slots
}

fn read(source: Source, slots: &mut [Slot]) -> Data {
    match source {
        Source::Data(data) => data,
        Source::Parameter(node) => node.data().expect("a leaf has data"),
        Source::Output { stage, index, .. } => {
            let slot = &mut slots[stage.index()];
            slot.reads_left -= 1;
            if slot.reads_left > 0 {
                return slot.outputs[usize::from(index)].clone();
            }
            std::mem::take(&mut slot.outputs).swap_remove(usize::from(index))
        }
    }
}

pub(super) fn run_stage(runtime: &Runtime<'_>, work: &Work, mut inputs: Inputs) -> Result<Outputs> {
    let locations = inputs.iter().map(Location::of);
    let decision = placement::place_stage(runtime, runtime.executor.as_ref(), work, locations)?;
    if let Some(trace) = &runtime.options.trace {
        let inputs: Vec<Option<Data>> = inputs.iter().cloned().map(Some).collect();
        trace.report_stage(work, &inputs, &decision);
    }

    placement::record_stage(runtime, work, &inputs, decision.reason);

    let executor = &decision.executor;
    match work {
        Work::Kernel(kernel) => run_kernel(kernel, &mut inputs, executor, runtime.monitor),
        Work::Routine(routine) => {
            let outputs = run_routine(&routine.routine, inputs, executor, runtime.monitor)?;
            if let Some(remembered) = routine.outputs.upgrade() {
                remembered.get_or_init(|| outputs.clone());
            }
            Ok(outputs)
        }
    }
}

fn run_kernel(
    work: &KernelWork,
    inputs: &mut Inputs,
    executor: &Executor,
    monitor: Monitor<'_>,
) -> Result<Outputs> {
    make_readable(inputs, executor, monitor)?;
    let launch = Launch {
        kernel: &work.kernel,
        inputs,
        arguments: &work.current_arguments(),
        len: work.len,
        output_len: work.output_len,
    };
    let Executor::Device(device) = executor else {
        return cpu::launch(&launch, monitor);
    };
    match device.launch(&launch, monitor) {
        Err(Error::BeyondDevice(_)) => run_kernel(work, inputs, &Executor::Cpu, monitor),
        outcome => outcome,
    }
}

fn run_routine(
    routine: &Routine,
    mut inputs: Inputs,
    executor: &Executor,
    monitor: Monitor<'_>,
) -> Result<Outputs> {
    let stays_narrow = matches!(inputs.first(), Some(Data::Narrow(rows)) if routine.reads_narrow(rows.packing.width));
    make_readable(&mut inputs[usize::from(stays_narrow)..], executor, monitor)?;
    let Executor::Device(device) = executor else {
        return cpu::call(routine, inputs, monitor);
    };
    // Keeping the inputs for a second try would force a copy.
    if routine.is_in_place() {
        return device.call(routine, inputs, monitor);
    }
    match device.call(routine, inputs.clone(), monitor) {
        Err(Error::BeyondDevice(_)) => run_routine(routine, inputs, &Executor::Cpu, monitor),
        outcome => outcome,
    }
}

/// Downloads the inputs that another device holds, and widens narrow ones where they will be read.
fn make_readable(inputs: &mut [Data], executor: &Executor, monitor: Monitor<'_>) -> Result<()> {
    for input in inputs {
        if matches!(input, Data::Narrow(_)) {
            let sizes = [input.bytes(), input.len() * input.element().size()];
            let place = match executor {
                Executor::Device(device)
                    if device.can_run_routines(&sizes) && !input.is_empty() =>
                {
                    executor
                }
                _ => &Executor::Cpu,
            };
            *input =
                run_routine(&Routine::Widen, smallvec![input.clone()], place, monitor)?.remove(0);
        } else if !executor.can_read(input) {
            *input = input.to_host(monitor)?;
        }
    }
    Ok(())
}
