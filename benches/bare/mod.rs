//! The same work through bare OpenCL calls.

pub mod launches;
pub mod transfers;
