//! Limits on the size of input, and thresholds that change the bits of a result.

/// The most rows, columns or stored entries that a matrix may have. Indices are `u32`.
pub const MAX_EXTENT: usize = (1 << 31) - 1;

/// The most elements that the result of broadcasting may have.
pub const MAX_BROADCAST_LEN: u64 = 1 << 40;

/// Whole exponents up to this size are computed by repeated multiplication, which gives the same
/// bits on every back end.
pub const MAX_MULTIPLIED_EXPONENT: u32 = 64;

/// The longest sum that every back end adds in order, from first to last, starting from +0.
pub const MAX_ORDERED_SUM: usize = 64;

/// The longest sum that the CPU adds in order, as OpenCog's AtomSpace does.
pub const MAX_ORDERED_SUM_ON_CPU: usize = 1024;

/// The most buffers and constants of one fused kernel. OpenCL promises 1,024 bytes for arguments.
pub const MAX_KERNEL_ARGUMENTS: usize = 56;
