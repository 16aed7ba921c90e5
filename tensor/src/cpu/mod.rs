//! The CPU back end, which needs no OpenCL.
//!
//! A fused kernel is run by a vectorised interpreter: each step is one SIMD loop over a block that
//! fits the L1 cache, and chunks of blocks go to all cores. Chunks and blocks have fixed sizes, so
//! a result's bits depend neither on the number of cores nor on the width of their registers.

mod interpreter;
mod pass;
mod reduce;
mod reduce_axis;
mod registers;
mod routines;
mod sinks;

use num_traits::Float;

pub(crate) use routines::{call, rank_rows};

use self::pass::Pass;
use crate::backend::{HostElement, Launch, Monitor, Outputs, Sink, with_element_type};
use crate::buffer::Element;
use crate::error::Result;

/// `f32` or `f64`.
trait Real: registers::Lane + Float {}

impl Real for f32 {}
impl Real for f64 {}

/// Evaluates an expression with `$name` as the Rust type of a float [`Element`].
macro_rules! with_float_type {
    ($element:expr, $name:ident => $body:expr) => {
        if $element == Element::F32 {
            type $name = f32;
            $body
        } else {
            type $name = f64;
            $body
        }
    };
}
use with_float_type;

/// Runs a fused kernel whose inputs are on the host.
pub(crate) fn launch(launch: &Launch<'_>, monitor: Monitor<'_>) -> Result<Outputs> {
    let kernel = launch.kernel;
    let element = kernel[kernel.result].element;
    let mut pass = Pass::new(launch, monitor)?;
    let output = match kernel.sink {
        Sink::Store => {
            with_element_type!(element, T => T::into_data(sinks::store::<T>(&mut pass)?.into()))
        }
        Sink::Reduce(reduction) => {
            with_float_type!(element, T => reduce::reduce::<T>(&mut pass, reduction)?)
        }
        Sink::ReduceAxis {
            reduction,
            extent,
            inner,
        } => {
            let axis = reduce_axis::Axis {
                extent: launch.argument(extent) as usize,
                inner: launch.argument(inner) as usize,
            };
            with_float_type!(element, T => reduce_axis::reduce::<T>(&mut pass, reduction, axis)?)
        }
        Sink::RunningSum => with_float_type!(element, T => sinks::running_sum::<T>(&mut pass)?),
        Sink::Filter { mask } => {
            with_element_type!(element, T => sinks::filter::<T>(&mut pass, mask)?)
        }
    };
    Ok(std::iter::once(output)
        .chain(pass.into_side_outputs())
        .collect())
}
