//! The limits on programs, launches and profiles.

/// Bytes of source in one program, with all that it includes.
pub(crate) const MAX_SOURCE_BYTES: usize = 64 << 20;
/// Files that one program includes, each counted as often as it is included.
pub(crate) const MAX_INCLUSIONS: usize = 4096;
/// Files that include each other.
pub(crate) const MAX_INCLUDE_DEPTH: usize = 200;
/// Bytes of a struct whose layout is found. A larger one would take the compiler many seconds.
pub(crate) const MAX_STRUCT_BYTES: usize = 1 << 20;
/// Numbers in the layouts of all types of a SPIR-V module. A type past that has only a size.
pub(crate) const MAX_SPIRV_MEMBERS: usize = 1 << 22;
/// Work-items in one launch. Drivers abort or overflow on counts near the range of their integers.
pub(crate) const MAX_WORK_ITEMS: u64 = 1 << 40;
/// Commands in a profile. Later ones are only counted.
pub(crate) const MAX_SPANS: usize = 1 << 20;
