//! Sizes and intervals that trade memory or latency against speed. None is part of a stored format.

/// A text file's records are written once this many bytes of them wait.
pub const FILE_BUFFER_BYTES: usize = 1 << 18;

/// The atoms that one thread prints at a time when a whole space is saved as text.
pub const DUMP_CHUNK_ATOMS: usize = 1 << 13;

/// A client sends this many bytes of requests before it reads their replies. They fit a socket's
/// buffer, so neither side waits for the other to read.
pub const REQUEST_BATCH_BYTES: usize = 1 << 15;

/// A client sends commands without replies once this many bytes of them wait.
pub const COMMAND_BUFFER_BYTES: usize = 1 << 18;

/// The atoms whose values a client asks for together. Their replies are in memory at once.
pub const FETCH_CHUNK_ATOMS: usize = 1 << 14;

/// For the stores that keep records: the database and the cluster.
#[cfg(any(feature = "redb", feature = "valkey"))]
pub mod records {
    /// Single writes are sent and committed once they take about this much memory.
    pub const WRITE_BUFFER_BYTES: usize = 8 << 20;

    /// A whole space is sent in parts of about this much memory.
    pub const BULK_BUFFER_BYTES: usize = 256 << 20;

    /// The memory that a waiting atom or value is counted as, besides its own bytes.
    pub const ENTRY_BYTES: usize = 64;

    /// A load of more atoms reads all keys first, so that no value is copied to wait for its key.
    pub const PRELOAD_KEYS_ATOMS: usize = 1 << 14;

    /// The links of one kind whose values are looked for, before they are loaded as rows.
    pub const VALUE_SAMPLE: usize = 64;

    /// A load adds rows with at most this many members at a time, which bounds its memory.
    pub const MAX_MEMBERS_PER_CALL: usize = 1 << 27;

    /// A query with more terms is not analysed, and loads the whole store.
    pub const MAX_PREFETCH_TERMS: usize = 1000;
}

#[cfg(feature = "redb")]
pub mod database {
    /// redb's cache of pages.
    pub const CACHE_BYTES: usize = 128 << 20;

    /// Fewer keys are sorted on one thread, since waking others would cost more.
    pub const PARALLEL_SORT_KEYS: usize = 1 << 14;

    /// The changes that are in memory at once while neighbouring keys are appended.
    pub const APPEND_CHUNK: usize = 1 << 15;

    /// A file is compacted on closing if its free pages take more than this many bytes, and more
    /// than `1 / COMPACT_FRACTION` of those in use.
    pub const COMPACT_BYTES: u64 = 1 << 20;
    pub const COMPACT_FRACTION: u64 = 16;
}

#[cfg(feature = "valkey")]
pub mod cluster {
    use std::time::Duration;

    /// The most entries in one reply, so that a large key does not block its server.
    pub const PAGE_ENTRIES: usize = 1024;

    /// The commands in one pipeline of reads.
    pub const READ_PIPELINE: usize = 4096;

    /// The atoms or values in one pipeline of writes.
    pub const WRITE_PIPELINE: usize = 1 << 16;

    /// A pipeline of large values ends at this many bytes.
    pub const WRITE_PIPELINE_BYTES: usize = 32 << 20;

    /// How long a server may take to accept a connection.
    pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

    /// The pause between two attempts, and between two looks at the interrupt flag.
    pub const RETRY_PAUSE: Duration = Duration::from_millis(50);

    /// After a silence of this length, another server is asked whether there was a failover.
    pub const FAILOVER_CHECK: Duration = Duration::from_millis(300);

    /// The time that each pipeline gets when a store is closed after an interrupt.
    pub const INTERRUPTED_TIMEOUT: Duration = Duration::from_secs(2);

    /// How often a server is asked whether it evicts keys.
    pub const EVICTION_CHECK: Duration = Duration::from_secs(1);
}

/// How long a client that leaves waits for the server's farewell.
pub const FAREWELL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(1);

#[cfg(feature = "server")]
pub mod server {
    use std::time::Duration;

    /// The buffer of each direction of a connection.
    pub const SOCKET_BUFFER_BYTES: usize = 1 << 16;

    /// How long a new client may take to present its token.
    pub const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

    /// How long a new client must be silent before it gets the prompt. OpenCog's clients wait for
    /// the prompt, and a client that does not wait would find it in front of its first reply.
    pub const PROMPT_AFTER_CONNECTING: Duration = Duration::from_secs(2);

    /// The same, after the line `sexpr`. It outlasts a delayed acknowledgement, which can hold back
    /// a request that was written separately.
    pub const PROMPT_AFTER_SEXPR: Duration = Duration::from_millis(250);

    /// How often requests are checked against their deadlines.
    pub const WATCH_INTERVAL: Duration = Duration::from_millis(20);

    /// How long a change that has no reply may wait to be saved.
    pub const SAVE_INTERVAL: Duration = Duration::from_millis(200);

    /// How long the server waits for a request that it has interrupted.
    pub const STOP_GRACE: Duration = Duration::from_secs(5);

    /// The results that are cached of queries that are not in the space.
    pub const MAX_CACHED_ANSWERS: usize = 64;
}
