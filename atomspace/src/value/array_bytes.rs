//! Typed arrays as raw bytes, which lets storage save device values without knowing devices.

use super::{Value, Vector};
use crate::error::{Error, Result};
use crate::types::{self, Type};

/// The exact contents of a typed array.
#[derive(Clone)]
pub struct ArrayBytes {
    /// The array's value type, which tells the type of its elements.
    pub ty: Type,
    /// The extent along each axis.
    pub shape: Vec<usize>,
    /// The elements, in row-major order and in this machine's byte order.
    pub bytes: Vector<u8>,
}

/// The crate that implements typed arrays. It is found at link time, so that a program which only
/// opens a store can load the arrays in it.
pub struct ArrayPlugin {
    /// Registers the constructors of the crate's values.
    pub register: fn(),
    /// Makes an array.
    pub from_bytes: fn(ArrayBytes) -> Result<Value>,
}

inventory::collect!(ArrayPlugin);

impl ArrayPlugin {
    /// The plug-in that the program is linked with, if there is one.
    pub fn linked() -> Option<&'static Self> {
        inventory::iter::<Self>().next()
    }
}

impl ArrayBytes {
    /// Whether it holds a 64-bit integer near 2^53 or beyond, where doubles begin to skip some.
    pub(crate) fn has_integers_beyond_doubles(&self) -> bool {
        const BOUND: u64 = 9_000_000_000_000_000;
        let (elements, _) = self.bytes.as_chunks::<8>();
        let mut elements = elements.iter().copied();
        match self.ty {
            types::OpenclInt64Value => {
                elements.any(|bytes| i64::from_ne_bytes(bytes).unsigned_abs() >= BOUND)
            }
            types::OpenclUint64Value => elements.any(|bytes| u64::from_ne_bytes(bytes) >= BOUND),
            _ => false,
        }
    }

    /// Makes the array again.
    pub fn into_value(self) -> Result<Value> {
        match ArrayPlugin::linked() {
            Some(plugin) => (plugin.from_bytes)(self),
            None => Err(Error::Unsupported {
                what: format!("without the opencl-values crate, an {}", self.ty),
            }),
        }
    }
}
