//! Thresholds, batch sizes and cut-offs. They change speed and memory, never a result.

// Sessions and execution.

/// How long every thread must have been waiting before that counts as a deadlock. A thread that
/// was just signalled still counts as waiting until it is scheduled.
pub(crate) const DEADLOCK_GRACE: std::time::Duration = std::time::Duration::from_millis(500);
/// An execution of fewer links is quicker to repeat than to memoise.
pub(crate) const MIN_MEMOISED_LINKS: usize = 32;
/// The atoms of an expression that is folded before it is evaluated. A larger one may share
/// subtrees, which only the memo runs once.
pub(crate) const MAX_FOLDED_ATOMS: usize = MIN_MEMOISED_LINKS;
/// The stored vectors that such an expression remembers. They are searched one by one.
pub(crate) const MAX_SHARED_READS: usize = 4;
/// An empty memo with room for more results than this gives its memory back.
pub(crate) const MAX_IDLE_MEMO_CAPACITY: usize = 1 << 12;
/// The rounds of a loop before it is watched for cycles. Most chains of tail calls end sooner.
pub(crate) const UNWATCHED_ROUNDS: u64 = 16;
/// After so many calls, a computed vector is passed as its value and not as its expression, which
/// would grow with every round of a loop. Until then, the callee can fuse with it.
pub(crate) const MAX_CALLS_BY_NAME: usize = 64;
/// A query's results are first cleared of repeats when there are so many. Fewer take little memory.
pub(crate) const FIRST_REWRITE_COMPACTION: usize = 1 << 16;

// Compiling and planning queries.

/// The patterns that one context caches. A full cache is emptied.
pub(crate) const MAX_CACHED_PATTERNS: usize = 256;
/// A body with a larger shape is compiled each time.
pub(crate) const MAX_SHAPE_TOKENS: usize = 256;
/// A query with more atoms is not searched for defined names, and so is not cached.
pub(crate) const MAX_CACHED_QUERY_ATOMS: usize = 16 * MAX_SHAPE_TOKENS;
/// The share of rows that a test, a negation or a fully grounded clause is guessed to let pass.
pub(crate) const CHECK_SELECTIVITY: f64 = 0.5;
/// A lookup's fan-out is guessed as 1, plus this times the logarithm of its clause's size. Degrees
/// are not known, so this only breaks ties in favour of the smaller relation.
pub(crate) const LOOKUP_FAN_OUT_PER_LOG_SIZE: f64 = 1.0 / 64.0;
/// A substitution that fills in fewer links is quicker without a memo of them.
pub(crate) const MIN_MEMOISED_SUBSTITUTIONS: usize = 16;

// Index lookups and hash joins. A cost is counted in links read from an incoming set.

/// The cost of one index lookup, besides the links that it reads.
pub(crate) const LOOKUP_COST: usize = 4;
/// The links that a lookup is guessed to read, before any was made.
pub(crate) const TYPICAL_LOOKUP_LINKS: usize = 6;
/// The cost of getting a table at all. A query that spends less on lookups never looks for one.
pub(crate) const TABLE_FIXED_COST: usize = 64 + LOOKUP_COST;
/// The cost of putting one match into a table and its index.
pub(crate) const TABLE_ROW_COST: usize = 3;
/// Checking that a cached table is still right costs 1 for so many of its rows.
pub(crate) const ROWS_VALIDATED_PER_COST: usize = 64;
/// A clause that can match one atom in more ways gets no table. Four unordered members have 24.
pub(crate) const MAX_TABULATED_WAYS: usize = 24;
/// An anchor with so small an incoming set is taken at once. Trying others would cost more.
pub(crate) const GOOD_ENOUGH_INCOMING: usize = 2;
/// In a larger incoming set, positions are left to the matcher, which prefetches what it reads.
pub(crate) const MAX_POSITION_CHECKS: usize = 1 << 10;
/// The buckets of a hash index that one core sorts at a time. They stay in its cache.
pub(crate) const BUCKETS_PER_PARTITION: usize = 1 << 14;
/// The tasks that deal a table's rows to partitions. Each allocates a piece of every partition.
pub(crate) const MAX_PARTITIONING_TASKS: usize = 64;
/// The tables that a session caches for later queries.
pub(crate) const MAX_CACHED_RELATIONS: usize = 32;
/// A smaller table is not cached, since a subscription costs every writer something.
pub(crate) const MIN_CACHED_RELATION_ROWS: usize = 2 * QUERY_CHUNK;

// Choosing the join engine.

/// A query whose steps are expected to give fewer rows in all starts on the matcher. It would end
/// in about the time that planning a join takes.
pub(crate) const MIN_JOINED_ROWS: f64 = 4096.0;
/// The join engine loads about this many links in the time that the matcher takes for one row.
pub(crate) const LINKS_LOADED_PER_ROW: f64 = 2.0;
/// It goes through about this many rows of a resident relation in the time that loading one takes.
pub(crate) const RESIDENT_ROWS_PER_LINK: usize = 16;
/// The matcher tries this many candidates and rows before it first asks whether to give a query up.
/// It asks again each time they have doubled. A power of two.
pub(crate) const MIN_WORK_BEFORE_HANDOVER: usize = 1 << 16;

// What a query's results are charged against its memory budget, in bytes.

/// One cell of a row: its handle, and a copy of that while the threads' rows are put together.
pub(crate) const BYTES_PER_GROUNDING: usize = 8;
/// The List of a Glob, besides its members.
pub(crate) const BYTES_PER_GLOB: usize = 64;
/// A row in the hash table that finds its repeats, besides its cells.
pub(crate) const BYTES_PER_SEEN_ROW: usize = 48;
/// The result of one rewrite, with a link that it may have added.
pub(crate) const BYTES_PER_REWRITE: usize = 160;
/// A number that arithmetic keeps for one grounding.
pub(crate) const BYTES_PER_TERM: usize = 64;

// Running queries.

/// The candidates or rows that one core takes at a time. With fewer than two chunks, a query stays
/// on its thread.
pub(crate) const QUERY_CHUNK: usize = 1024;
/// The candidates that are prefetched together, and then matched.
pub(crate) const CANDIDATE_BATCH: usize = 128;
/// The members of each link that are prefetched. Most links have no more.
pub(crate) const PREFETCHED_MEMBERS: usize = 4;
/// Like [`QUERY_CHUNK`], for a scan of edges, which does less for each candidate.
pub(crate) const EDGE_CHUNK: usize = 4 * QUERY_CHUNK;
/// Like [`CANDIDATE_BATCH`], for a scan of edges.
pub(crate) const EDGE_BATCH: usize = 64;
/// The candidates that a search reads first, if it may end early.
pub(crate) const FIRST_STAGE: usize = 32;
/// Each later stage reads so many times more. All stages then cost little more than the last.
pub(crate) const STAGE_GROWTH: usize = 8;
/// The candidates, rows and tests between two looks at the interrupt and the clock.
pub(crate) const TICKS_PER_STOP_CHECK: u32 = 1 << 10;
/// The rows that a stream hands over at a time. A search with fewer needs no thread.
pub(crate) const MAX_ROW_BATCH: usize = 4096;
/// How long a stream's thread first sleeps when its reader is behind. The pause then doubles.
pub(crate) const FIRST_SEND_PAUSE: std::time::Duration = std::time::Duration::from_micros(20);

// Matrices.

/// The gathers that a session caches. Each costs every change of a value in its space a comparison.
pub(crate) const MAX_CACHED_GATHERS: usize = 8;
/// Past this size in all, only the two latest gathers are cached.
pub(crate) const MAX_CACHED_GATHER_BYTES: usize = 4 << 30;
/// A cached gather below this size is evicted before a larger one.
pub(crate) const SMALL_GATHER_BYTES: usize = 1 << 20;
/// The counts of results that an index is tuned for. They are part of its saved form.
pub(crate) const TUNED_COUNTS: [usize; 5] = [1, 3, 10, 30, 100];
/// The vectors that it is tuned on.
pub(crate) const CALIBRATION_QUERIES: usize = 500;
/// An index of no more vectors searches exactly.
pub(crate) const MAX_UNTUNED_NODES: usize = 1000;
/// An index is compacted and tuned again after one change for so many vectors.
pub(crate) const NODES_PER_CHANGE: usize = 10;
/// A `nearest` clause first tries so many times `k` atoms, before it lists all that have a match.
pub(crate) const NEAREST_OVERFETCH: usize = 4;
/// The listings by type or by key that a session caches.
pub(crate) const MAX_CACHED_LISTINGS: usize = 16;
/// How many edits behind its axis a cached matrix may be, and still catch up.
pub(crate) const MAX_AXIS_HISTORY: usize = 16;
/// One binary search of an axis costs about as much as putting so many atoms in a hash index.
pub(crate) const ATOMS_INDEXED_PER_SEARCH: usize = 32;
/// The fewest atoms that are worth a turn of another core, while they are sorted and numbered.
pub(crate) const NUMBERING_CHUNK: usize = 1 << 13;
/// A table over a range of ids is used only if at least one in so many of its slots is needed.
pub(crate) const MAX_ID_TABLE_SPARSITY: usize = 16;
/// The matrix of a smaller relation is not kept, since a subscription costs every writer something.
pub(crate) const MIN_RESIDENT_EDGES: usize = 512;
/// A kept matrix is built anew once more than one edge for so many entries has changed. A patch
/// takes several binary searches by name for each.
pub(crate) const ENTRIES_PER_PATCHED_EDGE: usize = 32;
/// Its numbers have a spare one for so many entries, so that it can grow without a copy of them.
pub(crate) const SPARE_ONES_RATIO: usize = 64;
/// The entries that one core copies at a time while it is patched.
pub(crate) const SPLICE_CHUNK: usize = 1 << 16;
/// A scatter copies narrower rows. They take little more memory than references to them would.
pub(crate) const MIN_LENT_WIDTH: usize = 16;
/// About how many bytes are downloaded to read one row that is on a device.
pub(crate) const ROW_DOWNLOAD_BYTES: usize = 16 << 10;
/// The latency of a download, in the bytes that could be transferred meanwhile.
pub(crate) const DOWNLOAD_LATENCY_BYTES: usize = 128 << 10;
/// So many rows may be downloaded one by one, however small their matrix is.
pub(crate) const FREE_ROW_DOWNLOADS: usize = 64;
/// The queries of one batch of a search.
pub(crate) const MAX_BATCH_QUERIES: usize = 1024;
/// Those of a dense search on a device, which rounds the matrix anew for each batch.
pub(crate) const MAX_DEVICE_QUERIES: usize = 1 << 14;
/// The results of one batch of a dense search.
pub(crate) const MAX_BATCH_RESULTS: usize = 1 << 24;
/// The rounds of PageRank that a device may lag behind. This bounds what an interrupt waits for.
pub(crate) const MAX_QUEUED_ROUNDS: usize = 16;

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

// The store

/// Shards of a space without parents, which many threads may fill at once. A power of two, at
/// most 256.
pub(crate) const ROOT_SHARDS: usize = 128;
/// Shards of a frame with parents. Frames are many, and most are small.
pub(crate) const CHILD_SHARDS: usize = 32;
/// Spins on a locked shard. Together they take longer than any ordinary use of it.
pub(crate) const SHARD_SPINS: usize = 100;
/// A smaller table grows so quickly that it is not worth growing early.
pub(crate) const MIN_TABLE_TO_GROW_EARLY: usize = 1000;
/// Free slots of the arena that a thread takes or returns under one lock.
pub(crate) const SLOT_BATCH: usize = 256;
/// Sizes of an incoming set's array. With its header, each fills a chunk of a common allocator.
pub(crate) const INCOMING_CAPACITIES: [usize; 6] = [4, 8, 12, 20, 36, 60];
/// Up to so many members, a link's repeats are found by comparing each pair.
pub(crate) const MAX_MEMBERS_WITHOUT_SET: usize = 16;
/// A comparison of contents remembers equal subtrees only after so many links.
pub(crate) const LINKS_BEFORE_MEMOISING: usize = 32;

/// Atoms that are prefetched together: enough for each shard's loads to overlap, and few enough
/// for a core's cache.
pub(crate) const PREFETCH_BATCH: usize = 1000;
/// Fewer atoms than this are not worth prefetching.
pub(crate) const MIN_PREFETCHED: usize = 8;

/// The rows of a result whose atoms are prefetched together, and whose memory is charged at once.
pub(crate) const OUTPUT_BLOCK_ROWS: usize = 32;
/// Atoms that one core adds at a time. Fewer are not worth handing to another thread.
pub(crate) const INSERT_CHUNK: usize = 4096;
/// Links of an incoming set that one core reads at a time.
pub(crate) const INCOMING_CHUNK: usize = 1 << 12;
/// From so many atoms on, they are listed on all cores.
pub(crate) const MIN_PARALLEL_LISTING: usize = 1 << 18;

/// Up to this depth, asking each frame is quicker than keeping an index of them.
pub(crate) const MIN_CHAINED_DEPTH: usize = 8;
/// Lineages over one base that keep their counts.
pub(crate) const MAX_COUNT_DELTAS: usize = 4;
/// Cached counts hold atoms. They are dropped with a frame that had more than this.
pub(crate) const MAX_DEAD_ATOMS: usize = 1 << 10;
/// Fewer incoming links than this are quicker to list than to count through a `CountDelta`.
pub(crate) const MIN_INCOMING_FOR_DELTA: usize = 32;
/// Fewer incoming links than this are quicker to test one by one than a space's patterns are to find.
pub(crate) const MIN_INCOMING_FOR_PATTERN_SEARCH: usize = 256;
/// Fewer States of one subject than this are quicker to list than frames are to search.
pub(crate) const MIN_STATES_TO_SEARCH: usize = 64;
/// How many of a subject's latest States are tried before all are listed.
pub(crate) const LATEST_STATES: usize = 4;

/// Shards of the columns of values.
pub(crate) const COLUMN_SHARDS: usize = 64;
/// Consecutive ids that share such a shard. Atoms made together stay together, and threads apart.
pub(crate) const COLUMN_RUN: usize = 256;
/// A longer vector stays boxed, so that reading it shares it and does not copy it.
pub(crate) const MAX_ROW_WIDTH: usize = 4096;
/// The rows that one core reads at a time, and the fewest that are written on all cores.
pub(crate) const CHUNK_ROWS: usize = 1 << 13;
/// A lent matrix is let go of when fewer than one in so many of its rows are in use.
pub(crate) const RECLAIM_RATIO: usize = 4;

/// Only removals let a change log outgrow its space. After so many, the writer flushes it.
pub(crate) const MAX_UNFLUSHED_REMOVALS: usize = 1 << 13;
/// A shorter backlog of changes is not worth compacting.
pub(crate) const MIN_COMPACTED_BACKLOG: usize = 1 << 12;
/// A cache of any size catches up with this many changes before it starts over.
pub(crate) const MIN_CACHE_BACKLOG: usize = 1 << 14;
/// Consecutive atoms share a shard, so each shard buffers at least so many changes of values.
pub(crate) const MIN_VALUE_BUFFER: usize = 1024;
/// How long a new reader lets a waiting transaction or commit go first.
pub(crate) const WRITER_PRIORITY: std::time::Duration = std::time::Duration::from_millis(50);

// `select`.

/// The links or atoms that one task reads or tests.
pub(crate) const FACTS_PER_TASK: usize = 4096;
/// A scan reads about this many links in the time that a walk of incoming sets takes for one.
pub(crate) const LINKS_READ_PER_LOOKUP: usize = 4;
/// A relation is cut down to a domain if that leaves at most one row in so many.
pub(crate) const SEMI_JOIN_RATIO: usize = 16;
/// Up to this many rows, testing each is quicker than an index.
pub(crate) const MAX_FILTERED_ROWS: usize = 64;
/// The relations that a session keeps, and also its value indexes.
pub(crate) const MAX_CATALOG_ENTRIES: usize = 1024;
/// The statements that a session keeps parsed and planned.
pub(crate) const MAX_CACHED_SELECTS: usize = 256;
/// The patterns that one run keeps compiled.
pub(crate) const MAX_CACHED_REGEXES: usize = 64;
/// The hash tables or buffers of rows that threads fill side by side. Each must be merged.
pub(crate) const MAX_GROUPING_FORKS: usize = 64;
/// A top-k selects only once it has twice this many rows, however small k is.
pub(crate) const MIN_TOP_K_BUFFER: usize = 128;

// Lazy links.

/// Fewer rows are added as atoms, which takes a millisecond or two.
pub(crate) const MIN_LAZY_ROWS: usize = 1024;
/// With so many more blocks in a space, that minimum doubles.
pub(crate) const BLOCKS_PER_DOUBLING: usize = 8;
/// How many threads can make links at once. A count locks all stripes.
pub(crate) const LAZY_STRIPES: usize = 32;
/// The tuples that one task makes.
pub(crate) const TUPLES_PER_TASK: usize = 2048;
/// The rows that are added as atoms, or let go of, at a time.
pub(crate) const LINK_ROWS_CHUNK: usize = 1 << 16;
/// The names that one core looks up in a dictionary at a time.
pub(crate) const NAMES_PER_TASK: usize = 2048;
/// Those whose loads are started together.
pub(crate) const NAMES_PER_PREFETCH: usize = 32;

/// An update of derived relations may always touch this many rows.
pub(crate) const MIN_UPDATED_ROWS: usize = 4096;
/// Beyond that, they are derived anew once it has touched one row in this many.
pub(crate) const ROWS_PER_UPDATED_ROW: usize = 8;
/// Or once it has touched this many, since rows in a hash table cost far more than bits.
pub(crate) const MAX_UPDATED_ROWS: usize = 1 << 20;
/// A question derives only what it needs if it is about so few atoms, or about a selection.
pub(crate) const MAX_UNSELECTED_DEMAND: usize = 1024;
/// It derives everything after all once that has taken this many rows, and some for each link.
pub(crate) const MIN_DEMANDED_ROWS: usize = 1 << 16;
pub(crate) const DEMANDED_ROWS_PER_LINK: usize = 4;
/// What a row takes in the hash tables of a derived relation, for each of its columns.
pub(crate) const BYTES_PER_HASHED_ID: usize = 40;
/// A round of recursion through `min` or `max` takes this many of the best rows, and any that tie with the best.
pub(crate) const MIN_ORDERED_ROUND_ROWS: usize = 256;
/// What one application of a rule takes while a proof is searched for.
pub(crate) const BYTES_PER_PROOF_STEP: usize = 1024;
/// With this many applications, a search through non-linear rules starts over with the heights of their facts.
pub(crate) const MAX_UNGUIDED_APPLICATIONS: usize = 20_000;
/// The parsed rules that a session keeps.
pub(crate) const MAX_CACHED_RULES: usize = 1 << 14;
/// Training waits for its device this often, to see whether the loss is still finite.
pub(crate) const STEPS_BETWEEN_LOSS_CHECKS: usize = 1024;

/// If the sizes of a trained parameter's numbers add up to more, their loss is checked before they are stored.
pub(crate) const MAX_UNCHECKED_SIZE: f64 = 1e9;
