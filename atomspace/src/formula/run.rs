//! Computes a graph, stage by stage.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::backend::{Backend, Data, Launch};
use super::place::{Whereabouts, mark_as_run, place};
use super::schedule::{Source, schedule};
use super::{Graph, Settings, cpu};
use crate::error::Result;
use crate::session::{Session, WaitError};

/// The graph's elements. If they are on a device, it may still be computing them.
pub(super) fn run(graph: &Graph, settings: &Settings, session: Option<&Session>) -> Result<Data> {
    graph.check()?;
    if let Some(data) = graph.data() {
        return Ok(data);
    }
    let mut stages = schedule(graph, settings.fuses);
    // Each output is let go of when its last reader takes it.
    let mut outputs: SmallVec<[(Option<Data>, usize); 2]> = smallvec![(None, 0); stages.len()];
    for source in stages.iter().flat_map(|stage| &stage.inputs) {
        if let Source::Stage(earlier) = source {
            outputs[*earlier].1 += 1;
        }
    }
    for (at, stage) in stages.iter_mut().enumerate() {
        if session.is_some_and(Session::is_interrupted) {
            return Err(WaitError::Interrupted.into());
        }
        let fetch = |source| match source {
            Source::Given(data) => data,
            Source::Stage(earlier) => take(&mut outputs[earlier]),
        };
        let mut inputs: SmallVec<[Data; 4]> = stage.inputs.drain(..).map(fetch).collect();
        let (device, reason) = place(settings, stage, inputs.iter().map(Whereabouts::of))?;
        if let Some(trace) = &settings.trace {
            let residents: Vec<_> = inputs.iter().map(Data::resident).collect();
            trace.note(stage, &residents, device.as_deref(), reason);
        }
        mark_as_run(stage, &inputs, device.is_none());
        inputs
            .iter_mut()
            .try_for_each(|input| bring(input, device.as_ref(), session))?;
        let launch = Launch {
            kernel: &stage.kernel,
            inputs: &inputs,
            arguments: &stage.arguments,
            len: stage.len,
            output_len: stage.output_len,
        };
        outputs[at].0 = Some(match device {
            Some(device) => match device.launch(&launch, session)? {
                Some(resident) => Data::Resident(resident),
                None => {
                    let mut on_host = inputs.clone();
                    on_host
                        .iter_mut()
                        .try_for_each(|input| bring(input, None, session))?;
                    cpu::run(
                        &Launch {
                            inputs: &on_host,
                            ..launch
                        },
                        session,
                    )?
                }
            },
            None => cpu::run(&launch, session)?,
        });
    }
    Ok(outputs
        .pop()
        .and_then(|(output, _)| output)
        .expect("the last stage gives the result"))
}

fn take((output, readers): &mut (Option<Data>, usize)) -> Data {
    *readers -= 1;
    if *readers == 0 {
        output.take()
    } else {
        output.clone()
    }
    .expect("a stage runs before its readers")
}

/// Downloads an input that another device holds.
pub(super) fn bring(
    input: &mut Data,
    device: Option<&Arc<dyn Backend>>,
    session: Option<&Session>,
) -> Result<()> {
    if let Data::Resident(resident) = input
        && !device.is_some_and(|device| Arc::ptr_eq(device, &resident.device()))
    {
        *input = resident.download(session)?;
    }
    Ok(())
}
