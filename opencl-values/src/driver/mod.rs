//! Owned handles over the OpenCL driver. All `unsafe` code of this crate is in here.

#![allow(unsafe_code)]

mod context;
mod exit;
mod pages;
mod platform;
mod profile;
mod program;
mod queue;
mod spare_mappings;

pub(crate) use context::{Context, Memory, MemoryId};
pub(crate) use exit::at_exit;
pub(crate) use pages::{PAGE, Pages};
pub use platform::{DeviceInfo, DeviceKind};
pub(crate) use platform::{Discovered, Handle, discover};
pub use profile::Span;
pub(crate) use profile::{Recorded, is_recording, start_recording, stop_recording};
pub use program::AddressSpace;
pub(crate) use program::{
    Argument, BuildKind, BuildOutcome, Kernel, KernelLimits, ParameterInfo, Program, SavedProgram,
};
pub(crate) use queue::{Event, Queue};

use opencl3::error_codes::{ClError, DLOPEN_FUNCTION_NOT_AVAILABLE};

use crate::{Error, Result};

/// Names the call that an error code came from.
trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T, E: Into<ClError>> During<T> for Result<T, E> {
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|error| {
            let ClError(code) = error.into();
            Error::Driver { call, code }
        })
    }
}

/// The loader's object points. opencl3 asks for an event with every command, which adds a third
/// to the cost of a small launch, so commands go through these.
fn entry_points() -> Result<&'static cl3::OpenClRuntime> {
    cl3::load_library().as_ref().map_err(|_| Error::NoLibrary)
}

/// Checks the status that an object point returned.
fn check(call: &'static str, status: Option<i32>) -> Result<()> {
    match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
        0 => Ok(()),
        code => Err(Error::Driver { call, code }),
    }
}
