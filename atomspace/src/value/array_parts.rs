//! Typed arrays taken apart, so that serde keeps their shapes and their exact elements.

use serde::{Deserialize, Serialize};

use super::Value;
use crate::error::{Error, Result};
use crate::formula::{self, Settings};
use crate::types::{BoolValue, Float32Value, FloatValue, Type};

/// An array's type, shape and elements.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Array")]
#[allow(missing_docs, reason = "the names say it")]
pub struct ArrayParts {
    #[serde(rename = "type")]
    pub ty: Type,
    pub shape: Vec<usize>,
    pub elements: Elements,
}

/// The elements of an array, flat.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Elements {
    /// Floats or Booleans. A complex number is two floats.
    Plain(Value),
    Signed(Vec<i64>),
    Unsigned(Vec<u64>),
}

/// Makes the arrays of a device crate. It is found at link time, since serde has no session to ask.
pub struct ArrayMaker(pub fn(ArrayParts) -> Result<Value>);

inventory::collect!(ArrayMaker);

impl ArrayParts {
    pub(super) fn into_value(self) -> Result<Value> {
        if let Elements::Plain(flat) = &self.elements
            && [FloatValue, Float32Value, BoolValue].contains(&self.ty)
        {
            let graph = formula::read_vector(flat)?.filter(|_| flat.value_type() == self.ty);
            let graph = graph
                .ok_or_else(|| Error::malformed(self.ty, "its elements are of another type"))?;
            let graph = graph.reshape(&self.shape);
            graph.check()?;
            return Ok(formula::into_value(graph, Settings::of_process()));
        }
        match inventory::iter::<ArrayMaker>().next() {
            Some(ArrayMaker(make)) => make(self),
            None => Err(Error::Unsupported {
                what: format!("without the opencl-values crate, an {}", self.ty),
            }),
        }
    }
}
