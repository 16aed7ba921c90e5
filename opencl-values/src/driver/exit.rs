//! Runs a function when the process exits.

unsafe extern "C" {
    /// The C library only stores the pointer, and a Rust function lives as long as the process.
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

/// Has `handler` run at exit, ahead of every handler and destructor registered so far.
pub fn at_exit(handler: extern "C" fn()) {
    atexit(handler);
}
