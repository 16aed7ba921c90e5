//! Thresholds, batch sizes and cut-offs. They change speed and memory, never a result.

// Text

/// The bytes of a data file that one core parses at a time. They and their instructions stay in
/// its cache.
pub(crate) const LOADER_CHUNK_BYTES: usize = 1 << 17;
/// Chunks in a window, for each core: enough that cores seldom wait for each other at its end.
pub(crate) const LOADER_CHUNKS_PER_CORE: usize = 16;
/// Instructions whose memory is prefetched together. Repeated nodes and the ends of records need
/// none, so this is half as much again as the atoms of a batch.
pub(crate) const LOADER_BATCH_INSTRUCTIONS: usize = 3000;
/// Slots in the cache that finds the nodes which a batch repeats.
pub(crate) const LOADER_NODE_CACHE_SLOTS: usize = 1024;
/// After so many links of one atom, the writer works out the size of its whole text.
pub(crate) const LINKS_BEFORE_SIZING: usize = 1 << 16;
