//! Typed arrays taken apart, so that serde keeps their shapes and their exact elements.

use serde::{Deserialize, Serialize};

use super::Value;
use crate::error::{Error, Result};
use crate::types::Type;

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
    /// The array as a value of a device crate.
    pub(crate) fn into_device_array(self) -> Result<Value> {
        match inventory::iter::<ArrayMaker>().next() {
            Some(ArrayMaker(make)) => make(self),
            None => Err(Error::Unsupported {
                what: format!("without the opencl-values crate, an {}", self.ty),
            }),
        }
    }
}
