//! Between graphs and values: a formula's result that stays on its device, or is not launched yet.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::backend::{Data, Resident};
use super::run::run;
use super::{Element, Graph, Placement, Settings};
use crate::error::Result;
use crate::exec::Context;
use crate::session::Session;
use crate::types::{BoolValue, Float32Value, FloatValue, Type};
use crate::value::{ForeignValue, Value};

/// Up to this length a launch costs more than the arithmetic, so elementwise work for a device
/// waits for the formula that uses it, and fuses with that.
const LONGEST_DEFERRED: usize = 1 << 16;
/// How many operations may wait.
const HEAVIEST_DEFERRED: u16 = 48;

/// A FloatValue, Float32Value or BoolValue that a device holds or will compute.
pub(crate) struct Lazy {
    /// An input, once it has been launched.
    graph: Mutex<Graph>,
    settings: Arc<Settings>,
    element: Element,
    len: usize,
}

impl Lazy {
    fn data(&self, session: Option<&Session>) -> Result<Data> {
        let mut graph = self.graph.lock();
        let data = run(&graph, &self.settings, session)?;
        if graph.0.weight > 0 {
            *graph = like(&graph, data.clone());
        }
        Ok(data)
    }

    /// What another formula reads. Work that one kernel has done already is now stored: else a
    /// loop that tests a value and then adds to it would need a longer kernel in every round.
    fn as_operand(&self) -> Result<Graph> {
        let graph = self.graph.lock().clone();
        if graph.0.weight > 0 && graph.0.was_lowered.load(Relaxed) {
            return self.data(None).map(|data| like(&graph, data));
        }
        Ok(graph)
    }

    /// Whether it has numbers along one or two axes, of which one at least has labels.
    pub fn is_labelled_matrix(&self) -> bool {
        let graph = self.graph.lock();
        let has_labels = graph.labels_along(0).or(graph.labels_along(1)).is_some();
        has_labels && graph.extents().len() <= 2 && self.element != Element::Bool
    }

    /// Launches what has not been launched, and waits for it. Nothing is downloaded.
    pub fn wait(&self, session: &Session) -> Result<()> {
        match self.data(Some(session))? {
            Data::Resident(resident) => resident.wait(Some(session)),
            _ => Ok(()),
        }
    }
}

impl ForeignValue for Lazy {
    fn value_type(&self) -> Type {
        self.element.value_type()
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let session = caller.map(|caller| &*caller).map(Context::session);
        self.data(session)?.to_plain(session)
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len)
    }

    fn shape(&self) -> Option<Vec<usize>> {
        self.graph.lock().shape().map(Vec::from)
    }

    fn resident(&self) -> Result<Option<Arc<dyn Resident>>> {
        Ok(match self.data(None)? {
            Data::Resident(resident) => Some(resident),
            _ => None,
        })
    }
}

/// A graph's computed elements as an input, in its shape.
fn like(graph: &Graph, data: Data) -> Graph {
    Graph(Graph::input(data).0, graph.1.clone())
}

/// Turns a graph into a value: a plain one if the CPU computes it and it is flat, and else a lazy one.
pub(crate) fn settle(
    mut graph: Graph,
    settings: &Arc<Settings>,
    session: &Session,
) -> Result<Value> {
    graph.check()?;
    let is_for_device = match settings.placement {
        Placement::Auto => graph.reads_resident(),
        _ => settings.forced_device()?.is_some(),
    };
    let is_small =
        graph.len() <= LONGEST_DEFERRED && (1..HEAVIEST_DEFERRED).contains(&graph.0.weight);
    if !(is_for_device && is_small && settings.fuses && settings.trace.is_none()) {
        match run(&graph, settings, Some(session))? {
            data if matches!(data, Data::Resident(_)) || graph.1.is_some() => {
                graph = like(&graph, data)
            }
            on_host => return on_host.to_plain(None),
        }
    }
    let (element, len) = (graph.element(), graph.len());
    Ok(Value::foreign(Lazy {
        graph: graph.into(),
        settings: settings.clone(),
        element,
        len,
    }))
}

/// A graph as a value that keeps its shape and its labels. Nothing is computed yet.
pub(crate) fn into_value(graph: Graph, settings: Arc<Settings>) -> Value {
    match graph.data() {
        Some(Data::F64(floats)) if graph.1.is_none() => floats.into(),
        Some(Data::F32(floats)) if graph.1.is_none() => floats.into(),
        _ => {
            let (element, len) = (graph.element(), graph.len());
            Value::foreign(Lazy {
                graph: graph.into(),
                settings,
                element,
                len,
            })
        }
    }
}

/// The graph's elements as a plain value.
pub(crate) fn fetch(graph: &Graph, settings: &Settings, session: &Session) -> Result<Value> {
    run(graph, settings, Some(session))?.to_plain(Some(session))
}

/// Computes a graph now, and makes the result an input.
pub(crate) fn compute(graph: Graph, settings: &Settings, session: &Session) -> Result<Graph> {
    run(&graph, settings, Some(session)).map(|data| like(&graph, data))
}

/// Like `compute`, but even a bare input is brought to the place that the settings force.
pub(crate) fn compute_here(graph: Graph, settings: &Settings, session: &Session) -> Result<Graph> {
    let forced = settings.forced_device()?;
    let is_elsewhere = match (graph.data(), &forced) {
        (Some(Data::Resident(resident)), Some(device)) => !Arc::ptr_eq(device, &resident.device()),
        (Some(Data::Resident(_)), None) => settings.placement == Placement::Cpu,
        (data, device) => data.is_some() && device.is_some(),
    };
    compute(
        if is_elsewhere { graph.copy() } else { graph },
        settings,
        session,
    )
}

/// A vector of numbers or bits as the input of a formula. Nothing is sampled or downloaded, so a
/// flat foreign value that no device holds gives `None`.
pub(crate) fn read_vector(value: &Value) -> Result<Option<Graph>> {
    if let Some(lazy) = value.downcast_ref::<Lazy>() {
        return lazy.as_operand().map(Some);
    }
    Ok(match value {
        Value::Float(floats) => Some(Data::F64(floats.clone())),
        Value::Float32(floats) => Some(Data::F32(floats.clone())),
        Value::Bool(bits) => Some(Data::Bool(bits.clone())),
        Value::Foreign(foreign) => {
            let resident = foreign.resident()?;
            if let Some(resident) = &resident {
                resident.check_exact()?;
            }
            let Some(shape) = foreign.shape().filter(|_| {
                value
                    .value_type()
                    .is_any(&[FloatValue, Float32Value, BoolValue])
            }) else {
                return Ok(resident.map(|it| Graph::input(Data::Resident(it))));
            };
            let flat = match resident {
                Some(resident) => Some(Graph::input(Data::Resident(resident))),
                None => read_vector(&foreign.contents(None)?)?,
            };
            return Ok(flat.map(|graph| graph.reshape(&shape)));
        }
        _ => None,
    }
    .map(Graph::input))
}
