//! The same work without Atomese: through bare OpenCL calls, or in another crate.

pub mod datalog;
pub mod launches;
pub mod transfers;
