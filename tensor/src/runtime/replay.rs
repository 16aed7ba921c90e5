//! The step of a long loop, such as training: scheduled, placed and built once, and then replayed.

use smallvec::SmallVec;

use super::{Runtime, Workload, execute, placement};
use crate::backend::{Build, Data, Executor, Inputs, Outputs, Routine, Update};
use crate::error::Result;
use crate::graph::Tensor;
use crate::schedule::{RoutineWork, Schedule, Source, Stage, StageId, Work, inline};

/// The stages of some tensors that depend on their parameters.
pub struct Replay {
    schedule: Schedule,
    executor: Executor,
}

/// What became of a stage of the whole schedule.
enum Fate {
    Hoisted(Outputs),
    Kept(StageId),
}

impl Runtime<'_> {
    /// Prepares tensors to be computed so many times, with `updates` of their parameters in between.
    /// What is the same each time is computed now. Where they run does not depend on timing.
    pub fn prepare(
        &self,
        tensors: Vec<Tensor>,
        updates: &[Update],
        rounds: usize,
    ) -> Result<Replay> {
        let roots = Vec::from_iter(tensors.into_iter().map(Tensor::into_node));
        let mut schedule = Schedule::new(&roots, self.options.fuses)?;
        let executor = self.settle(&schedule, rounds)?;
        if let Executor::Device(device) = &executor {
            schedule = Schedule::new(&inline(&roots), self.options.fuses)?;
            let mut builds = Vec::from_iter(schedule.stages.iter().map(build_of));
            builds.extend(updates.iter().map(|update| Build::Routine {
                routine: Routine::Update(*update),
                element: roots[0].element,
            }));
            device.build_all(&builds);
        }
        let schedule = self.clone().pinned_to(executor.clone()).hoist(schedule)?;
        Ok(Replay { schedule, executor })
    }

    /// Computes the tensors with the elements that their parameters and arguments have now.
    pub fn replay(&self, replay: &Replay) -> Result<Vec<Data>> {
        execute::replay(&self.beside_replay(replay), &replay.schedule)
    }

    /// The same runtime, for other work of the loop.
    #[must_use]
    pub fn beside_replay(&self, replay: &Replay) -> Self {
        self.clone().pinned_to(replay.executor.clone())
    }

    /// Runs [`Routine::Update`]. The runtime must be beside a replay.
    pub fn update(&self, update: Update, inputs: Inputs) -> Result<Outputs> {
        let work = RoutineWork {
            routine: Routine::Update(update),
            work: 0,
            scratch_bytes: 0,
            element: inputs[0].element(),
            output_len: inputs[0].len(),
            outputs: Default::default(),
        };
        execute::run_stage(self, &Work::Routine(work), inputs)
    }

    fn settle(&self, schedule: &Schedule, rounds: usize) -> Result<Executor> {
        let mut inputs = Vec::new();
        let mut work = 0_usize;
        let mut scratch_bytes = 0_usize;
        for stage in &schedule.stages {
            inputs.extend(stage.inputs.iter().filter_map(Source::data));
            work = work.saturating_add(placement::work_of(stage));
            if let Work::Routine(routine) = &stage.work {
                scratch_bytes = scratch_bytes.max(routine.scratch_bytes);
            }
        }
        inputs.sort_unstable_by_key(Data::address);
        inputs.dedup_by_key(|data| data.address());
        let workload = Workload {
            name: "a replayed step",
            work: work.saturating_mul(rounds),
            rounds,
            inputs: &inputs,
            scratch_bytes,
        };
        Ok(placement::settle_workload(self, &workload)?.executor)
    }

    /// Runs the stages that depend on no parameter, and gives the schedule of the others.
    fn hoist(&self, whole: Schedule) -> Result<Schedule> {
        let mut fates = Vec::new();
        let mut stages = SmallVec::new();
        for mut stage in whole.stages {
            stage
                .inputs
                .iter_mut()
                .for_each(|source| redirect(source, &fates));
            let is_bound = matches!(&stage.work, Work::Kernel(work) if !work.bindings.is_empty());
            let is_known = |source: &Source| matches!(source, Source::Data(_));
            if is_bound || !stage.inputs.iter().all(is_known) {
                fates.push(Fate::Kept(StageId::new(stages.len())));
                stages.push(stage);
            } else {
                let inputs = stage.inputs.iter().filter_map(Source::data).collect();
                fates.push(Fate::Hoisted(execute::run_stage(
                    self,
                    &stage.work,
                    inputs,
                )?));
            }
        }
        let mut results = whole.results;
        results
            .iter_mut()
            .for_each(|source| redirect(source, &fates));
        Ok(Schedule { stages, results })
    }
}

fn redirect(source: &mut Source, fates: &[Fate]) {
    if let Source::Output { stage, index, .. } = source {
        match &fates[stage.index()] {
            Fate::Hoisted(outputs) => *source = Source::Data(outputs[usize::from(*index)].clone()),
            Fate::Kept(id) => *stage = *id,
        }
    }
}

fn build_of(stage: &Stage) -> Build {
    match &stage.work {
        Work::Kernel(work) => Build::Kernel(work.kernel.clone()),
        Work::Routine(work) => Build::Routine {
            routine: work.routine.clone(),
            element: work.element,
        },
    }
}
