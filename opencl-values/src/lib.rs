//! OpenCL devices, lazy device vectors and jobs for Atomese.
//!
//! ```
//! use atomese_opencl_values::{Arg, Array, Device, Program};
//!
//! let source = "kernel void scale(global float *out, global const float *x, float factor) {
//!     size_t i = get_global_id(0);
//!     out[i] = factor * x[i];
//! }";
//! let program = Program::from_source(Device::best()?, "scale.cl", source)?;
//! let x = Array::from(vec![1.0_f32, 2.0, 3.0]);
//! let job = program.kernel("scale")?.call([Arg::Output(3), x.into(), 0.5.into()])?;
//! assert_eq!(*job.array(0).unwrap().read::<f32>()?, [0.5, 1.0, 1.5]);
//! # Ok::<(), atomese_opencl_values::Error>(())
//! ```
//!
//! The layers, each using only those before it: `driver` (handles), `device` (streams and memory),
//! `structs` and `array`, `program` and `job`, `backend`, and `values` (what atoms see).

mod array;
mod backend;
mod device;
mod driver;
mod element;
mod error;
mod host;
mod job;
mod limits;
mod profile;
mod program;
mod range;
mod structs;
mod tuning;
mod values;

pub use array::{Access, Array, Ragged, Raw, Transfer};
pub use device::{
    Counters, Device, MemoryUse, Selector, set_cache_folder, shut_down, watch_for_interrupts,
};
pub use driver::{AddressSpace, DeviceInfo, DeviceKind, Span};
pub use element::{Bool, Element, ElementType, Scalar, StructType};
pub use error::{Error, IoError, LaunchError, ProgramFileError, Result};
pub use half::f16;
pub use host::HostArray;
pub use job::{Arg, Job};
pub use num_complex::Complex;
pub use profile::Profile;
pub use program::{BuildOptions, Kernel, Parameter, Program};
pub use range::{Extents, Range};
pub use structs::Struct;
pub use values::{Given, JobValue, OpenclNode, register};

/// What this project's own tests need. Nothing here is stable.
#[doc(hidden)]
pub mod internal {
    pub use crate::device::inject_faults;
}
