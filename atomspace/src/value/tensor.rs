//! Converts between tensors and values.
//!
//! A flat tensor on the host becomes a plain value. Any other becomes a [`TensorValue`], which
//! scripts see as an ordinary `FloatValue`, `Float32Value` or `BoolValue`.

use std::sync::Arc;

use parking_lot::Mutex;
use tensor::backend::DeviceData;
use tensor::{Data, Element, Monitor, Options, Runtime, Tensor};

use super::{ForeignValue, Value};
use crate::Context;
use crate::error::Result;
use crate::types::{BoolValue, Float32Value, FloatValue, Type};

/// A vector that is on a device, is not computed yet, or has a shape or labels.
pub(crate) struct TensorValue {
    /// It is replaced by a leaf once it has been launched.
    tensor: Mutex<Tensor>,
    /// Those of the context that made it, for a reader that comes without one.
    options: Arc<Options>,
    element: Element,
    len: usize,
}

impl TensorValue {
    /// Wraps a tensor, and computes nothing. A flat leaf of floats on the host needs no wrapper.
    pub fn wrap(tensor: Tensor, options: Arc<Options>) -> Value {
        match tensor.data() {
            Some(Data::F64(floats)) if tensor.is_plain_vector() => floats.into(),
            Some(Data::F32(floats)) if tensor.is_plain_vector() => floats.into(),
            _ => Self::foreign(tensor, options),
        }
    }

    /// Launches a tensor's kernels, unless they are better deferred, and makes it a value.
    pub fn launch(tensor: Tensor, options: &Arc<Options>, monitor: Monitor<'_>) -> Result<Value> {
        let runtime = Runtime::new(options).with_monitor(monitor);
        if tensor.is_watched() || runtime.should_defer(&tensor)? {
            return Ok(Self::foreign(tensor, Arc::clone(options)));
        }
        if !tensor.is_plain_vector() {
            return Ok(Self::foreign(
                runtime.compute(&tensor)?,
                Arc::clone(options),
            ));
        }
        match runtime.evaluate(tensor)? {
            data if data.is_on_device() => Ok(Self::foreign(data.into(), Arc::clone(options))),
            data => plain_value(&data, monitor),
        }
    }

    fn foreign(tensor: Tensor, options: Arc<Options>) -> Value {
        Value::foreign(Self {
            element: tensor.element(),
            len: tensor.len(),
            tensor: Mutex::new(tensor),
            options,
        })
    }

    /// Whether its numbers belong to atoms, as those of a sparse matrix or along an axis.
    pub fn has_labels(&self) -> bool {
        self.is_labelled_matrix() || self.tensor.lock().labels().is_some()
    }

    /// Whether it has numbers along one or two axes, of which at least one has labels.
    pub fn is_labelled_matrix(&self) -> bool {
        let tensor = self.tensor.lock();
        let has_labels = tensor.axis_labels(0).is_some() || tensor.axis_labels(1).is_some();
        has_labels && tensor.extents().len() <= 2 && self.element != Element::Bool
    }

    /// Launches what has not been launched. The device may still be computing the result.
    pub fn data(&self, monitor: Monitor<'_>) -> Result<Data> {
        let mut tensor = self.tensor.lock();
        if let Some(data) = tensor.data() {
            return Ok(data);
        }
        let data = Runtime::new(&self.options)
            .with_monitor(monitor)
            .evaluate(tensor.clone())?;
        *tensor = tensor.with_data(data.clone());
        Ok(data)
    }

    /// The tensor for another formula to build on.
    ///
    /// Deferred work that some kernel has done already is stored first. Otherwise a loop that tests
    /// a value and then adds to it would need a longer kernel in every round.
    fn to_operand(&self) -> Result<Tensor> {
        let tensor = self.tensor.lock().clone();
        if tensor.was_scheduled() {
            return Ok(tensor.with_data(self.data(Monitor::default())?));
        }
        Ok(tensor)
    }
}

impl ForeignValue for TensorValue {
    fn value_type(&self) -> Type {
        value_type_of(self.element)
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let monitor = caller.as_deref().map(Context::monitor).unwrap_or_default();
        plain_value(&self.data(monitor)?, monitor)
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len)
    }

    fn shape(&self) -> Option<Vec<usize>> {
        self.tensor.lock().shape().map(Vec::from)
    }

    fn device_data(&self) -> Result<Option<Arc<dyn DeviceData>>> {
        match self.data(Monitor::default())? {
            Data::Device(data) => Ok(Some(data)),
            _ => Ok(None),
        }
    }
}

/// The type of value that holds such elements. Indices are read as doubles.
pub(crate) fn value_type_of(element: Element) -> Type {
    match element {
        Element::Bool => BoolValue,
        Element::F32 => Float32Value,
        Element::F64 | Element::U32 => FloatValue,
    }
}

/// The elements that values of exactly this type hold.
pub(crate) fn element_of(ty: Type) -> Option<Element> {
    [Element::Bool, Element::F32, Element::F64]
        .into_iter()
        .find(|&element| value_type_of(element) == ty)
}

/// The elements as a plain value, downloaded if need be.
pub(crate) fn plain_value(data: &Data, monitor: Monitor<'_>) -> Result<Value> {
    Ok(match data.to_host(monitor)? {
        Data::Bool(bits) => bits.into(),
        Data::F32(floats) => floats.into(),
        other => other.to_f64s(monitor)?.into(),
    })
}

/// A vector of numbers or bits, as an operand of a formula.
///
/// Nothing is sampled or downloaded, so a flat foreign value that no device holds gives `None`.
pub(crate) fn to_tensor(value: &Value) -> Result<Option<Tensor>> {
    let foreign = match value {
        Value::Float(floats) => return Ok(Some(floats.clone().into())),
        Value::Float32(floats) => return Ok(Some(floats.clone().into())),
        Value::Bool(bits) => return Ok(Some(bits.clone().into())),
        Value::Foreign(foreign) => foreign,
        _ => return Ok(None),
    };
    if let Some(wrapped) = value.downcast_ref::<TensorValue>() {
        return wrapped.to_operand().map(Some);
    }

    let mut flat = None;
    if let Some(data) = foreign.device_data()? {
        data.check_exact()?;
        flat = Some(Tensor::from(Data::Device(data)));
    }
    let is_numeric = value
        .value_type()
        .is_any(&[FloatValue, Float32Value, BoolValue]);
    let Some(shape) = foreign.shape().filter(|_| is_numeric) else {
        return Ok(flat);
    };
    if flat.is_none() {
        flat = to_tensor(&foreign.contents(None)?)?;
    }
    match flat {
        Some(flat) => Ok(Some(flat.reshape(&shape)?)),
        None => Ok(None),
    }
}
