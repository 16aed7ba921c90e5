//! The limits of what is stored and served. A server's other limits are its `Options`.

/// The most proxies and stores that one proxy reaches, each counted as often as it is reached. This
/// also ends the walk through a proxy that is a part of itself.
pub const MAX_PROXY_PARTS: usize = 1024;

/// The most symbolic links that are followed in one name, as in Linux.
pub const MAX_SYMLINKS: usize = 40;

/// The most bytes of one value in a database.
#[cfg(any(feature = "redb", feature = "valkey"))]
pub const MAX_VALUE_BYTES: usize = 1 << 31;

/// The most bytes of one value in a cluster. A server takes no more, unless it is set up to.
#[cfg(feature = "valkey")]
pub const MAX_CLUSTER_VALUE_BYTES: usize = 512 << 20;

/// The most bytes of a server's token.
#[cfg(feature = "server")]
pub const MAX_TOKEN_BYTES: usize = 1024;

/// The most frames in the reply to `(cog-atomspace)`, which repeats an ancestor for each path to
/// it.
#[cfg(feature = "server")]
pub const MAX_NESTED_FRAMES: usize = 1 << 20;

/// The most lists inside each other in a parameter of a `select`, or in a cell of its reply.
pub const MAX_CELL_DEPTH: usize = 100;
