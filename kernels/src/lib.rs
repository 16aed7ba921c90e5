//! The OpenCL C kernel library of Atomese.
