//! OpenCL devices, lazy device vectors and jobs for Atomese.
