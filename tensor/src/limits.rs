//! Limits that results depend on, or that input is refused beyond.

/// The rows, the columns, and the stored entries of a matrix. Indices are `u32`.
pub const MAX_EXTENT: usize = (1 << 31) - 1;

/// The elements that broadcasting may give.
pub const MAX_BROADCAST_LEN: u64 = 1 << 40;

/// Whole exponents up to this size are computed by repeated multiplication, which gives the same
/// bits on every back end.
pub const MAX_MULTIPLIED_EXPONENT: u32 = 64;

/// Every back end adds up to this many elements from first to last, starting from positive zero.
pub const MAX_ORDERED_SUM: usize = 64;

/// The CPU adds up to this many elements from first to last, as OpenCog's AtomSpace does.
pub const MAX_ORDERED_SUM_ON_CPU: usize = 1024;

/// The buffers and constants of one fused kernel. OpenCL promises 1,024 bytes for arguments.
pub const MAX_KERNEL_ARGUMENTS: usize = 56;
